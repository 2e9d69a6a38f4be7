// Key and gamepad bindings. Keys are by their position on a US keyboard, and buttons by the standard gamepad layout.

import { element } from "../shared/dom.js";

/** Surge, sway, heave, roll, pitch and yaw. A pad's `axis` is inverted; its `buttons` are positive first. */
export const AXES = [
  { label: "Ahead, astern", keys: [["KeyW"], ["KeyS"]], axis: 1, pad: "Left stick" },
  { label: "Left, right", keys: [["KeyA"], ["KeyD"]], axis: 0, pad: "Left stick" },
  {
    label: "Up, down",
    keys: [
      ["KeyI", "ArrowUp"],
      ["KeyK", "ArrowDown"],
    ],
    axis: 3,
    pad: "Right stick",
  },
  { label: "Roll right, left", keys: [["KeyO"], ["KeyU"]], buttons: [5, 4], pad: "Shoulders" },
  { label: "Nose down, up", keys: [["KeyZ"], ["KeyX"]], buttons: [12, 13], pad: "Pad up, down" },
  {
    label: "Turn left, right",
    keys: [
      ["KeyJ", "ArrowLeft"],
      ["KeyL", "ArrowRight"],
    ],
    axis: 2,
    pad: "Right stick",
  },
];

export const ACTIONS = [
  { name: "release", label: "Release from the station", keys: ["KeyR"], buttons: [0], pad: "A" },
  { name: "mark", label: "Mark what lies below", keys: ["KeyM"], buttons: [1], pad: "B" },
  {
    name: "lamp",
    label: "Lamps",
    keys: [..."123456789"].map((n) => `Digit${n}`),
    buttons: [2, 3, 14, 15],
    pad: "X, Y, pad sides",
    keyLabels: ["1–9"],
  },
  { name: "depth", label: "Depth hold", keys: ["KeyG"], buttons: [11], pad: "Right stick in" },
  { name: "heading", label: "Heading hold", keys: ["KeyH"], buttons: [10], pad: "Left stick in" },
  { name: "kinematic", label: "Kinematic mode", keys: ["KeyN"] },
  { name: "pilot", label: "Hand over, take back", keys: ["KeyT"], buttons: [8], pad: "Back" },
  { name: "view", label: "Next view", keys: ["KeyV"], buttons: [6], pad: "Left trigger" },
  { name: "tile", label: "Next picture", keys: ["KeyC"], buttons: [7], pad: "Right trigger" },
  { name: "sound", label: "Sound", keys: ["KeyQ"] },
  { name: "pause", label: "Pause", keys: ["KeyP", "Escape"], buttons: [9], pad: "Start" },
  { name: "help", label: "Help", keys: ["F1", "Slash"], keyLabels: ["F1", "?"] },
];

const KEY_LABELS = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };

function legendRow({ label, keys, keyLabels, pad }) {
  const codes = Array.isArray(keys[0]) ? keys[0].flatMap((key, n) => [key, keys[1][n]]) : keys;
  const labels = keyLabels ?? codes.map((code) => KEY_LABELS[code] ?? code.replace("Key", ""));
  const keycaps = labels.map((sign) => element("kbd", {}, sign));
  return element(
    "tr",
    {},
    element("td", {}, label),
    element("td", {}, ...keycaps),
    element("td", { class: "muted" }, pad ?? ""),
  );
}

export function fillLegend(container) {
  const groups = { Flying: [...AXES, ...ACTIONS.slice(3, 6)], Mission: [...ACTIONS.slice(0, 3), ...ACTIONS.slice(6)] };
  for (const [title, rows] of Object.entries(groups)) {
    const headers = [title, "Keys", "Gamepad"].map((text) => element("th", { class: "caption" }, text));
    container.append(element("table", {}, element("tr", {}, ...headers), ...rows.map(legendRow)));
  }
}
