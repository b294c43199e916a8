// Pages. Each is drawn when it is first opened, and then keeps its search, its order and its place.

const pages = new Map(JSON.parse(document.getElementById("document").textContent).pages.map((page) => [page.id, page]));
const [home] = pages.values();
const drawnPages = new Map();
const main = h("main");
let currentPage;

// In a notebook the address and the history are the notebook's.
function go(id) {
  show(id);
  if (mode !== "frame") location.hash = id;
}

function linkTo(id) {
  if (mode !== "frame") return { href: `#${id}`, onclick: (event) => event.ctrlKey || event.metaKey || show(id) };
  return { role: "link", tabindex: 0, onclick: () => go(id), onkeydown: ({ key }) => key === "Enter" && go(id) };
}

const pageLink = (id, label, attributes) => h("a", { ...attributes, ...linkTo(id) }, label);

function trail(page) {
  const parent = pages.get(page.parent);
  return parent ? [trail(parent), pageLink(parent.id, legible(parent.title)), h("span", { class: "dim" }, "›")] : [];
}

function steps(page) {
  const siblings = [...pages.values()].filter((other) => other.parent === page.parent && other.kind === page.kind);
  const place = siblings.indexOf(page);
  const step = (other, rel, label) =>
    other ? pageLink(other.id, label, { rel, title: other.title }) : h("span", { class: "dim" }, label);
  const position = h("span", { class: "dim" }, `${page.kind} ${grouped(place + 1)} of ${grouped(siblings.length)}`);
  const links = [step(siblings[place - 1], "prev", "Previous"), position, step(siblings[place + 1], "next", "Next")];
  return siblings.length > 1 && h("span", { class: "steps" }, links);
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
}

function drawPage(page) {
  const content = h("div", { class: "content" }, drawBlocks(page.blocks));
  const titles = [...content.querySelectorAll(":scope > section > h2")];
  const jump = (title) => {
    title.focus({ preventScroll: true });
    scrollBy(0, title.getBoundingClientRect().top - 64); // scrollIntoView would also move a notebook
  };
  const jumps = titles.length > 1 && titles.map((title) => button(title.textContent, () => jump(title), { class: "quiet" }));
  const theme = button("◐", switchTheme, { class: "quiet theme", title: "Light or dark", "aria-label": "Light or dark" });
  const facts = h("p", { class: "facts" }, (page.facts ?? []).map((fact) => h("span", {}, draw(fact))));
  const bar = h("nav", {}, trail(page), h("h1", { tabindex: -1 }, legible(page.title)), h("span", { class: "jumps" }, jumps), steps(page), theme);
  return { node: h("article", {}, bar, page.facts && facts, content), scroll: 0 };
}

function show(id) {
  if (currentPage === (pages.get(id) ?? home)) return;
  const left = drawnPages.get(currentPage);
  if (left) Object.assign(left, { scroll: scrollY, focus: document.activeElement });
  document.querySelector("dialog")?.close();
  currentPage = pages.get(id) ?? home;
  if (!drawnPages.has(currentPage)) drawnPages.set(currentPage, drawPage(currentPage));
  const { node, scroll, focus } = drawnPages.get(currentPage);
  main.replaceChildren(node);
  document.title = [...new Set([currentPage, home])].map((page) => page.title).join(" · ");
  // Taking the focus at the start would take it from a notebook's cell.
  if (left) (node.contains(focus) ? focus : node.querySelector("h1")).focus({ preventScroll: true });
  scrollTo(0, scroll);
}

function onKey(event) {
  const isTyping = event.target.matches("input[type=search]");
  if (isTyping || event.ctrlKey || event.metaKey || document.querySelector("dialog")) return;
  const rel = { "[": "prev", "]": "next" }[event.key];
  if (rel) main.querySelector(`a[rel=${rel}]`)?.click();
  if (event.key === "Escape" && currentPage.parent) go(currentPage.parent);
  if (event.key === "/" && main.querySelector("input[type=search]")) {
    event.preventDefault();
    main.querySelector("input[type=search]").focus();
  }
}

document.body.append(main);
document.addEventListener("keydown", onKey);
if (mode !== "frame") history.scrollRestoration = "manual";
addEventListener("hashchange", () => show(location.hash.slice(1)));
show(location.hash.slice(1));
