use wasmworker::json::Quoted;
use wasmworker::{Failure, Message, Result};

wasmworker::handler!(greet);

/// Handles one message. `?` on any ordinary error retries it.
fn greet(message: &Message) -> Result {
    let request = message.json()?;
    let name = request.str("name")?;
    if name.is_empty() {
        return Err(Failure::dead_letter("NoName", "there is nobody to greet"));
    }
    wasmworker::info!("greeting {name}, attempt {}", message.attempt());
    message.write(Quoted(&format!("Hello, {name}!")).to_string());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::greet;
    use wasmworker::{testing::run, Verdict};

    #[test]
    fn greets() {
        assert_eq!(run(greet, r#"{"name":"world"}"#).output, br#""Hello, world!""#);
    }

    #[test]
    fn refuses_an_empty_name() {
        let outcome = run(greet, r#"{"name":""}"#);
        assert_eq!(outcome.verdict, Verdict::DeadLetter);
        assert_eq!(outcome.reason, "NoName");
    }
}
