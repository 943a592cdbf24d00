//! Where an accelerator prints, and what one dispatch has printed.

use std::{
    borrow::Cow,
    io::{BufWriter, Write},
};

use trilby_ir::{Message, Stream};
use trilby_lowering::entry::{HEADER_WORDS, Log, MIN_LOG_WORDS, Site};

use crate::{Error, Mutex, Result, fork::Section};

const WORD_BYTES: usize = size_of::<u64>();

/// How much text is made before any is written.
const AHEAD_BYTES: usize = 1 << 20;

/// An accelerator's writer, and the limit on its log.
pub struct Output {
    /// Without one, text goes through `print!` and `eprint!`, which tests can capture.
    writer: Option<Mutex<Box<dyn Write + Send>>>,
    limit: usize,
}

impl Output {
    /// How many bytes of messages a dispatch may print, unless the user says.
    pub const DEFAULT_LIMIT: usize = 16 << 20;

    /// An output whose dispatches may each print `limit` bytes of messages.
    pub fn new(writer: Option<Box<dyn Write + Send>>, limit: usize) -> Self {
        Self { writer: writer.map(Mutex::new), limit }
    }

    /// Writes the texts in order, with nothing from another thread between them.
    pub fn write(&self, texts: impl IntoIterator<Item = (Stream, impl AsRef<str>)>) -> Result<()> {
        let Some(writer) = &self.writer else {
            static PRINTING: Section = Section::new();
            let lost = "cannot print: the process was forked while another thread printed";
            let _inside = PRINTING.enter().ok_or_else(|| Error::Backend(lost.into()))?;
            let _together = std::io::stdout().lock();
            for (stream, text) in texts {
                let text = text.as_ref();
                if stream == Stream::Out { print!("{text}") } else { eprint!("{text}") }
            }
            return Ok(());
        };
        let mut writer = writer.lock();
        let mut writer = BufWriter::new(&mut **writer);
        (texts.into_iter().try_for_each(|(_, text)| writer.write_all(text.as_ref().as_bytes())))
            .and_then(|()| writer.flush())
            .map_err(|error| Error::Backend(format!("cannot write the output: {error}")))
    }

    /// The length of the log that a kernel needs if it prints, in words.
    pub fn log_words(&self) -> usize {
        MIN_LOG_WORDS + self.limit / WORD_BYTES
    }

    /// An empty transcript for one dispatch.
    pub fn transcript(&self) -> Transcript<'_> {
        Transcript { output: self, messages: Vec::new(), used: 0, dropped: 0 }
    }

    /// Prints what compiled code left in `log`.
    pub fn print_log(&self, log: Log<'_>, sites: &[Site]) -> Result<()> {
        let mut transcript = Transcript { dropped: log.dropped(), ..self.transcript() };
        log.printed(sites).for_each(|(message, id, words)| transcript.add(id, message, words));
        transcript.print()
    }
}

/// The messages of one dispatch. Each work-item's must be added in the order of its program.
pub struct Transcript<'o> {
    output: &'o Output,
    messages: Vec<([u64; 3], Stream, Text)>,
    used: usize,
    dropped: u64,
}

/// A message's text can be far longer than its words, so it is made only when it is written.
enum Text {
    Made(String),
    Words(Message, Box<[u64]>),
}

impl Text {
    /// An error holds the template and the words of a message whose formatter panicked.
    fn get(&self) -> Result<Cow<'_, str>, String> {
        match self {
            Self::Made(text) => Ok(text.into()),
            Self::Words(message, words) => message.try_text(words).map(Cow::from),
        }
    }
}

impl Transcript<'_> {
    /// Adds the message of the work-item with this global id, if there is room.
    pub fn add(&mut self, id: [u64; 3], message: &Message, words: &[u64]) {
        if self.admit(words.len()) {
            self.messages.push((id, message.stream, Text::Words(message.clone(), words.into())));
        }
    }

    /// As [`Self::add`], for text that the host has made.
    pub fn add_text(&mut self, id: [u64; 3], stream: Stream, text: String) {
        if self.admit(text.len().div_ceil(WORD_BYTES)) {
            self.messages.push((id, stream, Text::Made(text)));
        }
    }

    fn admit(&mut self, words: usize) -> bool {
        self.used = self.used.saturating_add((HEADER_WORDS + words) * WORD_BYTES);
        let fits = self.used <= self.output.limit;
        self.dropped += u64::from(!fits);
        fits
    }

    /// Prints the messages by work-item, x first, and then says how many were dropped. One whose formatter panics is left
    /// out, and gives an error.
    pub fn print(mut self) -> Result<()> {
        self.messages.sort_by_key(|&([x, y, z], ..)| [z, y, x]);
        if self.dropped > 0 {
            let last = self
                .messages
                .iter()
                .filter_map(|(.., text)| text.get().ok())
                .rfind(|it| !it.is_empty());
            let start = if last.is_some_and(|text| !text.ends_with('\n')) { "\n" } else { "" };
            let (dropped, limit) = (self.dropped, self.output.limit);
            let plural = if dropped == 1 { "" } else { "s" };
            let notice = format!(
                "{start}trilby: dropped {dropped} message{plural} past the log's limit of {limit} bytes\n"
            );
            self.messages.push(([0; 3], Stream::Err, Text::Made(notice)));
        }
        if self.messages.is_empty() {
            return Ok(());
        }
        let mut unformatted = None;
        let mut texts = self.messages.iter().filter_map(|(id, stream, text)| {
            let text = text.get().map_err(|plain| _ = unformatted.get_or_insert((*id, plain)));
            Some((*stream, text.ok()?))
        });
        // The user's formatters run outside the writer's lock, unless there is much text.
        let (mut first, mut bytes) = (Vec::new(), 0);
        while bytes < AHEAD_BYTES
            && let Some((stream, text)) = texts.next()
        {
            bytes += text.len();
            first.push((stream, text));
        }
        self.output.write(first.into_iter().chain(texts))?;
        let Some(([x, y, z], plain)) = unformatted else { return Ok(()) };
        let plain = plain.trim_end();
        Err(Error::Backend(format!(
            "the host panicked while formatting `{plain}`, of work-item ({x}, {y}, {z})"
        )))
    }
}
