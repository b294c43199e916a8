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

function bars({ heading, labels, counts, total, drill: [number, path], style, chart, edges, positions }) {
  const last = counts.length - 1;
  const most = Math.max(...counts);
  const lines = counts.map((count, place) => {
    const position = positions?.[place] ?? place;
    const text = edges ? `${labels[place]} to ${place < last ? "under " : ""}${labels[place + 1]}` : labels[place];
    return [
      { text, style, sort: heading === "Range" ? place : undefined },
      count && { text: grouped(count), sort: count, drill: [number + position, `${path}[${position}]`] },
      total ? { text: percent(count / total), sort: count, bar: count / most } : null,
    ];
  });
  const headings = [{ text: heading }, { text: "Rows", figure: true }, { text: "Share", figure: true }];
  const table = () => grid({ headings, rows: lines, first: 10, noun: lines.length > 10 && !chart ? "values" : "" });
  if (!chart) return table();

  let drawn = lines.map(([{ text }, cell], place) => [
    counts[place],
    `${text}: ${grouped(counts[place])}`,
    () => cell && openRows(cell.drill, `Rows for ${heading} ${text}`),
  ]);
  let starts = labels.slice(0, counts.length).map((label) => label.split(" to ")[0]);
  const span = labels.at(-1) - labels[0];
  if (heading === "Length" && span <= 150) {
    const byLength = new Map(drawn.map((bar, place) => [labels[place] - labels[0], bar]));
    drawn = Array.from({ length: span + 1 }, (_, length) => byLength.get(length) ?? [0]);
    starts = drawn.map((_, length) => String(Number(labels[0]) + length));
  }
  const areRanges = edges || labels.some((label) => label.includes(" to "));
  const ticks = ticksOf(starts, labels.at(-1).split(" to ").at(-1), areRanges ? 0 : 0.5);
  const details = h("details", {}, h("summary", {}, "As a table"), table());
  return [columnChart(drawn, ticks), details];
}

function spread({ box: [start, stop], middle, ends, caption, estimate }) {
  const line = h("div", { class: "line", style: { "--start": start, "--stop": stop, "--middle": middle } });
  const label = h("span", { class: estimate && "estimate" }, estimate ? `≈ ${caption}` : caption);
  return h("div", { class: "spread" }, line, h("div", { class: "axis" }, h("span", {}, ends[0]), label, h("span", {}, ends[1])));
}
