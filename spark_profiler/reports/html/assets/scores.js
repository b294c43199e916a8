// A threshold to move, and the matches that lie just above and just below it.

function scores({ counts, noun, headings, examples }) {
  const least = counts.findIndex(Boolean);
  const start = Math.min(90, 10 * Math.floor(least / 10));
  const sum = (some) => some.reduce((total, count) => total + count, 0);
  const spelled = (step) => (step / 100).toFixed(2);
  const slider = h("input", { type: "range", min: start, max: 100, value: least, "aria-label": "Threshold" });
  const status = h("p", { role: "status" });
  const lists = h("div");

  const bar = (count, place) => [count, `${spelled(start + place)}: ${grouped(count)}`, () => move(start + place)];
  // Exact copies are often most matches, and would flatten the rest.
  const tallest = Math.max(...counts.slice(0, 100)) || counts[100];
  const drawn = counts.slice(start).map(bar).map(([count, ...rest]) => [Math.min(count, tallest), ...rest]);
  const tenths = Array.from({ length: 10 - start / 10 }, (_, n) => [(10 * n + 0.5) / drawn.length, spelled(start + 10 * n)]);
  const chart = columnChart(drawn, [...tenths, [1, "1.00"]]);
  const cutOff = counts[100] > tallest && ` The bar at 1.00 is cut off: it has ${grouped(counts[100])}.`;

  function list(title, some) {
    if (!some.length) return null;
    const head = h("tr", {}, headings.map((one) => h("th", { class: columnClass(one) }, legible(one.text))));
    const table = h("table", { class: "examples" }, h("thead", {}, head));
    const extend = () => {
      const next = some.splice(0, 8);
      table.append(...next.map(([, rows]) => h("tbody", {}, rows.map((row) => gridRow(row, headings)))));
      more.hidden = !some.length;
    };
    const more = h("div", { class: "more" }, button("Show more", extend));
    extend();
    return h("section", {}, h("h2", {}, title), h("div", { class: "grid" }, h("div", { class: "scroll" }, table), more));
  }

  function move(step) {
    slider.value = step;
    slider.ariaValueText = spelled(step);
    const [kept, all] = [sum(counts.slice(step)), sum(counts)];
    const plural = noun === "match" ? "matches" : `${noun}s`;
    status.replaceChildren(
      h("strong", {}, `Threshold ${spelled(step)}`),
      `: ${grouped(kept)} of ${grouped(all)} ${plural} reach it, and ${grouped(all - kept)} do not.`,
    );
    chart.querySelectorAll(".plot span").forEach((one, place) => one.classList.toggle("below", start + place < step));
    const above = list("Examples just above it", examples.filter(([score]) => score >= step));
    const below = list("Examples just below it", examples.filter(([score]) => score < step).reverse());
    lists.replaceChildren(...[above, below].filter(Boolean));
  }

  slider.addEventListener("input", () => move(Number(slider.value)));
  move(least);
  const legend = [h("span", { class: "changed" }, "differs"), " ", h("span", { class: "absent" }, "is missing")];
  return [h("div", { class: "card scores" }, chart, slider, status, h("p", { class: "dim" }, "Marks: ", legend, ".", cutOff)), lists];
}
