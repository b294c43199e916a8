// Doubtful pairs for a person to decide, and the file that fuzzy_group takes as `decisions`.

const PAIRS_AT_A_TIME = 10;

function decisions({ headings, pairs }) {
  const decided = new Map();
  let hasUnsaved = false;
  const status = h("span", { class: "dim", role: "status" });
  const save = button("Save decisions", () => {
    const line = ([[left, right], same]) => [{ text: left, style: "value" }, { text: right, style: "value" }, String(same)];
    // Each file has a name of its own, so that a folder can gather them without one replacing another.
    const time = new Date().toISOString().slice(0, 19).replaceAll(":", "");
    saveCsv(`decisions-${time}.csv`, [["left", "right", "same"], ...[...decided].map(line)]);
    hasUnsaved = false;
    showCount();
  });

  function showCount() {
    status.textContent = `${decided.size} of ${pairs.length} decided${hasUnsaved ? ", not yet saved" : ""}`;
    save.disabled = !decided.size;
  }

  // A second press takes a decision back.
  function choices(pair) {
    const choose = (same) => {
      if (decided.get(pair) === same) decided.delete(pair);
      else decided.set(pair, same);
      yes.ariaPressed = decided.get(pair) === true;
      no.ariaPressed = decided.get(pair) === false;
      hasUnsaved = decided.size > 0;
      showCount();
    };
    const yes = button("Same", () => choose(true), { "aria-pressed": "false" });
    const no = button("Different", () => choose(false), { "aria-pressed": "false" });
    return h("td", { class: "choices", rowspan: 2 }, yes, " ", no);
  }

  function pairBody(pair) {
    const [first, second] = pair[2].map((row) => gridRow(row, headings));
    first.append(choices(pair));
    return h("tbody", {}, first, second);
  }

  const heads = headings.map((one) => h("th", { class: columnClass(one) }, legible(one.text)));
  const table = h("table", { class: "examples" }, h("thead", {}, h("tr", {}, heads, h("th", {}, "Decision"))));
  const extend = () => {
    const shown = table.tBodies.length;
    table.append(...pairs.slice(shown, shown + PAIRS_AT_A_TIME).map(pairBody));
    more.hidden = table.tBodies.length === pairs.length;
  };
  const more = h("div", { class: "more" }, button("Show more", extend));
  window.addEventListener("beforeunload", (event) => hasUnsaved && event.preventDefault());
  extend();
  showCount();
  return h("div", { class: "grid" }, h("div", { class: "tools" }, status, save), h("div", { class: "scroll" }, table), more);
}
