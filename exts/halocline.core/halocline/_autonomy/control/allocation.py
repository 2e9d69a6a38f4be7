"""Thrust allocation: from a body wrench to actuator commands, by pseudo-inverse with prioritised saturation."""

from functools import cached_property
from typing import Any

import numpy as np
import warp as wp

from halocline._autonomy.types import VehicleParams
from halocline._device import Mirror, get_device, launch, struct_array
from halocline._frames import Array

wp.set_module_options({"enable_backward": False})

SURGE, SWAY, HEAVE, ROLL, PITCH, YAW = range(6)
f64 = wp.float64
vec6d = wp.spatial_vectord
"""A wrench or a twist, linear before angular."""
ZERO, ONE = f64(0.0), f64(1.0)


@wp.struct
class AllocatedThruster:
    """One thruster's row of an allocation. Propellers, rotors and wheels count as thrusters."""

    channel: int
    points: int
    """The length of its row of `Allocation.curves`."""
    mixer: vec6d
    """Its thrust for each unit of wrench: a row of the pseudo-inverse."""
    direction_b: wp.vec3d
    limits: wp.vec2d
    """The least and the most thrust that it is asked for [N]."""
    loss: f64
    """Thrust lost per m/s of forward speed, at full command [N s/m]."""


@wp.struct
class Allocation:
    thrusters: wp.array(dtype=AllocatedThruster)
    curves: wp.array2d(dtype=wp.vec2d)
    """Inverse thrust curves, by thruster: points of rising thrust [N], each with its command."""


@wp.func
def spatial(linear: wp.vec3d, angular: wp.vec3d) -> vec6d:
    return vec6d(linear[0], linear[1], linear[2], angular[0], angular[1], angular[2])


@wp.func
def force_only(force: wp.vec3d) -> vec6d:
    return spatial(force, wp.vec3d())


@wp.func
def torque_only(torque: wp.vec3d) -> vec6d:
    return spatial(wp.vec3d(), torque)


@wp.func
def add_saturated(allocation: Allocation, first: vec6d, second: vec6d, speed: f64) -> vec6d:
    """The wrench `first`, plus the largest fraction of `second` that the thrusters can add at this forward speed."""
    fraction = f64(1.0)
    for index in range(allocation.thrusters.shape[0]):
        thruster = allocation.thrusters[index]
        used = wp.dot(thruster.mixer, first)
        more = wp.dot(thruster.mixer, second)
        if wp.abs(more) > f64(1.0e-9):
            room = wp.where(more > ZERO, thruster.limits[1] - thruster.loss * speed - used, used - thruster.limits[0])
            fraction = wp.min(fraction, room / (wp.abs(more) + f64(1.0e-9)))
    return first + second * wp.max(fraction, ZERO)


@wp.func
def command_for(allocation: Allocation, index: int, thrust: f64) -> f64:
    """The command that gives a thruster this thrust, or the nearest to it, by bisection of its curve."""
    low = int(0)
    high = allocation.thrusters[index].points - 1
    if thrust < allocation.curves[index, low][0]:
        return allocation.curves[index, low][1]
    if thrust >= allocation.curves[index, high][0]:
        return allocation.curves[index, high][1]
    while high - low > 1:
        middle = (low + high) // 2
        below = allocation.curves[index, middle][0] <= thrust
        low = wp.where(below, middle, low)
        high = wp.where(below, high, middle)
    start = allocation.curves[index, low]
    rise = allocation.curves[index, high] - start
    return rise[1] / rise[0] * (thrust - start[0]) + start[1]


@wp.func
def actuate(allocation: Allocation, wrench_b: vec6d, commands: wp.array(dtype=float)) -> wp.vec3d:
    """Write the commands for a wrench. Returns the force that they give, within the thrusters' `limits`."""
    force_b = wp.vec3d()
    for index in range(allocation.thrusters.shape[0]):
        thruster = allocation.thrusters[index]
        thrust = wp.dot(thruster.mixer, wrench_b)
        commands[thruster.channel] = float(command_for(allocation, index, thrust))
        force_b = force_b + thruster.direction_b * wp.clamp(thrust, thruster.limits[0], thruster.limits[1])
    return force_b


@wp.func
def allocate_torque_first(
    allocation: Allocation, force_b: wp.vec3d, torque_b: wp.vec3d, commands: wp.array(dtype=float)
) -> None:
    """Write the commands for a wrench. On saturation, force is scaled down so that attitude is held."""
    actuate(allocation, add_saturated(allocation, torque_only(torque_b), force_only(force_b), ZERO), commands)


@wp.kernel
def allocate_one(allocation: Allocation, wrench_b: wp.array(dtype=wp.vec3d), commands: wp.array(dtype=float)) -> None:
    allocate_torque_first(allocation, wrench_b[0], wrench_b[1], commands)


def is_controllable(allocation: Array, axis: int, among: list[int]) -> bool:
    """Whether the actuators can act on `axis` independently of the other axes in `among`."""
    others = [each for each in among if each != axis]
    if not allocation.size:
        return False
    return bool(np.linalg.matrix_rank(allocation[among], 1e-4) > np.linalg.matrix_rank(allocation[others], 1e-4))


def pseudo_inverse(params: VehicleParams, axes: list[int]) -> Array:
    """The mixer that acts on these axes and leaves the others free, shape (thrusters, 6)."""
    mixer = np.zeros((len(params.channels), 6))
    mixer[:, axes] = np.linalg.pinv(params.allocation[axes], 1e-4)
    return mixer


def make_allocation(params: VehicleParams, mixer: Array, limits: Array, device: Any) -> Allocation:
    """An allocation on a device, from its mixer and each thruster's least and most thrust."""
    # Leaving out the dead band makes a curve one to one.
    kept = (params.thrusts != 0) | (params.commands == 0)
    curves = np.zeros((*kept.shape, 2))
    for curve, thrusts, keep in zip(curves, params.thrusts, kept, strict=True):
        curve[: keep.sum()] = np.column_stack([np.maximum.accumulate(thrusts[keep]), params.commands[keep]])
    allocation = Allocation()
    allocation.curves = wp.array(curves, dtype=wp.vec2d, device=device)
    allocation.thrusters = struct_array(
        AllocatedThruster,
        len(params.channels),
        device,
        channel=params.channels,
        points=kept.sum(axis=1),
        mixer=mixer,
        direction_b=params.allocation[:3].T,
        limits=limits,
        loss=params.thrust_losses,
    )
    return allocation


class ThrustAllocator:
    """An ROV's thrust allocation. Each thruster is held to the thrust that it can give both ways."""

    def __init__(self, params: VehicleParams) -> None:
        self._params = params
        self.controls_pitch = is_controllable(params.allocation, PITCH, list(range(6)))
        self.mixer = pseudo_inverse(params, [axis for axis in range(6) if axis != PITCH or self.controls_pitch])
        self._limits = np.abs(params.thrusts[:, [0, -1]]).min(axis=1)

    @cached_property
    def max_wrench(self) -> Array:
        """The maximum force or torque on each axis alone; 0 on an unactuated axis."""
        load = np.abs(self.mixer / self._limits[:, None]).max(axis=0)
        return np.where(load > 1e-9, 1.0 / np.maximum(load, 1e-9), 0.0)

    def on(self, device: Any) -> Allocation:
        return make_allocation(self._params, self.mixer, np.outer(self._limits, (-1.0, 1.0)), device)

    @cached_property
    def _query(self) -> tuple[Any, Mirror, Mirror, Allocation]:
        """A recorded launch, and its arguments, which it does not keep alive."""
        cpu = get_device("cpu")
        allocation, wrench = self.on(cpu), Mirror.zeros(2, wp.vec3d, cpu)
        commands = Mirror.zeros(self._params.num_actuators, float, cpu)
        inputs = [allocation, wrench.array, commands.array]
        return launch(allocate_one, 1, inputs, cpu, recorded=True), wrench, commands, allocation

    def allocate(self, force_b: Array, torque_b: Array) -> Array:
        """`allocate_torque_first` for one vehicle, on the host."""
        recorded, wrench, commands, _ = self._query
        wrench.host[0], wrench.host[1] = force_b, torque_b
        recorded.launch()
        return commands.host.astype(float)
