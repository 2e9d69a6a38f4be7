"""Move vehicles at a commanded speed, whatever their mass and whatever pushes them."""

from halocline._device import Mirror
from halocline._dynamics.kinematic import Order, overrule
from halocline._frames import Array
from halocline._sim.engine import Engine
from halocline._sim.vehicle import Vehicle


class Kinematics:
    def __init__(self, engine: Engine) -> None:
        self._orders = Mirror.zeros(max(len(engine.bodies), 1), Order, engine.device)
        engine.overrule(overrule, self._orders.array)

    def move(self, vehicle: Vehicle, twist_b: Array | None) -> None:
        """Body frame [m/s, rad/s], until changed. With None, forces move it again."""
        order = self._orders.host[vehicle._index]
        order["on"] = twist_b is not None
        if twist_b is not None:
            order["twist_b"]["linear"], order["twist_b"]["angular"] = twist_b[:3], twist_b[3:]
        self._orders.push()
