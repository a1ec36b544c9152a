import { svg } from "./dom.js";

const outlines = {
  pulse: "M3 12h4l3-7 4 14 3-7h4",
  letter: "M4 6h16v12H4zM4 7l8 6 8-6",
  queue: "M4 6h16M4 12h16M4 18h10",
  plug: "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
  bars: "M5 20v-7M12 20V4M19 20V9",
  pause: "M9 5v14M15 5v14",
  play: "M7 5l12 7-12 7z",
  upload: "M12 16V4M7 9l5-5 5 5M5 20h14",
  replay: "M4 5v5h5M4.5 10A8 8 0 1 1 5 16",
  send: "M4 12l16-8-6 16-3-6zM11 14l9-10",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  edit: "M4 20l1-5L16 4l4 4L9 19zM14 6l4 4",
  search: "M4 11a7 7 0 1 0 14 0 7 7 0 1 0-14 0M16 16l5 5",
  check: "M5 13l4 4L19 7",
  warning: "M12 4l9 16H3zM12 10v4M12 17v.1",
  clock: "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0M12 7v5l3 2",
  moon: "M20 14A8 8 0 1 1 10 4a7 7 0 0 0 10 10z",
  keys: "M3 6h18v12H3zM7 10h.1M12 10h.1M17 10h.1M8 14h8",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
};

/** @typedef {keyof typeof outlines} Icon */

/** @param {Icon} name */
export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: outlines[name] }));
