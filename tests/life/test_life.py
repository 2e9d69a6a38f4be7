"""Fish schooling (boids) and obstacle avoidance, and path following by a turtle and a diver."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from halocline import InputError
from support.common import UNDAMPED, advance, block
from support.life import BED, lengths, life_scene, polarisation, track, variant, watcher

HERE = {"position": [0, 0, -3], "radius": 6}
LEADERLESS = {"following": 0, "habitat": {"range": 200}}


def box_signed_distance(points, center, size, yaw_deg=0):
    """The signed distance to a box, negative inside."""
    local = (points - center) @ Rotation.from_euler("z", yaw_deg, degrees=True).as_matrix()
    past = np.abs(local) - np.divide(size, 2)
    return np.linalg.norm(np.maximum(past, 0), axis=-1) + np.minimum(past.max(axis=-1), 0)


@settings(max_examples=2)
@given(st.integers(0, 2**40), st.floats(0, 0.6), st.floats(0, 2))
def test_no_part_of_a_fish_enters_a_solid_or_leaves_the_water(seed, hs, tide):
    random = np.random.default_rng(seed)
    boxes = [
        {
            "position": random.uniform([-4, -4, -6], [4, 4, -2]),
            "size": random.permutation([0.01, 1.0, 2.5]) + 0.5 * (n % 2),
        }
        for n in range(14)
    ]
    props = [box | {"name": f"box{n}", "model": "box", "rpy_deg": [0, 0, 25 * n]} for n, box in enumerate(boxes)]
    fish = {"fusilier": variant(habitat={"depth": [0, 9], "height": [0, 9]}) | HERE | {"school": 10, "radius": 4}}
    water = {"waves": {"hs": hs}, "tide": {"range": tide, "period": 60, "phase_deg": 160}}
    sim = life_scene(fish, props=[BED, *props], seed=seed, water=water, dt=0.05)
    positions, half = [], lengths(sim) / 2
    for _ in range(80):
        sim.step(4)
        positions.append(now := sim.fish.position)
        assert (now[:, 2] + half < sim.water.height(now[:, :2])).all()
    positions = np.array(positions)
    gaps = np.min(
        [box_signed_distance(positions, box["position"], box["size"], 25 * n) for n, box in enumerate(boxes)], axis=0
    )
    assert (gaps > half).all() and (positions[..., 2] - half > -6).all()
    assert gaps.min() < 0.4 and np.median(np.ptp(positions, axis=0).max(axis=1)) > 1.5


def test_a_wall_too_thin_to_see_holds_fish_whose_targets_lie_beyond_it():
    walls = [
        ((1.5 * x, 1.5 * y, -3), (0.001 + 3 * abs(y), 0.001 + 3 * abs(x), 5.99))
        for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))
    ]
    props = [{"name": f"wall{n}", "model": "box", "position": at, "size": size} for n, (at, size) in enumerate(walls)]
    fish = {"fusilier": variant(count=20, speed=5, habitat={"range": 30}) | {"position": [0, 0, -3]}}
    positions = track(life_scene(fish, props=[BED, *props]), 30)
    assert 1.0 < np.abs(positions[..., :2]).max() < 1.4


def test_fish_turn_from_a_wall_before_they_reach_it():
    wall = {"name": "wall", "model": "box", "position": [2.1, 0, -3], "size": [0.2, 40, 5.99]}
    sim = life_scene(
        {"fusilier": variant(count=1, habitat={"range": 20}) | {"position": [0, 0, -3]}}, props=[BED, wall]
    )
    positions = track(sim, 120, every=0.2)[:, 0]
    gaps, closing = 2 - positions[1:, 0], np.diff(positions[:, 0]) / 0.2
    # It would be stopped with its middle 0.16 m from the wall.
    assert 0.22 < gaps.min() < 0.7 and closing[gaps > 1].max() > 0.3


def test_boid_alignment_alone_polarises_a_school():
    def order(weight):
        rules = {"alignment": {"radius": 8, "weight": weight}, "cohesion": {"radius": 10, "weight": 1}}
        sim = life_scene({"fusilier": variant(wandering=1, **LEADERLESS, **rules)}, props=())
        advance(sim, 20)
        return polarisation(sim.fish.velocity)

    assert order(0) < 0.5 and order(4) > 0.85


def test_boid_cohesion_holds_together_only_the_fish_within_its_radius():
    def spread(radius):
        rules = {"alignment": {"radius": 1, "weight": 0}, "cohesion": {"radius": radius, "weight": 4}}
        sim = life_scene({"fusilier": variant(wandering=1, **LEADERLESS, **rules)}, props=())
        advance(sim, 30)
        return np.median(np.linalg.norm(sim.fish.position - np.median(sim.fish.position, axis=0), axis=1))

    assert spread(10) < 1.2 and spread(0.1) > 2.5


@pytest.mark.parametrize("radius", [1.5, 4])
def test_boid_separation_keeps_neighbours_about_its_radius_apart(radius):
    sim = life_scene({"fusilier": variant(separation={"radius": radius, "weight": 2})}, props=())
    advance(sim, 20)
    nearest = cKDTree(sim.fish.position).query(sim.fish.position, 2)[0][:, 1]
    assert 0.7 < np.median(nearest) / (radius * 0.24) < 1.1


def test_a_school_roams_its_bounds_at_a_wandering_pace_and_turns_back_at_them():
    sim = life_scene({"fusilier": {"count": 80, "position": [5, -7], "radius": 6}}, dt=0.1)
    positions = track(sim, 150, every=1)
    velocities = np.diff(positions, axis=0)
    assert 4 < np.linalg.norm(positions[..., :2] - [5, -7], axis=-1).max() < 6
    assert np.median(polarisation(velocities)) > 0.9
    speeds = np.linalg.norm(velocities, axis=-1).reshape(15, -1).mean(axis=1)
    assert speeds.mean() == pytest.approx(1.8 * 0.24, rel=0.25) and np.ptp(speeds) > 0.3 * speeds.mean()


def test_grazers_keep_near_the_bed_and_fusiliers_off_it_all_near_the_vehicle():
    sim = life_scene({"parrotfish": 12, "fusilier": 50}, vehicles=[watcher(position=(20, 15, -3))], dt=0.1)
    positions, grazers = track(sim, 60, every=1), sim.fish.species == "parrotfish"
    heights = positions[..., 2] + 6
    assert grazers.sum() == 12 and heights[:, grazers].max() < 1.1 and heights[:, ~grazers].min() > 1.3
    assert (heights[:, grazers] < 0.4).mean() > 0.1
    assert np.median(np.linalg.norm(positions[..., :2] - [20, 15], axis=-1)) < 12


def test_each_family_of_clownfish_keeps_to_an_anemone_of_its_own(caplog):
    spots = np.array([[4, 0, -5.85], [-9, 3, -5.85], [25, 25, -5.85]])
    hosts = [
        {"name": f"a{n}", "model": "sphere", "position": at, "size": [0.5, 0.5, 0.3], "label": "anemone"}
        for n, at in enumerate(spots)
    ]
    positions = track(life_scene({"clownfish": 8}, props=[BED, *hosts], dt=0.1), 40, every=1)
    distances, nearest = cKDTree(spots).query(positions)
    assert distances.max() < 0.9 and (nearest == [0, 0, 0, 0, 1, 1, 1, 1]).all() and not caplog.text

    positions = track(life_scene({"clownfish": 4}, dt=0.1), 15, every=1)
    assert 'life.fish.clownfish finds nothing labelled "anemone"' in caplog.text
    assert np.ptp(positions.reshape(-1, 3), axis=0).max() < 1.2 and positions[..., 2].max() < -5.4


def test_a_school_evades_a_vehicle_that_drives_through_it():
    size, fish = (0.6, 0.6, 0.4), variant(count=150, speed=0.1, habitat={"depth": [2.2, 3.8]})
    driver = {"name": "v", "model": block(size, quadratic_damping=[100, *[0] * 5], **UNDAMPED), "position": [-5, 0, -3]}
    sim = life_scene({"fusilier": fish | {"position": [0, 0, -3]}}, vehicles=[driver], dt=0.01)
    vehicle, gaps = sim.vehicles["v"], []
    assert (np.abs(sim.fish.position[:, 1:] - [0, -3]) < [0.3, 0.2]).all(axis=1).sum() > 2
    vehicle.apply_wrench([49, 0, 0, 0, 0, 0])
    while vehicle.position[0, 0] < 4:
        advance(sim, 0.1)
        gaps.append(box_signed_distance(sim.fish.position, vehicle.position[0], size).min())
    assert vehicle.linear_velocity[0, 0] == pytest.approx(0.7, abs=0.02) and 0.1 < min(gaps) < 0.8


def test_fish_stay_under_a_falling_level_are_nowhere_without_water_and_come_back_with_it():
    sim = life_scene({"fusilier": {"count": 40, "position": [0, 0, -1.5]}})
    advance(sim, 1.04)
    before = sim.fish.position
    sim.set_environment(water={"level": -2.5})
    assert sim.fish.position[:, :2] == pytest.approx(before[:, :2], abs=0.05)
    assert (track(sim, 2, every=0.02)[..., 2] + lengths(sim) / 2 < -2.5).all()
    sim.set_environment(water={"level": -7})
    assert np.isnan(track(sim, 0.4)).all()
    sim.set_environment(water={"level": 0, "waves": {"hs": 1}})
    positions = track(sim, 2)
    assert (positions[..., 2] > -6).all() and (positions[..., 2] < -1.5).all()


def test_fish_leave_a_shelf_that_dries():
    shelf = BED | {"name": "shelf", "position": [0, 0, -4], "size": [16, 16, 4]}
    sim = life_scene({"parrotfish": 8}, props=[BED, shelf], vehicles=[watcher(position=(0, 0, -1))])
    assert (sim.fish.position[:, 2] > -2).any()
    sim.set_environment(water={"level": -3})
    positions = track(sim, 2)
    assert (box_signed_distance(positions, shelf["position"], shelf["size"]) > 0.15).all() and (
        positions[..., 2] < -3.15
    ).all()


def test_fish_start_in_the_pool_and_under_a_roof_that_a_vehicle_is_under_too():
    positions = track(life_scene({"fusilier": {"count": 90, "school": 10}}, props=(), world="pool"), 5)
    assert (np.abs(positions - [0, 0, -2.5]) < [12.5, 6.25, 2.5]).all()
    roof = BED | {"name": "roof", "position": [0, 0, 4], "label": "roof"}
    assert (
        np.abs(life_scene({"fusilier": 9}, props=[BED, roof], vehicles=[watcher()]).fish.position[:, 2] + 3) < 3
    ).all()


def test_a_seed_repeats_however_the_steps_are_grouped_and_after_a_reset():
    counts = [0, 1, 4, 5, 23, 2, 10, 17, 3]
    sim, batch = (life_scene({"fusilier": 30}, vehicles=[watcher()], seed=3, num_envs=envs) for envs in (1, 3))
    start = sim.fish.position
    sim.step(sum(counts) + 7)
    for count in [*counts, 7]:
        batch.step(count)
        batch.reset([1])
    end = sim.fish.position
    assert np.array_equal(batch.fish.position, end) and not np.array_equal(start, end)
    sim.reset()
    assert np.array_equal(sim.fish.position, start)
    sim.step(sum(counts) + 7)
    assert np.array_equal(sim.fish.position, end)


def test_velocity_is_the_rate_of_position_and_another_seed_gives_other_fish():
    sim = life_scene({"fusilier": 10})
    assert np.abs(life_scene({"fusilier": 10}, seed=1).fish.position - sim.fish.position).max() > 0.5
    sim.step(11)
    position, velocity = sim.fish.position, sim.fish.velocity
    sim.step(2)
    assert (sim.fish.position - position) / 0.04 == pytest.approx(velocity, abs=1e-6)
    assert life_scene().fish.position.shape == (0, 3) and not life_scene().swimmers


def ring(radius, z, count=12):
    angles = np.arange(count) * 2 * np.pi / count
    return np.column_stack([radius * np.cos(angles), radius * np.sin(angles), np.full(count, z)]).tolist()


def test_a_diver_goes_round_a_ring_of_points_as_round_a_circle():
    sim = life_scene(swimmers=[{"name": "ada", "model": "diver", "path": ring(5, -3), "speed": 0.5}], dt=0.1)
    for _ in range(30):
        angle = 0.5 * sim.time / 5
        assert sim.swimmers["ada"].position == pytest.approx([5 * np.cos(angle), 5 * np.sin(angle), -3], abs=0.02)
        assert sim.swimmers["ada"].velocity == pytest.approx([-0.5 * np.sin(angle), 0.5 * np.cos(angle), 0], abs=0.01)
        advance(sim, 3.3)


def test_a_turtle_on_the_bed_keeps_its_height_and_rises_over_a_rock(caplog):
    rock = {"name": "rock", "model": "box", "position": [0, 10, -5], "size": [1, 1, 2]}
    turtles = [{"name": "a", "model": "turtle", "path": ring(10, 1), "on_bed": True}, {"name": "b", "model": "turtle"}]
    sim, positions = life_scene(swimmers=turtles, props=[BED, rock], dt=0.1), []
    for _ in range(320):
        advance(sim, 0.5)
        positions.append([sim.swimmers[name].position for name in "ab"])
    own, free = np.transpose(positions, (1, 0, 2))
    assert own[own[:, 1] < 0, 2] == pytest.approx(-5, abs=1e-3) and not caplog.text
    assert box_signed_distance(own, rock["position"], rock["size"]).min() == pytest.approx(1, abs=0.02)
    assert (
        box_signed_distance(free, rock["position"], rock["size"]).min() > 0.5 and (np.abs(free[:, 2] + 3) < 2.5).all()
    )
    assert np.ptp(free[:, :2], axis=0) == pytest.approx([14, 14], abs=0.1)

    life_scene(swimmers=[{"name": "a", "model": "turtle", "path": ring(10, -5)}], props=[BED, rock])
    assert "life.swimmers[0].path meets a solid or leaves the water at (0.6, 10.0, -5.0)" in caplog.text.replace(
        "0.5", "0.6"
    )


@pytest.mark.parametrize(
    ("life", "message"),
    [
        ({"fish": {"parrotfish": 4}, "props": ()}, "life.fish.parrotfish finds no water over a bed"),
        (
            {"fish": {"fusilier": {"count": 4, **HERE}}, "water": {"level": -6.2}},
            "deep enough under the waves. Move it",
        ),
        ({"swimmers": [{"name": "a", "model": "turtle", "path": ring(60, 1), "on_bed": True}]}, r"no bed .* at \(60.0"),
        ({"swimmers": [{"name": "a", "model": "turtle", "path": ring(9000, -1)}]}, "the limit is 20,000"),
    ],
)
def test_animals_with_nowhere_to_be_are_refused(life, message):
    with pytest.raises(InputError, match=message):
        life_scene(**life)
