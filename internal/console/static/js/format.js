// Numbers, times and digests as people read them.

import { h } from "./dom.js";

const whole = new Intl.NumberFormat("en");
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });

/** @param {number} n */
export const count = (n) => whole.format(n);

/**
 * @param {number} n
 * @param {string} thing
 */
export const plural = (n, thing) => `${count(n)} ${thing}${n === 1 ? "" : "s"}`;

/** @param {number} n */
export const rate = (n) => (Number.isNaN(n) ? "–" : `${rough.format(Math.round(n * 100) / 100)}/s`);

/** @param {number} seconds */
export function duration(seconds) {
  if (Number.isNaN(seconds)) return "–";
  if (seconds === 0) return "0 s";
  if (seconds < 0.001) return `${rough.format(seconds * 1e6)} µs`;
  if (seconds < 1) return `${rough.format(seconds * 1e3)} ms`;
  if (seconds < 120) return `${rough.format(seconds)} s`;
  return seconds < 7200 ? `${rough.format(seconds / 60)} min` : `${rough.format(seconds / 3600)} h`;
}

/** @param {string} module */
export const shortDigest = (module) => module.replace("sha256:", "").slice(0, 12);

/** @param {string} module */
export const digest = (module) => (module ? h("code", { title: module }, shortDigest(module)) : "–");

/** @param {string | undefined} time */
export function ago(time) {
  if (!time) return "–";
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  /** @type {[Intl.RelativeTimeFormatUnit, number][]} */
  const units = [
    ["day", 86400],
    ["hour", 3600],
    ["minute", 60],
  ];
  const unit = units.find(([, size]) => Math.abs(seconds) >= size);
  return h("time", { datetime: time, title: time }, unit ? relative.format(Math.trunc(seconds / unit[1]), unit[0]) : "just now");
}

/** @param {string | undefined} time */
export const moment = (time) => time && h("time", { title: time }, `${new Date(time).toJSON()?.slice(0, 19).replace("T", " ")} UTC`);

/** @param {unknown} value */
export const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
