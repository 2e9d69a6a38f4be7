"""Files and settings that claim more than any machine has are refused in one line, by a process that may have 2 GB."""

import io
import os
import struct
import zipfile
import zlib

import pytest

from support.common import cli

resource = pytest.importorskip("resource")
CAP = 2_000_000_000
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
ENTITIES = "".join(f'<!ENTITY a{n} "{f"&a{n - 1};" * 9}">' for n in range(1, 12))
SCENARIO = "version: 1\nworld: open-water\n"


def sensor(keys):
    return f"{SCENARIO}vehicles: [{{name: v, model: bluerov2, sensors: [{{name: s, {keys}}}]}}]"


def png(side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", zlib.compress(bytes(999))) + chunk(b"IEND", b"")


def usdz(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as package:
        package.writestr(name, content)
    return buffer.getvalue()


def doubling(levels):
    """Each level refers twice to the one below."""
    text = '#usda 1.0\nclass "L0" { \n def Cube "c" {} \n}\n'
    for n in range(1, levels):
        text += f'class "L{n}" {{\n' + "".join(f'def "{k}" (references = </L{n - 1}>) {{}}\n' for k in "ab") + "}\n"
    return text + f'def "World" (references = </L{levels - 1}>) {{}}\n'


RUN, SURVEY = "run FILE --duration 0.1 --out out", "import survey FILE --crs local --z elevation --out out.usdc"
VEHICLE, NOTES = "import vehicle FILE --out out.yaml", "map pool --set observations=FILE --out out.png"
GRID = "ncols 2000000000\nnrows 2000000000\nxllcorner 0\nyllcorner 0\ncellsize 1\n1 2 3\n"
CYCLE = '#usda 1.0\ndef "A" (references = </B>) {}\ndef "B" (references = </A>) {}\n'
PLY = "ply\nformat binary_little_endian 1.0\nelement vertex 4000000000\nproperty float x\nproperty float y\n"
PLY += "property float z\nelement face 4000000000\nproperty list uchar int vertex_indices\nend_header\n"
DEEP = "#usda 1.0\n" + 'def "a" {\n' * 100_000 + "}\n" * 100_000
QUICK = {
    "doubling.usda": (RUN, doubling(40), "limit"),
    "camera.yaml": (RUN, sensor("type: camera, width: 1000000, height: 1000000"), "8192"),
    "cycle.usda": (RUN, CYCLE, "ycle"),
}
MORE = {
    "grid.asc": (SURVEY, GRID, "the limit is 50,000,000"),
    "deep.yaml": (RUN, SCENARIO + "tasks: " + "[" * 100_000, "nested more than"),
    "bomb.yaml": (RUN, SCENARIO + BOMB, "expands to more than"),
    "sonar.yaml": (RUN, sensor("type: imaging-sonar, beams: 1000000, bins: 1000000"), "beams"),
    "lidar.yaml": (RUN, sensor("type: lidar, beams: 1000000000"), "beams"),
    "fish.yaml": (RUN, SCENARIO + "life: {fish: {fusilier: 1000000000}}", "fusilier"),
    "step.yaml": (RUN, SCENARIO + "dt: 1e-30", "dt"),
    "itself.usda": (RUN, "#usda 1.0\n(subLayers = [@itself.usda@])\n", "ycle"),
    "deep.usda": (RUN, DEEP, "200 deep"),
    "deep.usdz": (RUN, usdz("a.usda", DEEP), "[a.usda]: is nested"),
    "within.usdz": (RUN, usdz("b.usdz", usdz("a.usda", DEEP)), "[a.usda]: is nested"),
    "cut.usdz": (RUN, usdz("a.usda", DEEP)[:-30], "incomplete"),
    "list.usda": (RUN, '#usda 1.0\ndef "a" {\n int[] b = ' + "[" * 100_000, "deep"),
    "vehicle-bomb.yaml": ("trim FILE", "version: 1\n" + BOMB, "expands to more than"),
    "dataset-bomb.yaml": (
        "dataset pool --frames 1 --settings FILE --out out",
        "version: 1\n" + BOMB,
        "expands to more than",
    ),
    "entities.urdf": (VEHICLE, f'<!DOCTYPE r [<!ENTITY a0 "x">{ENTITIES}]><robot name="&a11;"/>', "entit"),
    "deep.urdf": (VEHICLE, "<robot>" + "<a>" * 100_000, "deep"),
    "claim.stl": (VEHICLE, bytes(80) + struct.pack("<I", 4_000_000_000) + bytes(100), "claim.stl"),
    "claim.ply": (VEHICLE, PLY, "claim.ply"),
    "deep.geojson": (NOTES, '{"features": ' + "[" * 100_000, "deep"),
    "wide.csv": (NOTES, "x,y" + ",a" * 1_000_000 + "\n1,2\n", "200"),
    "vast.png": ("run reef --set reef.shape=FILE --duration 0 --out out", png(1_000_000), "vast.png"),
    "summary.json": ("compare . --out out.html", "[" * 100_000, "summary.json"),
}


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in MORE)])
def test_oversized_input_is_refused_within_two_gigabytes(tmp_path, name):
    command, content, cause = (QUICK | MORE)[name]
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    done = cli(*command.replace("FILE", name).split(), cwd=tmp_path, preexec_fn=cap)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr[-2000:]
    assert name in done.stderr and cause in done.stderr and os.listdir(tmp_path) == [name]  # noqa: PTH208
