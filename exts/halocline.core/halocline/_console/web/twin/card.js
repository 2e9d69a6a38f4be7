// The side panel, which shows one card at a time, and the DOM helpers that the cards share.

import { byId, element } from "../shared/dom.js";

export const button = (text, click, attributes = {}) =>
  element("button", { type: "button", click, ...attributes }, text);
export const actions = (...buttons) => element("div", { class: "actions" }, ...buttons);
export const note = (text) => element("p", { class: "muted" }, text);

export const factList = (rows) =>
  element("dl", {}, ...rows.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));

export function checkbox(text, checked, change) {
  const box = element("input", { type: "checkbox", change: () => change(box.checked) });
  box.checked = checked;
  return element("label", { class: "choice" }, text, box);
}

/** Sets styles from script, since the page's Content Security Policy forbids a style attribute. */
export function styled(target, style) {
  Object.assign(target.style, style);
  return target;
}

export class CardPanel {
  constructor(onChange) {
    this.onChange = onChange;
    this.name = null;
    byId("card-close").addEventListener("click", () => this.close());
  }

  /** `subject` is the object that the card describes, for the overlay to highlight. */
  open(name, title, contents, subject = null) {
    byId("card-title").textContent = title;
    byId("card-body").replaceChildren(...contents.filter(Boolean));
    if (name !== this.name || subject !== this.subject) byId("card-body").scrollTop = 0;
    this.setActive(name, subject);
  }

  close() {
    this.setActive(null, null);
  }

  setActive(name, subject) {
    Object.assign(this, { name, subject });
    byId("card").hidden = !name;
    byId("twin").classList.toggle("measuring", name === "measure");
    for (const tool of document.querySelectorAll("[data-card]"))
      tool.setAttribute("aria-pressed", tool.dataset.card === name);
    this.onChange();
  }
}
