/**
 * The AssemblyScript SDK.
 *
 *     handle((message: Message): Verdict => {
 *       const order = message.json();
 *       if (order.int("total") < 0) return deadLetter("BadOrder", "the total is negative");
 *       message.write(order.string("id"));
 *       return ack();
 *     });
 *
 * Top-level code runs once, and every message starts from the state that it left. The language has no
 * `catch`, so errors are values, and a `throw` is a crash with its message.
 */
export { kv, Publication, Reply, Request, Response, Status } from "./capabilities";
export { Field, Headers } from "./fields";
export { Json, JsonKind, quote } from "./json";
export { env, handle, Message } from "./message";
export { ack, deadLetter, drop, retry, Verdict } from "./verdict";
