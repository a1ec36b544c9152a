//! The Rust SDK: it makes a function a wasmworker handler. Build a `cdylib` for
//! `wasm32-unknown-unknown`.
//!
//! ```
//! use wasmworker::{Failure, Message, Result};
//!
//! wasmworker::handler!(handle);
//!
//! fn handle(message: &Message) -> Result {
//!     let order = message.json()?;
//!     if order.int("total")? < 0 {
//!         return Err(Failure::dead_letter("BadOrder", "the total is negative"));
//!     }
//!     message.write(order.str("id")?);
//!     Ok(())
//! }
//!
//! assert_eq!(wasmworker::testing::run(handle, r#"{"id":"a","total":1}"#).output, b"a");
//! ```
//!
//! On that target `std` has no clock, environment, entropy or stdout: use [`now`], [`env()`],
//! [`random`] and [`info!`]. A panic is a crash, with its message.
#![warn(missing_docs)]

mod capabilities;
mod failure;
mod fields;
pub mod json;
mod message;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
#[cfg(target_arch = "wasm32")]
mod wasm;

#[cfg(not(target_arch = "wasm32"))]
use testing::host;
#[cfg(target_arch = "wasm32")]
use wasm as host;

pub use capabilities::{kv, Error, ErrorKind, Publication, Request, Response};
pub use failure::{Failure, OrFail, Result, Verdict};
pub use fields::Headers;
pub use message::Message;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub use wasm::{export_handle, export_initialize};

/// Makes a `fn(&Message) -> Result` the module's handler.
///
/// With `handler!(handle, init = prepare)`, `prepare()` runs once, and every message starts from the
/// statics that it left.
#[macro_export]
macro_rules! handler {
    ($handler:expr) => {
        $crate::handler!($handler, init = || ());
    };
    ($handler:expr, init = $init:expr) => {
        const _: (fn(&$crate::Message) -> $crate::Result, fn()) = ($handler, $init);

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            #[no_mangle]
            extern "C" fn _initialize() {
                $crate::export_initialize($init)
            }

            #[no_mangle]
            extern "C" fn wasmworker_handle_v1(size: usize) -> i32 {
                $crate::export_handle($handler, size)
            }
        };
    };
}

/// Returns the time of day.
pub fn now() -> std::time::SystemTime {
    host::now()
}

/// Returns a value of the worker's `env` or `secrets`.
pub fn env(name: &str) -> Option<String> {
    host::env(name)
}

/// Fills a buffer from the host's entropy, which is fit for keys.
pub fn fill_random(buffer: &mut [u8]) {
    host::fill_random(buffer)
}

/// Returns a random number from the host's entropy.
pub fn random() -> u64 {
    let mut bytes = [0; 8];
    fill_random(&mut bytes);
    u64::from_le_bytes(bytes)
}

/// The importance of a line in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

/// Logs a line, with the message's id.
pub fn log(level: Level, line: &str) {
    host::log(level, line)
}

/// Logs a formatted line at [`Level::Debug`].
#[macro_export]
macro_rules! debug {
    ($($format:tt)*) => { $crate::log($crate::Level::Debug, &format!($($format)*)) };
}

/// Logs a formatted line at [`Level::Info`].
#[macro_export]
macro_rules! info {
    ($($format:tt)*) => { $crate::log($crate::Level::Info, &format!($($format)*)) };
}

/// Logs a formatted line at [`Level::Warn`].
#[macro_export]
macro_rules! warn {
    ($($format:tt)*) => { $crate::log($crate::Level::Warn, &format!($($format)*)) };
}

/// Logs a formatted line at [`Level::Error`].
#[macro_export]
macro_rules! error {
    ($($format:tt)*) => { $crate::log($crate::Level::Error, &format!($($format)*)) };
}
