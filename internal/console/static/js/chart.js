/** @import {Sample} from "./pulse.js" */
import { fill, h, svg } from "./dom.js";
import { duration, rate } from "./format.js";

/** @typedef {{title: string, about: string, tone: string, value: (sample: Sample) => number, format: (n: number) => string}} Measure */

/** @type {Measure} */
export const throughput = {
  title: "Throughput",
  about: "acknowledged",
  tone: "accent",
  value: (s) => s.acknowledged / s.span,
  format: rate,
};
/** @type {Measure} */
export const failures = {
  title: "Failures",
  about: "retried, dead or dropped",
  tone: "bad",
  value: (s) => s.failed / s.span,
  format: rate,
};
/** @type {Measure} */
export const latency = {
  title: "Latency",
  about: "mean of a run",
  tone: "teal",
  value: (s) => (s.runs ? s.seconds / s.runs : Number.NaN),
  format: duration,
};

/**
 * @param {Measure} measure
 * @param {Sample[]} samples
 */
export function latest(measure, samples) {
  const sample = samples.at(-1);
  return sample ? measure.value(sample) : Number.NaN;
}

/** @param {number} most */
function roundUp(most) {
  if (most <= 0) return 1;
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([1, 2, 3, 4, 6, 8].find((step) => step * power >= most) ?? 10);
}

/**
 * Draws samples in a box of 100 by 100. The line breaks where nothing was measured.
 * @param {Measure} measure
 * @param {Sample[]} samples
 */
function plot(measure, samples) {
  const end = samples.at(-1)?.time ?? 0;
  const width = Math.max(end - (samples[0]?.time ?? 0), 20_000);
  const top = roundUp(Math.max(0, ...samples.map((sample) => measure.value(sample) || 0)));
  /** @type {[x: number, y: number][][]} */
  const stretches = [];
  let reached = Number.NEGATIVE_INFINITY;
  for (const sample of samples) {
    if (Number.isNaN(measure.value(sample))) continue;
    if (sample.time - sample.span * 1000 > reached + 1) stretches.push([]);
    stretches.at(-1)?.push([100 - (100 * (end - sample.time)) / width, 100 - (100 * measure.value(sample)) / top]);
    reached = sample.time;
  }
  const paths = stretches.flatMap((points) => [
    svg("path", { class: "area", d: `M${points[0][0]},100L${points.join("L")}V100Z` }),
    svg("path", { class: points.length > 1 ? "line" : "line lone", d: `M${points.join("L")}h0` }),
  ]);
  const box = { class: `plot ${measure.tone}`, viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" };
  return { picture: svg("svg", box, ...paths), top, end, width, drawn: paths.length > 0 };
}

/** @param {Sample[]} samples */
export const sparkline = (samples) => h("span", "spark", plot(throughput, samples.slice(-30)).picture);

/** @param {Measure} measure */
function chart(measure) {
  const value = h("strong");
  const about = h("small");
  const canvas = h("div", "canvas");
  const from = h("span");
  /** @type {Sample[]} */
  let samples = [];
  /** @type {number | undefined} where the pointer is, from 0 to 1 */
  let pointer;

  function draw() {
    const { picture, top, end, width, drawn } = plot(measure, samples);
    const time = end - (1 - (pointer ?? 1)) * width;
    const sample = samples.find((s) => s.time + s.span * 500 >= time);
    const pointed = pointer !== undefined && sample;
    if (pointed) picture.append(svg("path", { class: "cursor", d: `M${100 - (100 * (end - sample.time)) / width},0V100` }));
    value.textContent = measure.format(pointed ? measure.value(sample) : latest(measure, samples));
    about.textContent = pointed ? `at ${new Date(sample.time).toLocaleTimeString()}` : measure.about;
    from.textContent = `${duration(Math.round(width / 1000))} ago`;
    fill(canvas, picture, drawn ? h("span", "top", measure.format(top)) : h("span", "idle", samples.length ? "No runs" : "Measuring…"));
  }
  canvas.addEventListener("pointermove", (event) => {
    pointer = event.offsetX / canvas.clientWidth;
    draw();
  });
  canvas.addEventListener("pointerleave", () => {
    pointer = undefined;
    draw();
  });
  const caption = h("figcaption", "", h("span", "", measure.title), h("div", "", value, about));
  return {
    element: h("figure", "card chart", caption, canvas, h("div", "axis", from, h("span", "", "now"))),
    /** @param {Sample[]} fresh */
    show(fresh) {
      samples = fresh;
      draw();
    },
  };
}

export function charts() {
  const all = [throughput, failures, latency].map(chart);
  return {
    element: h("div", "charts", ...all.map((one) => one.element)),
    /** @param {Sample[]} samples */
    show(samples) {
      for (const one of all) one.show(samples);
    },
  };
}
