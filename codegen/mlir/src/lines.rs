//! Line tables, with the chain of calls that each instruction was inlined through.
//!
//! LLVM 22 writes only the innermost place into PTX, and escapes paths in a way that `ptxas` cannot
//! read. So each *frame*, a file as seen through one chain of calls, goes to LLVM as a file of its
//! own, `path#number`. [`Frames::restore`] then rewrites the directives that come back.

use std::fmt::{self, Write};

use indexmap::IndexSet;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use rustc_hash::FxHashMap;
use trilby_ir::{Function, Location};

/// A string in PTX is ASCII and has no escapes, so these and all other bytes are spelled `%XX`.
const UNSPELLABLE: &AsciiSet = &CONTROLS.add(b'"');

/// A file, and the call that its code was inlined at.
type Frame<'k> = (&'k str, Option<&'k Location>);

/// The frames of one launch entry.
pub(crate) struct Frames<'k> {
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
        let (mut frames, mut functions) = (IndexSet::new(), Vec::new());
        for at in locations(entry).flat_map(Location::chain) {
            if frames.insert(frame(at)) {
                functions.push(owners.get(&place(at)).copied().unwrap_or(entry.name.as_str()));
            }
        }
        Self { frames, functions }
    }

    /// The file that LLVM is told `location` is in.
    pub fn file_of(&self, location: &Location) -> String {
        format!("{}#{}", spelled(location.file()), self.number_of(location))
    }

    fn number_of(&self, location: &Location) -> usize {
        self.frames.get_index_of(&frame(location)).expect("it is a place in the entry")
    }

    /// Comments for the end of a listing, each after `marker`, that say where each frame was inlined.
    pub fn legend(&self, marker: &str) -> String {
        let line = |(number, (_, call)): (usize, &Frame<'_>)| {
            let call = (*call)?;
            Some(format!(
                "{marker} #{number} is inlined at {}:{}\n",
                self.file_of(call),
                call.line()
            ))
        };
        self.frames.iter().enumerate().filter_map(line).collect()
    }

    /// LLVM's `ptx` with the real files, and with `inlined_at` for each call.
    pub fn restore(&self, ptx: &str) -> String {
        let declared: FxHashMap<&str, usize> = ptx.lines().filter_map(file_directive).collect();
        let mut tables = Tables::default();
        let (mut text, mut current) = (String::new(), None);
        for line in ptx.lines().filter(|line| !is_scaffolding(line)) {
            let place = loc_directive(line)
                .and_then(|(file, line, column)| Some((*declared.get(file)?, line, column)));
            let Some((number, line, column)) = place else {
                text.extend([line, "\n"]);
                continue;
            };
            // `inlined_at` refers to the latest directive for that place, so callers come first.
            if current.replace(number) != Some(number) {
                let calls: Vec<_> =
                    self.frames[number].1.into_iter().flat_map(Location::chain).collect();
                for call in calls.into_iter().rev() {
                    text +=
                        &self.loc(self.number_of(call), call.line(), call.column(), &mut tables);
                }
            }
            text += &self.loc(number, line, column, &mut tables);
        }
        text + &tables.directives()
    }

    fn loc(&self, number: usize, line: u32, column: u32, tables: &mut Tables<'k>) -> String {
        let (file, call) = self.frames[number];
        let file = tables.file(file);
        let Some(call) = call else { return format!("\t.loc\t{file} {line} {column}\n") };
        let (name, _) = tables.functions.insert_full(self.functions[number]);
        format!(
            "\t.loc\t{file} {line} {column}, function_name $L__function{name}, inlined_at {} {} {}\n",
            tables.file(self.frames[self.number_of(call)].0),
            call.line(),
            call.column()
        )
    }
}

/// All that [`Frames::restore`] depends on.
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

/// What the `.loc` directives so far refer to.
#[derive(Default)]
struct Tables<'k> {
    files: IndexSet<&'k str>,
    functions: IndexSet<&'k str>,
}

impl<'k> Tables<'k> {
    fn file(&mut self, path: &'k str) -> usize {
        self.files.insert_full(path).0 + 1
    }

    fn directives(&self) -> String {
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

/// `ptxas` takes a backslash for a separator.
fn spelled(path: &str) -> String {
    utf8_percent_encode(&path.replace('\\', "/"), UNSPELLABLE).to_string()
}

/// LLVM's number for a file, and the frame that it stands for.
fn file_directive(line: &str) -> Option<(&str, usize)> {
    let (file, path) = line.strip_prefix("\t.file\t")?.split_once(' ')?;
    Some((file, path.strip_suffix('"')?.rsplit_once('#')?.1.parse().ok()?))
}

/// LLVM's number for a file, a line and a column.
fn loc_directive(line: &str) -> Option<(&str, u32, u32)> {
    let mut words = line.strip_prefix("\t.loc\t")?.split_whitespace();
    Some((words.next()?, words.next()?.parse().ok()?, words.next()?.parse().ok()?))
}

/// Whether the line is one of the frames' files, or is there only for DWARF, which is not written.
fn is_scaffolding(line: &str) -> bool {
    let starts = ["$L__tmp", "$L__func_begin", "$L__func_end", "\t.section\t.debug_macinfo"];
    file_directive(line).is_some() || starts.iter().any(|start| line.starts_with(start))
}
