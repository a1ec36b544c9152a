// The theme follows the system until the user picks the other one.

const key = "wasmworker-theme";
const root = document.documentElement;
root.dataset.theme = localStorage.getItem(key) ?? "";

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem(key, root.dataset.theme);
}
