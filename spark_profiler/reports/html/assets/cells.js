// A cell is null, a text, a count, or an object: see Cell in blocks.py.

const UNSEEN = /([\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\u00a0])/u;
const UNSEEN_NAMES = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

function textOf(cell) {
  if (cell === null || cell === undefined) return "";
  if (typeof cell !== "object") return String(cell);
  return cell.parts ? cell.parts.map(textOf).join("") : (cell.text ?? "");
}

// What the eye would miss is spelled out, which also keeps a value from turning its neighbours around.
function legible(text) {
  return text.split(UNSEEN).map((piece, place) => {
    if (place % 2 === 0) return piece;
    const code = piece.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
    return h("span", { class: "unseen" }, UNSEEN_NAMES[piece] ?? `U+${code}`);
  });
}

function valueNodes(text) {
  if (!text) return h("span", { class: "null" }, "empty");
  return text.split(/(^ +| {2,}| $)/).map((piece, place) =>
    place % 2 ? h("span", { class: "spaces", title: "Spaces" }, "·".repeat(piece.length)) : legible(piece),
  );
}

function sparkChart(heights) {
  const step = Math.min(8, 96 / heights.length);
  const bar = (height, place) => (height > 0 ? `M${place * step} 18h${step - 1}v${-2 * height}h${1 - step}z` : "");
  const path = svg("path", { d: [...heights].map(bar).join("") });
  return svg("svg", { class: "spark", viewBox: "0 0 96 18", "aria-hidden": "true" }, path);
}

// `about` says in a few words whose rows a drill-down shows.
function draw(cell, about) {
  if (cell === null || cell === undefined) return null;
  if (typeof cell === "number") return grouped(cell);
  if (typeof cell === "string") return legible(cell);
  if (cell.parts) return cell.parts.map((part) => draw(part, about));
  if (cell.spark) return sparkChart(cell.spark);
  const text = cell.text ?? "";
  const inner = cell.style === "value" ? valueNodes(text) : legible(cell.style === "estimate" ? `≈ ${text}` : text);
  const looks = { class: cell.style, title: cell.tip };
  let node = h("bdi", looks, inner);
  if (cell.page) node = pageLink(cell.page, inner, looks);
  if (cell.drill) node = button(inner, () => openRows(cell.drill, about), { class: `drill ${cell.style || ""}`, title: "Show these rows" });
  if (cell.bar === undefined) return node;
  const bar = h("span", { class: cell.sort ? "bar some" : "bar", style: { "--share": cell.bar } });
  return h("span", { class: "share" }, node, bar);
}
