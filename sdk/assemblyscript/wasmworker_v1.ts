// The compiler names an import's module after the file that declares it.
// An ArrayBuffer is passed as the address of its bytes.

export declare function read(part: i32, into: usize, cap: i32): i32;
export declare function explain(reason: ArrayBuffer, reasonSize: i32, text: ArrayBuffer, textSize: i32): void;
export declare function write(output: ArrayBuffer, size: i32): void;
export declare function retry_after(ms: i64): void;
export declare function log(level: i32, line: ArrayBuffer, size: i32): void;
export declare function http(fields: ArrayBuffer, fieldsSize: i32, body: ArrayBuffer, bodySize: i32): i32;
export declare function publish(fields: ArrayBuffer, fieldsSize: i32, body: ArrayBuffer, bodySize: i32): i32;
export declare function kv_get(key: ArrayBuffer, keySize: i32): i32;
export declare function kv_set(key: ArrayBuffer, keySize: i32, value: ArrayBuffer, size: i32, ttlMs: i64): i32;
export declare function kv_add(key: ArrayBuffer, keySize: i32, value: ArrayBuffer, size: i32, ttlMs: i64): i32;
export declare function kv_delete(key: ArrayBuffer, keySize: i32): i32;
