// The rows behind a count: from the server if there is one, and always as the call to copy.

async function fetchRows(number) {
  try {
    const answer = await fetch(`rows/${number}${location.search}`);
    return drawBlocks(await answer.json());
  } catch {
    return h("p", { class: "bad" }, "There was no answer. Is spark-profiler view still running?");
  }
}

async function openRows([number, path], about) {
  const call = `${path.match(/\w+/)[0]}.rows(${path})`;
  const close = button("Close", () => dialog.close());
  const title = h("h2", { id: "rows-title" }, legible(`${currentPage.title} · ${about}`));
  const code = h("div", { class: "call" }, h("code", {}, call), copyButton("Copy call", () => call));
  const hint = ["Run this on the results of this table for a DataFrame of the rows. ", h("code", {}, "spark-profiler view"), " shows them here."];
  const body = h("div", { "aria-live": "polite" }, h("p", { class: "dim" }, mode === "live" ? "Asking Spark…" : hint));
  const dialog = h("dialog", { "aria-labelledby": "rows-title", onclose: () => dialog.remove() });
  document.body.append(fill(dialog, {}, [h("header", {}, title, close), code, body]));
  dialog.showModal();
  if (mode === "live") body.replaceChildren(h("div", {}, await fetchRows(number)));
}
