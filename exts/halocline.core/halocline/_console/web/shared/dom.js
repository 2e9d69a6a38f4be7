// DOM helpers. Text is only ever inserted as text, never as HTML.

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else made.setAttribute(name, value);
  }
  made.append(...children);
  return made;
}

/** Writes the text only when it differs, since any write costs a layout. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}
