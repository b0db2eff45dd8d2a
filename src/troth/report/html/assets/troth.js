// Every page can be read without this. It adds the theme switch.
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

if (rememberedTheme()) root.dataset.theme = rememberedTheme(); // before the first paint

document.addEventListener("DOMContentLoaded", () => setUpTheme(document.getElementById("theme")));
