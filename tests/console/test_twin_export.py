"""`halocline export` and `halocline view`, without a browser. tests/browser has the page itself."""

import http.client
import json
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote, urlsplit

import numpy as np
import PIL.Image
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from halocline._cli.info import doctor
from halocline._console import bundler
from halocline._console.bundler import page_files
from halocline._console.scene import parts
from halocline._console.scene.buffers import ArrayPacker
from halocline._console.server import WebServer
from halocline._console.twin import build_twin, write_site
from halocline._errors import HaloclineError, InputError
from halocline._outputs import lock_folder
from support.survey import command
from support.twin import HOME, LAST_MEASURED, MARKERS, NASTY, PHOTO, bed_z, write_bay
from support.twin_scene import arrays_of, scene_of

PAGE = {"index.html", "app.js", "style.css", "icon.svg", "three-license.txt"}


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


@pytest.fixture(scope="module")
def bay(tmp_path_factory):
    return write_bay(tmp_path_factory.mktemp("private"))


@pytest.fixture(scope="module")
def site(bay):
    written_site(folder := bay.parent / "site", build_twin(str(bay), None, (), print), False)
    return folder


@pytest.fixture(scope="module")
def scene(site):
    return scene_of((site / "scene.js").read_text())


def test_export_lists_what_it_wrote_and_repeats_exactly(bay, site, tmp_path, capsys):
    status, said, _ = command(capsys, "export", bay, "--out", out := tmp_path / "new" / "site", "--json")
    report, written = json.loads(said), contents(out)
    assert status == 0 and written == contents(site)
    manifest = json.loads(written.pop("twin.json"))
    assert set(written) == set(report["files"]) == set(manifest["files"]) == PAGE | {"scene.js", "photo-1.jpg"}
    assert report["bytes"] == sum(map(len, written.values())) and manifest["version"] == 1


def test_site_names_no_path_of_this_machine_and_no_file_but_its_own(bay, site):
    for name, data in contents(site).items():
        assert bay.parent.name.encode() not in data and str(bundler.WEB).encode() not in data, name
    assert set(re.findall(r'(?:src|href)="([^"]*)"', (site / "index.html").read_text())) <= PAGE


def test_bed_is_quantised_to_the_millimetre(scene):
    (bed,) = (part for part in scene["parts"] if part["bed"])
    x, y, z = (arrays_of(scene)[bed["shape"]["points"]] + scene["origin"]).T
    assert (x.min(), x.max(), y.min(), y.max()) == pytest.approx((-30, 30, -20, 20), abs=1e-3)
    assert z == pytest.approx(bed_z(x, y), abs=1e-3)


def test_markers_keep_their_places_words_and_photos(site, scene):
    west, nasty = scene["twin"]["markers"]
    for marker, (title, xy) in zip((west, nasty), MARKERS.items(), strict=True):
        assert marker["title"] == title and marker["position"] == pytest.approx([*xy, bed_z(*xy)], abs=2e-3)
    assert nasty["text"] == NASTY and nasty["details"] == [[NASTY, NASTY]]
    photo = PIL.Image.open(site / scene["twin"]["photos"][west["photos"][0]])
    assert photo.size == (160, 120) and photo.getpixel((80, 60)) == pytest.approx(PHOTO, abs=3)
    assert all(b"taken'" not in data for name, data in contents(site).items() if name != "scene.js")


def test_gaps_of_a_survey_are_told_from_what_was_measured(scene):
    twin = scene["twin"]
    filled = arrays_of(scene)[twin["gaps"]["cells"]].reshape(-1, twin["gaps"]["columns"])
    x = np.linspace(*twin["gaps"]["area"][::2], filled.shape[1])
    assert twin["provenance"]["kind"] == "surveyed"
    assert not filled[1:-1, x < LAST_MEASURED].any() and filled[1:-1, x > LAST_MEASURED + 2].all()


def test_geodetic_grid_agrees_with_pyproj(scene):
    degrees = scene["twin"]["degrees"]
    west, south, east, north = degrees["area"]
    for node, (x, y) in {0: (west, south), -1: (east, north)}.items():
        home = HOME["longitude_deg"], HOME["latitude_deg"]
        expected = pyproj.Geod(ellps="WGS84").fwd(*home, np.degrees(np.arctan2(x, y)), np.hypot(x, y))[:2]
        assert (degrees["longitudes"][node][node], degrees["latitudes"][node][node]) == pytest.approx(
            expected, abs=1e-7
        )


def test_sliders_follow_the_sun_and_the_sediment(scene):
    conditions = scene["twin"]["conditions"]
    rises = [sky["sun"][2] for sky in conditions["skies"]]
    # At an equinox the noon sun is as far from the zenith as the place is from the equator.
    assert np.degrees(np.arccos(max(rises))) == pytest.approx(abs(HOME["latitude_deg"]), abs=1.0)
    assert np.argmax(rises) * conditions["minutes"] == pytest.approx(12 * 60, abs=20)
    assert (np.diff([water["attenuation"] for water in conditions["waters"]], axis=0) > 0).all()


def test_fish_swim_in_the_water_where_a_visitor_goes(tmp_path, capsys):
    (tmp_path / "far.csv").write_text("title,x,y\nWest,-300,0\nEast,300,0\n")
    bed = {"name": "sand", "model": "box", "position": [0, 0, -8.5], "size": [800, 200, 1], "label": "terrain"}
    life = {"fish": {"fusilier": {"count": 120, "school": 10}}}
    path = write_bay(tmp_path, world="open-water", observations="far.csv", props=[bed], life=life)
    assert command(capsys, "export", path, "--out", tmp_path / "site")[0] == 0
    scene = scene_of((tmp_path / "site/scene.js").read_text())
    fish = scene["twin"]["fish"]
    tracks = arrays_of(scene)[fish["places"]].reshape(120, fish["samples"], 3) + scene["origin"]
    assert scene["twin"]["provenance"]["kind"] == "invented"
    assert tracks[..., 2].min() > -8 and tracks[..., 2].max() < 0
    assert np.linalg.norm(np.diff(tracks, axis=1), axis=2).sum(axis=1).min() > 1
    assert all((np.abs(tracks[:, 0, 0] - x) < 60).sum() >= 20 for x in (-300, 300))


@given(arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-1e7, 1e7)), st.floats(1e-4, 10))
def test_quantised_numbers_round_trip_within_half_a_step(values, step):
    store = ArrayPacker()
    assert store.add(values, step) == store.add(values.copy(), step) == 0
    bound = max(step, np.abs(values).max() / 2**29) * 0.500001
    assert np.abs(arrays_of(store.pack())[0] - values).max() <= bound


def written_site(folder, files, force):
    with lock_folder(folder, "export") as lock:
        write_site(lock, files, force)


def test_earlier_site_is_replaced_only_with_force_and_others_files_stay(bay, site, tmp_path, capsys):
    written_site(tmp_path, {"index.html": b"old", "photo-7.jpg": b"old"}, False)
    (tmp_path / "lesson.txt").write_text("mine")
    before = contents(tmp_path)
    status, said, told = command(capsys, "export", bay, "--out", tmp_path)
    assert (status, said) == (2, "") and "--force" in told and contents(tmp_path) == before
    assert command(capsys, "export", bay, "--out", tmp_path, "--force")[0] == 0
    assert contents(tmp_path) == contents(site) | {"lesson.txt": b"mine"}


@pytest.mark.parametrize("name", ["index.html", "Index.HTML", "style.css", "photo-1.jpg", "twin.json"])
def test_force_never_replaces_a_file_that_no_export_wrote(bay, tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    status, _, told = command(capsys, "export", bay, "--out", tmp_path, "--force")
    assert status == 2 and name in told and contents(tmp_path) == {name: b"mine"}


@pytest.mark.parametrize("manifest", ["", "[]", "null", '{"halocline": 1}', '{"halocline": 1, "files": 3}', "[" * 9999])
def test_damaged_manifest_does_not_permit_replacing(tmp_path, manifest):
    written_site(tmp_path, {"index.html": b"old"}, False)
    (tmp_path / "twin.json").write_text(manifest)
    with pytest.raises(InputError, match="which no export wrote"):
        written_site(tmp_path, {"index.html": b"new"}, True)
    assert (tmp_path / "index.html").read_bytes() == b"old"


def test_full_disk_leaves_the_earlier_site_whole(tmp_path, monkeypatch):
    written_site(tmp_path, {"index.html": b"old", "scene.js": b"old"}, False)
    before, write = contents(tmp_path), Path.write_bytes

    def until_full(path, data):
        if path.name == "scene.js":
            raise OSError(28, "No space left on device")
        write(path, data)

    monkeypatch.setattr(Path, "write_bytes", until_full)
    with pytest.raises(InputError, match="No space left"):
        written_site(tmp_path, {"index.html": b"new", "scene.js": b"new"}, True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["export", "raef", "--out", "site"], "reef"),
        (["export", "pool", "--out", "site", "--set", "water.turbidty=1"], "turbidity"),
        (["export", "pool", "--out", "site", "--set", "observations=none.csv"], "none.csv"),
        (["export", "pool", "--out", "taken"], "needs a folder"),
        (["export", "pool", "--out", "taken/a/site"], "taken is not a folder"),
        (["export", "pool"], "--out"),
        (["view", "raef", "--port", "0"], "reef"),
        (["view", "pool", "--port", "70000"], "65535"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(tmp_path, monkeypatch, capsys, arguments, words):
    monkeypatch.chdir(tmp_path)
    Path("taken").write_text("mine")
    status, said, told = command(capsys, *arguments)
    assert (status, said, told.count("\n")) == (2, "", 1) and words in told
    assert contents(tmp_path) == {"taken": b"mine"}


def test_damaged_photo_is_named(tmp_path, capsys):
    path = write_bay(tmp_path)
    (tmp_path / "colony.png").write_bytes((tmp_path / "colony.png").read_bytes()[:60])
    status, _, told = command(capsys, "export", path, "--out", tmp_path / "site")
    assert status == 2 and "colony.png" in told and not (tmp_path / "site").exists()


def test_world_too_large_for_a_browser_is_refused(bay, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(parts, "MAX_TRIANGLES", 1000)
    status, _, told = command(capsys, "export", bay, "--out", tmp_path / "site")
    assert status == 2 and "1,000 distinct triangles" in told and not (tmp_path / "site").exists()


@pytest.mark.parametrize("page", ["twin", "operator"])
def test_page_is_one_plain_script_that_never_parses_text_as_markup(page):
    files = page_files(page)
    assert set(files) == PAGE and b"Content-Security-Policy" in files["index.html"]
    assert not re.search(rb"^(import|export) ", files["app.js"], re.MULTILINE)
    for path in (each for folder in (page, "shared", "world") for each in (bundler.WEB / folder).glob("*.js")):
        assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write|eval\(", path.read_text()), path


def test_site_carries_the_licence_and_the_copyright_notice_of_three(site):
    assert b"Permission is hereby granted" in (site / "three-license.txt").read_bytes()
    assert re.search(rb"Copyright [-\d]+ Three.js Authors", (site / "app.js").read_bytes())


def test_lock_file_pins_every_package_by_hash_and_names_no_registry():
    text = (bundler.WEB / "package-lock.json").read_text()
    assert "://" not in text and all("integrity" in each for name, each in json.loads(text)["packages"].items() if name)


def test_edited_source_is_bundled_at_once_without_npm_and_its_errors_are_located(tmp_path, monkeypatch):
    bundler.fetch_dependencies()
    monkeypatch.setattr(bundler, "WEB", web := shutil.copytree(bundler.WEB, tmp_path / "web"))
    monkeypatch.setenv("PATH", str(tmp_path))
    for word in ("first", "second"):
        (web / "twin/main.js").write_text(f'console.log("{word}");')
        assert word.encode() in page_files("twin")["app.js"]
    (web / "twin/main.js").write_text('import { absent } from "./card.js";\nabsent();')
    with pytest.raises(HaloclineError, match=r"twin/main\.js:1"):
        page_files("twin")


def test_missing_bundle_is_reported_with_its_remedy_by_export_and_by_doctor(bay, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(bundler, "VENDOR", tmp_path / "three")
    monkeypatch.setenv("PATH", str(tmp_path))
    status, _, told = command(capsys, "export", bay, "--out", tmp_path / "site")
    assert status == 1 and "npm is not installed" in told
    doctor(as_json=True)
    (three,) = (each for each in json.loads(capsys.readouterr().out)["findings"] if each["name"] == "three.js")
    assert three["found"] is None and "npm registry" in three["cure"]


def ask(url, path, headers=None):
    """The status, the headers and the body. A header that is a list is sent once for each of its values."""
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.hostname, address.port, timeout=60)
    try:
        connection.putrequest("GET", path, skip_host=True)
        for name, values in ({"Host": address.netloc} | (headers or {})).items():
            for value in values if isinstance(values, list) else [values]:
                connection.putheader(name, value.format(port=address.port))
        connection.endheaders()
        reply = connection.getresponse()
        return reply.status, reply.headers, reply.read()
    finally:
        connection.close()


@pytest.fixture(scope="module")
def server():
    with WebServer(0, "--port") as server:
        server.files = {"index.html": b"page", "scene.js": b"scene", "photo-1.jpg": bytes(range(256)) * 40_000}
        yield server


def test_server_listens_on_loopback_alone(server):
    assert server._listener.getsockname() == ("127.0.0.1", urlsplit(server.url).port)


@pytest.mark.parametrize(
    ("path", "name", "kind"),
    [
        ("/", "index.html", "text/html"),
        ("/scene.js?3", "scene.js", "text/javascript"),
        ("/photo%2D1.jpg", "photo-1.jpg", "image/jpeg"),
    ],
)
def test_files_come_whole_and_for_this_origin_only(server, path, name, kind):
    status, headers, body = ask(server.url, path)
    assert (status, headers.get_content_type()) == (200, kind) and body == server.files[name]
    assert headers["Cross-Origin-Resource-Policy"] == "same-origin" and headers["X-Frame-Options"] == "DENY"
    assert headers["X-Content-Type-Options"] == "nosniff" and "Access-Control-Allow-Origin" not in headers


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "LocalHost:{port}"}, 200),
        ({"Origin": "http://127.0.0.1:{port}"}, 200),
        ({"Origin": "http://localhost:{port}"}, 200),
        ({"Host": "school.example:{port}"}, 403),
        ({"Host": "localhost.school.example:{port}"}, 403),
        ({"Host": "127.0.0.1"}, 403),
        ({"Host": []}, 403),
        ({"Host": ["127.0.0.1:{port}", "school.example"]}, 403),
        ({"Origin": "http://school.example"}, 403),
        ({"Origin": "http://127.0.0.1:{port}.school.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": ["http://127.0.0.1:{port}", "http://school.example"]}, 403),
    ],
)
def test_host_and_origin_must_be_the_servers_own(server, headers, status):
    found, _, body = ask(server.url, "/scene.js", headers)
    assert found == status and (body == b"scene") == (status == 200)


def test_no_path_reaches_the_disk(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (secret := tmp_path / "secret.txt").write_text("private")
    climbs = [f"/{up * 12}{secret}" for up in ("../", "%2e%2e/", "..%2f", "..\\")]
    near = ["/package.json", "/twin/main.js", "/../serving.py", "/index.html/", "/index.html%00", "/%ff", "/socket"]
    for path in ("/secret.txt", str(secret), f"/{secret}", *climbs, *near):
        assert ask(server.url, path)[::2] == (404, b"There is no such file.\n"), path


@given(st.text(min_size=1, max_size=40))
def test_any_other_name_is_not_found(server, name):
    assert ask(server.url, f"/{quote(name)}")[0] == (200 if name in server.files else 404)


def test_twin_has_no_socket(server):
    with pytest.raises(InvalidStatus, match="404"):
        connect(f"{server.url.replace('http', 'ws')}socket", proxy=None)


def test_silent_garbled_and_stalled_clients_stop_nobody_else_nor_the_end():
    with WebServer(0, "--port") as server:
        server.files = {"index.html": b"page", "scene.js": bytes(30_000_000)}
        address = urlsplit(server.url)
        clients = [socket.create_connection((address.hostname, address.port)) for _ in range(3)]
        clients[1].sendall(b"\x16\x03\x01 not a request\r\n\r\n")
        clients[2].sendall(f"GET /scene.js HTTP/1.1\r\nHost: {address.netloc}\r\n\r\n".encode())
        assert ask(server.url, "/")[::2] == (200, b"page")
    assert not server._thread.is_alive()
    for client in clients:
        client.close()


def test_busy_port_is_refused_if_asked_for_and_skipped_if_not(server, monkeypatch, capsys):
    port = urlsplit(server.url).port
    status, _, told = command(capsys, "view", "pool", "--port", port)
    assert status == 2 and f"port {port}" in told and "another --port" in told
    monkeypatch.setattr("halocline._console.server.DEFAULT_PORT", port)
    with WebServer(None, "--port") as other:
        assert other.url != server.url and ask(other.url, "/")[0] == 404


@pytest.mark.parametrize("ending", [signal.SIGTERM, pytest.param(signal.SIGINT, marks=pytest.mark.slow)])
def test_view_serves_what_export_writes_until_it_is_stopped(bay, site, ending):
    arguments = [sys.executable, "-m", "halocline", "view", bay, "--port", "0", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(arguments, cwd=bay.parent, **pipes) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            for name in PAGE | {"scene.js", "photo-1.jpg"}:
                assert ask(url, f"/{name}")[2] == (site / name).read_bytes()
            assert {ask(url, f"/{name}")[0] for name in ("bay.yaml", "notes.csv", "colony.png")} == {404}
            process.send_signal(ending)
            told = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 0 and "Traceback" not in told
