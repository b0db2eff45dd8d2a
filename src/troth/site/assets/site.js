// The catalog's own: search, filters and sorting on the index.

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const compare = new Intl.Collator("en", { numeric: true }).compare;

// The form holds the whole view, and the address holds the form, so that it can be shared.
function setUpIndex(form, table) {
  const rows = [...table.tBodies[0].rows];
  const texts = new Map(rows.map((row) => [row, folded(row.dataset.words)]));
  const headers = [...table.tHead.rows[0].cells];
  const fields = [...form.elements];
  const filters = fields.filter((field) => field !== form.q && field !== form.sort);
  let sortedBy = "";

  function filter() {
    const words = folded(form.q.value).split(/\s+/);
    const chosen = filters.filter((select) => select.value);
    let shown = 0;
    for (const [row, text] of texts) {
      const fits = words.every((word) => text.includes(word)) &&
        chosen.every((select) => row.dataset[select.name].split("\n").includes(select.value));
      if (row.hidden === fits) row.hidden = !fits;
      shown += fits;
    }
    table.parentElement.hidden = !shown;
    document.getElementById("count").textContent = shown
      ? `Showing ${shown.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`
      : "No contract matches. Esc clears the search and the filters.";
  }

  // The order is a column's name, with a minus in front if it is reversed. The page comes sorted by name.
  function sort() {
    sortedBy = form.sort.value;
    const sign = sortedBy.startsWith("-") ? -1 : 1;
    const header = headers.find((each) => each.dataset.column === sortedBy.replace("-", ""));
    for (const each of headers) each.removeAttribute("aria-sort");
    header?.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const key = ({ cells }) => cells[header.cellIndex].dataset.sort ?? cells[header.cellIndex].textContent;
    table.tBodies[0].append(...(header ? rows.toSorted((a, b) => sign * compare(key(a), key(b))) : rows));
  }

  function show() {
    filter();
    if (sortedBy !== form.sort.value) sort();
  }

  function changed() {
    show();
    const used = fields.filter((field) => field.value).map((field) => [field.name, field.value]);
    history.replaceState(null, "", `#${new URLSearchParams(used)}`);
  }

  function restore() {
    if (location.hash === "#main") return;
    const stated = new URLSearchParams(location.hash.slice(1));
    for (const field of fields) field.value = stated.get(field.name) ?? "";
    // An address may name a value that no contract has any more. It then matches none, and not all.
    for (const select of filters.filter((each) => each.selectedIndex < 0)) {
      const value = stated.get(select.name);
      select.add(new Option(value, value, false, true));
      select.hidden = false;
    }
    if (form.sort.selectedIndex < 0) form.sort.value = "";
    show();
  }

  function onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const stops = [form.q, ...table.querySelectorAll("tbody tr:not([hidden]) a")];
    const at = stops.indexOf(event.target);
    if (event.key === "/" && at !== 0) {
      form.q.focus();
      form.q.select();
    } else if (event.key === "ArrowDown" && at >= 0) stops[at + 1]?.focus();
    else if (event.key === "ArrowUp" && at > 0) stops[at - 1].focus();
    else if (event.key === "Enter" && at === 0) stops[1]?.click();
    else if (event.key === "Escape") {
      for (const field of [form.q, ...filters]) field.value = "";
      changed();
      form.q.focus();
    } else return;
    event.preventDefault();
  }

  for (const header of headers) {
    header.querySelector("button").addEventListener("click", () => {
      const { column } = header.dataset;
      form.sort.value = form.sort.value === column ? `-${column}` : column;
      changed();
    });
  }
  form.addEventListener("input", changed);
  document.addEventListener("keydown", onKey);
  addEventListener("hashchange", restore);
  form.hidden = false;
  restore();
}

// On a narrow screen, the lineage opens on the contract's own table.
function centre(box) {
  const frame = box.closest(".card");
  const [inner, outer] = [box.getBoundingClientRect(), frame.getBoundingClientRect()];
  frame.scrollLeft = inner.left - outer.left - (outer.width - inner.width) / 2;
}

document.addEventListener("DOMContentLoaded", () => {
  const own = document.querySelector(".lineage .own");
  if (own) centre(own);
  const table = document.getElementById("contracts");
  if (table) setUpIndex(document.getElementById("search"), table);
});
