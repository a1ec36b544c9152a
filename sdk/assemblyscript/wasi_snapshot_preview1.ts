// The compiler names an import's module after the file that declares it.

export declare function clock_time_get(clock: i32, precision: i64, into: usize): i32;
export declare function random_get(into: usize, size: i32): i32;
export declare function environ_sizes_get(count: usize, size: usize): i32;
export declare function environ_get(starts: ArrayBuffer, text: ArrayBuffer): i32;
