// Calls to the host. The token travels in a header and never in a cookie, so no other site can use it.

export const token = {
  get: () => sessionStorage.getItem("wasmworker-token") ?? "",
  /** @param {string} value */
  set: (value) => sessionStorage.setItem("wasmworker-token", value),
  forget: () => sessionStorage.removeItem("wasmworker-token"),
};

export class ApiError extends Error {
  /** @param {{error: string, status: number}} told the status is 0 if the host did not answer */
  constructor({ error, status }) {
    super(error);
    this.status = status;
    this.busy = status === 409 && error.includes("busy:");
  }
}

/**
 * @typedef {object} Options
 * @property {Record<string, string | number | boolean | string[] | undefined>} [query]
 * @property {object} [json]
 * @property {Blob | string} [body]
 * @property {AbortSignal} [signal]
 */

/**
 * A template tag that keeps each name one part of a path.
 * @param {TemplateStringsArray} parts
 * @param {string[]} names
 */
export const path = (parts, ...names) => String.raw(parts, ...names.map(encodeURIComponent));

/**
 * @param {string} method
 * @param {string} to
 * @param {Options} options
 */
async function request(method, to, { query = {}, json, body, signal }) {
  if (/\/\.\.?(\/|$)/.test(to)) throw new Error("A browser cannot ask for a name that is only dots. Use the wasmworker command.");
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    for (const item of [value].flat()) if (item) search.append(name, String(item));
  }
  const headers = { Authorization: `Bearer ${token.get()}` };
  const response = await fetch(`api/v1${to}?${search}`, { method, headers, body: json ? JSON.stringify(json) : body, signal }).catch(lost);
  if (response.ok) return response;
  const told = await response.json().catch(() => null);
  throw failure({ error: told?.error ?? `The answer was ${response.status} ${response.statusText}.`, status: response.status });
}

/** @param {{error: string, status: number}} told */
function failure(told) {
  if (told.status === 401) dispatchEvent(new Event("unauthorized"));
  return new ApiError(told);
}

/**
 * @param {Error} error
 * @returns {never}
 */
function lost(error) {
  throw error.name === "AbortError" ? error : new ApiError({ error: "The host does not answer.", status: 0 });
}

/**
 * An integer that a double cannot hold, as in a header or a log line, is kept as its digits.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
const keepDigits = (_key, value, context) => (Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value);

/**
 * Yields each line of JSON as it arrives.
 * @template T
 * @param {string} method
 * @param {string} to
 * @param {Options} [options]
 * @returns {AsyncGenerator<T>}
 */
export async function* stream(method, to, options = {}) {
  const reader = (await request(method, to, options)).body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (reader) {
    const { value, done } = await reader.read().catch(lost);
    if (done) break;
    const lines = value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) {
      const result = JSON.parse(line, /:\s*-?\d{16}/.test(line) ? keepDigits : undefined);
      // A handler may log a field of this name too, but never as the only one.
      if (result.stream_error && Object.keys(result).length === 1) throw failure(result.stream_error);
      yield result;
    }
  }
  if (rest) throw new ApiError({ error: "The answer was cut short.", status: 0 });
}

/**
 * @template T
 * @param {string} to
 * @param {Options} [options]
 * @returns {Promise<T[]>}
 */
export async function list(to, options) {
  const results = [];
  for await (const result of stream("GET", to, options)) results.push(result);
  return results;
}

/**
 * @template T
 * @param {string} method
 * @param {string} to
 * @param {Options} [options]
 * @returns {Promise<T>}
 */
export const call = async (method, to, options = {}) => (await request(method, to, options)).json();
