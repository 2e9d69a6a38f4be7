// Measurements of a path through some points, and the depth profile along it.

import { element, svg } from "../shared/dom.js";
import { metres, niceFloor } from "./bathymetry.js";
import { legendEntry } from "./legend.js";

const SAMPLES = 400;
const [WIDTH, HEIGHT, LEFT, TOP, RIGHT, BOTTOM] = [308, 168, 36, 20, 300, 134];

function axisTicks(low, high) {
  const step = niceFloor((high - low) / 2.5);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step);
}

const label = (value) => String(Number(value.toPrecision(6)));
const sumOver = (points, measure) => points.slice(1).reduce((sum, end, i) => sum + measure(points[i], end), 0);

/** Each unbroken run of the points that pass a test. */
function contiguousRuns(points, predicate) {
  const runs = [[]];
  for (const point of points) {
    if (predicate(point)) runs.at(-1).push(point);
    else runs.push([]);
  }
  return runs.filter((run) => run.length > 1);
}

function drawProfile(bathymetry, bed, shallowest, deepest) {
  const { level } = bathymetry.world.state;
  const margin = Math.max(0.15 * (deepest - shallowest), 0.2);
  const top = shallowest < 0 || shallowest > 0.5 * deepest ? shallowest - margin : 0;
  const [bottom, length] = [deepest + margin, bed.at(-1).along];
  const x = (along) => (LEFT + ((RIGHT - LEFT) * along) / length).toFixed(1);
  const y = (depth) => (TOP + ((BOTTOM - TOP) * (Math.max(depth, top) - top)) / (bottom - top)).toFixed(1);
  const line = (run) => `M${run.map((point) => `${x(point.along)} ${y(level - point.z)}`).join("L")}`;
  const text = (words, at, anchor) => svg("text", { x: at[0], y: at[1], "text-anchor": anchor }, words);
  const runs = contiguousRuns(bed, (point) => point.z > -Infinity);
  const filled = contiguousRuns(bed, (point) => point.z > -Infinity && bathymetry.isFilled(point));
  const areaPath = (run) => `${line(run)}L${x(run.at(-1).along)} ${BOTTOM}H${x(run[0].along)}Z`;
  const plot = svg(
    "svg",
    {
      class: "profile",
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "img",
      "aria-label": "The depth of the bed along the way",
    },
    svg("path", { class: "water", d: `M${LEFT} ${Math.min(y(0), BOTTOM)}H${RIGHT}V${BOTTOM}H${LEFT}Z` }),
    svg("path", { class: "ground", d: runs.map(areaPath).join("") }),
    ...axisTicks(top, bottom).flatMap((depth) => [
      svg("path", { class: "rule", d: `M${LEFT} ${y(depth)}H${RIGHT}` }),
      text(label(depth), [LEFT - 5, Number(y(depth)) + 4], "end"),
    ]),
    ...axisTicks(0, length).map((along) => text(label(along), [x(along), BOTTOM + 14], "middle")),
    svg("path", { class: "bed", d: runs.map(line).join("") }),
    svg("path", { class: "filled", d: filled.map(line).join("") }),
    text("Depth of the bed (m)", [LEFT, 11], "start"),
    text("Level distance (m)", [(LEFT + RIGHT) / 2, HEIGHT - 4], "middle"),
  );
  return element("div", {}, plot, ...(filled.length ? [legendEntry("Not measured: a filled gap", "#ff40bf")] : []));
}

/** The figures are those of `halocline measure`. There is no chart where the path has no bed, or no length. */
export function depthProfile(bathymetry, points) {
  const bed = bathymetry.drape(points, SAMPLES);
  const [length, { level }] = [bed.at(-1).along, bathymetry.world.state];
  const straight = sumOver(points, (start, end) => start.distanceTo(end));
  const rows = [
    ["Level distance", metres(length)],
    ["Straight distance", metres(straight)],
  ];
  const depths = bed.map((point) => level - point.z).filter(Number.isFinite);
  if (depths.length === bed.length) rows.push(["Along the bed", metres(sumOver(bed, (a, b) => a.distanceTo(b)))]);
  if (length < 0.01) return { rows };
  if (points.length === 2) {
    const bearing = (Math.atan2(points[1].x - points[0].x, points[1].y - points[0].y) * 180) / Math.PI;
    rows.push(["Bearing", `${Math.round(bearing + 360) % 360}°`]);
  }
  if (depths.length < 2) return { rows };
  const [shallowest, deepest] = [Math.min(...depths), Math.max(...depths)];
  rows.push(["Shallowest", metres(shallowest)], ["Deepest", metres(deepest)]);
  if (bathymetry.twin.provenance.kind === "surveyed") {
    const measured = bed.filter((point) => point.z > -Infinity && !bathymetry.isFilled(point));
    rows.push(["Measured", `${Math.round((100 * measured.length) / bed.length)} %`]);
  }
  return { rows, chart: drawProfile(bathymetry, bed, shallowest, deepest) };
}
