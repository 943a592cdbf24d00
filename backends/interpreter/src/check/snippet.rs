//! Lays out a report as rustc does: lines of the source with labels, and then notes.

use std::{env, fs, ops::Range};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use trilby_ir::Location;
use trilby_runtime::Fault;

/// What follows the first line of a fault.
pub(super) struct Explanation {
    /// The first is the place of the fault.
    labels: Vec<(Location, String)>,
    notes: Vec<String>,
    helps: Vec<String>,
}

impl Explanation {
    pub fn new(location: &Location, label: String) -> Self {
        Self { labels: vec![(location.clone(), label)], notes: Vec::new(), helps: Vec::new() }
    }

    pub fn label(&mut self, location: &Location, label: String) {
        self.labels.push((location.clone(), label));
    }

    pub fn note(&mut self, text: impl Into<String>) {
        self.notes.push(text.into());
    }

    pub fn help(&mut self, text: impl Into<String>) {
        self.helps.push(text.into());
    }

    /// Notes the calls through which `who` reached `location`.
    pub fn callers(&mut self, who: &str, location: &Location) {
        let calls: Vec<String> = location.chain().skip(1).map(Location::to_string).collect();
        if !calls.is_empty() {
            self.note(format!("{who} called this from {}", calls.join(", from ")));
        }
    }

    pub fn explain(self, fault: Fault) -> Fault {
        let sources: Vec<_> = self.labels.iter().map(|(place, _)| read(place.file())).collect();
        let mut group = Group::with_level(Level::ERROR);
        let same_file = |(a, _): &(Location, _), (b, _): &(Location, _)| a.file() == b.file();
        let mut first = 0;
        for labels in self.labels.chunk_by(same_file) {
            let (file, source) = (labels[0].0.file(), sources[first].as_deref().unwrap_or(""));
            let spans: Option<Vec<_>> = labels.iter().map(|(at, _)| span(source, at)).collect();
            if let Some(spans) = spans {
                let marks = (first..).zip(labels).zip(spans).map(|((number, (_, label)), span)| {
                    let kind =
                        if number == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
                    kind.span(span).label(label)
                });
                group = group.element(Snippet::source(source).path(file).annotations(marks));
            } else {
                for (place, label) in labels {
                    let origin = Origin::path(file).line(place.line() as usize);
                    group = group.element(origin.char_column(place.column() as usize));
                    group = group.element(Level::NOTE.no_name().message(label));
                }
            }
            first += labels.len();
        }
        let notes = self.notes.iter().map(|note| Level::NOTE.message(note));
        let helps = self.helps.iter().map(|help| Level::HELP.message(help));
        fault.explained(Renderer::plain().render(&[group.elements(notes.chain(helps))]))
    }
}

/// The text of a source file. Its path is from the workspace's root, and Cargo runs a test in its
/// package's folder, which may lie below that.
fn read(file: &str) -> Option<String> {
    let starts = [env::current_dir().ok(), env::var_os("CARGO_MANIFEST_DIR").map(Into::into)];
    let folders = starts.iter().flatten().flat_map(|start| start.ancestors());
    // A model's text can name any path, and a device or a pipe may never end.
    let mut files = folders.map(|folder| folder.join(file)).filter(|path| path.is_file());
    files.find_map(|path| fs::read_to_string(path).ok())
}

/// The bytes of the word at `location`, or of the one character there, if `source` has that place.
fn span(source: &str, location: &Location) -> Option<Range<usize>> {
    let mut lines = source.split_inclusive('\n');
    let before: usize =
        lines.by_ref().take((location.line() as usize).checked_sub(1)?).map(str::len).sum();
    let line = lines.next()?;
    let (start, first) = line.char_indices().nth((location.column() as usize).checked_sub(1)?)?;
    let word = line[start..].split(|c: char| !c.is_alphanumeric() && c != '_').next()?;
    Some(before + start..before + start + word.len().max(first.len_utf8()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters() {
        let at = |line, column| span("a\n é = word[1];\n", &Location::new("", line, column));
        assert_eq!(
            [at(2, 6), at(2, 10), at(2, 99), at(9, 1)],
            [Some(8..12), Some(12..13), None, None]
        );
    }
}
