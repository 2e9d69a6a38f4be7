// Sonar fan display (polar to Cartesian scan conversion). Port is left, and the axis is up unless the sonar looks down.

const AMBER = [
  [3, 10, 16],
  [84, 38, 4],
  [178, 102, 14],
  [244, 182, 56],
  [255, 252, 224],
];
const PALETTE = new Uint32Array(
  Uint8Array.from({ length: 1024 }, (_, index) => {
    const [along, band] = [((index >> 2) / 256) * (AMBER.length - 1), index & 3];
    const [low, high] = AMBER.slice(Math.floor(along));
    return band === 3 ? 255 : low[band] + (high[band] - low[band]) * (along % 1);
  }).buffer,
);
const MARGIN = 10;

export class SonarFan {
  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
  }

  /** Builds the lookup table from each pixel to its beam and range bin. */
  buildLookup({ beams, bins, half_angle, down }, width, height) {
    Object.assign(this.canvas, { width, height });
    const halfAngle = Math.max(half_angle, 0.035);
    const [side, behind] = [Math.sin(Math.min(halfAngle, Math.PI / 2)), Math.max(-Math.cos(halfAngle), 0)];
    const radius = Math.max(Math.min((width / 2 - MARGIN) / side, (height - 2 * MARGIN) / (1 + behind)), 1);
    const up = down ? -1 : 1;
    const [x, y] = [width / 2, (height + up * radius * (1 - behind)) / 2];
    Object.assign(this, { halfAngle, radius, x, y, up, image: new ImageData(width, height) });
    this.lookup = Int32Array.from({ length: width * height }, (_, pixel) => {
      const [port, ahead] = [x - (pixel % width) - 0.5, up * (y - Math.floor(pixel / width) - 0.5)];
      const [r, across] = [Math.hypot(port, ahead) / radius, Math.atan2(port, ahead) / halfAngle];
      if (r >= 1 || Math.abs(across) > 1) return -1;
      return Math.round(((across + 1) / 2) * (beams - 1)) * bins + Math.floor(r * bins);
    });
  }

  draw(ping, levels) {
    const [width, height] = [this.canvas.clientWidth || 1, this.canvas.clientHeight || 1];
    const layout = String([ping.beams, ping.bins, ping.half_angle, ping.down, width, height]);
    if (layout !== this.layout) this.buildLookup(ping, width, height);
    this.layout = layout;
    const { context, lookup, image, halfAngle, radius, x, y, up } = this;
    const pixels = new Uint32Array(image.data.buffer);
    for (let pixel = 0; pixel < lookup.length; pixel++)
      if (lookup[pixel] >= 0) pixels[pixel] = PALETTE[levels[lookup[pixel]]];
    context.putImageData(image, 0, 0);

    Object.assign(context, {
      strokeStyle: "rgb(200 225 235 / 30%)",
      fillStyle: "#b9d0da",
      font: "11px system-ui, sans-serif",
    });
    const decade = 10 ** Math.floor(Math.log10(ping.range / 4));
    const step = decade * [1, 2, 5, 10].find((factor) => ping.range / (factor * decade) <= 4.01);
    const arc = (r) => context.arc(x, y, r, (-up * Math.PI) / 2 - halfAngle, halfAngle - (up * Math.PI) / 2);
    for (let ring = 1; ring * step < 1.001 * ping.range; ring++) {
      const r = (radius * ring * step) / ping.range;
      context.beginPath();
      arc(r);
      context.stroke();
      context.fillText(`${+(ring * step).toFixed(3)} m`, x + 3, y - up * (r - 9) + 4);
    }
    context.beginPath();
    context.moveTo(x, y);
    arc(radius);
    context.closePath();
    context.stroke();
  }
}
