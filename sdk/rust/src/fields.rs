/// Names with values, in order. A name may come more than once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Headers(pub Vec<(String, String)>);

impl Headers {
    /// Returns the first value of the header with exactly that name.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|header| header.0 == name).map(|header| header.1)
    }

    /// Returns each name with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Adds a header.
    pub fn push(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.0.push((name.into(), value.into()));
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut list = Vec::new();
        for text in self.iter().flat_map(|(name, value)| [name, value]) {
            list.extend((text.len() as u32).to_le_bytes());
            list.extend(text.as_bytes());
        }
        list
    }

    pub(crate) fn decode(mut list: &[u8]) -> Self {
        let mut next = || {
            let (size, rest) = list.split_first_chunk()?;
            let (text, rest) = rest.split_at_checked(u32::from_le_bytes(*size) as usize)?;
            list = rest;
            Some(String::from_utf8_lossy(text).into_owned())
        };
        Self(std::iter::from_fn(|| Some((next()?, next()?))).collect())
    }
}
