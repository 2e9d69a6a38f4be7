"""Save a picture from a vehicle's camera, drawn by RTX and seen through the water. A ZED gives both eyes."""

from argparse import Namespace
from pathlib import Path

from _app import App, Stopped, main, scenario_parser


def capture(app: App, options: Namespace) -> int:
    if options.out.suffix.lower() != ".png" or not options.out.parent.is_dir():
        raise Stopped(f"{options.out}: give a .png file in a folder that exists.", 2)
    if options.out.exists() and not options.force:
        raise Stopped(f"{options.out} exists. Give --force to replace it.", 2)
    app.enable()
    app.load(options.scenario, options.seed, options.set)
    cameras = {
        f"{vehicle.name}/{name}": (vehicle.name, name)
        for vehicle in app.play().vehicles.values()
        for name, sensor in vehicle.sensors.items()
        if sensor.type in ("camera", "zed2i")
    }
    chosen = [names for both, names in cameras.items() if options.sensor in (None, both, names[1])]
    if not chosen:
        raise Stopped(f"{options.scenario} has no such camera. It has: {', '.join(cameras) or 'none'}.", 2)
    app.bench.choose(chosen[0][0])
    picture = app.picture(chosen[0][1], options.duration)

    from PIL import Image

    Image.fromarray(picture).save(options.out)
    print(f"Wrote {options.out}: {'/'.join(chosen[0])}")
    return 0


if __name__ == "__main__":
    parser = scenario_parser(__doc__, "lagoon", duration=1.0)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.png")
    parser.add_argument("--sensor", metavar="NAME", help="the first camera by default")
    parser.add_argument("--force", action="store_true", help="replace the file")
    main(capture, parser)
