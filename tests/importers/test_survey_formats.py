"""Grids, point clouds and shapefiles, and the public samples."""

import re

import h5py
import laspy
import netCDF4
import numpy as np
import pytest
import rasterio
import shapefile
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import CRS, Geod, Transformer
from rasterio.transform import Affine

from halocline._errors import InputError
from support.survey import EAST, NORTH, UTM, Survey, in_utm, random_rows, refusal, same_points, tilted, write_rows
from support.survey_files import CELL, NORTH_UP, X, Y, Z, converted, geotiff, netcdf, refined_bag

NODES = np.column_stack([np.tile(X, 8), np.repeat(Y, 12), Z.ravel()])
AXES = {"x": X + EAST, "y": Y + NORTH}
MAPPING = {"crs": ((), np.array(0, "i4"), {k: v for k, v in CRS(UTM).to_cf().items() if k != "crs_wkt"})}


def on_file_axes(survey):
    """The accepted points in UTM less our corner, through PROJ's own map of the ground round the origin."""
    frame = survey.placed.frame
    ground = f"+proj=aeqd +lat_0={frame.latitude_deg} +lon_0={frame.longitude_deg} +datum=WGS84"
    x, y = Transformer.from_crs(ground, UTM, always_xy=True).transform(*survey.points[:, :2].T)
    return np.column_stack([x - EAST, y - NORTH, survey.z])


def las(path, points=NODES, classes=2, crs=UTM, version="1.4"):
    header = laspy.LasHeader(point_format=6 if version == "1.4" else 3, version=version)
    header.scales, header.offsets = [0.001] * 3, [EAST, NORTH, 0]
    header.add_crs(CRS(crs))
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = in_utm(points).T
    cloud.classification = np.broadcast_to(classes, len(points))
    cloud.write(path)
    return path


def shapes(path, add, fields=()):
    with shapefile.Writer(path) as writer:
        for name in ("ID", *fields):
            writer.field(name, "N", 18, 6)
        for number, (x, y, z) in enumerate(in_utm(NODES)):
            add(writer, x, y, z)
            writer.record(number, *[-z] * len(fields))
    path.with_suffix(".prj").write_text(CRS(UTM).to_wkt("WKT1_ESRI"))
    return path


def esri(path, header, decimal="."):
    rows = "\n".join(" ".join(f"{z:.3f}" for z in row) for row in Z[::-1]).replace(".", decimal)
    path.write_text(f"{header}\n{rows}\n", "utf-16" if decimal == "," else "ascii", newline="\r\n")
    path.with_suffix(".prj").write_text(CRS(UTM).to_wkt("WKT1_ESRI"))
    return path


def old_gmt(path):
    with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("side", 2)
        file.createDimension("xysize", Z.size)
        pairs = {"x_range": AXES["x"][[0, -1]], "y_range": AXES["y"][[0, -1]], "z_range": (Z.min(), Z.max())}
        for name, pair in (pairs | {"spacing": (CELL, CELL), "dimension": (12, 8)}).items():
            file.createVariable(name, "f8", ("side",))[:] = pair
        file.createVariable("z", "f4", ("xysize",))[:] = Z[::-1].ravel()
    path.with_suffix(".prj").write_text(CRS(UTM).to_wkt())
    return path


def coded_bag(path):
    with h5py.File(converted(path, "BAG"), "a") as file:
        text = file["BAG_root/metadata"][()].tobytes()
        text = re.sub(rb"PROJCS[^<]*(.*?)WKT", rb"32748\1EPSG", text, count=1, flags=re.DOTALL)
        assert b"PROJCS" not in text
        del file["BAG_root/metadata"]
        file["BAG_root/metadata"] = np.frombuffer(text, "S1")
    return path


def with_world_file(path):
    with pytest.warns(rasterio.errors.NotGeoreferencedWarning):
        geotiff(path, transform=None)
    path.with_suffix(".tfw").write_text(f"2\n0\n0\n-2\n{EAST + 1}\n{NORTH + 15}\n")
    return path


WRITERS = {
    "north-up.tif": geotiff,
    "south-up.tif": lambda path: geotiff(path, Z, Affine(CELL, 0, EAST, 0, CELL, NORTH)),
    "turned.tif": lambda path: geotiff(path, Z.T, Affine(0, CELL, EAST, CELL, 0, NORTH)),
    "packed.tif": lambda path: geotiff(
        path, np.rint(Z[::-1] * 100 + 1000).astype("i2"), edit={"scales": [0.01], "offsets": [-10]}
    ),
    "feet.tif": lambda path: geotiff(path, -Z[::-1] / 0.3048, edit={"units": ["foot"], "descriptions": ["Depth"]}),
    "chart-datum.tif": lambda path: geotiff(path, -Z[::-1], crs=f"{UTM}+5861"),
    "two-bands.tif": lambda path: geotiff(
        path, np.stack([Z * 0, Z[::-1]]), edit={"descriptions": ["Uncertainty", "Elevation"]}
    ),
    "world-file.tif": with_world_file,
    "gdal.asc": lambda path: converted(path, "AAIGrid"),
    "centres.txt": lambda path: esri(
        path, f"Reef\nNCOLS 12\nNROWS 8\nXLLCENTER {EAST + 1}\nYLLCENTER {NORTH + 1}\nDX 2\nDY 2"
    ),
    "commas.asc": lambda path: esri(
        path, "ncols 12\nnrows 8\nxllcorner 673000,0\nyllcorner 9371000\ncellsize 2,0", ","
    ),
    "gdal.nc": lambda path: converted(path, "netCDF"),
    "transposed.nc": lambda path: netcdf(
        path, AXES | {"time": [0]}, {"h": (("time", "x", "y"), -Z.T[None], {"positive": "down"}), **MAPPING}
    ),
    "several.nc": lambda path: netcdf(
        path,
        AXES,
        {"count": (("y", "x"), Z * 0, {}), "depth": (("y", "x"), -Z / 1.8288, {"units": "fathoms"}), **MAPPING},
    ),
    "track.nc": lambda path: netcdf(
        path,
        {"ping": range(len(NODES))},
        {name: (("ping",), values, {}) for name, values in zip("xyz", in_utm(NODES).T, strict=True)} | MAPPING,
    ),
    "old.grd": old_gmt,
    "gdal.bag": lambda path: converted(path, "BAG"),
    "coded.bag": coded_bag,
    "new.laz": las,
    "old.las": lambda path: las(path, version="1.2"),
    "z.shp": lambda path: shapes(path, lambda writer, x, y, z: writer.pointz(x, y, z)),
    "depth-z.shp": lambda path: shapes(path, lambda writer, x, y, z: writer.multipointz([(x, y, -z)]), ["DEPTH"]),
    "field.shp": lambda path: shapes(path, lambda writer, x, y, z: writer.point(x, y), ["DEPTH_M"]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_bed_unmirrored_with_no_option(tmp_path, name):
    survey = Survey(WRITERS[name](tmp_path / name))
    assert same_points(on_file_axes(survey), NODES, 1e-3)
    assert np.reshape(survey.extent, (2, 2)).mean(axis=0) == pytest.approx((EAST + 12, NORTH + 8), abs=1e-6)


@pytest.mark.parametrize("name", ["south-up.tif", "turned.tif", "gdal.asc", "gdal.nc", "gdal.bag", "new.laz", "z.shp"])
def test_a_crop_takes_just_what_is_inside_it(tmp_path, name):
    path = WRITERS[name](tmp_path / name)
    survey = Survey(path, crop=(EAST + 4, NORTH - 50, EAST + 14, NORTH + 6))
    assert same_points(on_file_axes(survey), NODES[(np.abs(NODES[:, 0] - 9) < 5) & (NODES[:, 1] < 6)], 1e-3)
    assert survey.placed.left_out == 96 - 15
    assert "It covers 67300" in refusal(path, crop=(0, 0, 10, 10))


@pytest.mark.parametrize(
    ("value", "declared"), [(0, False), (-9999, False), (1e6, False), (-3.4e38, False), (-19.5, True)]
)
def test_nodata_cells_are_filled_and_marked(tmp_path, value, declared):
    z = Z - np.float32(0.001)
    z[2:5, 3:8] = z[6, 10] = value
    survey = Survey(geotiff(tmp_path / "holes.tif", z[::-1], nodata=value if declared else None), crs="local")
    assert (survey.placed.num_read, survey.placed.no_data, survey.rejected) == (80, 16, 0)
    grid = survey.surface().grid
    assert grid.sample(NODES[:, :2] - (12, 8)) == pytest.approx(NODES[:, 2], abs=2e-3)
    assert (grid.sample(NODES[:, :2] - (12, 8), 1.0 * grid.measured).round() == (z != np.float32(value)).ravel()).all()


def test_zero_is_a_height_where_land_meets_sea(tmp_path):
    z = np.rint(np.tile(X - 19, (8, 1)) / 2).astype("i2")
    survey = Survey(geotiff(tmp_path / "coast.tif", z))
    assert (survey.placed.no_data, survey.z.min(), survey.z.max()) == (0, -9, 2)
    assert Survey(tmp_path / "coast.tif", no_data=(0,)).placed.no_data == 8
    assert "--z elevation" in refusal(geotiff(tmp_path / "half.tif", z + 4))


def test_a_variable_resolution_bag_has_the_nodes_that_gdal_finds(tmp_path):
    path, expected = refined_bag(tmp_path / "refined.bag"), []
    with rasterio.open(path, MODE="LIST_SUPERGRIDS") as bag:
        names = [name for key, name in bag.tags(ns="SUBDATASETS").items() if key.endswith("NAME")]
    for name in names:
        with rasterio.open(name) as part:
            rows, columns = np.nonzero((z := part.read(1)) != 1e6)
            x, y = part.xy(rows, columns)
            expected += zip(np.subtract(x, EAST), np.subtract(y, NORTH), z[rows, columns], strict=True)
    assert len(expected) == 64 + 8 + 4 + 32 + 16 - 1
    assert same_points(on_file_axes(Survey(path)), np.array(expected), 1e-4)

    survey = Survey(path, crs="local")
    grid, middle = survey.surface().grid, np.reshape(survey.extent, (2, 2)).mean(axis=0) - (EAST, NORTH)
    places = np.array([[5.0, 5.0], [20.0, 4.0], [12.0, 12.0]])
    assert grid.sample(places - middle) == pytest.approx(tilted(*places.T), abs=1e-3)
    assert grid.sample(places - middle, 1.0 * grid.measured).tolist() == [1, 1, 0]
    assert Survey(path, crop=(EAST + 16, NORTH + 8, EAST + 99, NORTH + 99)).placed.num_read == 16


def test_a_grid_in_degrees_may_cross_the_date_line_and_be_cropped_either_way_round(tmp_path):
    axes = {"lon": 179.99 + np.arange(12) * 0.002, "lat": -16 - np.arange(8) * 0.002}
    path = netcdf(tmp_path / "fiji.nc", axes, {"z": (("lat", "lon"), Z, {})}, "NETCDF3_CLASSIC")
    assert Survey(path).size[0] == pytest.approx(Geod(ellps="WGS84").inv(0, -16.007, 0.022, -16.007)[2], abs=0.01)
    assert Survey(path, crop=(179.997, -17, -179.995, -15)).placed.num_read == 4 * 8


def test_noise_and_the_water_surface_are_left_out_of_a_point_cloud(tmp_path):
    points = np.concatenate([NODES, NODES * (1, 1, 0), NODES[:5] + np.array([0, 0, 0.2])])
    path = las(tmp_path / "lidar.las", points, np.repeat([40, 41, 1], [96, 96, 5]))
    assert (Survey(path).placed.num_read, Survey(path).placed.left_out) == (101, 96)
    assert same_points(on_file_axes(Survey(path, classes=(40,))), NODES, 1e-3)
    assert "It has 1, 40, 41" in refusal(path, classes=(2,))


def test_a_file_with_several_layers_of_heights_asks_which(tmp_path):
    bands = geotiff(tmp_path / "bands.tif", np.stack([Z * 2, Z]))
    variables = netcdf(tmp_path / "two.nc", AXES, {"a": (("y", "x"), Z * 2, {}), "b": (("y", "x"), Z, {}), **MAPPING})
    fields = shapes(tmp_path / "two.shp", lambda writer, x, y, z: writer.point(x, y), ["DEPTH1", "DEPTH2"])
    for path, layer in ((bands, "2"), (variables, "B"), (fields, "depth2")):
        assert "--layer" in refusal(path)
        assert Survey(path, layer=layer).z.min() == pytest.approx(Z.min())


def test_claims_of_billions_of_cells_are_refused_unread_but_may_be_cropped(tmp_path):
    header = "ncols 2000000000\nnrows 2000000000\nxllcorner 0\nyllcorner 0\ncellsize 1"
    assert "the limit is 50,000,000" in refusal(esri(tmp_path / "vast.asc", header))
    keys = {"count": 1, "dtype": "float32", "crs": UTM, "transform": NORTH_UP, "nodata": -9999, "tiled": True}
    with rasterio.open(
        path := tmp_path / "vast.tif", "w", width=60_000, height=60_000, sparse_ok=True, **keys
    ) as raster:
        raster.write(Z[::-1], 1, window=((0, 8), (0, 12)))
    assert "3,600,000,000 cells" in refusal(path)
    assert same_points(on_file_axes(Survey(path, crop=(EAST, NORTH - 99, EAST + 99, NORTH + 99))), NODES, 1e-3)


def test_a_file_that_takes_its_data_from_another_is_refused(tmp_path):
    assert "does not begin as a .tif" in refusal(converted(tmp_path / "disguised.tif", "VRT"))
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["z"] = Z
    with h5py.File(path := converted(tmp_path / "linked.bag", "BAG"), "a") as file:
        del file["BAG_root/elevation"]
        file["BAG_root/elevation"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "z")
    assert "from another file" in refusal(path)


def test_files_of_the_wrong_kind_say_so(tmp_path):
    assert "--orthophoto" in refusal(geotiff(tmp_path / "photo.tif", np.zeros((3, 8, 12), "u1")))
    assert "POLYLINE" in refusal(
        shapes(tmp_path / "lines.shp", lambda writer, x, y, z: writer.line([[(x, y), (x, 0)]]))
    )
    assert "--columns is only for" in refusal(geotiff(tmp_path / "grid.tif"), columns=tuple("123"))
    assert "--classes is only for" in refusal(write_rows(tmp_path / "rows.csv", random_rows()), classes=(2,))


@pytest.mark.parametrize(
    "name", ["north-up.tif", "gdal.asc", "gdal.nc", "old.grd", "gdal.bag", "new.laz", "old.las", "z.shp"]
)
def test_a_truncated_file_is_refused(tmp_path, capfd, name):
    path = WRITERS[name](tmp_path / name)
    path.write_bytes(path.read_bytes()[:-150])
    assert refusal(path).endswith(".")
    assert capfd.readouterr().err == ""


@settings(max_examples=30)
@given(
    st.sampled_from(["north-up.tif", "gdal.asc", "old.las", "z.shp"]),
    st.integers(4, 400),
    st.binary(min_size=1, max_size=4),
)
def test_a_damaged_header_is_read_or_refused_in_one_line(tmp_path_factory, name, at, junk):
    data = (path := WRITERS[name](tmp_path_factory.mktemp("fuzz") / name)).read_bytes()
    path.write_bytes(data[:at] + junk + data[at + len(junk) :])
    try:
        assert np.isfinite(Survey(path).points).all()
    except InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)


FOOT = 0.3048
SAMPLES = {
    "reef_utm48s_points.csv": ({"crs": UTM}, 2839, (672997.7, 9371059.2, 673463.0, 9371450.2), 0.06, (-8.424, -0.270)),
    "reef_shapefile": ({"z": "depth"}, 10085, (672997.7, 9366136.6, 674959.5, 9371450.2), 0.06, (-21.730, -0.270)),
    "baja_ship_soundings.csv": ({}, 82970, (245, 20, 254.705, 29.991), 6e-4, (-7708, -9)),
    "bathy5m_clip.tif": ({}, 65 * 55, (357914.6, 4678150.3, 358239.6, 4678425.4), 0.06, (-25.44, -14.96)),
    "small_crm.asc": ({"crs": "EPSG:4326"}, 241**2, (-79.9004, 29.3996, -79.6996, 29.6004), 6e-5, (-771, -622)),
    "etopo1_florida.nc": ({}, 420 * 481, (-82, 27, -74, 33.983), 6e-4, (-5189, 200)),
    "autzen_trim_land_only.laz": (
        {},
        110_000,
        (636001.8, 848935.2, 637179.2, 849497.9),
        0.06,
        (406.26 * FOOT, 520.51 * FOOT),
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_public_samples_have_their_published_extent_and_heights(data, name):
    options, count, extent, within, heights = SAMPLES[name]
    survey = Survey(data / "bathymetry" / name, **options)
    assert survey.placed.num_read == count and survey.rejected < 0.005 * count
    assert survey.extent == pytest.approx(extent, abs=within)
    assert (survey.z.min(), survey.z.max()) == pytest.approx(heights, abs=6e-4)
    for option in options:
        assert f"--{option} " in refusal(data / "bathymetry" / name)
