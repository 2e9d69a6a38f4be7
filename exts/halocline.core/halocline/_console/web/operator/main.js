// The operator's station. The simulator says which screen is up, so every page that is open shows the same one.

import { byId } from "../shared/dom.js";
import { fillLegend } from "./bindings.js";
import { Link } from "./link.js";
import { showResult, showStart, showWaiting } from "./lobby.js";
import { Mission } from "./mission.js";

let mission = null;

function leaveMission() {
  mission?.close();
  mission = null;
}

const SCREENS = {
  start: (message) => showStart(message, link),
  result: (message) => showResult(message, link),
  saving: () => showWaiting("Saving the run"),
  loading: ({ name, compiling }) =>
    showWaiting(`Loading ${name}`, compiling ? "The first run compiles its kernels, which takes a minute or two." : ""),
  mission: (fittings) => {
    showWaiting(`Loading ${fittings.name}`);
    mission = new Mission(fittings, link);
  },
};

function hear(message, bytes) {
  if (message.type !== "screen") return mission?.hear(message, bytes);
  leaveMission();
  SCREENS[message.screen](message);
}

function lost(reason) {
  leaveMission();
  // A command that ends with its mission leaves the result on the screen.
  const ended = !byId("result").hidden;
  for (const id of ["again", "report", "leave"]) byId(id).hidden = true;
  if (!ended) showWaiting("No connection to the simulator", reason || "The thrust is at zero. Trying again…");
}

const link = new Link(hear, lost);
fillLegend(byId("legend"));
for (const button of document.querySelectorAll("[data-opens]")) {
  button.onclick = () => byId(button.dataset.opens).showModal();
}
