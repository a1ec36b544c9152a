import assert from "node:assert/strict";
import { test } from "node:test";
import { run } from "./wasmworker/testing.js";

test("greets", () => {
  assert.equal(run({ name: "world" }).output, '"Hello, world!"');
});

test("refuses an empty name", () => {
  const { verdict, reason } = run({ name: "" });
  assert.deepEqual([verdict, reason], ["dead_letter", "NoName"]);
});
