// The panel at the side, which shows one thing at a time, and the pieces that its contents share.

import { byId, element } from "../shared/dom.js";

export const button = (text, click, attributes = {}) =>
  element("button", { type: "button", click, ...attributes }, text);
export const actions = (...buttons) => element("div", { class: "actions" }, ...buttons);
export const note = (text) => element("p", { class: "muted" }, text);

export const facts = (rows) =>
  element("dl", {}, ...rows.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));

export function checkbox(text, checked, change) {
  const box = element("input", { type: "checkbox", change: () => change(box.checked) });
  box.checked = checked;
  return element("label", { class: "choice" }, text, box);
}

/** The page's policy forbids a style attribute, but not this. */
export function styled(target, style) {
  Object.assign(target.style, style);
  return target;
}

export function drawn(tag, attributes = {}, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export class Card {
  constructor(changed) {
    this.changed = changed;
    this.name = null;
    byId("card-close").addEventListener("click", () => this.close());
  }

  /** `subject` is whatever it is about, for the overlay to point out. */
  open(name, title, contents, subject = null) {
    byId("card-title").textContent = title;
    byId("card-body").replaceChildren(...contents.filter(Boolean));
    if (name !== this.name || subject !== this.subject) byId("card-body").scrollTop = 0;
    this.become(name, subject);
  }

  close() {
    this.become(null, null);
  }

  become(name, subject) {
    Object.assign(this, { name, subject });
    byId("card").hidden = !name;
    byId("twin").classList.toggle("measuring", name === "measure");
    for (const tool of document.querySelectorAll("[data-card]"))
      tool.setAttribute("aria-pressed", tool.dataset.card === name);
    this.changed();
  }
}
