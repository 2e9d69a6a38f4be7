// Entry point of the operator console. The simulator selects the screen, so every open page shows the same one.

import { byId } from "../shared/dom.js";
import { fillLegend } from "./bindings.js";
import { Connection } from "./connection.js";
import { showResult, showStart, showWaiting } from "./lobby.js";
import { Mission } from "./mission.js";

let mission = null;

function leaveMission() {
  mission?.close();
  mission = null;
}

const SCREENS = {
  start: (message) => showStart(message, client),
  result: (message) => showResult(message, client),
  saving: () => showWaiting("Saving the run"),
  loading: ({ name, compiling }) =>
    showWaiting(`Loading ${name}`, compiling ? "The first run compiles its kernels, which takes a minute or two." : ""),
  mission: (info) => {
    showWaiting(`Loading ${info.name}`);
    mission = new Mission(info, client);
  },
};

function onMessage(message, bytes) {
  if (message.type !== "screen") return mission?.onMessage(message, bytes);
  leaveMission();
  SCREENS[message.screen](message);
}

function onClose(reason) {
  leaveMission();
  // A command that ends with its mission leaves the result on the screen.
  const ended = !byId("result").hidden;
  for (const id of ["again", "report", "leave"]) byId(id).hidden = true;
  if (!ended) showWaiting("No connection to the simulator", reason || "The thrust is at zero. Trying again…");
}

const client = new Connection(onMessage, onClose);
fillLegend(byId("legend"));
for (const button of document.querySelectorAll("[data-opens]")) {
  button.onclick = () => byId(button.dataset.opens).showModal();
}
