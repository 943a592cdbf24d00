//! Line tables, with the chain of calls that each instruction was inlined through.

use std::fmt::{self, Write};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use rustc_hash::{FxBuildHasher, FxHashMap};
use trilby_ir::{Function, Location};

/// This file's source, for the key of code that is kept.
pub const SOURCE: &str = include_str!("lines.rs");

/// A string in PTX is ASCII and has no escapes, so these and all other bytes are spelled `%XX`.
const UNSPELLABLE: &AsciiSet = &CONTROLS.add(b'"');

type IndexSet<T> = indexmap::IndexSet<T, FxBuildHasher>;

/// A file, and the call that its code was inlined at.
type Frame<'k> = (&'k str, Option<&'k Location>);

/// The frames of one launch entry. A *frame* is a file as seen through one chain of calls.
pub struct Frames<'k> {
    frames: IndexSet<Frame<'k>>,
    /// The name of the function that each frame is in.
    functions: Vec<&'k str>,
}

impl<'k> Frames<'k> {
    /// `sources` are the functions that `entry` was made from.
    pub fn new(entry: &'k Function, sources: &[&'k Function]) -> Self {
        let place = |at: &'k Location| (at.file(), at.line(), at.column());
        let mut owners = FxHashMap::default();
        for function in sources {
            for at in locations(function) {
                owners.entry(place(at)).or_insert(function.name.as_str());
            }
        }
        let (mut frames, mut functions) = (IndexSet::default(), Vec::new());
        for at in locations(entry).flat_map(Location::chain) {
            if frames.insert(frame(at)) {
                functions.push(owners.get(&place(at)).copied().unwrap_or(entry.name.as_str()));
            }
        }
        Self { frames, functions }
    }

    /// The frame that `location` is in.
    pub fn number_of(&self, location: &Location) -> usize {
        self.frames.get_index_of(&frame(location)).expect("it is a place in the entry")
    }

    /// The call that each frame was inlined at.
    pub fn calls(&self) -> impl Iterator<Item = Option<&'k Location>> {
        self.frames.iter().map(|frame| frame.1)
    }
}

/// All that a [`LineTable`] depends on.
impl fmt::Display for Frames<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for ((file, call), function) in self.frames.iter().zip(&self.functions) {
            writeln!(f, "{function} in {file:?}")?;
            call.iter()
                .flat_map(|call| call.chain())
                .try_for_each(|call| writeln!(f, "  {call}"))?;
        }
        Ok(())
    }
}

/// Writes `.loc` directives, and keeps what they refer to.
pub struct LineTable<'k> {
    frames: &'k Frames<'k>,
    files: IndexSet<&'k str>,
    functions: IndexSet<&'k str>,
    current: Option<Place>,
}

/// A frame's number, a line and a column.
type Place = (usize, u32, u32);

impl<'k> LineTable<'k> {
    /// An empty table.
    pub fn new(frames: &'k Frames<'k>) -> Self {
        Self { frames, files: IndexSet::default(), functions: IndexSet::default(), current: None }
    }

    /// Says in `text` that the code which follows came from `location`.
    pub(crate) fn write(&mut self, location: &Location, text: &mut String) {
        self.write_place(self.place_of(location), text);
    }

    /// Says in `text` that the code which follows came from `place`.
    pub fn write_place(&mut self, place: Place, text: &mut String) {
        let before = self.current.replace(place);
        // `inlined_at` refers to the latest directive for that place, so callers come first.
        if before.is_none_or(|(frame, ..)| frame != place.0) {
            let calls = self.frames.frames[place.0].1.into_iter().flat_map(Location::chain);
            for call in Vec::from_iter(calls).into_iter().rev() {
                self.loc(self.place_of(call), text);
            }
        }
        if before != Some(place) {
            self.loc(place, text);
        }
    }

    /// The next code may come to stand anywhere in the text.
    pub(crate) fn forget_place(&mut self) {
        self.current = None;
    }

    fn place_of(&self, location: &Location) -> Place {
        (self.frames.number_of(location), location.line(), location.column())
    }

    fn loc(&mut self, (number, line, column): Place, text: &mut String) {
        let (file, call) = self.frames.frames[number];
        _ = write!(text, "\t.loc\t{} {line} {column}", self.file(file));
        if let Some(call) = call {
            let (name, _) = self.functions.insert_full(self.frames.functions[number]);
            let at = format!(
                "{} {} {}",
                self.file(self.frames.frames[self.frames.number_of(call)].0),
                call.line(),
                call.column()
            );
            _ = write!(text, ", function_name $L__function{name}, inlined_at {at}");
        }
        text.push('\n');
    }

    fn file(&mut self, path: &'k str) -> usize {
        self.files.insert_full(path).0 + 1
    }

    /// The directives for the end of the PTX, which name the files and the functions.
    pub fn tables(&self) -> String {
        let mut text = String::new();
        for (number, path) in (1..).zip(&self.files) {
            _ = writeln!(text, "\t.file\t{number} \"{}\"", spelled(path));
        }
        if !self.functions.is_empty() {
            text += "\t.section\t.debug_str\n\t{\n";
            for (number, name) in self.functions.iter().enumerate() {
                let bytes: String = name.bytes().map(|byte| format!("{byte},")).collect();
                _ = writeln!(text, "$L__function{number}:\n\t.b8 {bytes}0 // {}", spelled(name));
            }
            text += "\t}\n";
        }
        text
    }
}

fn locations(function: &Function) -> impl Iterator<Item = &Location> {
    let ops = function.all_ops().into_iter().map(|op| &function[op].location);
    [&function.location].into_iter().chain(ops)
}

fn frame(location: &Location) -> Frame<'_> {
    (location.file(), location.chain().nth(1))
}

/// `path` as a string in PTX. `ptxas` takes a backslash for a separator.
pub fn spelled(path: &str) -> String {
    utf8_percent_encode(&path.replace('\\', "/"), UNSPELLABLE).to_string()
}
