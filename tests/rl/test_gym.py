"""Gymnasium's interfaces."""

import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import warp as wp
from gymnasium import wrappers
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

import halocline
from halocline import _device
from halocline.gym import Ending
from support.common import DEVICE, UNDAMPED, block
from support.gym_envs import (
    PIPES_SLOW,
    TASKS,
    hold,
    make_env,
    make_envs,
    name_of,
    random_actions,
    same_as_gymnasiums_own,
)


def test_halocline_does_not_import_gymnasium_and_registering_does_not_import_warp():
    code = "import sys, halocline; assert 'gymnasium' not in sys.modules; import halocline.gym, gymnasium; "
    code += "assert 'warp' not in sys.modules; gymnasium.spec('halocline/PipelineFollowing-v0').to_json()"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("task", TASKS)
def test_gymnasiums_checker_has_no_complaint(task):
    check_env(make_env(task, render_size=[32, 24]).unwrapped)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_vector_environment_does_as_gymnasiums_own_does_with_single_ones(mode):
    keys = {"start_distance": 0.995, "max_distance": 1, "max_episode_steps": 9}
    ours = make_envs(3, autoreset_mode=mode, **keys)
    theirs = gymnasium.make_vec(name_of(TASKS[0]), 3, "sync", {"autoreset_mode": mode}, device=DEVICE, **keys)
    same_as_gymnasiums_own(ours, theirs)


def run(envs, seed, actions):
    return [envs.reset(seed=seed)[0], *(np.column_stack(envs.step(each)[:4]) for each in actions)]


def test_a_seed_repeats_in_waves_and_another_or_none_does_not():
    envs, other = (make_envs(2, water={"waves": {"hs": 1, "tp": 5}}, depth=3, max_episode_steps=4) for _ in range(2))
    actions = random_actions(envs, 12)
    assert not np.array_equal(envs.reset()[0], other.reset()[0])
    first = run(envs, 3, actions)
    np.testing.assert_equal(run(envs, 3, actions), first)
    for seed in (None, 5, 3 + 2**31, 3 + 2**32):
        assert not np.array_equal(run(envs, seed, actions)[0], first[0])


@pytest.mark.parametrize("task", PIPES_SLOW)
def test_an_environment_does_the_same_in_a_batch_of_any_size_on_any_core(task):
    large, small = (make_envs(count, task, max_episode_steps=5) for count in (600, 4))
    actions, picked = random_actions(large, 8), [0, 149, 300, 599]
    np.testing.assert_equal([each[picked] for each in run(large, 0, actions)], run(small, picked, actions[:, picked]))


def test_with_no_autoreset_an_episode_that_is_over_stays_so():
    envs = make_envs(1, autoreset_mode="disabled", max_episode_steps=3)
    envs.reset(seed=0)
    hold(envs, 1, 3)
    position = envs.true_state()["position"]
    assert np.hstack(hold(envs, 1, 5)[1:4]).tolist() == [0, 0, 1]
    assert np.array_equal(envs.true_state()["position"], position)


def test_a_diverged_environment_resets_without_affecting_the_rest(caplog):
    spinner = [{"position": [0, 1, 0], "direction": [1, 0, 0]}]
    envs = make_envs(
        3, vehicle=block(inertia=[1e-4] * 3, thrusters=spinner, **UNDAMPED), randomize={"buoyancy_shift": 0}
    )
    actions = np.zeros((6, 3, 1))
    calm = run(envs, 0, actions)
    actions[0, 1] = 1
    wild = run(envs, 0, actions)
    np.testing.assert_equal([each[[0, 2]] for each in wild], [each[[0, 2]] for each in calm])
    assert [each[1, -2] for each in wild[1:]] == [1, 0, 0, 0, 0, 0] and wild[-1][1, -3] > 0
    assert np.isfinite(np.hstack(wild)).all()
    assert hold(envs, 1, 1)[4]["ending"].tolist() == [Ending.DIVERGED] * 3
    assert caplog.text.count("diverged") == 1 and "environment 1 diverged" in caplog.text


def test_standard_wrappers_work():
    vector = wrappers.vector
    counted = vector.RecordEpisodeStatistics(make_envs(4, max_episode_steps=5))
    envs = vector.DictInfoToList(vector.ClipAction(vector.NormalizeReward(vector.NormalizeObservation(counted))))
    envs.reset(seed=0)
    assert [info["episode"]["l"] for info in hold(envs, 3.0, 11)[4]] == [5] * 4 and counted.episode_count == 8

    counted.reset(seed=0)
    hold(counted, 0, 3)
    counted.reset(options={"reset_mask": np.array([True, False, False, False])})
    assert hold(counted, 0, 2)[4]["episode"]["l"].tolist() == [0, 5, 5, 5]

    env = wrappers.FrameStackObservation(
        wrappers.RescaleAction(make_env(max_episode_steps=2), np.float32(0), np.float32(1)), 3
    )
    env.reset(seed=0)
    assert [env.step(env.action_space.sample())[3] for _ in range(2)] == [False, True]


def test_a_vehicle_file_of_ones_own_is_used_and_survives_pickling(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("version: 1\nextends: bluerov2\nmass: 11.7\n")
    env = pickle.loads(pickle.dumps(make_env(vehicle=path, randomize=False).unwrapped))
    env.reset(seed=0)
    assert env.action_space.shape == (6,) and env.true_state()["mass"] == pytest.approx(11.7)


class DlpackArray:
    """An array of a library that offers nothing but DLPack."""

    def __init__(self, values):
        self._array = wp.array(np.asarray(values), dtype=wp.dtype_from_numpy(np.asarray(values).dtype), device=DEVICE)
        self.__dlpack__, self.__dlpack_device__ = self._array.__dlpack__, self._array.__dlpack_device__


@pytest.mark.parametrize("task", PIPES_SLOW)
def test_on_the_device_it_runs_the_same_and_a_step_neither_allocates_nor_touches_the_host(task, apart, monkeypatch):
    keys = {"max_episode_steps": 3, "autoreset_mode": "SameStep"}
    plain = make_envs(4, task, **keys)
    actions, mask = random_actions(plain, 7), np.array([False, True, False, False])
    apart()
    copied, envs = make_envs(4, task, **keys), make_envs(4, task, arrays="warp", copy=False, **keys)
    for each, wrap in ((plain, np.array), (copied, np.array), (envs, wp.array)):
        each.reset(seed=0)
        each.step(DlpackArray(actions[0]))
        each.reset(options={"reset_mask": wrap(mask)})
    for each in actions[1:]:
        given = wp.array(each, device=DEVICE)
        with monkeypatch.context() as patch:
            for kind, names in ((wp.array, ("__init__", "numpy", "assign")), (_device.Mirror, ("pull", "push"))):
                for name in names:
                    patch.setattr(kind, name, lambda *_, name=name, **__: pytest.fail(f"{name} was called"))
            *results, info = envs.step(given)
        *expected, expected_info = plain.step(each)
        np.testing.assert_equal(copied.step(each)[:4], expected)
        np.testing.assert_equal([each.numpy() for each in results], expected)
        np.testing.assert_equal(info["error"].numpy(), expected_info["error"])
        np.testing.assert_equal(ended := info["_final_obs"].numpy(), expected[2] | expected[3])
        for env in np.flatnonzero(ended):
            np.testing.assert_equal(info["final_obs"].numpy()[env], expected_info["final_obs"][env])
    np.testing.assert_equal(envs.true_state(), plain.true_state())


def test_on_the_device_results_are_copies_and_a_bad_action_ends_only_its_own_episode():
    envs = make_envs(3, arrays="warp")
    first = envs.reset(seed=0)[0]
    before, actions = first.numpy().copy(), np.zeros((3, 8), dtype=np.float32)
    actions[1, 2], actions[2, 0] = np.nan, -np.inf
    observations, _, terminated, _, info = envs.step(DlpackArray(actions))
    assert terminated.numpy().tolist() == [False, True, True] and np.isfinite(observations.numpy()).all()
    assert info["ending"].numpy().tolist() == [0, Ending.BAD_ACTION, Ending.BAD_ACTION]
    assert np.array_equal(first.numpy(), before)
    for bad, cause in ((np.zeros((3, 8)), "must be float32, not float64"), (actions[:2], r"shape \(3, 8\)")):
        with pytest.raises(halocline.InputError, match=cause):
            envs.step(DlpackArray(bad))


@pytest.mark.slow
def test_torch_shares_the_memory_of_observations_and_may_give_any_view_as_actions():
    torch = pytest.importorskip("torch")
    envs, plain = make_envs(4, arrays="warp"), make_envs(4)
    observations, _ = envs.reset(seed=0)
    plain.reset(seed=0)
    assert torch.from_dlpack(observations).data_ptr() == observations.ptr
    actions = torch.rand(8, 4, requires_grad=True, device=DEVICE).T
    np.testing.assert_equal(envs.step(actions)[0].numpy(), plain.step(actions.detach().cpu().numpy())[0])
    mask = torch.tensor([True, False, True, False], device=DEVICE)
    np.testing.assert_equal(
        envs.reset(options={"reset_mask": mask})[0].numpy(), plain.reset(options={"reset_mask": mask})[0]
    )


@pytest.mark.parametrize(
    ("task", "keys", "cause"),
    [
        (0, {"vehicle": "bluerov"}, 'halocline/StationKeeping: vehicle is neither .* Did you mean "bluerov2"'),
        (0, {"vehicle": "missing.yaml"}, "vehicle names a file that does not exist"),
        (0, {"vehicle": "rover"}, "has rotors or wheels"),
        (0, {"vehicle": block()}, "no action could move it"),
        (0, {"randomise": False}, 'Did you mean "randomize"'),
        (0, {"randomize": {"mas": 1}}, 'randomize.mas is not a known key. Did you mean "mass"'),
        (0, {"randomize": {"mass": (1.2, 0.8)}}, "lower limit first"),
        (0, {"randomize": {"mass": (0, 1)}}, r"randomize.mass\[0\] must be positive"),
        (0, {"randomize": {"current": np.nan}}, "finite"),
        (0, {"water": {"waves": {"hs": -1}}}, "water.waves.hs must not be negative"),
        (0, {"water": {"tide": {"range": 2}}}, "water.tide cannot be set here"),
        (0, {"control_rate_hz": 30}, "whole number of steps"),
        (0, {"start_distance": 6}, "less than max_distance"),
        (0, {"depth": 0.1}, "to cover this vehicle"),
        (0, {"device": "cuda:99"}, "not available"),
        (0, {"arrays": "torch"}, "Choose from numpy, warp"),
        (0, {"autoreset_mode": "never"}, "autoreset_mode cannot be"),
        (0, {"render_mode": "human"}, "render_mode cannot be"),
        (0, {"max_episode_steps": 0}, "must be positive"),
        (1, {"radius": 2}, "less than the shortest leg"),
        (2, {"vehicle": "blueboat"}, "cannot dive"),
        (2, {"height": 0.5}, "clear of the pipe"),
        (2, {"depth": 2}, "under water at that height"),
    ],
)
def test_bad_settings_name_their_cause(task, keys, cause):
    with pytest.raises(halocline.InputError, match=cause):
        make_envs(2, TASKS[task], **keys)


def test_bad_calls_name_their_cause_and_change_nothing():
    envs, env = make_envs(2), make_env().unwrapped
    for early in (lambda: hold(envs, 0, 1), lambda: envs.reset(options={"reset_mask": np.ones(2, dtype=bool)})):
        with pytest.raises(gymnasium.error.ResetNeeded):
            early()
    envs.reset(seed=0), env.reset(seed=0)
    before = envs.true_state()
    for call, cause in [
        (lambda: envs.step(np.zeros(8)), r"shape \(2, 8\), not \(8,\)"),
        (lambda: env.step(np.zeros((1, 8))), r"shape \(8,\), not \(1, 8\)"),
        (lambda: envs.step([[0] * 8, [0] * 7 + [np.nan]]), r"the one at \[1, 7\] is nan"),
        (lambda: envs.step(DlpackArray(np.full((2, 8), np.inf))), "is inf"),
        (lambda: envs.step(None), "expected numbers"),
        (lambda: envs.reset(seed=-1), "0 or more"),
        (lambda: env.reset(seed=1.5), "whole number"),
        (lambda: envs.reset(seed=[1, 2, 3]), "each of 2 environments"),
        (lambda: envs.reset(options={"mask": [True, False]}), "not a known option"),
        (lambda: envs.reset(options={"reset_mask": [0, 1]}), "true or false"),
        (lambda: envs.reset(options={"reset_mask": [True]}), r"shape \(2,\)"),
        (lambda: make_envs(0), "num_envs must be positive"),
        (lambda: make_envs(262_144, vehicle="blueboat", water={"waves": {"hs": 0.1, "tp": 0.5}}), "exceed the limit"),
        (lambda: make_env(arrays="warp"), "only for a vector environment"),
    ]:
        with pytest.raises(halocline.InputError, match=cause):
            call()
    np.testing.assert_equal(envs.true_state(), before)
    envs.close()
    with pytest.raises(halocline.HaloclineError, match="closed"):
        envs.reset()
