// What the API answers, as far as the console reads it. /api/v1/openapi.json has the whole.

/** @typedef {{tenant: string, broker: string, version: string}} Session */

/**
 * @typedef {object} Status
 * @property {string} worker
 * @property {string} queue
 * @property {string} [owner]
 * @property {string} state
 * @property {string} [problem]
 * @property {string} source
 * @property {string} module
 * @property {string} [module_error]
 * @property {Canary} [canary]
 * @property {string} [canary_rolled_back]
 * @property {number} backlog
 * @property {number} dlq_depth
 * @property {number} received
 * @property {number} acknowledged
 * @property {number} requeued
 * @property {number} dead_lettered
 * @property {number} dropped
 * @property {number} duplicates
 * @property {number} crashes
 * @property {number} in_flight
 * @property {number} runs
 * @property {number} seconds
 * @property {number} cpu_seconds
 */

/**
 * @typedef {object} Canary
 * @property {string} module
 * @property {number} share
 * @property {number} needed
 * @property {number} runs
 * @property {number} failures
 * @property {number} regressions
 * @property {number} stable_runs
 * @property {number} stable_failures
 * @property {string} [last_regression]
 */

/**
 * @typedef {object} Message
 * @property {string} id
 * @property {string} [correlation_id]
 * @property {string} [content_type]
 * @property {number} [priority]
 * @property {string} [timestamp]
 * @property {string} payload
 * @property {string} payload_encoding
 * @property {Record<string, unknown> | null} headers
 * @property {string} exchange
 * @property {string} routing_key
 * @property {boolean} redelivered
 */

/** @typedef {{reason: string, description: string, module: string}} Cause */
/** @typedef {Message & Cause & {attempts: number, failed_at?: string, stack?: string, queue: string, cursor: string}} Letter */
/** @typedef {Cause & {key: string, count: number, first?: string, last?: string}} Group */
/** @typedef {{done: number, total: number, finished: boolean}} Progress */
/** @typedef {Status & {settings: Record<string, unknown>, secrets: string[]}} Detail */
/** @typedef {{time: string, event: string, digest: string, by: string, why?: string, current: boolean, kept: boolean}} Version */
/** @typedef {{name: string, type: string, state: string, ready: number, unacknowledged: number | null, consumers: number}} Queue */
/** @typedef {{name: string, user: string, address: string, state: string, since?: string}} Connection */
/** @typedef {{tenant: string, limits?: Record<string, unknown>}} Tenant */
/** @typedef {{tenant: string, worker: string, cpu_seconds: number, messages: number, runs: number, dead_lettered: number}} Usage */
/** @typedef {{time: string, level: string, msg: string} & Record<string, unknown>} LogLine */

/**
 * What a view is given.
 * @typedef {object} Visit
 * @property {Session} session
 * @property {string[]} path the parts of the address after the section
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal ends when the user leaves the view
 */

export {};
