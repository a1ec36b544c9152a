use crate::{host, json, Headers, OrFail, Result};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The parts of ABI v1, in the order of their numbers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Id = 1,
    CorrelationId,
    TraceId,
    Queue,
    Attempt,
    EnqueuedAt,
    Deadline,
    Headers,
    Exchange,
    RoutingKey,
    ContentType,
    Reply,
    ReplyHeaders,
}

impl Part {
    pub(crate) fn text(self) -> String {
        String::from_utf8_lossy(&host::read(self)).into_owned()
    }

    fn number(self) -> i64 {
        host::read(self).try_into().map_or(0, i64::from_le_bytes)
    }

    fn time(self) -> Option<SystemTime> {
        let ms = self.number();
        (ms > 0).then(|| UNIX_EPOCH + Duration::from_millis(ms as u64))
    }
}

/// The message being handled. Text that it lacks is empty.
pub struct Message {
    pub(crate) payload: Vec<u8>,
}

impl Message {
    /// Returns the payload, byte for byte.
    pub fn payload(&self) -> &[u8] {
        &self.payload
    }

    /// Returns the payload as text. Any other is a dead letter with the reason `InvalidPayload`.
    pub fn text(&self) -> Result<&str> {
        std::str::from_utf8(&self.payload).or_dead_letter(json::INVALID_PAYLOAD)
    }

    /// Returns the payload as JSON. Any other is a dead letter with the reason `InvalidPayload`.
    pub fn json(&self) -> Result<json::Value<'_>> {
        json::parse(self.text()?).or_dead_letter(json::INVALID_PAYLOAD)
    }

    /// Appends to the output, which leaves the host only with an ack.
    pub fn write(&self, output: impl AsRef<[u8]>) {
        host::write(output.as_ref())
    }

    /// Returns the message's id, which its retries keep.
    pub fn id(&self) -> String {
        Part::Id.text()
    }

    /// Returns the id that the producer gave to related messages.
    pub fn correlation_id(&self) -> String {
        Part::CorrelationId.text()
    }

    /// Returns the id of the message's trace.
    pub fn trace_id(&self) -> String {
        Part::TraceId.text()
    }

    /// Returns the queue from which the message was taken.
    pub fn queue(&self) -> String {
        Part::Queue.text()
    }

    /// Returns the exchange to which the message was first published.
    pub fn exchange(&self) -> String {
        Part::Exchange.text()
    }

    /// Returns the key with which the message was first published.
    pub fn routing_key(&self) -> String {
        Part::RoutingKey.text()
    }

    /// Returns the content type that the producer gave.
    pub fn content_type(&self) -> String {
        Part::ContentType.text()
    }

    /// Returns the number of this run, from 1.
    pub fn attempt(&self) -> u32 {
        Part::Attempt.number() as u32
    }

    /// Returns when the message was sent, if that is known.
    pub fn enqueued_at(&self) -> Option<SystemTime> {
        Part::EnqueuedAt.time()
    }

    /// Returns the earliest time at which the host may stop the handler.
    pub fn deadline(&self) -> SystemTime {
        Part::Deadline.time().unwrap_or(UNIX_EPOCH)
    }

    /// Returns the message's headers.
    pub fn headers(&self) -> Headers {
        Headers::decode(&host::read(Part::Headers))
    }
}
