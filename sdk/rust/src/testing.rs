//! Runs a handler in an ordinary `cargo test`, with fakes for the capabilities. Unlike the host it
//! does not reset statics between messages, and a panic stays a panic.

use crate::message::Part;
use crate::{failure, ErrorKind, Headers, Level, Message, Publication, Request, Response, Result, Verdict};
use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Stands in for a worker and for a message's metadata. Its default allows publishing and denies the
/// other capabilities.
#[derive(Default)]
#[allow(missing_docs)]
pub struct Host {
    pub id: String,
    pub correlation_id: String,
    pub trace_id: String,
    pub queue: String,
    pub exchange: String,
    pub routing_key: String,
    pub content_type: String,
    /// 0 stands for 1.
    pub attempt: u32,
    pub enqueued_at: Option<SystemTime>,
    pub headers: Headers,
    pub env: HashMap<String, String>,
    /// The key-value store, in which nothing expires.
    pub kv: Option<HashMap<String, Vec<u8>>>,
    /// Answers the handler's requests.
    pub http: Option<Box<dyn FnMut(Request) -> Response>>,
}

/// The outcome of one message. As in a worker, only an ack has output or publishes.
#[derive(Debug, Default)]
#[allow(missing_docs)]
pub struct Outcome {
    pub verdict: Verdict,
    pub reason: String,
    pub description: String,
    pub retry_after: Duration,
    pub output: Vec<u8>,
    pub published: Vec<Publication>,
    pub logs: Vec<(Level, String)>,
}

/// Handles a payload on the default [`Host`].
pub fn run(handler: fn(&Message) -> Result, payload: impl Into<Vec<u8>>) -> Outcome {
    Host::default().run(handler, payload)
}

impl Host {
    /// Handles a payload.
    pub fn run(&mut self, handler: fn(&Message) -> Result, payload: impl Into<Vec<u8>>) -> Outcome {
        RUN.set(Run { host: std::mem::take(self), ..Run::default() });
        let verdict = failure::settle(handler(&Message { payload: payload.into() }));
        let run = RUN.take();
        *self = run.host;
        match verdict {
            Verdict::Ack => run.outcome,
            _ => Outcome { verdict, output: vec![], published: vec![], ..run.outcome },
        }
    }
}

#[derive(Default)]
struct Run {
    host: Host,
    outcome: Outcome,
    reply: Response,
}

thread_local!(static RUN: RefCell<Run> = RefCell::default());

impl Run {
    fn fail(&mut self, kind: ErrorKind, cause: &str) -> i32 {
        self.reply.body = cause.into();
        kind as i32
    }
}

/// The host's side of the ABI.
pub(crate) mod host {
    use super::*;
    use std::hash::{BuildHasher, RandomState};

    pub fn read(part: Part) -> Vec<u8> {
        let number = |n: u64| n.to_le_bytes().to_vec();
        let time = |t: SystemTime| number(t.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64);
        RUN.with_borrow(|Run { host, reply, .. }| match part {
            Part::Id => host.id.clone().into(),
            Part::CorrelationId => host.correlation_id.clone().into(),
            Part::TraceId => host.trace_id.clone().into(),
            Part::Queue => host.queue.clone().into(),
            Part::Attempt => number(host.attempt.max(1).into()),
            Part::EnqueuedAt => time(host.enqueued_at.unwrap_or(UNIX_EPOCH)),
            Part::Deadline => time(now() + Duration::from_secs(30)),
            Part::Headers => host.headers.encode(),
            Part::Exchange => host.exchange.clone().into(),
            Part::RoutingKey => host.routing_key.clone().into(),
            Part::ContentType => host.content_type.clone().into(),
            Part::Reply => reply.body.clone(),
            Part::ReplyHeaders => reply.headers.encode(),
        })
    }

    pub fn explain(reason: &str, text: &str) {
        RUN.with_borrow_mut(|run| (run.outcome.reason, run.outcome.description) = (reason.into(), text.into()))
    }

    pub fn write(output: &[u8]) {
        RUN.with_borrow_mut(|run| run.outcome.output.extend(output))
    }

    pub fn retry_after(ms: i64) {
        RUN.with_borrow_mut(|run| run.outcome.retry_after = Duration::from_millis(ms as u64))
    }

    pub fn log(level: Level, line: &str) {
        RUN.with_borrow_mut(|run| run.outcome.logs.push((level, line.into())))
    }

    /// Splits a field list into a way to look up its arguments, and its headers.
    fn split(fields: &[u8]) -> (impl Fn(&str) -> String, Headers) {
        let (arguments, headers) = Headers::decode(fields).0.into_iter().partition(|field| field.0.starts_with(':'));
        let arguments = Headers(arguments);
        (move |name| arguments.get(name).unwrap_or_default().into(), Headers(headers))
    }

    pub fn http(fields: &[u8], body: &[u8]) -> i32 {
        let (argument, headers) = split(fields);
        RUN.with_borrow_mut(|run| {
            let Some(answer) = &mut run.host.http else {
                return run.fail(ErrorKind::Denied, "HTTP is denied: set Host::http, and allow.http in the config");
            };
            run.reply =
                answer(Request { method: argument(":method"), url: argument(":url"), headers, body: body.into() });
            run.reply.status.into()
        })
    }

    pub fn publish(fields: &[u8], body: &[u8]) -> i32 {
        let (argument, headers) = split(fields);
        let publication = Publication {
            queue: argument(":queue"),
            exchange: argument(":exchange"),
            routing_key: argument(":routing-key"),
            correlation_id: argument(":correlation-id"),
            content_type: argument(":content-type"),
            priority: argument(":priority").parse().unwrap_or(0),
            delay: Duration::from_millis(argument(":delay-ms").parse().unwrap_or(0)),
            headers,
            body: body.into(),
        };
        RUN.with_borrow_mut(|run| run.outcome.published.push(publication));
        0
    }

    fn with_kv(call: impl FnOnce(&mut HashMap<String, Vec<u8>>, &mut Vec<u8>) -> bool) -> i32 {
        RUN.with_borrow_mut(|run| match &mut run.host.kv {
            Some(kv) => call(kv, &mut run.reply.body).into(),
            None => run.fail(ErrorKind::Denied, "key-value is denied: set Host::kv, and allow.kv in the config"),
        })
    }

    pub fn kv_get(key: &str) -> i32 {
        with_kv(|kv, reply| kv.get(key).map(|value| reply.clone_from(value)).is_some())
    }

    pub fn kv_set(key: &str, value: &[u8], _ttl_ms: i64) -> i32 {
        with_kv(|kv, _| kv.insert(key.into(), value.into()).is_some())
    }

    pub fn kv_add(key: &str, value: &[u8], _ttl_ms: i64) -> i32 {
        with_kv(|kv, _| !kv.contains_key(key) && kv.insert(key.into(), value.into()).is_none())
    }

    pub fn kv_delete(key: &str) -> i32 {
        with_kv(|kv, _| kv.remove(key).is_some())
    }

    pub fn now() -> SystemTime {
        SystemTime::now()
    }

    pub fn fill_random(buffer: &mut [u8]) {
        buffer.fill_with(|| RandomState::new().hash_one(0) as u8)
    }

    pub fn env(name: &str) -> Option<String> {
        RUN.with_borrow(|run| run.host.env.get(name).cloned())
    }
}
