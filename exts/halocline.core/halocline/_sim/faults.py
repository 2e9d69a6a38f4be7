"""Check a scenario's faults against its vehicles."""

from halocline._errors import suggest
from halocline._sensors.registry import sensor_class
from halocline._spec.faults import FaultSpec
from halocline._spec.scenario import Scenario
from halocline._spec.schema import Place


def check_faults(scenario: Scenario, place: Place) -> None:
    models = {vehicle.name: vehicle.model for vehicle in scenario.vehicles}
    for index, fault in enumerate(scenario.faults):
        name, where = scenario.vehicle_for(fault), place / "faults" / index
        types = {sensor.name: sensor.type for sensor in models[name].sensors}
        if (fault.actuator or 0) > (count := models[name].num_actuators):
            (where / "actuator").fail(f'is {fault.actuator}, but "{name}" has {count}.')
        if fault.sensor is not None and fault.sensor not in types:
            (where / "sensor").fail(f'names no sensor of "{name}": "{fault.sensor}". {suggest(fault.sensor, types)}')
        if fault.type == "bias":
            _check_bias(fault, types[str(fault.sensor)], where)


def _check_bias(fault: FaultSpec, kind: str, place: Place) -> None:
    if not (widths := dict(sensor_class(kind)._offsets)):
        (place / "sensor").fail(f'is of the type "{kind}", which takes no bias. It can be lost.')
    if fault.of is None and len(widths) > 1:
        (place / "of").fail(f"is missing. It can be {' or '.join(widths)}.")
    if (quantity := (fault.of or next(iter(widths))).lower()) not in widths:
        (place / "of").fail(f'cannot be "{fault.of}". {suggest(quantity, widths)}')
    if len(fault.offset or ()) != widths[quantity]:
        wanted = "one number" if widths[quantity] == 1 else f"a list of {widths[quantity]} numbers"
        (place / "offset").fail(f"must be {wanted} for {quantity}.")
