//! Names that are safe to print: functions, structs, fields and values carry one for the reader.

use std::{fmt, sync::Arc};

/// An identifier. It need not be unique, and it never affects what a program does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name(Arc<str>);

impl Name {
    /// The text of the name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Name {
    /// Replaces ASCII that cannot be part of an identifier, and all white space, with `_`.
    fn from(text: &str) -> Self {
        let allowed = |c: char| c.is_ascii_alphanumeric() || !(c.is_ascii() || c.is_whitespace());
        let mut name: String = text.chars().map(|c| if allowed(c) { c } else { '_' }).collect();
        if name.chars().next().is_none_or(|c| c.is_ascii_digit()) {
            name.insert(0, '_');
        }
        Self(name.into())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
