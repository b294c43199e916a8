// Draws what diagram.py has laid out.

const HEAD = 40;
const LINE = 20;

function arrowPath(points) {
  const [[x, y], turn, end] = points;
  if (points.length === 3) return `M${x} ${y}C${turn[0]} ${y - 8} ${turn[0]} ${end[1] + 8} ${end[0]} ${end[1]}`;
  const curve = ([x1, y1], place) => {
    const [x0, y0] = points[place];
    return `C${(x0 + x1) / 2} ${y0} ${(x0 + x1) / 2} ${y1} ${x1} ${y1}`;
  };
  return `M${x} ${y}${points.slice(1).map(curve).join("")}`;
}

function tableBox({ title, detail, lines, page, frame: [x, y, width, height] }) {
  const label = (text, left, top, kind) =>
    svg("text", { x: left, y: top, class: kind }, h("span", {}, legible(text)).textContent);
  const parts = [
    svg("rect", { width, height, rx: 8 }),
    svg("path", { d: `M0 ${HEAD}H${width}` }),
    label(title, 12, 18, "title"),
    label(detail, 12, 33, "detail"),
    lines.map(([name, kind], place) => {
      const top = HEAD + LINE * place + 15;
      return [label(name, 12, top), label(kind, width - 10, top, "kind")];
    }),
  ];
  return svg("g", { class: "box", transform: `translate(${x} ${y})` }, page ? svg("a", linkTo(page), parts) : parts);
}

function diagram({ size: [width, height], boxes, arrows }) {
  const shape = { id: "head", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" };
  const marker = svg("marker", shape, svg("path", { d: "M0 0L8 4L0 8z" }));
  const arrow = ({ points, tip, broken }) =>
    svg("path", { d: arrowPath(points), class: broken ? "arrow broken" : "arrow" }, svg("title", {}, tip));
  const size = { viewBox: `0 0 ${width} ${height}`, style: { "--width": `${width}px` } };
  return h("div", { class: "diagram scroll" }, svg("svg", size, marker, arrows.map(arrow), boxes.map(tableBox)));
}
