//! Finds a type's inherent methods that have no `#[device]`, in the text of its crate.
//!
//! rustc prefers such a method to a trait's, and beside a generic `impl` of that trait nothing lets a macro ask which it
//! chose. What is found here only ever leads to a refusal, so it errs towards finding too much.

use std::{
    collections::{HashMap, HashSet},
    env, fs,
    path::{Path, PathBuf},
    sync::Mutex,
};

use proc_macro2::Span;
use syn::{Ident, ext::IdentExt};
use walkdir::WalkDir;

use crate::source_file::is_in_word;

/// A method that takes `self`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Method {
    pub name: String,
    /// Whether it takes a reference, and whether that is unique.
    pub takes: (bool, bool),
}

/// The unmarked methods of `ty`, whose derive is being expanded.
pub fn methods(ty: &Ident) -> Vec<Method> {
    static CRATES: Mutex<Vec<(PathBuf, Sources)>> = Mutex::new(Vec::new());
    let own = Span::call_site().unwrap().local_file().and_then(|file| file.canonicalize().ok());
    let Some(own) = own else { return Vec::new() };
    let (root, mut crates) = (source_folder(&own), CRATES.lock().expect("reading does not panic"));
    if !crates.iter().any(|(known, _)| *known == root) {
        crates.push((root.clone(), Sources::read(&root)));
    }
    let (_, sources) = crates.iter().find(|(known, _)| *known == root).expect("it was read");
    sources.methods(&ty.unraw().to_string(), &own)
}

/// The package's folder that has `file`, such as `src` or `tests`, or else the file alone.
fn source_folder(file: &Path) -> PathBuf {
    let package =
        env::var_os("CARGO_MANIFEST_DIR").and_then(|it| Path::new(&it).canonicalize().ok());
    let top = file.ancestors().find(|folder| folder.parent() == package.as_deref());
    top.filter(|_| package.is_some()).unwrap_or(file).into()
}

struct Sources(Vec<File>);

/// What one file says of types and their methods.
struct File {
    path: PathBuf,
    declared: HashSet<String>,
    /// Each new name from a `use` or a `type`, with the words that it stands for.
    aliases: Vec<(String, Vec<String>)>,
    /// Each unmarked inherent `impl`, with the words of its header.
    blocks: Vec<(Vec<String>, Vec<Method>)>,
}

/// By a macro's name: its rules, and the words that it is called with.
#[derive(Default)]
struct Macros<'t>(HashMap<&'t str, (Vec<&'t str>, HashSet<&'t str>)>);

impl Sources {
    fn read(root: &Path) -> Self {
        let paths =
            WalkDir::new(root).into_iter().filter_map(|entry| Some(entry.ok()?.into_path()));
        let paths =
            paths.filter(|path| path == root || path.extension().is_some_and(|it| it == "rs"));
        let texts =
            Vec::from_iter(paths.filter_map(|path| Some((fs::read_to_string(&path).ok()?, path))));
        let macros = Macros::new(texts.iter().map(|(text, _)| &**text));
        Self(texts.iter().map(|(text, path)| File::new(path, text, &macros)).collect())
    }

    /// Another file that declares a type of the same name is taken to speak of its own.
    fn methods(&self, ty: &str, own: &Path) -> Vec<Method> {
        let files = self.0.iter().filter(|file| file.path == own || !file.declared.contains(ty));
        let mut names = HashSet::from([ty]);
        let is_named =
            |names: &HashSet<&str>, words: &[String]| words.iter().any(|it| names.contains(&**it));
        while let Some((alias, _)) = (files.clone().flat_map(|file| &file.aliases))
            .find(|(alias, words)| !names.contains(&**alias) && is_named(&names, words))
        {
            names.insert(alias);
        }
        let blocks =
            files.flat_map(|file| &file.blocks).filter(|(header, _)| is_named(&names, header));
        let mut all = Vec::from_iter(blocks.flat_map(|(_, methods)| methods).cloned());
        all.sort();
        all.dedup();
        all
    }
}

impl File {
    fn new(path: &Path, text: &str, macros: &Macros<'_>) -> Self {
        let declarations = ["struct", "enum"].into_iter().flat_map(|word| around(text, word));
        let declared =
            declarations.filter_map(|(_, after)| Some(words(after).next()?.into())).collect();
        let renamed = around(text, "as").filter_map(|(before, after)| {
            let statement = &before[before.rfind(';').unwrap_or(0)..];
            let (new, old) = (words(after).next()?, words(before).next_back()?);
            has(statement, "use").then(|| (new.into(), vec![old.into()]))
        });
        let defined = around(text, "type").filter_map(|(_, after)| {
            let (_, definition) = after.split(';').next()?.split_once('=')?;
            // The arguments of the type are other types.
            let head = definition.split('<').next()?;
            Some((words(after).next()?.into(), words(head).map(String::from).collect()))
        });
        let blocks = around(text, "impl").filter_map(|(before, after)| {
            let attributes = &before[before.rfind([';', '{', '}']).unwrap_or(0)..];
            let (header, rest) = after.split_once('{')?;
            let is_item = !header.contains(')') || header.contains("where") || header.contains('$');
            let target = header.split("where").next()?;
            if !is_item || has(target, "for") || has(attributes, "device") {
                return None;
            }
            let (given, body) = (macros.given_around(after), inside(rest, '{', '}'));
            let mut named = Vec::from_iter(words(header).map(String::from));
            named.extend(given.iter().filter(|_| header.contains('$')).map(|&word| word.into()));
            let mut methods = methods_in(body, &given);
            for (rules, given) in calls(body).filter_map(|(name, _)| macros.0.get(name)) {
                methods.extend(rules.iter().flat_map(|rules| methods_in(rules, given)));
            }
            Some((named, methods))
        });
        Self {
            path: path.into(),
            declared,
            aliases: renamed.chain(defined).collect(),
            blocks: blocks.collect(),
        }
    }
}

impl<'t> Macros<'t> {
    fn new(texts: impl Iterator<Item = &'t str> + Clone) -> Self {
        let mut all = Self::default();
        for (_, after) in texts.clone().flat_map(|text| around(text, "macro_rules")) {
            if let Some((name, rules)) = words(after).next().zip(bracketed(after)) {
                all.0.entry(name).or_default().0.push(rules);
            }
        }
        for (name, after) in texts.flat_map(calls) {
            if let Some((_, given)) = all.0.get_mut(name) {
                given.extend(bracketed(after).into_iter().flat_map(words));
            }
        }
        all
    }

    /// The words that the macros are called with in whose rules `text` starts.
    fn given_around(&self, text: &str) -> HashSet<&'t str> {
        let holds = |rules: &&str| rules.as_bytes().as_ptr_range().contains(&text.as_ptr());
        let around = self.0.values().filter(|(rules, _)| rules.iter().any(holds));
        around.flat_map(|(_, given)| given).copied().collect()
    }
}

/// The methods in `text`. One whose name is a macro's parameter may have any of the `given` names.
fn methods_in(text: &str, given: &HashSet<&str>) -> Vec<Method> {
    let mut all = Vec::new();
    for (_, after) in around(text, "fn") {
        let signature = after.split(['{', ';']).next().unwrap_or(after);
        let Some((before, rest)) = around(signature, "self").next() else { continue };
        let receiver = before.rsplit('(').next().unwrap_or(before);
        let ways = match receiver.contains('&') {
            true => vec![(true, has(receiver, "mut"))],
            // Its type may be an alias of any.
            false if rest.trim_start().starts_with(':') => {
                vec![(false, false), (true, false), (true, true)]
            }
            false => vec![(false, false)],
        };
        let names = match signature.trim_start().starts_with('$') {
            true => Vec::from_iter(given.iter().copied()),
            false => Vec::from_iter(words(signature).next()),
        };
        all.extend(
            names.iter().flat_map(|&name| {
                ways.iter().map(move |&takes| Method { name: name.into(), takes })
            }),
        );
    }
    all
}

/// The name of each macro that `text` calls, and what follows its `!`.
fn calls(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let marks = text.match_indices('!').filter(|&(at, _)| text[..at].ends_with(is_in_word));
    marks.filter_map(|(at, _)| Some((words(&text[..at]).next_back()?, &text[at + 1..])))
}

/// The words of `text`, without any `r#`.
fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let all = text.split(|c| !is_in_word(c) && c != '#');
    all.map(|word| word.trim_start_matches("r#")).filter(|word| !word.is_empty())
}

fn has(text: &str, word: &str) -> bool {
    around(text, word).next().is_some()
}

/// What is before and after each `word` in `text`.
fn around<'t>(text: &'t str, word: &str) -> impl Iterator<Item = (&'t str, &'t str)> {
    let sides =
        text.match_indices(word).map(move |(at, _)| (&text[..at], &text[at + word.len()..]));
    sides.filter(|(before, after)| !before.ends_with(is_in_word) && !after.starts_with(is_in_word))
}

/// What the first brackets in `text` hold.
fn bracketed(text: &str) -> Option<&str> {
    let at = text.find(['(', '[', '{'])?;
    let mut pairs = [('(', ')'), ('[', ']'), ('{', '}')].into_iter();
    let (open, close) = pairs.find(|&(open, _)| text[at..].starts_with(open))?;
    Some(inside(&text[at + 1..], open, close))
}

/// `text` up to the bracket that closes the one before it.
fn inside(text: &str, open: char, close: char) -> &str {
    let mut depth = 1;
    let end = text.find(|c| {
        depth += i32::from(c == open) - i32::from(c == close);
        depth == 0
    });
    &text[..end.unwrap_or(text.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names of the methods of `S`, which the first of the `texts` declares.
    fn found(texts: &[&str]) -> String {
        let macros = Macros::new(texts.iter().copied());
        let file = |(number, text): (usize, &&str)| {
            File::new(Path::new(&number.to_string()), text, &macros)
        };
        let all =
            Sources(texts.iter().enumerate().map(file).collect()).methods("S", Path::new("0"));
        let mut names = Vec::from_iter(all.into_iter().map(|method| method.name));
        names.dedup();
        names.join(" ")
    }

    #[test]
    fn methods_are_found_through_files_aliases_and_macros() {
        assert_eq!(
            found(&[
                "struct S; impl S { fn a(&self) {} fn new() {} }",
                "impl crate::S { fn r#b(self) {} }"
            ]),
            "a b"
        );
        assert_eq!(
            found(&[
                "struct S; use S as Y; type Z = Y<u8>; impl Y { fn a(&self) {} } impl Z { fn b(self: &Self) {} }"
            ]),
            "a b"
        );
        assert_eq!(
            found(&["struct S; macro_rules! m { () => { fn a(&self) {} } } impl S { m!(); }"]),
            "a"
        );
        assert_eq!(
            found(&[
                "struct S; m!(S, b);",
                "macro_rules! m { ($t:ty, $f:ident) => { impl $t { fn $f(&self) {} } } }"
            ]),
            "S b"
        );
    }

    #[test]
    fn those_of_other_types_and_marked_ones_are_not() {
        assert_eq!(
            found(&[
                "struct S; #[device] impl S { fn a(&self) {} } impl T for S { fn b(&self) {} }"
            ]),
            ""
        );
        assert_eq!(
            found(&[
                "struct S; type W = Wrapper<S>; impl W { fn a(&self) {} }",
                "struct S; impl S { fn b(&self) {} }"
            ]),
            ""
        );
        assert_eq!(
            found(&[
                "struct S; m!(T); macro_rules! m { ($t:ty) => { impl $t { fn a(&self) {} } } }"
            ]),
            ""
        );
    }
}
