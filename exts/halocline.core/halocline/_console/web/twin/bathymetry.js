// Bathymetry queries: a point's depth, its latitude and longitude, and whether it was measured. This also sets the
// shaders' colour maps.

import * as THREE from "three";
import { MAX_CONTOURS } from "../world/shading.js";

export const metres = (value, digits = 2) =>
  `${value
    .toFixed(digits)
    .replace(/^-(?=0\.0*$)/, "")
    .replace("-", "−")} m`;
const formatCoordinate = (degrees, sides) => `${Math.abs(degrees).toFixed(6)}°${sides[Number(degrees < 0)]}`;

/** The largest of 1, 2 and 5 times a power of ten that is no more than this. */
export function niceFloor(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([5, 2].find((each) => each * power <= value) ?? 1);
}

export class Bathymetry {
  constructor(world) {
    const { twin, array } = world.data;
    const { low, high, gamma, levels, colors, land } = twin.depthScale;
    Object.assign(this, { world, twin });
    const depthColors = new THREE.DataTexture(Uint8Array.from(colors.flat()), colors.length, 1);
    const { area, columns } = twin.gaps ?? { area: [0, 0, 1, 1], columns: 1 };
    this.gaps = twin.gaps ? Uint8Array.from(array(twin.gaps.cells), (filled) => 255 * filled) : new Uint8Array(1);
    const gaps = new THREE.DataTexture(this.gaps, columns, this.gaps.length / columns, THREE.RedFormat);
    world.materials.set({
      depthColors: world.materials.configureTexture(depthColors),
      depthScale: [low, high, gamma],
      contours: Array.from({ length: MAX_CONTOURS }, (_, i) => levels[i] ?? 0),
      landLow: land[0],
      landHigh: land[1],
      skyGlint: twin.satellite.glint,
      satellite: twin.satellite.numbers,
      gaps: world.materials.configureTexture(gaps),
      gapArea: [area[0] - world.origin.x, area[3] - world.origin.y, area[2] - area[0], area[1] - area[3]],
    });
  }

  /** Whether the bed there is a gap in a survey. */
  isFilled(point) {
    if (!this.twin.gaps) return false;
    const { x, y } = point.clone().add(this.world.origin);
    const { area, columns } = this.twin.gaps;
    const [column, row] = [x - area[0], area[3] - y].map((each) => Math.floor((each * columns) / (area[2] - area[0])));
    return column >= 0 && column < columns && this.gaps[row * columns + column] > 0;
  }

  toGeodetic({ x, y }) {
    const { area, latitudes, longitudes } = this.twin.degrees;
    const last = latitudes.length - 1;
    const [across, up] = [((x - area[0]) / (area[2] - area[0])) * last, ((y - area[1]) / (area[3] - area[1])) * last];
    const [column, row] = [across, up].map((each) => THREE.MathUtils.clamp(Math.floor(each), 0, last - 1));
    const along = (line) => THREE.MathUtils.lerp(line[column], line[column + 1], across - column);
    const at = (table) => THREE.MathUtils.lerp(along(table[row]), along(table[row + 1]), up - row);
    return [at(latitudes), ((at(longitudes) + 540) % 360) - 180];
  }

  /** A heading and its value for each fact about a point. */
  describe(point) {
    const { level } = this.world.state;
    const [position, bed] = [
      point.clone().add(this.world.origin),
      this.world.groundHeight(point.x, point.y, point.z + 0.1),
    ];
    const rows = [point.z < level ? ["Depth", metres(level - point.z)] : ["Above the water", metres(point.z - level)]];
    if (point.z - bed > 0.05 && bed > -Infinity) rows.push(["Over the bed", metres(point.z - bed)]);
    if (Math.abs(level - this.twin.meanLevel) > 0.005)
      rows.push(["With a tide of", metres(level - this.twin.meanLevel)]);
    rows.push(["East", metres(position.x)], ["North", metres(position.y)]);
    if (!this.twin.degrees) return rows;
    const [latitude, longitude] = this.toGeodetic(position);
    return [...rows, ["Latitude", formatCoordinate(latitude, "NS")], ["Longitude", formatCoordinate(longitude, "EW")]];
  }

  sourceOf({ point, part }) {
    const { kind } = this.twin.provenance;
    if (kind === "invented" || part.grown || part.placed) return "Invented";
    if (kind !== "surveyed" || !part.bed) return "From the world's file";
    return this.isFilled(point) ? "Not measured: a filled gap" : "Measured";
  }

  /** Points on the bed, evenly spaced along each leg of a path. Each has its horizontal distance `along`. */
  drape(corners, count) {
    const lengths = corners.slice(1).map((end, leg) => Math.hypot(end.x - corners[leg].x, end.y - corners[leg].y));
    const step = Math.max(lengths.reduce((sum, each) => sum + each, 0) / count, 0.05);
    const points = [];
    let travelled = 0;
    for (const [leg, length] of lengths.entries()) {
      const steps = Math.max(Math.round(length / step), 1);
      for (let i = leg ? 1 : 0; i <= steps; i++) {
        const point = corners[leg].clone().lerp(corners[leg + 1], i / steps);
        // Indoors, the bed is the floor and not the roof.
        const roof = this.indoors ? point.z + 0.1 : Infinity;
        point.z = this.world.groundHeight(point.x, point.y, roof);
        points.push(Object.assign(point, { along: travelled + (length * i) / steps }));
      }
      travelled += length;
    }
    return points;
  }
}
