import { DeadLetter } from "wasmworker";

/**
 * Handles one message. Its result is the output. For TypeScript, rename this file handler.ts.
 * @param {import("wasmworker").Message} message
 */
export default async function (message) {
  const { name } = /** @type {{ name?: string }} */ (message.json());
  if (!name) throw new DeadLetter("NoName", "there is nobody to greet");
  console.log(`greeting ${name}, attempt ${message.attempt}`);
  return JSON.stringify(`Hello, ${name}!`);
}
