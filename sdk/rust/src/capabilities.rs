use crate::failure::milliseconds;
use crate::message::Part;
use crate::{host, Headers};
use std::time::Duration;

/// A capability call that failed. `?` makes it a retry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The kind of failure.
    pub kind: ErrorKind,
    /// The cause, in the host's words.
    pub cause: String,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The worker's config does not allow it.
    Denied = -1,
    /// The arguments are wrong.
    Invalid = -2,
    /// Past a limit of size or count.
    TooLarge = -3,
    /// The other side failed. A later try may work.
    Failed = -4,
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Error {}

fn check(status: i32) -> Result<i32, Error> {
    let kind = match status {
        0.. => return Ok(status),
        -1 => ErrorKind::Denied,
        -2 => ErrorKind::Invalid,
        -3 => ErrorKind::TooLarge,
        _ => ErrorKind::Failed,
    };
    Err(Error { kind, cause: Part::Reply.text() })
}

fn fields(arguments: &[(&str, &str)], headers: &Headers) -> Result<Vec<u8>, Error> {
    // The host would take it for an argument, so a forwarded header could redirect the call.
    if let Some((name, _)) = headers.iter().find(|header| header.0.starts_with(':')) {
        let cause = format!("a header's name cannot start with a colon: {name}");
        return Err(Error { kind: ErrorKind::Invalid, cause });
    }
    let mut fields = headers.clone();
    for (name, value) in arguments.iter().filter(|argument| !argument.1.is_empty()) {
        fields.push(*name, *value);
    }
    Ok(fields.encode())
}

/// A store private to the worker, granted by `allow.kv`. A change takes effect at once, whatever the
/// verdict turns out to be. A `ttl` of `None` never expires.
pub mod kv {
    use super::*;

    /// Returns a key's value.
    pub fn get(key: &str) -> Result<Option<Vec<u8>>, Error> {
        Ok((check(host::kv_get(key))? == 1).then(|| host::read(Part::Reply)))
    }

    /// Sets a key.
    pub fn set(key: &str, value: impl AsRef<[u8]>, ttl: Option<Duration>) -> Result<(), Error> {
        check(host::kv_set(key, value.as_ref(), expiry(ttl))).map(drop)
    }

    /// Sets a key only if it is absent, and returns whether it did.
    pub fn add(key: &str, value: impl AsRef<[u8]>, ttl: Option<Duration>) -> Result<bool, Error> {
        Ok(check(host::kv_add(key, value.as_ref(), expiry(ttl)))? == 1)
    }

    /// Removes a key, if it is there.
    pub fn delete(key: &str) -> Result<(), Error> {
        check(host::kv_delete(key)).map(drop)
    }

    fn expiry(ttl: Option<Duration>) -> i64 {
        ttl.map_or(0, |ttl| milliseconds(ttl).max(1))
    }
}

/// An HTTP request to an origin in `allow.http`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub headers: Headers,
    pub body: Vec<u8>,
}

/// The whole answer to a [`Request`]. Its headers' names are in lower case.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Response {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Request {
    /// Starts a request.
    pub fn new(method: &str, url: &str) -> Self {
        Self { method: method.into(), url: url.into(), ..Self::default() }
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push(name, value);
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Makes the request. Any status code is a response, not an error.
    pub fn send(&self) -> Result<Response, Error> {
        let fields = fields(&[(":method", &self.method), (":url", &self.url)], &self.headers)?;
        Ok(Response {
            status: check(host::http(&fields, &self.body))? as u16,
            headers: Headers::decode(&host::read(Part::ReplyHeaders)),
            body: host::read(Part::Reply),
        })
    }
}

/// A message for a queue or an exchange in `allow.publish`. An empty correlation id inherits that of
/// the message being handled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Publication {
    pub queue: String,
    pub exchange: String,
    pub routing_key: String,
    pub correlation_id: String,
    pub content_type: String,
    pub priority: u8,
    pub delay: Duration,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Publication {
    /// Starts a message for a queue.
    pub fn to_queue(queue: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { queue: queue.into(), body: body.into(), ..Self::default() }
    }

    /// Starts a message for an exchange.
    pub fn to_exchange(exchange: &str, routing_key: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { exchange: exchange.into(), routing_key: routing_key.into(), body: body.into(), ..Self::default() }
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push(name, value);
        self
    }

    /// Queues it, to be sent only if the message is acknowledged.
    pub fn publish(&self) -> Result<(), Error> {
        let arguments = [
            (":queue", self.queue.as_str()),
            (":exchange", &self.exchange),
            (":routing-key", &self.routing_key),
            (":correlation-id", &self.correlation_id),
            (":content-type", &self.content_type),
            (":priority", &self.priority.to_string()),
            (":delay-ms", &milliseconds(self.delay).to_string()),
        ];
        check(host::publish(&fields(&arguments, &self.headers)?, &self.body)).map(drop)
    }
}
