/** An exception that is a verdict. Its reason is a short name to group failures by, such as UnknownInvoice. */
export abstract class Failure extends Error {
  abstract readonly verdict: number;
  readonly reason: string;

  constructor(reason: string, description = "", options?: ErrorOptions) {
    super(description, options);
    this.name = new.target.name;
    this.reason = reason;
  }
}

/** The message returns later: after `delayMs` if that is given, up to the worker's retry.max_delay. */
export class Retry extends Failure {
  readonly verdict = 2;
  readonly delayMs: number;

  constructor(reason: string, description = "", options?: ErrorOptions & { delayMs?: number }) {
    super(reason, description, options);
    this.delayMs = options?.delayMs ?? 0;
  }
}

/** The message is a dead letter at once. */
export class DeadLetter extends Failure {
  readonly verdict = 3;
}

/** The message is acknowledged, logged and counted as dropped. */
export class Drop extends Failure {
  readonly verdict = 4;
}
