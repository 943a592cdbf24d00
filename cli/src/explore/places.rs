//! Takes the source locations out of a listing's text, and gives them beside each line.

use std::{
    collections::{BTreeSet, HashMap},
    iter,
};

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use serde::Serialize;
use trilby::Level;

/// The longest chain of calls, which ends a circle in a damaged listing.
const MAX_CALLS: usize = 256;

/// The number of a file among [`Files`], and a line there.
#[derive(Clone, Copy, Serialize)]
pub struct Place(pub usize, pub u32);

#[derive(Serialize)]
pub struct Line {
    pub text: String,
    /// Where it comes from, and then each call that it was inlined through.
    pub places: Vec<Place>,
}

/// The source files that listings name, each with the lines that they name.
#[derive(Default)]
pub struct Files(IndexMap<String, BTreeSet<usize>>);

impl Files {
    pub fn into_named(self) -> impl Iterator<Item = (String, BTreeSet<usize>)> {
        self.0.into_iter()
    }

    /// Only Rust files count: a page that is passed on should not carry whatever a dump names.
    fn place(&mut self, path: &str, line: &str) -> Option<Place> {
        let line = line.parse().ok().filter(|&line| line > 0 && path.ends_with(".rs"))?;
        let file = self.0.entry(path.into());
        let place = Place(file.index(), line);
        file.or_default().insert(line as usize);
        Some(place)
    }

    /// For a path as the GPU's tools spell it.
    fn spelled(&mut self, path: &str, line: &str) -> Option<Place> {
        self.place(&percent_decode_str(path).decode_utf8_lossy(), line)
    }
}

pub fn read(level: Level, text: &str, files: &mut Files) -> Vec<Line> {
    match level {
        Level::Mlir => mlir(text, files),
        Level::UnoptimisedLlvm | Level::Llvm => llvm(text, files),
        Level::HostAssembly => host_assembly(text, files),
        Level::Ptx => ptx(text, files),
        Level::Sass => sass(text, files),
        Level::Report => report(text, files),
        _ => ir(text, files),
    }
}

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is written here")
}

fn line(text: &str, places: Vec<Place>) -> Line {
    Line { text: text.trim_end().into(), places }
}

fn groups<'t, const N: usize>(pattern: &Regex, text: &'t str) -> Option<[&'t str; N]> {
    pattern.captures(text).map(|found| found.extract().1)
}

fn ir(text: &str, files: &mut Files) -> Vec<Line> {
    let declaration = pattern(r#"^file #(\d+) (".*")$"#);
    let (location, one) = (pattern(r" at( #\d+:\d+:\d+( from)?)+$"), pattern(r"#(\d+):(\d+)"));
    // A fused kernel's members follow each other, and each numbers its own files.
    let mut paths = HashMap::<&str, String>::new();
    let read = |text| {
        if let Some([number, path]) = groups(&declaration, text) {
            paths.insert(number, serde_json::from_str(path).ok()?);
            return None;
        }
        let (code, chain) = text.split_at(location.find(text).map_or(text.len(), |it| it.start()));
        let places =
            one.captures_iter(chain).filter_map(|at| files.place(paths.get(&at[1])?, &at[2]));
        Some(line(code, places.collect()))
    };
    text.lines().filter_map(read).collect()
}

/// The comments at the end of a listing that say where each frame, `path#number`, was inlined.
struct Legend<'t> {
    calls: HashMap<&'t str, [&'t str; 2]>,
    code: Vec<&'t str>,
}

impl<'t> Legend<'t> {
    fn new(text: &'t str) -> Self {
        let entry = pattern(r"^(?://|;|#) #(\d+) is inlined at (.*):(\d+)$");
        let (mut calls, mut code) = (HashMap::new(), Vec::new());
        for text in text.lines() {
            match groups(&entry, text) {
                Some([number, frame, line]) => _ = calls.insert(number, [frame, line]),
                None => code.push(text),
            }
        }
        Self { calls, code }
    }

    fn places(&self, frame: &str, line: &str, files: &mut Files) -> Vec<Place> {
        let caller = |[frame, _]: &[&str; 2]| self.calls.get(frame.rsplit_once('#')?.1).copied();
        let chain = iter::successors(Some([frame, line]), |at| caller(at)).take(MAX_CALLS);
        chain.filter_map(|[frame, line]| files.spelled(frame.rsplit_once('#')?.0, line)).collect()
    }
}

fn mlir(text: &str, files: &mut Files) -> Vec<Line> {
    let (legend, location) =
        (Legend::new(text), pattern(r#" loc\((?:"([^"]*)":(\d+):\d+|unknown)\)"#));
    let read = |text: &&str| {
        let last = location.captures_iter(text).last().filter(|at| at.get(1).is_some());
        let places = last.map(|at| legend.places(&at[1], &at[2], files));
        line(&location.replace_all(text, ""), places.unwrap_or_default())
    };
    legend.code.iter().map(read).collect()
}

fn llvm(text: &str, files: &mut Files) -> Vec<Line> {
    let (legend, definition) = (Legend::new(text), pattern(r"^(!\d+) = (.*)"));
    let nodes: HashMap<_, _> =
        text.lines().filter_map(|it| groups(&definition, it).map(|[a, b]| (a, b))).collect();
    let [attachment, location, scope, file] = [
        r",? !dbg (!\d+)",
        r"DILocation\(line: (\d+),.* scope: (!\d+)",
        r" file: (!\d+)",
        r#"filename: "([^"]*)", directory: "([^"]*)""#,
    ]
    .map(pattern);
    let mut places = |text| {
        let [node] = groups(&attachment, text)?;
        let [line, node] = groups(&location, nodes.get(node)?)?;
        let [node] = groups(&scope, nodes.get(node)?)?;
        let [name, folder] = groups(&file, nodes.get(node)?)?;
        let frame = if folder.is_empty() { name.into() } else { format!("{folder}/{name}") };
        Some(legend.places(&frame, line, files))
    };
    let code = legend.code.iter().filter(|text| !text.starts_with('!'));
    code.map(|text| line(&attachment.replace(text, ""), places(text).unwrap_or_default())).collect()
}

/// For a listing in which a directive gives the place of the instructions after it.
fn directed<'t>(
    code: impl IntoIterator<Item = &'t str>,
    instruction: &str,
    mut directive: impl FnMut(&'t str) -> Option<Vec<Place>>,
) -> Vec<Line> {
    let (instruction, mut current) = (pattern(instruction), Vec::new());
    let read = |text| match directive(text) {
        Some(places) => {
            current = places;
            None
        }
        None => {
            Some(line(text, if instruction.is_match(text) { current.clone() } else { Vec::new() }))
        }
    };
    code.into_iter().filter_map(read).collect()
}

/// Cranelift's has no places.
fn host_assembly(text: &str, files: &mut Files) -> Vec<Line> {
    let (legend, directive) = (Legend::new(text), pattern(r"^(\S.*#\d+):(\d+|\?)(?: \(.*\))?$"));
    directed(legend.code.iter().copied(), r"^ *[0-9a-f]+:\t", |text| {
        groups(&directive, text).map(|[frame, line]| legend.places(frame, line, files))
    })
}

fn ptx(text: &str, files: &mut Files) -> Vec<Line> {
    let declaration = pattern(r#"^\t\.file\t(\d+) "(.*)"$"#);
    let directive = pattern(r"^\t\.loc\t((\d+) (\d+) \d+)(?:.* inlined_at (.*))?$");
    let paths: HashMap<_, _> =
        text.lines().filter_map(|it| groups(&declaration, it).map(|[a, b]| (a, b))).collect();
    // `inlined_at` refers to the latest directive for that place.
    let mut latest = HashMap::<&str, Vec<Place>>::new();
    let code = text.lines().take_while(|text| !declaration.is_match(text));
    directed(code, r"^\s+[@{a-z]", |text| {
        let found: Captures<'_> = directive.captures(text)?;
        let own = paths.get(&found[2]).and_then(|path| files.spelled(path, &found[3]));
        let calls = found.get(4).and_then(|call| latest.get(call.as_str())).into_iter().flatten();
        let places = Vec::from_iter(own.into_iter().chain(calls.copied()).take(MAX_CALLS));
        latest.insert(found.get(1)?.as_str(), places.clone());
        Some(places)
    })
}

/// A chain of calls is a run of directives, of which the last has no `inlined at`.
fn sass(text: &str, files: &mut Files) -> Vec<Line> {
    let (directive, mut chain) = (pattern(r#"^\t//## File "([^"]*)", line (\d+)(.*)"#), Vec::new());
    let mut lines = directed(text.lines(), r"^\s+/\*[0-9a-f]+\*/", |text| {
        let [path, line, rest] = groups(&directive, text)?;
        chain.extend(files.spelled(path, line));
        Some(if rest.is_empty() { std::mem::take(&mut chain) } else { Vec::new() })
    });
    let padding = pattern(r"^\s+(/\*[0-9a-f]+\*/) {13}");
    lines.iter_mut().for_each(|line| line.text = padding.replace(&line.text, "$1").into());
    lines
}

fn report(text: &str, files: &mut Files) -> Vec<Line> {
    let checks = pattern(r"^ *\d+ at (.*):(\d+)$");
    let mut place = |text| groups(&checks, text).and_then(|[path, line]| files.place(path, line));
    text.lines().map(|text| line(text, Vec::from_iter(place(text)))).collect()
}
