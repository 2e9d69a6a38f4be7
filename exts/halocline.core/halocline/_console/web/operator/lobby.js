// The screens before and after a mission.

import { byId, element, setText } from "../shared/dom.js";

const SCREENS = ["start", "waiting", "result", "mission"];
const ENDINGS = {
  "tasks done": "Every task is done",
  "time limit": "The time ran out",
  duration: "The time ran out",
  "pilot finished": "The mission pilot has finished",
  interrupt: "Stopped at the terminal",
};

export function showScreen(name) {
  for (const each of SCREENS) byId(each).hidden = each !== name;
}

export function showWaiting(title, text = "") {
  setText(byId("waiting-title"), title);
  setText(byId("waiting-text"), text);
  showScreen("waiting");
}

export function clock(seconds) {
  const whole = Math.floor(Math.max(seconds, 0) + 1e-6);
  const parts = [Math.floor(whole / 60) % 60, whole % 60].map((part) => String(part).padStart(2, "0"));
  return (whole < 3600 ? parts : [Math.floor(whole / 3600), ...parts]).join(":");
}

function showError(text) {
  byId("refusal").hidden = !text;
  setText(byId("refusal"), text ?? "");
}

const inMinutes = (seconds) => (seconds ? String(+(seconds / 60).toFixed(3)) : "");

export function showStart({ offers, asked, error }, link) {
  const [scenario, model, minutes, join] = ["scenario", "model", "minutes", "join"].map(byId);
  let shownSeconds;
  // A description names the scenario's own vehicle.
  const describe = () => setText(byId("description"), model.value ? "" : offers[scenario.value].description);
  const offer = (seconds) => {
    const chosen = offers[scenario.value];
    const others = chosen.models.filter((name) => name !== chosen.model).map((name) => new Option(name));
    model.replaceChildren(new Option(chosen.model ?? "The scenario’s own", ""), ...others);
    describe();
    shownSeconds = seconds ?? chosen.time_limit;
    minutes.value = inMinutes(shownSeconds);
    minutes.placeholder = inMinutes(chosen.time_limit) || "No limit";
  };
  scenario.replaceChildren(...offers.map((each, number) => new Option(each.name, number)));
  scenario.value = asked.scenario;
  scenario.onchange = () => offer();
  offer(asked.seconds);
  model.value = asked.model ?? "";
  model.onchange = describe;
  describe();
  join.value = asked.join ?? "";
  byId("choices").onsubmit = (event) => {
    event.preventDefault();
    const typed = minutes.value.trim();
    // 1,000 is a thousand to some, and one to others.
    if (!/^(\d*\.?\d+|\d+,\d{1,2})?$/.test(typed))
      return showError("The mission time must be a number, such as 15 or 2.5.");
    const seconds = typed === inMinutes(shownSeconds) ? shownSeconds : typed ? 60 * typed.replace(",", ".") : null;
    link.sendCommand("start", { scenario: +scenario.value, model: model.value || null, seconds, join: join.value });
  };
  showError(error);
  showScreen("start");
  byId("begin").focus();
}

export function showResult({ summary, folder, has_report }, link) {
  const gates = summary.tasks.filter((task) => task.type === "pass").length;
  const totals = [
    ["Score", summary.tasks.length && `${summary.score} / ${summary.max_score}`],
    ["Time", clock(summary.sim_time)],
    ["Gates", gates && `${summary.gates_passed} / ${gates}`],
    ["Leak error", typeof summary.leak_error === "number" && `${summary.leak_error.toFixed(2)} m`],
    ["Collisions", String(summary.collisions)],
  ].filter(([, value]) => value);
  const verdict = summary.tasks.length ? "Mission accomplished" : "Run finished";
  setText(byId("verdict"), summary.success ? verdict : "Mission failed");
  const ending = ENDINGS[summary.stopped_by] ?? `Stopped by ${summary.stopped_by}`;
  setText(
    byId("ending"),
    `${summary.scenario} · ${ending}${summary.console.kinematic ? " · flown kinematically" : ""}`,
  );
  byId("totals").replaceChildren(
    ...totals.map(([name, value]) =>
      element("div", {}, element("dt", { class: "caption" }, name), element("dd", {}, value)),
    ),
  );
  byId("faults").replaceChildren(...summary.faults.map((fault) => element("li", {}, fault)));
  byId("faults").hidden = !summary.faults.length;
  setText(byId("folder"), `The run is saved in ${folder}`);
  byId("report").hidden = !has_report;
  byId("again").hidden = byId("leave").hidden = false;
  byId("again").onclick = () => link.sendCommand("restart");
  byId("leave").onclick = () => link.sendCommand("back");
  showScreen("result");
}
