// Every page can be read without this. It adds the theme switch, and search and sorting to the index.
"use strict";

const root = document.documentElement;

function rememberedTheme(theme) {
  try {
    if (theme) localStorage.setItem("troth-theme", theme);
    return localStorage.getItem("troth-theme");
  } catch {
    return null; // a sandboxed page, such as a CI artifact, has no storage
  }
}

function setUpTheme(button) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
  const label = () => (button.textContent = isDark() ? "Light theme" : "Dark theme");
  button.addEventListener("click", () => {
    root.dataset.theme = isDark() ? "light" : "dark";
    rememberedTheme(root.dataset.theme);
    label();
  });
  system.addEventListener("change", label);
  label();
  button.hidden = false;
}

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

// The search is kept in the address, so that it can be shared and survives the way back.
function setUpSearch(form, table) {
  const rows = [...table.tBodies[0].rows].map((row) => [row, folded(row.dataset.words)]);
  const selects = [...form.querySelectorAll("select")];
  const fields = [form.q, ...selects];

  function filter() {
    const words = folded(form.q.value).split(/\s+/);
    const chosen = selects.filter((select) => select.value);
    let shown = 0;
    for (const [row, text] of rows) {
      const fits = words.every((word) => text.includes(word)) &&
        chosen.every((select) => row.dataset[select.name] === select.value);
      if (row.hidden === fits) row.hidden = !fits;
      shown += fits;
    }
    table.parentElement.hidden = !shown;
    document.getElementById("count").textContent = shown
      ? `Showing ${shown.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`
      : "No contract matches. Esc clears the search.";
  }

  function changed() {
    filter();
    const used = fields.filter((field) => field.value).map((field) => [field.name, field.value]);
    history.replaceState(null, "", `#${new URLSearchParams(used)}`);
  }

  function restore() {
    if (location.hash === "#main") return;
    const stated = new URLSearchParams(location.hash.slice(1));
    for (const field of fields) field.value = stated.get(field.name) ?? "";
    filter();
  }

  function onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const stops = [form.q, ...table.querySelectorAll("tbody tr:not([hidden]) a")];
    const at = stops.indexOf(event.target);
    if (event.key === "/" && at !== 0) form.q.select();
    else if (event.key === "ArrowDown" && at >= 0) stops[at + 1]?.focus();
    else if (event.key === "ArrowUp" && at > 0) stops[at - 1].focus();
    else if (event.key === "Enter" && at === 0) stops[1]?.click();
    else if (event.key === "Escape") {
      form.reset();
      changed();
      form.q.focus();
    } else return;
    event.preventDefault();
  }

  form.addEventListener("input", changed);
  document.addEventListener("keydown", onKey);
  addEventListener("hashchange", restore);
  form.hidden = false;
  restore();
}

function setUpSorting(table) {
  const order = new Intl.Collator("en", { numeric: true }).compare;
  const headers = [...table.tHead.rows[0].cells];
  for (const header of headers) {
    header.querySelector("button").addEventListener("click", () => {
      const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const each of headers) each.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const key = ({ cells }) => cells[header.cellIndex].dataset.sort ?? cells[header.cellIndex].textContent;
      const body = table.tBodies[0];
      body.append(...[...body.rows].sort((a, b) => sign * order(key(a), key(b))));
    });
  }
}

// On a narrow screen, the lineage opens on the contract's own table.
function centre(box) {
  const frame = box.closest(".card");
  const [inner, outer] = [box.getBoundingClientRect(), frame.getBoundingClientRect()];
  frame.scrollLeft = inner.left - outer.left - (outer.width - inner.width) / 2;
}

if (rememberedTheme()) root.dataset.theme = rememberedTheme(); // before the first paint

document.addEventListener("DOMContentLoaded", () => {
  setUpTheme(document.getElementById("theme"));
  const own = document.querySelector(".lineage .own");
  if (own) centre(own);
  const table = document.getElementById("contracts");
  if (table) {
    setUpSearch(document.getElementById("search"), table);
    setUpSorting(table);
  }
});
