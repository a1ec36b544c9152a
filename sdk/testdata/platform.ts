// Each case uses something that the JavaScript runtime adds to the engine. The payload names it.
import { DeadLetter, type Message } from "wasmworker";

const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));
const prepared = await sleep(1).then(() => "top-level await");
const atStart = Math.random();

const cases: Record<string, () => unknown> = {
  prepared: () => prepared,
  random: () => [Math.random() === atStart, /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab]/.test(crypto.randomUUID())],
  async timers() {
    const order: unknown[] = [];
    const began = Date.now();
    clearTimeout(setTimeout(() => order.push("cleared"), 1));
    setTimeout((name: string) => order.push(name), 0, "timer");
    queueMicrotask(() => order.push("job"));
    setTimeout(() => order.push("too late"), 3_600_000);
    await sleep(20);
    return [...order, Date.now() - began >= 19];
  },
  async caughtLater() {
    const failing = Promise.reject(new Error("handled"));
    return await failing.catch((error) => error.message);
  },
  async forgotten() {
    void Promise.reject(new Error("forgotten await"));
  },
  async forgottenVerdict() {
    void Promise.reject(new DeadLetter("Late"));
  },
  never: () => new Promise(() => {}),
  timerThrows: () => new Promise(() => setTimeout(() => JSON.parse("{"))),
  recursion: () => cases.recursion(),
  text() {
    const decoder = new TextDecoder();
    const bytes = new TextEncoder().encode("\ufeff€𝄞\ud800");
    const pieces = [...bytes].map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true }));
    return [
      pieces.join(""),
      new TextEncoder().encodeInto("a€", new Uint8Array(3)),
      decoder.decode(Uint8Array.of(97, 255)),
    ];
  },
  fatal: () => new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(255)),
  url: () => new URL("../b?q=a b", "https://EXAMPLE.com:443/x/y/z").href,
  async form() {
    const request = new Request("https://api.example", { method: "post", body: new URLSearchParams({ a: "b c" }) });
    return [request.method, request.headers.get("Content-Type"), await request.text()];
  },
  aborted: () => fetch("https://api.example", { signal: AbortSignal.abort("enough") }),
  clone: () =>
    structuredClone(new Map([[1, new Date(5)]]))
      .get(1)
      ?.getTime(),
  log: () => console.log("%s has %d%%", "it", 5, { a: 1n, b: new Set([2]) }, null),
};

export default (message: Message): unknown => cases[message.json<string>()]();
