"""The binding of Stereolabs' streamer library, against zed_mocks/streamer.c."""

import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from halocline import InputError
from halocline._bridges.zed.library import ZedError, load_library
from halocline._bridges.zed.streamer import StreamClock, Streamer, ZedConfig
from halocline._spec.zed import ZedMode
from support.zed import MockLibrary, hold_port, wait_until

BLACK = np.zeros((376, 672, 3), dtype=np.uint8)
LEVEL, AT_REST = (0, 0, 0, 1), (0, 0, 9.81)
BOTH_CONVENTIONS = pytest.mark.parametrize(("version", "codes"), [("5.4.1", "old"), ("5.5.0", "new")])


@pytest.fixture
def library(tmp_path, monkeypatch):
    yield MockLibrary(tmp_path / "sdk", monkeypatch)
    (tmp_path / "sdk/hold").unlink(missing_ok=True)
    wait_until(lambda: not any("halocline-zed" in thread.name for thread in threading.enumerate()))


def vga(port, lens="wide", rate_hz=30, **link):
    return Streamer(ZedMode("VGA", lens), rate_hz, ZedConfig(port, **link))


def send_and_wait(streamer, sim_time, orientation=LEVEL, acceleration=AT_REST):
    before = streamer.sent + streamer.dropped
    streamer.send(BLACK, BLACK, sim_time, orientation, acceleration)
    wait_until(lambda: streamer.sent + streamer.dropped > before)


@BOTH_CONVENTIONS
def test_the_library_gets_the_documented_parameters_and_rgba_rows(library, version, codes):
    library.set(version=version, codes=codes)
    pixels = np.random.default_rng(0).integers(0, 256, (2, 720, 1280, 4), dtype=np.uint8)
    with Streamer(ZedMode(), 30, ZedConfig(library.port)) as streamer:
        streamer.send(np.asfortranarray(pixels[0, ..., :3]), pixels[1], 0.0, LEVEL, AT_REST)
    opening, frame, *_ = library.calls()
    assert opening == {
        **{"call": "init", "id": 0, "mode": 1, "imu_cam_q": [1, 0, 0, 0], "imu_cam_t": [0, 0, 0], "size": [1280, 720]},
        **{"codec": 1, "port": library.port, "fps": 30, "serial": 21000001, "alpha": 1, "format": 1, "verbose": 0},
        **{"transport": 0, "bitrate": 8000, "chunk": 4096, "gop": -1, "gpu": 0, "depth": [0, 0, 0, 0]},
    }
    assert frame["q"] == [1, 0, 0, 0] and frame["a"] == pytest.approx([0, -9.81, 0])
    assert (library.last_frame()[..., :3] == pixels[..., :3]).all() and (library.last_frame()[..., 3] == 255).all()
    assert (streamer.sent, streamer.error, library.story()) == (1, None, ["init 0", "close 0", "destroy"])


def test_the_imu_is_sent_in_the_optical_frame(library):
    right_down_forward = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])

    @given(st.tuples(*[st.floats(-3, 3)] * 3), st.tuples(*[st.floats(-50, 50)] * 3), st.floats(0.1, 10))
    def holds(turn, force, length):
        attitude = Rotation.from_rotvec(turn)
        send_and_wait(streamer, streamer.sent, length * attitude.as_quat(), force)
        frame = library.calls("frame")[-1]
        w, *vector = frame["q"]
        assert np.linalg.norm(frame["q"]) == pytest.approx(1)
        expected = right_down_forward @ attitude.as_matrix() @ right_down_forward.T
        assert Rotation.from_quat([*vector, w]).as_matrix() == pytest.approx(expected, abs=1e-6)
        assert frame["a"] == pytest.approx([-force[1], -force[2], force[0]], abs=1e-5)

    with vga(library.port) as streamer:
        holds()


def test_stamps_are_the_wall_clock_at_the_first_frame_plus_simulated_time(library):
    before = time.time_ns()
    with vga(library.port) as streamer:
        send_and_wait(streamer, 100.0)
        after = time.time_ns()
        send_and_wait(streamer, 160.0325)
        streamer.send(BLACK, BLACK, 160.0325, LEVEL, AT_REST)
    first, second = (frame["stamp"] for frame in library.calls("frame"))
    assert before <= first <= after and second - first == 60_032_500_000


@given(st.lists(st.integers(0, 10**6), min_size=2))
def test_stamps_rise_even_when_the_simulation_starts_over(milliseconds):
    clock = StreamClock()
    stamps = [clock.stamp(each / 1000) for each in milliseconds]
    for step, rise in zip(np.diff(milliseconds), np.diff(stamps), strict=True):
        assert rise == step * 10**6 if step >= 0 else rise > 0


def test_the_declared_rate_is_the_next_that_the_sdk_knows(library):
    for rate_hz in (2, 15, 15.5, 60, 100, 400):
        vga(library.port, rate_hz=rate_hz).close()
    assert [call["fps"] for call in library.calls("init")] == [15, 15, 30, 60, 120, 120]


def test_a_stuck_encoder_stalls_no_sender_and_the_newest_frame_wins(library):
    (library.folder / "hold").touch()
    reused = BLACK.copy()
    with vga(library.port) as streamer:
        for number in range(10):
            reused[:] = number
            streamer.send(reused, reused, number, LEVEL, AT_REST)
            wait_until(lambda: library.calls("frame"))
        reused[:] = 99
        (library.folder / "hold").unlink()
    first, last = (frame["stamp"] for frame in library.calls("frame"))
    assert (streamer.sent, streamer.dropped, last - first) == (2, 8, 9 * 10**9)
    assert (library.last_frame()[..., :3] == 9).all()


def test_a_stream_is_never_closed_under_a_busy_encoder(library):
    (library.folder / "hold").touch()
    streamer = vga(library.port)
    streamer.send(BLACK, BLACK, 0, LEVEL, AT_REST)
    streamer.close(timeout=0.05)
    assert "has not answered" in streamer.error and library.story() == ["init 0"]
    (library.folder / "hold").unlink()
    wait_until(lambda: library.story() == ["init 0", "close 0", "destroy"])


@BOTH_CONVENTIONS
def test_cameras_get_their_own_ids_and_serials_and_the_last_to_close_ends_the_library(library, version, codes):
    library.set(version=version, codes=codes)
    first, second, narrow = map(vga, library.ports, ("wide", "wide", "narrow"))
    assert [each.serial for each in (first, second, narrow)] == [21000001, 21000002, 22000001]
    with pytest.raises(ZedError, match="wide lens are all in use; it has 2"):
        vga(library.ports[3])
    first.close()
    first.close()
    with vga(library.port) as again, second, narrow:
        for each in (again, second, narrow):
            send_and_wait(each, 0)
    assert again.serial == 21000001 and [each.sent for each in (again, second, narrow)] == [1, 1, 1]
    assert library.story()[3:] == ["close 0", "init 0", "close 2", "close 1", "close 0", "destroy"]


@BOTH_CONVENTIONS
def test_another_users_stream_is_left_alone(library, version, codes):
    library.set(version=version, codes=codes, foreign=0)
    vga(library.port).close()
    assert library.story() == ["init 0", "init 1", "close 1"]


@BOTH_CONVENTIONS
def test_a_failed_opening_gives_its_cause_and_raw_code_and_frees_its_id(library, version, codes):
    library.set(version=version, codes=codes)
    busy, no_encoder = (0, 0) if codes == "old" else (6, 7)
    with hold_port(library.port), pytest.raises(ZedError, match=f"port {library.port} is in use.*returned {busy},"):
        vga(library.port)
    library.set(encoder=0)
    with pytest.raises(ZedError, match=f"hardware encoder.*returned {no_encoder},"):
        vga(library.port)
    library.set(encoder=1)
    vga(library.port).close()
    assert library.story() == ["init 0", "close 0"] * 3 + ["destroy"]


@pytest.mark.parametrize(("version", "codes", "success"), [("5.4.9", "new", 0), ("5.10.0", "old", 1)])
def test_a_library_whose_return_codes_contradict_its_version_can_be_overridden(library, version, codes, success):
    library.set(version=version, codes=codes)
    with pytest.raises(ZedError, match=f"returned {success},.*--zed-codes {codes}"):
        vga(library.port)
    with vga(library.port, codes=codes) as streamer:
        send_and_wait(streamer, 0)
    assert streamer.sent == 1


def test_only_three_failures_in_a_row_end_a_stream(library):
    library.set(frames="11,11,0,-1,-1,-1,-1,0,11,11,11")
    with vga(library.port) as streamer:
        for number in range(11):
            assert streamer.error is None
            send_and_wait(streamer, number)
        wait_until(lambda: "destroy" in library.story())
        streamer.send(BLACK, BLACK, 99, LEVEL, AT_REST)
    assert "encoder failed (stream_rgb returned 11" in streamer.error
    assert (streamer.sent, streamer.dropped, len(library.calls("frame"))) == (2, 9, 11)


@pytest.mark.parametrize("folder", [".", "lib", "exts/sl.sensor.camera/bin"])
def test_the_library_is_found_in_an_sdk_or_a_checkout_by_its_absolute_path(library, tmp_path, monkeypatch, folder):
    (tmp_path / "zed" / folder).mkdir(parents=True)
    moved = library.path.rename(tmp_path / "zed" / folder / "libsl_zed.so")
    monkeypatch.chdir(tmp_path)
    assert load_library("zed").path == moved.resolve() and load_library("zed").version == (5, 6, 0)


def test_an_unusable_library_is_named_with_the_reason(library, tmp_path):
    (tmp_path / "text.so").write_text("not a library")
    for name, cause in {
        "gone": "no streamer library",
        "x" * 999: "no streamer library",
        "text.so": "cannot be",
    }.items():
        with pytest.raises(ZedError, match=cause):
            load_library(tmp_path / name)
    (tmp_path / "other.so").write_bytes(library.path.read_bytes().replace(b"stream_rgb", b"stream_xyz"))
    with pytest.raises(ZedError, match=r"other\.so has no stream_rgb"):
        load_library(tmp_path / "other.so")
    for version, cause in {"5.1.0": r"5\.1\.0, which cannot simulate a ZED 2i.*5\.4\.1", "?": "returned -1"}.items():
        library.set(version=version)
        with pytest.raises(ZedError, match=cause):
            vga(library.port)
    assert not library.calls()


def test_bad_arguments_never_reach_the_library(library):
    for port in (library.port + 1, 0, -2, 65536):
        with pytest.raises(InputError, match=f"even number from 2 to 65534, not {port}"):
            vga(port)
    with pytest.raises(InputError, match="rate_hz must be positive"):
        vga(library.port, rate_hz=0)
    with pytest.raises(InputError, match='codes cannot be "legacy"'):
        vga(library.port, codes="legacy")
    good = {"left": BLACK, "right": BLACK, "sim_time": 0, "orientation": LEVEL, "acceleration": AT_REST}
    bad = [("left", BLACK[1:]), ("right", BLACK / 255), ("right", BLACK[None]), ("left", None), ("sim_time", np.nan)]
    bad += [("orientation", (0, 0, 0, 0)), ("orientation", (0, 0, 1)), ("acceleration", (0, np.inf, 0))]
    with vga(library.port) as streamer:
        for name, value in bad:
            with pytest.raises(InputError, match=f"send: {name}"):
                streamer.send(**good | {name: value})
    assert [call["call"] for call in library.calls()] == ["init", "close", "destroy"]
