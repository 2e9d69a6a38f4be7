import numpy as np
import pytest

from halocline._runner.scoring import Referee
from support.common import UNDAMPED, block, slab, world

GATE = {"name": "gate", "model": "gate", "position": [3, 0, -5]}
PASS = {"type": "pass", "prop": "gate"}


def scored(tasks, props=(), start=(0, 0, -5), legs=((1, 0, 0, 6),), **keys):
    """Move at each leg's velocity for its time, and return the referee."""
    sim = world([{"name": "v", "model": block(**UNDAMPED), "position": start}], props=props, tasks=tasks, **keys)
    body, referee = sim.vehicles["v"], Referee(sim)
    for *velocity, seconds in legs:
        body.apply_wrench([*(10 * (velocity - body.linear_velocity[0]) / sim.dt), 0, 0, 0])
        sim.step()
        body.apply_wrench(np.zeros(6))
        for _ in range(round(10 * seconds)):
            sim.step(40)
            referee.observe()
    return referee


@pytest.mark.parametrize(("y", "z", "counts"), [(0, -5, True), (1.3, -4.1, True), (2, -5, False), (0, -3, False)])
def test_a_gate_counts_only_through_its_opening(y, z, counts):
    referee = scored([PASS | {"points": 7}], [GATE], (0, y, z))
    assert (referee.score, referee.all_done, referee.failures()) == (
        (7, True, []) if counts else (0, False, ["not done: pass gate"])
    )


def test_two_laps_need_two_passes():
    assert scored([PASS, PASS], [GATE]).score == 100
    assert scored([PASS, PASS], [GATE], legs=[(1, 0, 0, 5), (-1, 0, 0, 5)]).score == 200


@pytest.mark.parametrize(("ordered", "score"), [(False, 3), (True, 1)])
def test_order_matters_only_under_that_rule(ordered, score):
    tasks = [{"type": "reach", "position": [6, 0, -5], "points": 1}, PASS | {"points": 2}]
    assert scored(tasks, [GATE], rules={"ordered": ordered}).score == score


def test_a_fast_vehicle_reaches_a_point_between_two_checks():
    reach = {"type": "reach", "position": [3, 0.1, -5], "radius": 0.2}
    assert scored([reach], legs=[(20, 0, 0, 1)]).all_done
    assert not scored([reach | {"radius": 0.05}], legs=[(20, 0, 0, 1)]).all_done


def test_an_intended_touch_is_no_collision_but_any_other_is():
    target, rules = slab("target", (3, 0, -5), (1, 1, 1)), {"max_collisions": 0}
    touched = scored([{"type": "touch", "prop": "target"}], [target], rules=rules)
    assert (touched.all_done, touched.collisions) == (True, 0)
    blocked = scored(
        [{"type": "touch", "prop": "target"}], [target, slab("wall", (1.5, 0, -5), (0.1, 5, 5))], rules=rules
    )
    assert blocked.failures() == ["not done: touch target", "1 collision(s), and 0 allowed"]


def test_surfacing_needs_a_dive_first_and_the_right_place():
    surface, up = {"type": "surface", "position": [0, 0, 0], "radius": 1}, (0, 0, 1, 2)
    assert not scored([surface], start=(0, 0, -0.2), legs=[(0, 0, 0, 1)]).all_done
    assert scored([surface], start=(0, 0, -2), legs=[up]).all_done
    assert not scored([surface], start=(3, 0, -2), legs=[up]).all_done


def test_only_the_first_mark_counts():
    referee = scored([{"type": "mark", "prop": "gate"}], [GATE], legs=[])
    for guess in ([3, 0.6, -5], [3, 0, -5]):
        referee.mark(referee.statuses[0], np.array(guess))
    assert referee.failures() == ["the mark is 0.60 m off, and 0.5 m is allowed"]


def test_height_does_not_count_for_a_position_without_one_nor_for_a_boat():
    reach = {"type": "reach", "position": [3, 0, 4]}
    assert not scored([reach]).all_done and scored([reach | {"position": [3, 0]}], legs=[(1, 0, 0.5, 4)]).all_done
    referee = Referee(world([{"name": "v", "model": block(mass=5), "position": [3, 0, 0]}], tasks=[reach]))
    referee.observe()
    assert referee.all_done


def test_a_waypoint_on_the_bed_counts_its_height_from_there():
    referee = scored([{"type": "reach", "position": [3, 0, 2], "on_bed": True}], [slab(label="terrain")], legs=[])
    assert referee.statuses[0].target == pytest.approx([3, 0, -8])


@pytest.mark.parametrize(
    ("task", "x", "drop", "roll", "counts"),
    [
        ({}, 0, 0.3, 0, True),
        ({}, 0, 0.0, 0, False),
        ({}, 0, 0.3, 180, False),
        ({"position": [1, 0]}, 0, 0.3, 0, True),
        ({"position": [3, 0]}, 0, 0.3, 0, False),
        ({"prop": "pad"}, 0, 0.3, 0, False),
        ({"prop": "pad"}, 5, 0.6, 0, True),
        ({"onto": "raft"}, 5, 0.6, 0, False),
        ({"onto": "raft"}, -5, 0.6, 0, True),
    ],
)
def test_a_landing_is_a_flight_that_ends_upright_in_the_right_place(task, x, drop, roll, counts):
    lander = {"name": "v", "model": block((0.4, 0.4, 0.2)), "position": [x, 0, 1.1 + drop], "rpy_deg": [roll, 0, 0]}
    raft = {"name": "raft", "model": block((2, 2, 0.3)), "position": [-5, 0, 1.15], "docked": True}
    props = [slab(position=(0, 0, 0.5)), slab("pad", (5, 0, 1.15), (2, 2, 0.3))]
    sim = world([lander, raft], props=props, tasks=[{"type": "land", **task}], dt=0.01)
    referee = Referee(sim)
    for _ in range(16):
        sim.step(10)
        referee.observe()
    assert referee.all_done == counts and (not counts or referee.statuses[0].done_at > 1.2)


def scored_after(change, tasks, props, **keys):
    """Move east at 1 m/s for 6 s, after `change` and then with any function that it returns called at each check."""
    sim = world([{"name": "v", "model": block(**UNDAMPED), "position": [0, 0, -5]}], props=props, tasks=tasks, **keys)
    referee, each_time = Referee(sim), change(sim)
    sim.vehicles["v"].set_state(linear_velocity=[1, 0, 0])
    for _ in range(60):
        sim.step(40)
        if each_time:
            each_time()
        referee.observe()
    return referee


@pytest.mark.parametrize("task", [PASS, {"type": "reach", "prop": "gate"}, {"type": "touch", "prop": "gate"}])
def test_a_task_is_done_where_its_prop_now_is_and_not_while_it_is_hidden(task):
    model = {"model": "box"} if task["type"] == "touch" else {}
    here, away = GATE | model, GATE | model | {"position": [3, 30, -5]}
    assert scored_after(lambda sim: sim.props["gate"].set_state(here["position"]), [task], [away]).all_done
    assert not scored_after(lambda sim: sim.props["gate"].set_state(away["position"]), [task], [here]).all_done
    assert not scored_after(lambda sim: sim.props["gate"].hide(), [task], [here]).all_done


@pytest.mark.parametrize(("step", "counts"), [(0.15, True), (4.0, False)])
def test_a_gate_that_glides_over_the_vehicle_is_passed_but_not_one_that_is_teleported_past_it(step, counts):
    def approach(sim):
        return lambda: sim.props["gate"].set_state(sim.props["gate"].position[0] - [step, 0, 0])

    assert scored_after(approach, [PASS], [GATE | {"position": [2.87, 0, -5]}]).all_done == counts


def test_a_mark_is_measured_from_where_the_prop_was_when_it_was_made():
    sim = world([{"name": "v", "model": block()}], props=[GATE], tasks=[{"type": "mark", "prop": "gate"}])
    referee = Referee(sim)
    sim.props["gate"].set_state([9, 0, -5])
    referee.mark(referee.statuses[0], np.array([9, 0.3, -5]))
    sim.props["gate"].set_state([20, 0, -5])
    referee.observe()
    assert referee.all_done and referee.statuses[0].error == pytest.approx(0.3)
