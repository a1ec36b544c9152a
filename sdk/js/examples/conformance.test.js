import assert from "node:assert/strict";
import { test } from "node:test";
import { run } from "./wasmworker/testing.js";

test("the fakes stand in for the capabilities", () => {
  /** @type {import("./wasmworker/testing.js").Options} */
  const host = {};
  /** @param {string} scenario */
  const play = (scenario) =>
    run("text", { ...host, headers: { scenario, name: "colour", url: "https://api.example" } });

  assert.match(play("kv-get").description, /allow\.kv/);
  host.kv = new Map();
  const outputs = ["kv-add", "kv-add", "kv-get", "kv-delete", "kv-get"].map((step) => play(step).output);
  assert.equal(outputs.join(""), "true\nfalse\ntextabsent");

  host.http = ({ method, body }) => ({ status: 201, headers: { "X-Answer": method }, body });
  assert.equal(play("http").output, "201\nPUT\ntext");
  assert.equal(play("publish").published[1].colour, "blue");
  assert.equal(play("panic").verdict, "crash");
});
