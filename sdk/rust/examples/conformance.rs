//! The handler that the conformance kit drives: see docs/handlers/conformance.md.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use wasmworker::{kv, Failure, Message, Publication, Request, Result};

wasmworker::handler!(handle, init = || COUNT.store(100, Ordering::Relaxed));

static COUNT: AtomicU32 = AtomicU32::new(0);

fn handle(m: &Message) -> Result {
    let headers = m.headers();
    let text = String::from_utf8_lossy(m.payload());
    let line = |value: &dyn std::fmt::Display| m.write(format!("{value}\n"));
    let ms = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    match headers.get("scenario").unwrap_or_default() {
        "echo" => m.write(m.payload()),
        "metadata" => {
            for value in [m.id(), m.correlation_id(), m.trace_id(), m.queue(), m.exchange(), m.routing_key()] {
                line(&value);
            }
            line(&m.content_type());
            line(&m.attempt());
            line(&m.enqueued_at().map_or(0, ms));
            line(&ms(m.deadline()));
            headers.iter().for_each(|(name, value)| line(&format!("{name}={value}")));
        }
        "retry" => Err(std::io::Error::other(text))?,
        "retry-after" => Err(Failure::retry_after(Duration::from_millis(1500), "Busy", text))?,
        "dead-letter" => Err(Failure::dead_letter("Unwanted", text))?,
        "drop" => Err(Failure::drop("Stale", text))?,
        "panic" => panic!("{text}"),
        "log" => {
            wasmworker::debug!("{text}");
            wasmworker::info!("{text}");
            wasmworker::warn!("{text}");
            wasmworker::error!("{text}");
        }
        "count" => line(&(COUNT.fetch_add(1, Ordering::Relaxed) + 1)),
        "random" => line(&wasmworker::random()),
        "clock" => line(&ms(wasmworker::now())),
        "env" => line(&wasmworker::env(&text).unwrap_or_default()),
        "http" => {
            let request = Request::new("PUT", headers.get("url").unwrap_or_default());
            match request.header("x-question", "why").body(m.payload()).send() {
                Ok(response) => {
                    line(&response.status);
                    line(&response.headers.get("x-answer").unwrap_or_default());
                    m.write(response.body);
                }
                Err(error) => line(&format!("{}\n{error}", error.kind as i32)),
            }
        }
        "kv-get" => m.write(kv::get("key")?.unwrap_or("absent".into())),
        "kv-set" => kv::set("key", m.payload(), None)?,
        "kv-add" => line(&kv::add("key", m.payload(), Some(Duration::from_secs(60)))?),
        "kv-delete" => kv::delete("key")?,
        "publish" => {
            Publication::to_queue("next", m.payload()).publish()?;
            Publication {
                correlation_id: "thread".into(),
                content_type: "text/plain".into(),
                priority: 7,
                delay: Duration::from_millis(2500),
                ..Publication::to_exchange("events", "a.b", m.payload())
            }
            .header(headers.get("name").unwrap_or_default(), "blue")
            .publish()?;
        }
        other => Err(Failure::dead_letter("UnknownScenario", other))?,
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use wasmworker::testing::{Host, Outcome};
    use wasmworker::{Headers, Response, Verdict};

    fn run(host: &mut Host, scenario: &str) -> Outcome {
        host.headers = Headers(vec![("scenario".into(), scenario.into()), ("name".into(), "colour".into())]);
        host.run(super::handle, "text")
    }

    #[test]
    fn the_fakes_stand_in_for_the_capabilities() {
        let host = &mut Host::default();
        assert_eq!(run(host, "kv-get").verdict, Verdict::Retry);
        host.kv = Some(Default::default());
        let outputs = ["kv-add", "kv-add", "kv-get", "kv-delete", "kv-get"].map(|step| run(host, step).output);
        assert_eq!(outputs.concat(), b"true\nfalse\ntextabsent");

        host.http = Some(Box::new(|request| Response { status: 201, body: request.body, ..Default::default() }));
        assert_eq!(run(host, "http").output, b"201\n\ntext");

        let event = &run(host, "publish").published[1];
        assert_eq!((&*event.routing_key, event.priority, event.headers.get("colour")), ("a.b", 7, Some("blue")));
    }
}
