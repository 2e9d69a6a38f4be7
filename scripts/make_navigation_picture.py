"""Draw docs/images/navigation.png: the track and the map of each waypoint scenario."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import halocline
from halocline._runner.run import Run

DOMAINS = ("auv", "boat", "air", "ground")


def draw(axes: Any, name: str) -> None:
    run, rows = Run(halocline.load(name)), []
    seat = run.seats[0]
    run.play(None, lambda _: rows.append(seat.vehicle.position[0, :2]))
    assert seat.pilot is not None
    track, points = np.array(rows), seat.pilot.obstacles
    legs = np.array([track[0], *(each.target[:2] for each in seat.standings if each.target is not None)])
    axes.plot(*points[:, :2].T, ".", color="#d9822b", markersize=1.5, label="Map")
    axes.plot(*legs.T, "o--", color="#8a8f98", linewidth=0.8, markersize=4, label="Legs")
    axes.plot(*track.T, color="#1450a3", label="Track")
    middle, half = (track.min(axis=0) + track.max(axis=0)) / 2, np.ptp(track, axis=0).max() / 2 + 8.0
    axes.set(title=name, xlabel="East (m)", aspect=1.0)
    axes.set(xlim=(middle[0] - half, middle[0] + half), ylim=(middle[1] - half, middle[1] + half))


if __name__ == "__main__":
    figure = Figure(figsize=(14, 3.8), layout="constrained")
    row = figure.subplots(1, len(DOMAINS))
    for each, domain in zip(row, DOMAINS, strict=True):
        draw(each, f"waypoints-{domain}")
    row[0].set_ylabel("North (m)")
    row[0].legend(markerscale=2)
    figure.savefig(Path(__file__).parents[1] / "docs/images/navigation.png", dpi=90)
