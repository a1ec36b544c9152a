use crate::host;
use std::fmt::Display;
use std::time::Duration;

/// What a handler returns. `Ok` acknowledges the message.
pub type Result<T = ()> = std::result::Result<T, Failure>;

/// What a handler says happened to a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Verdict {
    #[default]
    Ack = 1,
    Retry,
    DeadLetter,
    Drop,
}

/// Why a message was not handled. `?` turns any error into one that retries.
///
/// A reason is a short name to group failures by, such as `UnknownInvoice`.
#[derive(Debug)]
pub struct Failure {
    verdict: Verdict,
    reason: String,
    description: String,
    delay: Duration,
}

impl Failure {
    /// The message returns later, until the worker's `retry.max`.
    pub fn retry(reason: &str, description: impl Display) -> Self {
        Self::new(Verdict::Retry, reason, description)
    }

    /// The message returns after `delay`, or the worker's `retry.max_delay` if that is less.
    pub fn retry_after(delay: Duration, reason: &str, description: impl Display) -> Self {
        Self { delay, ..Self::retry(reason, description) }
    }

    /// The message is a dead letter at once.
    pub fn dead_letter(reason: &str, description: impl Display) -> Self {
        Self::new(Verdict::DeadLetter, reason, description)
    }

    /// The message is acknowledged, logged and counted as dropped.
    pub fn drop(reason: &str, description: impl Display) -> Self {
        Self::new(Verdict::Drop, reason, description)
    }

    fn new(verdict: Verdict, reason: &str, description: impl Display) -> Self {
        Self { verdict, reason: reason.into(), description: description.to_string(), delay: Duration::ZERO }
    }
}

impl<E: Into<Box<dyn std::error::Error>>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::retry("", error.into())
    }
}

/// Chooses the verdict of an error on its way to `?`.
pub trait OrFail<T> {
    /// Makes the error a [`Failure::dead_letter`].
    fn or_dead_letter(self, reason: &str) -> Result<T>;
    /// Makes the error a [`Failure::drop`].
    fn or_drop(self, reason: &str) -> Result<T>;
}

impl<T, E: Display> OrFail<T> for std::result::Result<T, E> {
    fn or_dead_letter(self, reason: &str) -> Result<T> {
        self.map_err(|error| Failure::dead_letter(reason, error))
    }

    fn or_drop(self, reason: &str) -> Result<T> {
        self.map_err(|error| Failure::drop(reason, error))
    }
}

/// Tells the host what a handler's result says.
pub(crate) fn settle(result: Result) -> Verdict {
    let Err(failure) = result else { return Verdict::Ack };
    host::explain(&failure.reason, &failure.description);
    host::retry_after(milliseconds(failure.delay));
    failure.verdict
}

/// Rounds up, because the host reads zero as "none" or "never".
pub(crate) fn milliseconds(duration: Duration) -> i64 {
    duration.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(i64::MAX)
}
