"""report.html: one file, with its pictures inside it."""

import base64
from collections.abc import Iterable
from html import escape
from typing import Any

from halocline._frames import Array
from halocline._messages.sonar_map import RESOLUTION
from halocline._runner import figures
from halocline._runner.run import Run

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1b2733; max-width: 1000px; margin: 2rem auto; padding: 0 1rem }
h1 { margin: 0 } h2 { margin: 2.2rem 0 .4rem } p { margin: .3rem 0 } img { max-width: 100%; border-radius: 4px }
.verdict { font-size: 1rem; color: white; padding: .2rem .8rem; border-radius: 1rem; vertical-align: middle }
.good { background: #1a7f4b } .bad { background: #b3261e } .quiet { color: #5b6875 }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(120px, 1fr)); gap: .6rem; margin: 1rem 0 }
.figures div { background: #eef3f7; padding: .6rem .8rem; border-radius: 6px; font-size: .85rem }
.figures b { display: block; font-size: 1.3rem }
.beside { display: flex; flex-wrap: wrap; gap: 0 3rem }
table { border-collapse: collapse }
td, th { text-align: left; padding: .25rem 1.6rem .25rem 0; border-bottom: 1px solid #dde4ea }
"""
_MOST_PLOTTED = 8


def _image(png: bytes, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'


def _table(head: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    def row(cells: Iterable[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{row(head, 'th')}{''.join(row(cells, 'td') for cells in rows)}</table>"


def _headline(summary: dict[str, Any]) -> str:
    tiles = {}
    if summary["tasks"]:
        tiles[f"Score, of {summary['max_score']:g}"] = f"{summary['score']:g}"
    if "leak_error" in summary:
        tiles["Leak error"] = "no mark" if summary["leak_error"] is None else f"{summary['leak_error']:.2f} m"
    if gates := sum(task["type"] == "pass" for task in summary["tasks"]):
        tiles["Gates"] = f"{summary['gates_passed']} / {gates}"
    tiles |= {
        "Collisions": str(summary["collisions"]),
        "Simulated time": f"{summary['sim_time']:.1f} s",
        "Energy": f"{summary['energy_wh']:.1f} Wh",
        "Real time": f"{summary['sim_time'] / max(summary['wall_time'], 1e-3):.1f}x",
    }
    return (
        '<div class="figures">'
        + "".join(f"<div>{name}<b>{value}</b></div>" for name, value in tiles.items())
        + "</div>"
    )


def _tasks(run: Run) -> str:
    rows = [
        (each.title, "not done", "0")
        if each.done_at is None
        else (each.title, f"{each.done_at:.1f} s", f"{each.task.points:g}")
        for each in run.referee.standings
    ]
    parts = [f"<div><h2>Tasks</h2>{_table(('Task', 'Done at', 'Points'), rows)}</div>"] if rows else []
    for seat in run.seats:
        if seat.pilot is not None and seat.pilot.phases:
            phases = _table(("From", "Phase"), ((f"{start:.1f} s", phase) for start, phase in seat.pilot.phases))
            parts.append(f"<div><h2>What {escape(seat.vehicle.name)} did</h2>{phases}</div>")
    return f'<div class="beside">{"".join(parts)}</div>'


def render_report(run: Run, summary: dict[str, Any], occupied: Array) -> bytes:
    name = escape(summary["scenario"])
    verdict = ("good", "Success" if summary["tasks"] else "Finished") if summary["success"] else ("bad", "Failed")
    body = [
        f'<h1>{name} <span class="verdict {verdict[0]}">{verdict[1]}</span></h1>',
        f'<p class="quiet">{escape(run.scenario.description)}</p>',
        f'<p class="quiet">Seed {summary["seed"]}. Stopped by: {summary["stopped_by"]}.</p>',
        *(f"<p><b>{escape(fault[:1].upper() + fault[1:])}.</b></p>" for fault in summary["faults"]),
        _headline(summary),
        "<h2>Track</h2>",
        _image(figures.chart(run), "The track over the bathymetry"),
        _tasks(run),
    ]
    for seat in run.seats[:_MOST_PLOTTED]:
        if seat.pilot is not None and (sighting := seat.pilot.sighting) is not None:
            where = ", ".join(f"{value:.2f}" for value in sighting.position)
            body += [
                "<h2>The leak</h2>",
                f"<p>The down camera at {sighting.glimpse.image.time:.1f} s. The ring is the mark, at ({where}) m.</p>",
                _image(figures.leak_frame(seat), "The frame in which the leak was seen"),
            ]
        body += [
            f"<h2>Telemetry of {escape(seat.vehicle.name)}</h2>",
            '<p class="quiet">Grey lines part the phases of a mission, and red ones mark collisions.</p>',
            _image(figures.plots(seat), "Telemetry against time"),
        ]
    if len(occupied):
        body += [
            "<h2>Sonar map</h2>",
            f"<p>The {len(occupied):,} occupied cells of map.bt, each {RESOLUTION:g} m across.</p>",
            _image(figures.voxels(occupied), "The OctoMap"),
        ]
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{name}</title>'
    head += f'<meta name="generator" content="Halocline {summary["halocline"]}"><style>{_STYLE}</style>'
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{"".join(body)}\n</body></html>\n'.encode(
        errors="replace"
    )
