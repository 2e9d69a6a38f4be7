// DOM helpers. Text is only ever inserted as text, never as HTML.

export const byId = (id) => document.getElementById(id);

export const element = (tag, ...rest) => populate(document.createElement(tag), ...rest);
export const svg = (tag, ...rest) => populate(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);

/** An attribute whose value is a function becomes an event listener. */
function populate(node, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

/** Writes the text only when it differs, since any write costs a layout. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}
