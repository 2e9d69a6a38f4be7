// Mouse and touch gesture recognition. An optional abort `signal` removes the listeners.

/** How far a press may move and still be a tap [px]. */
const TAP_TOLERANCE = 7;

/** `onMove` is called with each event of a press, and then with null. */
export function trackPress(target, onMove, signal) {
  const listen = (name, listener) => target.addEventListener(name, listener, { signal });
  listen("pointerdown", (event) => {
    target.setPointerCapture(event.pointerId);
    onMove(event);
  });
  listen("pointermove", (event) => target.hasPointerCapture(event.pointerId) && onMove(event));
  for (const end of ["pointerup", "pointercancel"]) listen(end, () => onMove(null));
  listen("contextmenu", (event) => event.preventDefault());
}

/** `handlers` has `drag` and `pan`, given pixels right and down; `zoom`, given a factor and a point; and maybe `tap`. */
export function watchPointers(canvas, handlers, signal) {
  const listen = (name, listener) => canvas.addEventListener(name, listener, { signal });
  const pointers = new Map();
  let press = null;
  listen("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
    press = pointers.size === 1 && event.button === 0 ? pointers.get(event.pointerId) : null;
  });
  listen("pointermove", (event) => {
    const [previous, current] = [pointers.get(event.pointerId), { x: event.clientX, y: event.clientY }];
    if (!previous || (press && Math.hypot(current.x - press.x, current.y - press.y) < TAP_TOLERANCE)) return;
    press = null;
    pointers.set(event.pointerId, current);
    const other = [...pointers.values()].find((each) => each !== current);
    const [dx, dy] = [current.x - previous.x, current.y - previous.y];
    if (!other) return event.buttons > 1 || event.shiftKey ? handlers.pan(dx, dy) : handlers.drag(dx, dy);
    const separation = (one) => Math.max(Math.hypot(one.x - other.x, one.y - other.y), 10);
    handlers.pan(dx / 2, dy / 2);
    handlers.zoom(separation(previous) / separation(current), (current.x + other.x) / 2, (current.y + other.y) / 2);
  });
  listen("pointerup", (event) => pointers.delete(event.pointerId));
  listen("pointercancel", (event) => {
    pointers.delete(event.pointerId);
    press = null;
  });
  // On the click and not the release, or a finger's click would fall on the card that has just opened under it.
  listen("click", () => press && handlers.tap?.(press.x, press.y));
  listen("contextmenu", (event) => event.preventDefault());
  watchWheel(canvas, handlers, signal);
}

export function watchWheel(target, handlers, signal) {
  const zoom = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : event.ctrlKey ? 6 : 1);
    handlers.zoom(Math.exp(0.0015 * Math.max(Math.min(pixels, 300), -300)), event.clientX, event.clientY);
  };
  target.addEventListener("wheel", zoom, { passive: false, signal });
}
