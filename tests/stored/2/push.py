import halocline


class Push(halocline.Pilot):
    def control(self, vehicle, time):
        vehicle.command_wrench([30, 0, 0, 0, 0, 0])
        vehicle.record("pair", [time, 1.0])
        vehicle.record("mode", "push, hard")
