// Key and gamepad bindings. Keys are by their position on a US keyboard, and buttons by the standard gamepad layout.

import { element } from "../shared/dom.js";

/** Surge, sway, heave, roll, pitch and yaw. A pad's `axis` is inverted; its `buttons` are positive first. */
export const AXES = [
  { does: "Ahead, astern", keys: [["KeyW"], ["KeyS"]], axis: 1, pad: "Left stick" },
  { does: "Left, right", keys: [["KeyA"], ["KeyD"]], axis: 0, pad: "Left stick" },
  {
    does: "Up, down",
    keys: [
      ["KeyI", "ArrowUp"],
      ["KeyK", "ArrowDown"],
    ],
    axis: 3,
    pad: "Right stick",
  },
  { does: "Roll right, left", keys: [["KeyO"], ["KeyU"]], buttons: [5, 4], pad: "Shoulders" },
  { does: "Nose down, up", keys: [["KeyZ"], ["KeyX"]], buttons: [12, 13], pad: "Pad up, down" },
  {
    does: "Turn left, right",
    keys: [
      ["KeyJ", "ArrowLeft"],
      ["KeyL", "ArrowRight"],
    ],
    axis: 2,
    pad: "Right stick",
  },
];

export const ACTIONS = [
  { name: "release", does: "Release from the station", keys: ["KeyR"], buttons: [0], pad: "A" },
  { name: "mark", does: "Mark what lies below", keys: ["KeyM"], buttons: [1], pad: "B" },
  {
    name: "lamp",
    does: "Lamps",
    keys: [..."123456789"].map((n) => `Digit${n}`),
    buttons: [2, 3, 14, 15],
    pad: "X, Y, pad sides",
    shown: ["1–9"],
  },
  { name: "depth", does: "Depth hold", keys: ["KeyG"], buttons: [11], pad: "Right stick in" },
  { name: "heading", does: "Heading hold", keys: ["KeyH"], buttons: [10], pad: "Left stick in" },
  { name: "kinematic", does: "Kinematic mode", keys: ["KeyN"] },
  { name: "pilot", does: "Hand over, take back", keys: ["KeyT"], buttons: [8], pad: "Back" },
  { name: "view", does: "Next view", keys: ["KeyV"], buttons: [6], pad: "Left trigger" },
  { name: "tile", does: "Next picture", keys: ["KeyC"], buttons: [7], pad: "Right trigger" },
  { name: "sound", does: "Sound", keys: ["KeyQ"] },
  { name: "pause", does: "Pause", keys: ["KeyP", "Escape"], buttons: [9], pad: "Start" },
  { name: "help", does: "Help", keys: ["F1", "Slash"], shown: ["F1", "?"] },
];

const SIGNS = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };

function row({ does, keys, shown, pad }) {
  const inTurn = Array.isArray(keys[0]) ? keys[0].flatMap((key, n) => [key, keys[1][n]]) : keys;
  const signs = shown ?? inTurn.map((code) => SIGNS[code] ?? code.replace("Key", ""));
  const caps = signs.map((sign) => element("kbd", {}, sign));
  return element(
    "tr",
    {},
    element("td", {}, does),
    element("td", {}, ...caps),
    element("td", { class: "muted" }, pad ?? ""),
  );
}

export function fillLegend(holder) {
  const groups = { Flying: [...AXES, ...ACTIONS.slice(3, 6)], Mission: [...ACTIONS.slice(0, 3), ...ACTIONS.slice(6)] };
  for (const [title, rows] of Object.entries(groups)) {
    const heads = [title, "Keys", "Gamepad"].map((text) => element("th", { class: "caption" }, text));
    holder.append(element("table", {}, element("tr", {}, ...heads), ...rows.map(row)));
  }
}
