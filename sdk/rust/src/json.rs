//! Enough JSON to need no other crate. With serde, give it [`crate::Message::payload`] instead.

use crate::{Failure, Result};
use std::borrow::Cow;
use std::fmt::{self, Display, Write};

pub(crate) const INVALID_PAYLOAD: &str = "InvalidPayload";

/// How deep arrays and objects may nest.
pub const MAX_DEPTH: usize = 256;

/// A JSON value, which borrows from its text. A number stays text, so that no digit is lost.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Number(&'a str),
    String(Cow<'a, str>),
    Array(Vec<Value<'a>>),
    Object(Vec<(Cow<'a, str>, Value<'a>)>),
}

/// The methods that return a [`Result`] read a member that must be there. If it is missing or of
/// another type, `?` makes the message a dead letter with the reason `InvalidPayload`.
impl<'a> Value<'a> {
    /// Returns an object's member. Of two with one name, the last counts.
    pub fn get(&self, name: &str) -> Option<&Value<'a>> {
        let Value::Object(members) = self else { return None };
        members.iter().rfind(|member| member.0 == name).map(|member| &member.1)
    }

    /// Reads a string.
    pub fn str(&self, name: &str) -> Result<&str> {
        self.require(name, "a string", |v| if let Value::String(text) = v { Some(&**text) } else { None })
    }

    /// Reads a number that is written as an integer.
    pub fn int(&self, name: &str) -> Result<i64> {
        self.require(name, "an integer", |v| if let Value::Number(text) = v { text.parse().ok() } else { None })
    }

    /// Reads any number.
    pub fn float(&self, name: &str) -> Result<f64> {
        self.require(name, "a number", |v| if let Value::Number(text) = v { text.parse().ok() } else { None })
    }

    /// Reads `true` or `false`.
    pub fn bool(&self, name: &str) -> Result<bool> {
        self.require(name, "true or false", |v| if let Value::Bool(truth) = v { Some(*truth) } else { None })
    }

    /// Reads an array.
    pub fn array(&self, name: &str) -> Result<&[Value<'a>]> {
        self.require(name, "an array", |v| if let Value::Array(items) = v { Some(&items[..]) } else { None })
    }

    /// Reads an object.
    pub fn object(&self, name: &str) -> Result<&Value<'a>> {
        self.require(name, "an object", |v| matches!(v, Value::Object(_)).then_some(v))
    }

    fn require<'v, T>(&'v self, name: &str, kind: &str, read: impl Fn(&'v Self) -> Option<T>) -> Result<T> {
        let wrong = || Failure::dead_letter(INVALID_PAYLOAD, format_args!("{} must be {kind}", Quoted(name)));
        self.get(name).and_then(read).ok_or_else(wrong)
    }
}

/// Displays text as a JSON string, with its quotes.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('"')?;
        for c in self.0.chars() {
            match c {
                '"' | '\\' => write!(f, "\\{c}")?,
                '\0'..='\x1f' => write!(f, "\\u{:04x}", c as u32)?,
                _ => f.write_char(c)?,
            }
        }
        f.write_char('"')
    }
}

/// Text that is not JSON, or nests deeper than [`MAX_DEPTH`].
#[derive(Debug, PartialEq, Eq)]
pub struct Error {
    /// The byte at which reading stopped.
    pub offset: usize,
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "not JSON, or nested more than {MAX_DEPTH} deep, at byte {}", self.offset)
    }
}

impl std::error::Error for Error {}

/// Reads one JSON value.
pub fn parse(text: &str) -> std::result::Result<Value<'_>, Error> {
    let mut parser = Parser { text, at: 0 };
    parser.value(0).filter(|_| parser.token().is_none()).ok_or(Error { offset: parser.at })
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Parser<'a> {
    fn value(&mut self, depth: usize) -> Option<Value<'a>> {
        match self.token()? {
            b'"' => self.string().map(Value::String),
            b'[' if depth < MAX_DEPTH => self.list(b']', |p| p.value(depth + 1)).map(Value::Array),
            b'{' if depth < MAX_DEPTH => self.list(b'}', |p| p.member(depth + 1)).map(Value::Object),
            b't' => self.word("true").then_some(Value::Bool(true)),
            b'f' => self.word("false").then_some(Value::Bool(false)),
            b'n' => self.word("null").then_some(Value::Null),
            _ => self.number().map(Value::Number),
        }
    }

    fn list<T>(&mut self, close: u8, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        self.at += 1;
        let mut items = Vec::new();
        while self.token()? != close {
            (items.is_empty() || self.eat(b",")).then_some(())?;
            items.push(item(self)?);
        }
        self.at += 1;
        Some(items)
    }

    fn member(&mut self, depth: usize) -> Option<(Cow<'a, str>, Value<'a>)> {
        (self.token()? == b'"').then_some(())?;
        let name = self.string()?;
        self.token()?;
        self.eat(b":").then_some(())?;
        Some((name, self.value(depth)?))
    }

    fn number(&mut self) -> Option<&'a str> {
        let start = self.at;
        self.eat(b"-");
        let whole = self.eat(b"0") || self.digits();
        let fraction = !self.eat(b".") || self.digits();
        let exponent = !self.eat(b"eE") || {
            self.eat(b"+-");
            self.digits()
        };
        (whole && fraction && exponent).then(|| &self.text[start..self.at])
    }

    fn string(&mut self) -> Option<Cow<'a, str>> {
        self.at += 1;
        let mut text = Cow::Borrowed(self.run(|b| b >= b' ' && b != b'"' && b != b'\\'));
        while self.eat(b"\\") {
            text.to_mut().push(self.escape()?);
            text.to_mut().push_str(self.run(|b| b >= b' ' && b != b'"' && b != b'\\'));
        }
        self.eat(b"\"").then_some(text)
    }

    fn escape(&mut self) -> Option<char> {
        if let Some(i) = b"\"\\/bfnrt".iter().position(|b| self.eat(&[*b])) {
            return Some(b"\"\\/\x08\x0c\n\r\t"[i].into());
        }
        let mut code = self.unit("u")?;
        if (0xd800..0xdc00).contains(&code) {
            let after_first = self.at;
            match self.unit("\\u") {
                Some(low @ 0xdc00..=0xdfff) => code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00),
                _ => self.at = after_first,
            }
        }
        Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn unit(&mut self, prefix: &str) -> Option<u32> {
        self.word(prefix).then_some(())?;
        let hex = self.text.get(self.at..self.at + 4)?;
        self.at += 4;
        hex.chars().try_fold(0, |code, digit| Some(code << 4 | digit.to_digit(16)?))
    }

    /// Skips white space, and returns the next byte.
    fn token(&mut self) -> Option<u8> {
        while self.eat(b" \t\r\n") {}
        self.text.as_bytes().get(self.at).copied()
    }

    fn eat(&mut self, any_of: &[u8]) -> bool {
        let found = self.text.as_bytes().get(self.at).is_some_and(|next| any_of.iter().any(|b| b == next));
        self.at += usize::from(found);
        found
    }

    fn word(&mut self, word: &str) -> bool {
        let found = self.text[self.at..].starts_with(word);
        self.at += if found { word.len() } else { 0 };
        found
    }

    fn digits(&mut self) -> bool {
        !self.run(|b| b.is_ascii_digit()).is_empty()
    }

    fn run(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        let rest = &self.text[self.at..];
        let length = rest.bytes().position(|b| !wanted(b)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }
}
