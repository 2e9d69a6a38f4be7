// Mouse and touch gesture recognition. An optional abort `signal` removes the listeners.

/** How far a press may move and still be a tap [px]. */
const TAP_TOLERANCE = 7;

/** `follow` is called with each event of a press, and then with null. */
export function trackPress(target, follow, signal) {
  const listen = (name, listener) => target.addEventListener(name, listener, { signal });
  listen("pointerdown", (event) => {
    target.setPointerCapture(event.pointerId);
    follow(event);
  });
  listen("pointermove", (event) => target.hasPointerCapture(event.pointerId) && follow(event));
  for (const end of ["pointerup", "pointercancel"]) listen(end, () => follow(null));
  listen("contextmenu", (event) => event.preventDefault());
}

/** `on` has `drag` and `pan`, given pixels right and down; `zoom`, given a factor and a place; and perhaps `tap`. */
export function watchPointers(canvas, on, signal) {
  const listen = (name, listener) => canvas.addEventListener(name, listener, { signal });
  const held = new Map();
  let press = null;
  listen("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    held.set(event.pointerId, { x: event.clientX, y: event.clientY });
    press = held.size === 1 && event.button === 0 ? held.get(event.pointerId) : null;
  });
  listen("pointermove", (event) => {
    const [was, now] = [held.get(event.pointerId), { x: event.clientX, y: event.clientY }];
    if (!was || (press && Math.hypot(now.x - press.x, now.y - press.y) < TAP_TOLERANCE)) return;
    press = null;
    held.set(event.pointerId, now);
    const other = [...held.values()].find((each) => each !== now);
    const [right, down] = [now.x - was.x, now.y - was.y];
    if (!other) return event.buttons > 1 || event.shiftKey ? on.pan(right, down) : on.drag(right, down);
    const apart = (one) => Math.max(Math.hypot(one.x - other.x, one.y - other.y), 10);
    on.pan(right / 2, down / 2);
    on.zoom(apart(was) / apart(now), (now.x + other.x) / 2, (now.y + other.y) / 2);
  });
  listen("pointerup", (event) => held.delete(event.pointerId));
  listen("pointercancel", (event) => {
    held.delete(event.pointerId);
    press = null;
  });
  // On the click and not the release, or a finger's click would fall on the card that has just opened under it.
  listen("click", () => press && on.tap?.(press.x, press.y));
  listen("contextmenu", (event) => event.preventDefault());
  watchWheel(canvas, on, signal);
}

export function watchWheel(target, on, signal) {
  const zoom = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : event.ctrlKey ? 6 : 1);
    on.zoom(Math.exp(0.0015 * Math.max(Math.min(pixels, 300), -300)), event.clientX, event.clientY);
  };
  target.addEventListener("wheel", zoom, { passive: false, signal });
}
