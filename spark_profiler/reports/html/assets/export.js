// Cells that leave the page stay text in a spreadsheet.

function plainText(cell) {
  if (cell?.parts) return cell.parts.map(plainText).join("");
  return cell?.style === "tag" ? "" : (cell?.style === "estimate" ? "~" : "") + textOf(cell);
}

function exported(cell, separator) {
  if (cell?.style === "null") return "";
  const isCount = cell?.drill && cell.sort !== undefined;
  let text = isCount ? `${cell.style === "estimate" ? "~" : ""}${cell.sort}` : plainText(cell);
  const isNumber = cell?.style === "number" && Number.isFinite(Number(text));
  const wouldChange = cell?.style === "value" && /^(0\d+|\d{12,}|\d+e\d+)$/i.test(text);
  if (wouldChange || (!isNumber && /^[\t\r]|^\s*[-+=@]/.test(text))) text = `'${text}`;
  const needsQuotes = text.includes(separator) || /["\r\n;]/.test(text) || (!text && cell?.style === "value");
  return needsQuotes ? `"${text.replaceAll('"', '""')}"` : text;
}

const delimited = (rows, separator) =>
  rows.map((row) => row.map((cell) => exported(cell, separator)).join(separator)).join("\r\n");

// The clipboard's own interface is refused in a notebook's frame.
function copyButton(label, text) {
  return button(label, ({ currentTarget }) => {
    const put = (event) => {
      event.clipboardData.setData("text/plain", text());
      event.preventDefault();
    };
    document.addEventListener("copy", put);
    currentTarget.textContent = document.execCommand("copy") ? "Copied" : "Copying is not allowed";
    document.removeEventListener("copy", put);
    setTimeout(() => (currentTarget.textContent = label), 1500);
  });
}

// The server names the file, and streams all the rows into it.
function downloadButton(address) {
  return button("CSV", () => h("a", { href: address + location.search, download: "" }).click());
}

function saveCsv(fileName, rows) {
  const href = URL.createObjectURL(new Blob(["\ufeff", delimited(rows, ",")], { type: "text/csv" }));
  h("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

const csvButton = (name, rows) => button("CSV", () => saveCsv(`${currentPage.title}-${name}.csv`, rows()));
