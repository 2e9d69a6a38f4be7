// The control panel. Each switch shows the state that the simulator reports, not the last request.

import { byId, element, setText } from "../shared/dom.js";

const PILOTS = { teleop: "You", mission: "Mission pilot", ros: "ROS", ardupilot: "ArduPilot" };
const MIN_REAL_TIME_FACTOR = 0.93;

const sentence = (text) => text[0].toUpperCase() + text.slice(1);

export function press(button, on) {
  if (button.getAttribute("aria-pressed") !== String(on)) button.setAttribute("aria-pressed", on);
}

export class Controls {
  constructor(info, link) {
    Object.assign(this, { info, link, now: null, vehicle: null });
    const picker = byId("vehicle");
    picker.replaceChildren(...info.vehicles.map(({ name }) => new Option(name)));
    picker.hidden = info.vehicles.length < 2;
    picker.onchange = () => link.sendCommand("vehicle", { name: picker.value });
    const buttons = {
      release: "release",
      mark: "mark",
      kinematic: "kinematic",
      "hold-depth": "depth",
      "hold-heading": "heading",
    };
    for (const [id, name] of Object.entries(buttons)) byId(id).onclick = () => this.act(name);
  }

  act(name, which) {
    const { link, now, vehicle } = this;
    if (name === "release" || name === "mark") link.sendCommand(name);
    else if (name === "depth" || name === "heading") link.sendCommand("hold", { what: name, on: !now.holds[name] });
    else if (name === "kinematic") link.sendCommand(name, { on: !now.kinematic });
    else if (name === "lamp" && which < vehicle.lamps.length)
      link.sendCommand(name, { name: vehicle.lamps[which], on: !now.lamps[which] });
    else if (name === "pilot")
      link.sendCommand(name, { pilot: now.pilot === "teleop" ? (vehicle.pilots[1] ?? "teleop") : "teleop" });
  }

  setVehicle(vehicle, actuators) {
    this.vehicle = vehicle;
    const fill = (id, children) => {
      byId(id).replaceChildren(...children);
      byId(id).parentNode.hidden = !children.length;
    };
    const lamp = (name, n) =>
      element("button", { click: () => this.act("lamp", n) }, sentence(name), n < 9 ? element("kbd", {}, n + 1) : "");
    const pilot = (name) =>
      element("button", { click: () => this.link.sendCommand("pilot", { pilot: name }) }, PILOTS[name]);
    byId("vehicle").value = vehicle.name;
    fill("lamps", vehicle.lamps.map(lamp));
    fill("pilots", vehicle.pilots.map(pilot));
    fill(
      "thrust",
      Array.from({ length: actuators }, () => element("span", {}, element("i"))),
    );
    fill(
      "tasks",
      vehicle.goals.map(({ task }) => element("li", {}, sentence(this.info.tasks[task].title))),
    );
    byId("mark").disabled = !vehicle.can_mark;
    byId("hold-depth").firstChild.textContent = vehicle.medium === "air" ? "Height hold " : "Depth hold ";
  }

  show(now, vehicle, focused) {
    if (vehicle !== this.vehicle) this.setVehicle(vehicle, now.commands.length);
    this.now = now;
    const mine = now.pilot === "teleop";
    const each = (id, show) => [...byId(id).children].forEach(show);
    each("lamps", (button, n) => press(button, now.lamps[n]));
    each("pilots", (button, n) => press(button, vehicle.pilots[n] === now.pilot));
    each("tasks", (item, n) => item.classList.toggle("done", now.done[vehicle.goals[n].task]));
    each("thrust", (bar, n) => bar.firstChild.style.setProperty("transform", `scaleY(${now.commands[n].toFixed(2)})`));
    for (const what of ["depth", "heading"]) {
      press(byId(`hold-${what}`), now.holds[what]);
      byId(`hold-${what}`).disabled = !mine || !vehicle.can_hold[what] || now.kinematic;
    }
    press(byId("kinematic"), now.kinematic);
    byId("kinematic").disabled = !mine;
    byId("release").disabled = !now.docked;
    setText(byId("links"), now.links.join("\n"));
    const slow =
      now.pace !== null && now.pace < MIN_REAL_TIME_FACTOR ? `Running at ${now.pace.toFixed(2)} of real time.` : "";
    const hint = `${this.hint(now, mine, focused)} ${slow}`.trim();
    byId("hint").hidden = !hint;
    setText(byId("hint"), hint);
  }

  hint(now, mine, focused) {
    if (now.phase) return `The mission pilot flies: ${now.phase}.`;
    if (!mine) return now.pilot in PILOTS ? `${PILOTS[now.pilot]} flies.` : "";
    if (!focused) return "This window has lost the focus. Click it to fly on.";
    return now.docked ? "Docked. Release to set out." : "";
  }
}
