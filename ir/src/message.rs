//! What a kernel prints or panics with: the device writes words, and the host makes text of them.

use std::{
    fmt,
    hash::{Hash, Hasher},
    panic::{self, AssertUnwindSafe},
    sync::Arc,
};

keywords! {
    /// Where a message goes.
    Stream {
        Out = "stdout";
        Err = "stderr";
        /// It becomes the text of the fault that follows it.
        Panic = "panic";
    }
}

/// Host code that makes a message's text from its words.
pub type Formatter = Arc<dyn Fn(&[u64]) -> String + Send + Sync>;

/// One place's message. Two are equal whatever their formatters, which the text form leaves out.
#[derive(Clone)]
pub struct Message {
    /// Where it goes.
    pub stream: Stream,
    /// The format string, for the reader.
    pub template: Arc<str>,
    /// Without one, the text is the template with any words before its line end.
    pub formatter: Option<Formatter>,
}

impl Message {
    /// The text for these words. A formatter that panics counts as none.
    pub fn text(&self, words: &[u64]) -> String {
        self.try_text(words).unwrap_or_else(|plain| plain)
    }

    /// The same, as an error if the formatter panics.
    pub fn try_text(&self, words: &[u64]) -> Result<String, String> {
        let plain = || match words {
            [] => self.template.to_string(),
            _ => {
                let line = self.template.trim_end_matches('\n');
                format!("{line} {words:?}{}", &self.template[line.len()..])
            }
        };
        let Some(formatter) = &self.formatter else { return Ok(plain()) };
        panic::catch_unwind(AssertUnwindSafe(|| formatter(words))).map_err(|_| plain())
    }
}

impl PartialEq for Message {
    fn eq(&self, other: &Self) -> bool {
        (self.stream, &self.template) == (other.stream, &other.template)
    }
}

impl Eq for Message {}

impl Hash for Message {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.stream, &self.template).hash(state);
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.stream, self.template)
    }
}
