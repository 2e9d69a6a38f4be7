"""The exported twin in real Chromium, by mouse and keys and by touch."""

import io
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import PIL.Image
import pyproj
import pytest
from playwright.sync_api import expect

from halocline._console.server import WebServer
from support.common import cli
from support.twin import HOME, MARKERS, NASTY, PHOTO, POSTS, bed_z, write_bay

ABOVE = "mode=overview&at=0,0,0&heading=0&pitch=-90&distance=75"
TABLET = {"size": (768, 1024), "has_touch": True, "is_mobile": True}
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("twin")
    life = {"fish": {"fusilier": {"count": 60, "position": [0, 12, -3], "radius": 2}}}
    done = cli("export", write_bay(folder, life=life), "--out", folder / "my site")
    assert done.returncode == 0, done.stderr
    return folder / "my site"


@pytest.fixture(scope="module")
def hosted(site):
    """Its address in a folder of a web host that knows nothing of Halocline."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site.parent)) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{host.server_port}/my%20site/"
        host.shutdown()


@pytest.fixture
def twin(visit, site):
    """Opens it from disk, unless given an address, and held still, which spares the processor."""

    def twin(view=ABOVE, url=None, quality="low", **options):
        address = f"{url or (site / 'index.html').as_uri()}#quality={quality}&{view}"
        return wait_until_idle(visit(address, **{"reduced_motion": "reduce"} | options))

    return twin


def wait_until_idle(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    page.wait_for_selector("#twin[aria-busy=false]", state="attached")
    return page


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def picture(page):
    return np.array(PIL.Image.open(io.BytesIO(wait_until_idle(page).screenshot())).convert("RGB"), float)


def centre_crop(page):
    """The centre of the picture, clear of every panel."""
    return picture(page)[220:400, 300:590]


def number(text):
    return float(re.match(r"[-\d.]+", text.replace("\N{MINUS SIGN}", "-"))[0])


def card_fields(page):
    return dict(zip(*(page.locator(f"#card {tag}").all_text_contents() for tag in ("dt", "dd")), strict=True))


def address(page, key):
    """The numbers of a key in the page's address."""
    return np.array(re.search(rf"\b{key}=([^&]*)", page.evaluate("location.hash"))[1].split(","), float)


def posts_in(page):
    """The pixels of the red and the green post, by their colours alone."""
    pixels, spots = picture(page), []
    for band in (0, 1):
        rows, columns = np.nonzero(pixels[..., band] > np.delete(pixels, band, axis=2).max(axis=2) + 125)
        assert len(rows) > 20
        spots.append((np.median(columns) + 0.5, np.median(rows) + 0.5))
    return spots


def test_marker_opens_its_photo_and_its_text_stays_text(twin):
    page = twin()
    button(page, "West").click()
    expect(page.locator("#card .notes")).to_have_text("Pale at the tips.")
    assert number(card_fields(page)["Depth"]) == pytest.approx(-bed_z(*MARKERS["West"]), abs=0.01)
    page.locator("#card .photo").click()
    page.wait_for_function("() => document.getElementById('photo-image').naturalWidth === 160")
    assert picture(page)[270, 480] == pytest.approx(PHOTO, abs=4)
    button(page.locator("#photo"), "Close").click()

    button(page, "Next marker").click()
    assert page.locator("#card-title").text_content() == page.locator("#card .notes").text_content() == NASTY
    assert card_fields(page)[NASTY] == NASTY
    for card in ("Markers", "Surveyed"):
        button(page, card).click()
        assert NASTY in page.locator("#card").text_content()
    assert page.title().startswith("bay") and page.locator("body script, img[onerror]").count() == 0


def test_known_distance_measures_to_one_percent_with_its_profile(twin):
    page = twin("mode=overview&at=6,0,0&heading=-25&pitch=-55&distance=70")
    spots = posts_in(page)
    button(page, "Measure").click()
    for spot in spots:
        page.mouse.click(*spot)
    found, depths = card_fields(page), [-bed_z(*xy) for xy in POSTS.values()]
    print(found)
    assert number(found["Level distance"]) == pytest.approx(25, rel=0.01)
    assert number(found["Along the bed"]) == pytest.approx(np.hypot(25, np.ptp(depths)), rel=0.01)
    assert number(found["Bearing"]) == pytest.approx(np.degrees(np.arctan2(24, 7)), abs=1.5)
    assert [number(found[key]) for key in ("Shallowest", "Deepest")] == pytest.approx(depths, abs=0.05)
    expect(page.locator("#card .profile")).to_be_visible()

    button(page, "Clear").click()
    for title in MARKERS:
        button(page, title).click()
    rise = np.ptp([bed_z(*xy) for xy in MARKERS.values()])
    assert number(card_fields(page)["Straight distance"]) == pytest.approx(np.hypot(25, rise), abs=0.01)


def test_click_gives_depth_and_position_and_says_what_was_measured(twin):
    page = twin("mode=overview&at=25,0,0&heading=0&pitch=-90&distance=75")
    red, green = np.array(posts_in(page))
    button(page, "Depth").click()
    expect(page.locator("#legend")).to_contain_text("Depth of the bed")
    for spot, source in ((green, "Invented"), ((red + green) / 2, "Measured")):
        page.mouse.click(*spot)
        assert card_fields(page)["Source"] == source
    found = {key: number(value) for key, value in card_fields(page).items() if key != "Source"}
    east, north = found["East"], found["North"]
    assert found["Depth"] == pytest.approx(-bed_z(east, north), abs=0.01)
    home = HOME["longitude_deg"], HOME["latitude_deg"]
    place = pyproj.Geod(ellps="WGS84").fwd(*home, np.degrees(np.arctan2(east, north)), np.hypot(east, north))
    assert (found["Longitude"], -found["Latitude"]) == pytest.approx(place[:2], abs=2e-6)

    page.keyboard.press("Escape")
    page.mouse.click(490, 450)
    assert card_fields(page)["Source"] == "Not measured: a filled gap"
    button(page, "Surveyed").click()
    plain = picture(page)
    page.get_by_label("Stripe what was not measured").check()
    change = np.abs(picture(page) - plain).max(axis=2)
    assert change[440:460, 480:500].mean() > 30 and change[440:460, 340:360].max() == 0


def test_sliders_move_the_tide_the_sun_and_the_fog(twin):
    page = twin("mode=dive&at=-15,-15,-2&heading=90&pitch=-35")
    button(page, "Conditions").click()
    clear = centre_crop(page)
    page.get_by_label("Tide").fill("1.25")
    expect(page.locator("#depth")).to_have_text("3.3 m")
    button(page, "Back to the scenario's own").click()
    assert (centre_crop(page) == clear).all()
    page.get_by_label("Turbidity").press("End")
    assert np.abs(centre_crop(page) - clear).mean() > 10
    button(page, "Back to the scenario's own").click()
    button(page, "Overview").click()
    page.get_by_label("Time of day").fill("72")
    expect(page.locator("#card output").first).to_have_text("12:00")
    noon = centre_crop(page)
    page.get_by_label("Time of day").press("Home")
    assert centre_crop(page).mean() < 0.4 * noon.mean()


def test_keys_swim_the_diver_who_stays_off_the_bed_and_shows_from_behind(twin):
    page = twin("mode=dive&at=0,-15,-5&heading=90&pitch=0")
    eyes = centre_crop(page)
    page.keyboard.press("3")
    expect(button(page, "Follow diver")).to_have_attribute("aria-pressed", "true")
    assert (np.abs(centre_crop(page) - eyes).max(axis=2) > 60).mean() > 0.02
    page.keyboard.down("q")
    expect(page.locator("#altitude")).to_have_text("0.5 m")
    page.keyboard.down("w")
    expect(page.locator("#depth")).not_to_have_text("5.8 m")
    for key in "wq":
        page.keyboard.up(key)
    wait_until_idle(page).wait_for_function("() => !location.hash.includes('at=0,')")
    x, y, z = address(page, "at")
    assert x > 0.3 and y == pytest.approx(-15, abs=0.02) and z > bed_z(x, y) + 0.45


def test_fish_swim_once_animation_is_on(twin):
    page = twin("mode=dive&at=0,7,-3&heading=0&pitch=0")
    before = centre_crop(page)
    page.keyboard.press("p")
    page.wait_for_timeout(2000)
    page.keyboard.press("p")
    assert (np.abs(centre_crop(page) - before).max(axis=2) > 25).mean() > 0.005


def test_progressive_refinement_sharpens_a_still_view_in_place(twin):
    def steepness(pixels):
        return (np.diff(pixels, axis=1) ** 2).sum()

    page = twin(f"view=depth&{ABOVE}", quality="auto")
    sharp = centre_crop(page)
    page.evaluate("location.hash = 'quality=low'")
    expect(page.locator("#still")).to_be_hidden()
    rough = centre_crop(page)
    assert steepness(sharp) > 1.3 * steepness(rough) and np.median(np.abs(sharp - rough)) <= 1


def test_tablet_taps_measures_pinches_and_swims_on_a_plain_web_host(twin, hosted):
    page = twin("mode=overview&at=0,8,0&heading=0&pitch=-90&distance=90", hosted, **TABLET)
    expect(page.locator("#lift")).to_be_hidden()
    button(page, "West").tap()
    page.wait_for_function("() => document.querySelector('#card img').naturalWidth === 160")
    button(page, "Measure").tap()
    for spot in posts_in(page):
        page.touchscreen.tap(*spot)
    expect(page.locator("#card .profile")).to_be_visible()
    print(card_fields(page))
    assert number(card_fields(page)["Level distance"]) == pytest.approx(25, rel=0.01)
    button(page.locator("#card"), "Close").tap()

    session = page.context.new_cdp_session(page)

    def touch(kind, *fingers):
        points = [{"id": each, "x": x, "y": y} for each, (x, y) in enumerate(fingers)]
        session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})

    touch("Start", (330, 780), (430, 780))
    touch("Move", (280, 780), (480, 780))
    touch("End")
    page.wait_for_function("() => /distance=4[45]/.test(location.hash)")
    assert page.evaluate("visualViewport.scale") == 1

    page.evaluate("location.hash = 'mode=dive&at=0,-15,-3&heading=0&pitch=0'")
    expect(page.locator("#depth")).to_have_text("3.0 m")
    touch("Start", (300, 500))
    touch("Move", (693, 500))
    touch("End")
    expect(page.locator("#heading")).to_have_text("90° E")
    stick, lift = (page.locator(each).bounding_box() for each in ("#stick", "[data-rise='1']"))
    ahead = stick["x"] + stick["width"] / 2, stick["y"] + 0.2 * stick["height"]
    touch("Start", ahead, (lift["x"] + 30, lift["y"] + 30))
    expect(page.locator("#depth")).to_have_text(re.compile(r"^([01]\.|2\.[0-4])"))
    touch("End")
    page.wait_for_function("() => /mode=dive.*at=(?!0,)/.test(location.hash)")
    assert address(page, "at")[0] > 0.1


@pytest.mark.parametrize("size", [(1024, 768), (768, 1024), (390, 844)])
def test_controls_fit_a_touch_screen_apart_and_large_enough_for_a_finger(twin, size):
    page = twin("mode=dive&view=depth", **TABLET | {"size": size})
    boxes = [each.bounding_box() for each in page.locator("#twin button:visible:not(.pin), #stick, #legend").all()]
    low = np.array([[each["x"], each["y"]] for each in boxes])
    high = low + [[each["width"], each["height"]] for each in boxes]
    assert len(boxes) == 15 and (low >= 0).all() and (high <= size).all() and (high - low).min() >= 43.9
    assert ((low[:, None] < high) & (low < high[:, None])).all(axis=2).sum() == len(boxes)


def test_served_twin_ignores_a_malformed_address(twin, site):
    with WebServer(0, "--port") as server:
        server.files = {each.name: each.read_bytes() for each in site.iterdir()}
        page = twin("view=satellite&mode=<b>&at=NaN,1e99&pitch=x&distance=-5&heading=Infinity", server.url)
        expect(page.locator("#legend")).to_contain_text("Simulated")
        page.wait_for_function("() => location.hash.startsWith('#mode=overview')")
        assert np.isfinite([*address(page, "at"), *address(page, "heading")]).all() and address(page, "distance") > 0
        page.close()  # Or it may ask for its icon once the server has gone.


def test_a_dry_house_is_walked_and_offers_no_diver(twin, tmp_path):
    assert cli("export", "house", "--out", tmp_path / "house").returncode == 0
    page = twin("mode=follow", (tmp_path / "house/index.html").as_uri(), size=(640, 400))
    expect(page.locator("[data-mode]:visible")).to_have_text(["Overview", "Walk"])
    expect(button(page, "Walk")).to_have_attribute("aria-pressed", "true")


def test_site_without_its_scene_says_so(visit, site, tmp_path):
    shutil.copytree(site, tmp_path, dirs_exist_ok=True)
    (tmp_path / "scene.js").write_text("")
    expect(visit((tmp_path / "index.html").as_uri()).get_by_role("alert")).to_contain_text("scene.js is missing")
