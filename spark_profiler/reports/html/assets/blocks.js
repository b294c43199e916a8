// A function for each Block of blocks.py.

const FIRST_ALERTS = 3;

function alerts({ title, level, items, hint }) {
  const line = ([subject, detail, rows]) => {
    const about = [title, textOf(subject)].filter(Boolean).join(": ");
    const unit = rows?.sort && h("span", { class: "dim" }, rows.sort === 1 ? " row" : " rows");
    const parts = [subject && h("span", { class: "subject" }, draw(subject)), h("span", { class: "detail" }, draw(detail))];
    return h("li", {}, parts, h("span", { class: "numeric" }, draw(rows, about), unit));
  };
  const first = items.length > FIRST_ALERTS + 1 ? FIRST_ALERTS : items.length;
  const list = h("ul", {}, items.slice(0, first).map(line));
  const showRest = ({ currentTarget }) => {
    list.append(...items.slice(first).map(line));
    list.children[first].querySelector("a, button")?.focus();
    currentTarget.remove();
  };
  const more = first < items.length && button(`Show ${items.length - first} more`, showRest, { class: "quiet" });
  return h("div", { class: `alerts level-${level}` }, h("h3", {}, title, hint && h("small", {}, hint)), h("div", {}, list, more));
}

const BLOCKS = {
  alerts,
  bars,
  decisions,
  diagram,
  grid,
  scores,
  spread,
  trend,
  note: ({ content }) => h("p", {}, draw(content, textOf(content))),
  tiles: ({ items }) =>
    h("dl", { class: "tiles" }, items.map(([label, cell]) => h("div", {}, h("dt", {}, label), h("dd", {}, draw(cell, label))))),
  section: ({ title, blocks }) => h("section", {}, h("h2", { tabindex: -1 }, legible(title)), drawBlocks(blocks)),
  cards: ({ blocks }) => h("div", { class: "cards" }, drawBlocks(blocks)),
};

const drawBlocks = (blocks) => blocks.map((block) => BLOCKS[block.block](block));
