// Search and sort take in every row, but only the first are drawn.

const collator = new Intl.Collator("en", { numeric: true });

// NULLs and gaps have no key, and come last either way.
function sortKey(cell) {
  if (typeof cell === "number") return cell;
  if (cell === null || cell.style === "null" || cell.spark) return undefined;
  if (cell.sort !== undefined) return cell.sort;
  if (cell.style !== "number") return textOf(cell);
  const number = /^-?\d{16,}$/.test(cell.text) ? BigInt(cell.text) : Number(cell.text);
  return Number.isNaN(number) ? Infinity : number;
}

function sorted(rows, place, direction) {
  const keyed = rows.map((row) => [sortKey(row[place]), row]);
  keyed.sort(([a], [b]) => {
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
    const isText = typeof a === "string" || typeof b === "string";
    return direction * (isText ? collator.compare(String(a), String(b)) : (a > b) - (a < b));
  });
  return keyed.map(([, row]) => row);
}

const searched = (cell) => (typeof cell === "number" ? `${cell} ${grouped(cell)}` : textOf(cell));

const columnClass = ({ numeric, minor, marked }) =>
  [numeric && "numeric", minor && "minor", marked && "marked"].filter(Boolean).join(" ");

function gridRow(row, headings) {
  const label = plainText(row[0]);
  const about = (heading) => `${heading.text} for ${headings[0].text} ${label}`;
  return h("tr", {}, row.map((cell, n) => h("td", { class: columnClass(headings[n]) }, draw(cell, about(headings[n])))));
}

function grid({ headings, rows, noun, first = 100, export: address }) {
  let ordered = rows;
  let found = rows;
  let words = [];
  let texts;
  const body = h("tbody");
  const status = h("span", { class: "dim", role: "status" });
  const more = h("div", { class: "more" });

  function extend(count) {
    body.append(...found.slice(body.rows.length, body.rows.length + count).map((row) => gridRow(row, headings)));
    const left = found.length - body.rows.length;
    more.hidden = !left;
    more.firstChild.textContent = left > 200 ? `Show 200 more of ${grouped(left)}` : `Show ${left} more`;
  }

  function refresh() {
    if (words.length) texts ??= new Map(rows.map((row) => [row, row.map(searched).join("\n").toLowerCase()]));
    found = words.length ? ordered.filter((row) => words.every((word) => texts.get(row).includes(word))) : ordered;
    const all = `${grouped(rows.length)} ${noun}`;
    status.textContent = words.length ? `${grouped(found.length)} of ${all}` : rows.length > first ? all : "";
    body.replaceChildren();
    extend(first);
  }

  const heads = headings.map((heading, place) => {
    const head = h("th", { scope: "col", class: columnClass(heading) });
    const turn = () => {
      const turns = heading.numeric ? ["descending", "ascending"] : ["ascending", "descending"];
      const order = turns[turns.indexOf(head.ariaSort) + 1];
      heads.forEach((other) => (other.ariaSort = other === head ? order : null));
      ordered = order ? sorted(rows, place, order === "ascending" ? 1 : -1) : rows;
      refresh();
    };
    const label = h("bdi", {}, legible(heading.text));
    const sorts = rows.length > 1 && rows.some((row) => sortKey(row[place]) !== undefined);
    return fill(head, {}, [sorts ? button(label, turn) : label, heading.detail && h("small", {}, heading.detail)]);
  });

  const search = h("input", { type: "search", placeholder: `Search ${noun}`, "aria-label": `Search ${noun}` });
  search.addEventListener("input", () => {
    words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    refresh();
  });
  const hasText = (_, place) => !rows.some((row) => row[place]?.spark);
  const shown = () => {
    const kept = headings.map(hasText);
    return [headings.map(({ text }) => text), ...found].map((row) => row.filter((_, place) => kept[place]));
  };
  const csv = address ? downloadButton(address) : csvButton(noun, shown);
  const tools = [search, status, copyButton("Copy", () => delimited(shown(), "\t")), csv];
  more.append(button("", () => extend(200)));
  refresh();
  const table = h("table", {}, h("thead", {}, h("tr", {}, heads)), body);
  const hasTools = noun && (rows.length > 5 || ["rows", "columns"].includes(noun));
  const kind = headings[0]?.detail ? "grid rows" : "grid";
  return h("div", { class: kind }, hasTools && h("div", { class: "tools" }, tools), h("div", { class: "scroll" }, table), more);
}
