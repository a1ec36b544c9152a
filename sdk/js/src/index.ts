/**
 * The JavaScript SDK. A handler is a module's default export:
 *
 *     export default async function (message: Message) {
 *       const order = message.json<Order>();
 *       if (order.total < 0) throw new DeadLetter("BadOrder", "the total is negative");
 *       return { accepted: order.id };
 *     }
 *
 * Returning acknowledges the message, and the result is its output. Throwing a {@link Retry}, a
 * {@link DeadLetter} or a {@link Drop} gives that verdict. Any other exception is a crash.
 */
export { HostError, kv, type Publication, publish } from "./capabilities.ts";
export { DeadLetter, Drop, Retry } from "./failure.ts";
export { type Handler, Message } from "./message.ts";
