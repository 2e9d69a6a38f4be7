// On-screen virtual joystick.

import { element } from "./dom.js";
import { trackPress } from "./pointers.js";

export class TouchStick {
  /** `x` is to the right and `y` downward, from -1 to 1. `signal` removes the listeners. */
  constructor(base, signal) {
    const knob = element("i");
    base.replaceChildren(knob);
    Object.assign(this, { x: 0, y: 0 });
    const onMove = (event) => {
      const { left, top, width } = base.getBoundingClientRect();
      const offset = event ? [event.clientX - left, event.clientY - top].map((each) => (2 * each) / width - 1) : [0, 0];
      [this.x, this.y] = offset.map((each) => each / Math.max(Math.hypot(...offset), 1));
      knob.style.transform = `translate(${0.3 * width * this.x}px, ${0.3 * width * this.y}px)`;
    };
    trackPress(base, onMove, signal);
  }
}
