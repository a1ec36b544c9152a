/** What a handler says happened. A reason is a short name to group failures by, such as UnknownInvoice. */
export class Verdict {
  constructor(
    public code: i32,
    public reason: string = "",
    public description: string = "",
    public delayMs: i64 = 0,
  ) {}
}

export function ack(): Verdict {
  return new Verdict(1);
}

/** The message returns later: after delayMs if that is given, up to the worker's retry.max_delay. */
export function retry(reason: string, description: string, delayMs: i64 = 0): Verdict {
  return new Verdict(2, reason, description, delayMs);
}

/** The message is a dead letter at once. */
export function deadLetter(reason: string, description: string): Verdict {
  return new Verdict(3, reason, description);
}

/** The message is acknowledged, logged and counted as dropped. */
export function drop(reason: string, description: string): Verdict {
  return new Verdict(4, reason, description);
}
