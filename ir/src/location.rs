//! Places in the source. An inlined op keeps the chain of calls that led to it.

use std::{fmt, sync::Arc};

/// A file, line and column, cheap to clone. It displays as `file:line:column`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location(Arc<Place>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Place {
    file: Arc<str>,
    line: u32,
    column: u32,
    caller: Option<Location>,
}

impl Location {
    /// A place that was not inlined. Lines and columns count from 1.
    pub fn new(file: impl Into<Arc<str>>, line: u32, column: u32) -> Self {
        Self(Arc::new(Place { file: file.into(), line, column, caller: None }))
    }

    /// The path of the source file.
    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// The line, from 1.
    pub fn line(&self) -> u32 {
        self.0.line
    }

    /// The column, from 1.
    pub fn column(&self) -> u32 {
        self.0.column
    }

    /// This place, then each call that it was inlined into, innermost first.
    pub fn chain(&self) -> impl Iterator<Item = &Location> {
        std::iter::successors(Some(self), |place| place.0.caller.as_ref())
    }

    /// This place after its outermost function is inlined at `call`.
    #[must_use]
    pub fn inlined_at(&self, call: &Location) -> Self {
        let caller = match &self.0.caller {
            Some(caller) => caller.inlined_at(call),
            None => call.clone(),
        };
        Self(Arc::new(Place { caller: Some(caller), ..Place::clone(&self.0) }))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file(), self.line(), self.column())
    }
}
