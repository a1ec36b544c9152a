// The module's exports, and what the standard library would otherwise ask of a JavaScript host.
// asconfig.json makes this a second entry file, and puts these globals in the place of the built-in ones.
import { Date as BaseDate } from "date";
import { explain, logLine, scratch } from "./host";
import { Message, registered } from "./message";
import * as wasi from "./wasi_snapshot_preview1";
import * as abi from "./wasmworker_v1";

export function wasmworker_handle_v1(_size: i32): i32 {
  const verdict = registered(new Message());
  if (verdict.code !== 1) {
    explain(verdict.reason, verdict.description);
    abi.retry_after(verdict.delayMs);
  }
  return verdict.code;
}

export function wasmworker_reseed_v1(): i32 {
  Math.seedRandom(reinterpret<i64>(wasmworker_seed()));
  return 1;
}

@global function wasmworker_seed(): f64 {
  assert(wasi.random_get(scratch, 8) === 0, "the host has no entropy");
  return load<f64>(scratch);
}

@global function wasmworker_abort(message: string | null, file: string | null, line: u32, column: u32): void {
  explain("", `${message ? message : "aborted"} (at ${file ? file : "?"}:${line}:${column})`);
  unreachable();
}

@global function wasmworker_trace(text: string, n: i32 = 0, a: f64 = 0, b: f64 = 0, c: f64 = 0, d: f64 = 0, e: f64 = 0): void {
  logLine(0, `${text} ${[a, b, c, d, e].slice(0, n).join(", ")}`);
}

@global class wasmworker_Date extends BaseDate {
  static now(): i64 {
    assert(wasi.clock_time_get(0, 1, scratch) === 0, "the host has no clock");
    return load<i64>(scratch) / 1000000;
  }
}

@global namespace wasmworker_crypto {
  export function getRandomValues(array: Uint8Array): void {
    assert(wasi.random_get(array.dataStart, array.length) === 0, "the host has no entropy");
  }
}

@global namespace wasmworker_console {
  export function debug(line: string = ""): void {
    logLine(0, line);
  }

  export function log(line: string = ""): void {
    logLine(1, line);
  }

  export function info(line: string = ""): void {
    logLine(1, line);
  }

  export function warn(line: string = ""): void {
    logLine(2, line);
  }

  export function error(line: string = ""): void {
    logLine(3, line);
  }
}
