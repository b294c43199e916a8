// Elements are only ever made here, and text only enters as text nodes.

const mode = document.documentElement.dataset.mode;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach(([key, v]) => element.style.setProperty(key, v));
    else if (value || value === 0) element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const button = (label, onclick, attributes) => h("button", { type: "button", onclick, ...attributes }, label);

const numbers = new Intl.NumberFormat("en-US");
const grouped = (count) => numbers.format(count);

// Only none reads as 0%, and only all as 100%.
function percent(share) {
  if (share === 0 || share === 1) return `${100 * share}%`;
  return share < 0.001 ? "<0.1%" : share > 0.999 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}
