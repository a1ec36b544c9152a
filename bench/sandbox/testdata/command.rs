//! A WASI program with no SDK. Given an order it counts the objects, which is short. Given "compute" it
//! does what the Go command does, which is long.
use std::hint::black_box;

#[link(wasm_import_module = "wasi_snapshot_preview1")]
extern "C" {
    fn fd_read(fd: u32, vectors: *const [usize; 2], count: usize, done: *mut usize) -> i32;
    fn fd_write(fd: u32, vectors: *const [usize; 2], count: usize, done: *mut usize) -> i32;
}

#[no_mangle]
pub extern "C" fn _start() {
    let (mut input, mut length) = (vec![0u8; 4096], 0);
    // Each buffer is live for its call, and has the length that is given.
    assert_eq!(unsafe { fd_read(0, &[input.as_mut_ptr() as usize, input.len()], 1, &mut length) }, 0);
    let answer = match &input[..length] {
        b"compute" => compute().to_string(),
        order => order.iter().filter(|&&byte| byte == b'{').count().to_string(),
    };
    assert_eq!(unsafe { fd_write(1, &[answer.as_ptr() as usize, answer.len()], 1, &mut length) }, 0);
}

fn compute() -> u64 {
    let mut composite = vec![0u8; 2_000_000];
    let mut scrambled = Vec::new();
    for n in 2..composite.len() {
        if composite[n] == 0 {
            scrambled.push((n as u32).wrapping_mul(2654435761));
            for multiple in (2 * n..composite.len()).step_by(n) {
                composite[multiple] = 1;
            }
        }
    }
    scrambled.sort_unstable();
    let hash = composite.iter().fold(2166136261u32, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(16777619));
    u64::from(scrambled[scrambled.len() / 2] ^ hash) + fibonacci(black_box(28))
}

fn fibonacci(n: u64) -> u64 {
    if n < 2 {
        n
    } else {
        fibonacci(n - 1) + fibonacci(n - 2)
    }
}
