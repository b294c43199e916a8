// Each bar is [count, tip, what a click does]. The keyboard gets the same from the table beside the chart.
function columnChart(bars, ticks) {
  const most = Math.max(1, ...bars.map(([count]) => count));
  const column = ([count, title, onclick]) =>
    h("span", { title, onclick, class: count ? "some" : "", style: { "--share": count / most } });
  const axis = h("div", { class: "axis ticks" }, ticks.map(([at, text]) => h("span", { style: { "--at": at } }, text)));
  const plot = h("div", { class: "plot" }, bars.map(column));
  return h("div", { class: "chart", "aria-hidden": "true" }, h("div", { class: "axis top" }, grouped(most)), plot, axis);
}

// Both ends, and as many of the labels between them as have room. Each tick is [place from 0 to 1, text].
function ticksOf(labels, last, offset) {
  const room = Math.min(innerWidth - 60, 560) / (9 * Math.max(...labels.map((label) => label.length)) + 24);
  const step = Math.ceil(labels.length / Math.max(1, Math.floor(room) - 1));
  const inner = labels.map((label, place) => [(place + offset) / labels.length, label]);
  const between = inner.filter((_, place) => place && place % step === 0 && labels.length - place >= step);
  return [[0, labels[0]], ...between, [1, last]];
}

function barLabel(labels, place, chart) {
  const [lower, upper, isLast] = [labels[place], labels[place + 1], place === labels.length - 2];
  if (chart === "ranges") return `${lower} to ${isLast ? "" : "under "}${upper}`;
  const top = String(upper - !isLast);
  return chart === "integers" && top !== lower ? `${lower} to ${top}` : lower;
}

function bars({ heading, labels, counts, total, drill: [number, path], style, chart, unit, estimate, positions, base }) {
  const areBins = chart && chart !== "points";
  const lines = counts.map((count, place) => {
    const position = positions?.[place] ?? place;
    return [
      { text: barLabel(labels, place, chart), style, sort: areBins ? place : undefined },
      count && { text: grouped(count), style: estimate && "estimate", sort: count, drill: [number + position, `${path}[${position}]`] },
      total ? { text: percent(count / total), style: estimate && "estimate", sort: count, bar: count / total } : null,
    ];
  });
  const units = unit === "element" ? "Elements" : "Rows";
  const headings = [{ text: heading }, { text: units, numeric: true }, { text: `Share of ${base}`, numeric: true }];
  const table = grid({ headings, rows: lines, first: 10, noun: lines.length > 10 && !chart ? "values" : "" });
  if (!chart) return table;

  let drawn = lines.map(([{ text }, cell], place) => [
    counts[place],
    `${text}: ${grouped(counts[place])}`,
    () => cell && openRows(cell.drill, `${units} for ${heading} ${text}`),
  ]);
  let starts = labels.slice(0, counts.length);
  const span = labels.at(-1) - labels[0];
  if (!areBins && span <= 150) {
    const byPoint = new Map(drawn.map((bar, place) => [labels[place] - labels[0], bar]));
    drawn = Array.from({ length: span + 1 }, (_, point) => byPoint.get(point) ?? [0]);
    starts = drawn.map((_, point) => String(Number(labels[0]) + point));
  }
  const arePoints = !areBins || (chart === "integers" && span < counts.length);
  const ticks = ticksOf(starts, labels.at(-1), arePoints ? 0.5 : 0);
  return [columnChart(drawn, ticks), h("details", {}, h("summary", {}, "As a table"), table)];
}

function spread({ box: [start, stop], middle, ends, caption, estimate }) {
  const line = h("div", { class: "line", style: { "--start": start, "--stop": stop, "--middle": middle } });
  const label = h("span", { class: estimate && "estimate" }, estimate ? `≈ ${caption}` : caption);
  return h("div", { class: "spread" }, line, h("div", { class: "axis" }, h("span", {}, ends[0]), label, h("span", {}, ends[1])));
}

const MARKS = { unusual: "unusual", failed: "the run failed", accepted: "accepted as a new level" };

function trend({ title, labels, points, is_fraction: isFraction, bands = [], marks = [], caption }) {
  const format = (point) => (isFraction ? percent(point) : point.toLocaleString("en-US", { maximumSignificantDigits: 15 }));
  const known = points.map((point, place) => [place, point]).filter(([, point]) => point !== null);
  const values = known.map(([, point]) => point);
  // The first bands of a history are wide, and would flatten the line. So only those of the last week are sure to fit.
  const shown = [...values, ...bands.slice(-7).filter(Boolean).flat()];
  const [low, high] = [Math.min(...shown), Math.max(...shown)];
  const step = 100 / Math.max(1, points.length - 1);
  const x = (place) => `${points.length > 1 ? step * place : 50}%`;
  const y = (point) => (high > low ? Math.min(62, Math.max(0, 56 - (50 * (point - low)) / (high - low))) : 31);
  const tip = (place) => {
    const found = points[place] === null ? "no value" : format(points[place]);
    const expected = bands[place] && `expected ${bands[place].map(format).join(" to ")}`;
    return svg("title", {}, `${labels[place]}: ${[found, expected, MARKS[marks[place]]].filter(Boolean).join(", ")}`);
  };
  const band = (ends, place) => {
    const [start, stop] = [Math.max(0, step * (place - 0.5)), Math.min(100, step * (place + 0.5))];
    const height = ends && Math.max(1, y(ends[0]) - y(ends[1]));
    return ends && svg("rect", { class: "band", x: `${start}%`, width: `${stop - start}%`, y: y(ends[1]), height }, tip(place));
  };
  const line = ([place, point], n) => svg("line", { x1: x(known[n][0]), y1: y(known[n][1]), x2: x(place), y2: y(point) });
  const radius = (place) => (marks[place] ? 3.5 : points.length > 40 ? 1 : 3);
  const dot = ([place, point]) => svg("circle", { class: marks[place], cx: x(place), cy: y(point), r: radius(place) }, tip(place));
  // A run that lacks the figure has no point to mark.
  const gap = (mark, place) =>
    mark && points[place] === null && svg("line", { class: `gap ${mark}`, x1: x(place), x2: x(place), y1: 0, y2: 62 }, tip(place));
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const range = !values.length ? "no values" : most > least ? `${format(least)} to ${format(most)}, now ${format(values.at(-1))}` : `always ${format(least)}`;
  const top = h("div", { class: "axis" }, h("strong", {}, legible(title)), h("span", {}, caption ? draw(caption) : range));
  const ends = h("div", { class: "axis" }, h("span", {}, labels[0]), h("span", {}, labels.at(-1)));
  const parts = [bands.map(band), marks.map(gap), known.slice(1).map(line), known.map(dot)];
  return h("div", { class: "trend" }, top, svg("svg", { role: "img", "aria-label": range }, parts), ends);
}
