//! Finds a type's inherent methods that have no `#[device]`, in the text of its crate.
//!
//! rustc prefers such a method to a trait's, and beside a generic `impl` of that trait nothing lets a macro ask which it
//! chose. What is found here only ever leads to a refusal, so it errs towards finding too much.

mod outline;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    env, fs,
    path::{Path, PathBuf},
    sync::Mutex,
};

use outline::{ANY_WAY, Call, Code, Outline, Takes};
use proc_macro2::Span;
use syn::{Ident, ext::IdentExt};
use walkdir::WalkDir;

/// A method that takes `self`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Method {
    pub name: String,
    pub takes: Takes,
}

/// The unmarked methods of `ty`, whose derive is being expanded.
pub fn methods(ty: &Ident) -> Vec<Method> {
    static CRATES: Mutex<Vec<(PathBuf, Sources)>> = Mutex::new(Vec::new());
    let own = Span::call_site().unwrap().local_file().and_then(|file| file.canonicalize().ok());
    let Some(own) = own else { return Vec::new() };
    let (root, mut crates) = (source_folder(&own), CRATES.lock().expect("reading does not panic"));
    if !crates.iter().any(|(known, _)| *known == root) {
        crates.push((root.clone(), Sources::read(&root, &own)));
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

/// The outline of each file.
struct Sources(HashMap<PathBuf, Outline<'static>>);

/// A call of a macro, with the rules of all those that it may reach.
struct Expansion<'s> {
    call: &'s Call<'static>,
    rules: Vec<&'s Code<'static>>,
    /// Whether the macro is another crate's, which may make a method of any word.
    is_foreign: bool,
}

impl Sources {
    /// Those under `root`, those that the build script has written, and all that they include.
    fn read(root: &Path, own: &Path) -> Self {
        let folders = [Some(root.into()), env::var_os("OUT_DIR").map(PathBuf::from)];
        let entries =
            folders.into_iter().flatten().flat_map(|it| WalkDir::new(it).follow_links(true));
        let paths = entries.filter_map(|entry| Some(entry.ok()?.into_path()));
        let mut pending =
            Vec::from_iter(paths.filter(|it| it.extension().is_some_and(|it| it == "rs")));
        pending.push(own.into());
        let mut files = HashMap::new();
        while let Some(path) = pending.pop() {
            if let Ok(path) = path.canonicalize()
                && !files.contains_key(&path)
                && let Ok(text) = fs::read_to_string(&path)
            {
                // It is kept for as long as the compiler runs.
                let outline = Outline::of(text.leak());
                pending.extend(outline.includes.iter().map(|it| path.with_file_name("").join(it)));
                files.insert(path, outline);
            }
        }
        Self(files)
    }

    /// Another file that declares a type of the same name is taken to speak of its own.
    fn methods(&self, ty: &str, own: &Path) -> Vec<Method> {
        let files =
            self.0.iter().filter(|(path, file)| *path == own || !file.declared.contains(ty));
        let files = Vec::from_iter(files.map(|(_, file)| file));
        let mut macros = HashMap::<_, Vec<_>>::new();
        for (name, rules) in self.0.values().flat_map(|file| &file.macros) {
            macros.entry(*name).or_default().push(rules);
        }
        let calls = files.iter().flat_map(|file| &file.calls);
        let expansions = Vec::from_iter(calls.map(|call| Expansion::new(call, &macros)));

        let mut names = HashSet::from([ty]);
        loop {
            let aliases = files.iter().flat_map(|file| &file.plain.aliases);
            let aliases = aliases.filter(|(_, old)| old.is_none_or(|old| names.contains(old)));
            let mut more = Vec::from_iter(aliases.filter_map(|(new, _)| *new));
            more.extend(expansions.iter().flat_map(|it| it.aliases(&names)));
            let known = names.len();
            names.extend(more);
            if names.len() == known {
                break;
            }
        }

        let plain = files.iter().flat_map(|file| &file.plain.methods);
        let plain = plain.filter(|it| it.owner.is_none_or(|owner| names.contains(owner)));
        let mut found = Vec::from_iter(plain.filter_map(|it| Some((it.name?, it.ways))));
        found.extend(expansions.iter().flat_map(|it| it.methods(&names)));
        let each = found.into_iter().flat_map(|(name, ways)| {
            ways.iter().map(move |&takes| Method { name: name.into(), takes })
        });
        BTreeSet::from_iter(each).into_iter().collect()
    }
}

impl<'s> Expansion<'s> {
    fn new(call: &'s Call<'static>, macros: &HashMap<&str, Vec<&'s Code<'static>>>) -> Self {
        let (mut rules, mut seen) = (Vec::new(), HashSet::new());
        let mut pending = vec![&call.arguments];
        while let Some(code) = pending.pop() {
            let named =
                code.words.iter().filter(|word| macros.contains_key(*word) && seen.insert(**word));
            let reached = Vec::from_iter(named.flat_map(|word| &macros[word]).copied());
            rules.extend(&reached);
            pending.extend(reached);
        }
        Self { call, rules, is_foreign: call.is_item && !macros.contains_key(call.name) }
    }

    /// Its arguments and its rules, if it has one of the `names` of a type anywhere.
    fn about(&self, names: &HashSet<&str>) -> Vec<&'s Code<'static>> {
        let all = || self.rules.iter().copied().chain([&self.call.arguments]);
        let has_name = all().any(|code| names.iter().any(|name| code.words.contains(name)));
        all().filter(|_| has_name).collect()
    }

    /// The words that may become names.
    fn loose_words(&self) -> impl Iterator<Item = &'static str> + use<'s, '_> {
        let all = self.rules.iter().copied().chain([&self.call.arguments]);
        all.flat_map(|code| &code.loose_words).copied()
    }

    /// The further names that it may give the type.
    fn aliases(&self, names: &HashSet<&str>) -> Vec<&'static str> {
        let all = self.about(names).into_iter().flat_map(|code| &code.aliases);
        let own = all.filter(|(_, old)| old.is_none_or(|old| names.contains(old)));
        own.flat_map(|(new, _)| self.candidates(*new)).collect()
    }

    /// The methods that it may give the type.
    fn methods(&self, names: &HashSet<&str>) -> Vec<(&'static str, &'static [Takes])> {
        let (about, mut found) = (self.about(names), Vec::new());
        if self.is_foreign && !about.is_empty() {
            found.extend(self.loose_words().map(|name| (name, ANY_WAY)));
        }
        for method in about.into_iter().flat_map(|code| &code.methods) {
            if method.owner.is_none_or(|owner| names.contains(owner)) {
                found.extend(
                    self.candidates(method.name).into_iter().map(|name| (name, method.ways)),
                );
            }
        }
        found
    }

    fn candidates(&self, name: Option<&'static str>) -> Vec<&'static str> {
        name.map_or_else(|| self.loose_words().collect(), |name| vec![name])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of `a` and `b` are methods of `S`, which the first of the `texts` declares.
    fn found(texts: &[&'static str]) -> String {
        let file =
            |(number, text): (usize, &&'static str)| (number.to_string().into(), Outline::of(text));
        let all =
            Sources(texts.iter().enumerate().map(file).collect()).methods("S", Path::new("0"));
        ["a", "b"].into_iter().filter(|name| all.iter().any(|it| it.name == *name)).collect()
    }

    #[test]
    fn methods_are_found_however_they_are_written() {
        for text in [
            "impl S { fn a(&self) {} fn b() {} }",
            "impl crate::S { pub(crate) const fn r#a<F: Fn() -> u8>(mut self, f: F) {} }",
            "use x::{S as Y, Q}; type Z<T = u8> = Y<T>; impl Z { fn a(self: &Self) {} }",
            "impl<X: for<'x> Add<&'x X>> S<X> where X: for<'x> Sub<&'x X> { fn a(&self) {} }",
            "impl S<{ 1 + 1 }> { fn a(&self) {} }",
            "impl (S<fn(u8) -> u8>) { fn a(&self) {} }",
            "impl S { const C: char = '}'; /* } */ fn x() { \"}\"; } fn a(&self) {} }",
            "#[cfg_attr(any(), device)] impl S { fn a(&self) {} }",
            "#[device] fn x() {} impl S { fn a(&self) {} }",
            "#[device] fn x() -> impl Copy { impl S { fn a(&self) {} } }",
            "macro_rules! m { () => { fn a(&self) {} } } impl S { m!(); }",
            "macro_rules! m { () => { fn a(&self) {} } } use m as n; impl S { n!(); }",
            "macro_rules! m { ($t:ty, $f:ident) => { impl $t { fn $f(&self) {} } } } m!(S, a);",
            "macro_rules! m { ($t:ty, $($i:item)*) => { impl $t { $($i)* } } } m!(S, fn a(&self) {});",
            "macro_rules! m { ($($f:ident $p:tt)*) => { impl S { $(fn $f $p {})* } } } fn x() { m!(a(&self)); }",
            "macro_rules! m { ($t:ty) => { n!($t, a); } } m!(S);
             macro_rules! n { ($t:ty, $f:ident) => { impl $t { fn $f(self) {} } } }",
            "macro_rules! m { ($n:ident) => { type $n = S<u8>; } } m!(Y); impl Y { fn a(&self) {} }",
            "macro_rules! ty { () => { S } } impl ty!() { fn a(&self) {} }",
            "other::getters!(S, a);",
            "type Same<T> = T; impl Same<S> { fn a(&self) {} }",
        ] {
            assert_eq!(found(&["struct S;", text]), "a", "{text}");
        }
    }

    #[test]
    fn those_of_other_types_and_marked_ones_are_not() {
        for text in [
            "#[device] #[allow(x)] impl S { fn a(&self) {} } impl T for S { fn b(&self) {} }",
            "#[trilby::device] pub mod m { impl S { fn a(&self) {} } } trait T { fn b(&self); }",
            "type W = Wrapper<S>; impl W { fn a(&self) {} }",
            "struct S; impl S { fn b(&self) {} }",
            "m!(T); macro_rules! m { ($t:ty) => { impl $t { fn a(&self) {} } } }",
            "fn x() { let a = S.a(); other::check!(S.b() == a); } // impl S { fn a(&self) {} }",
        ] {
            assert_eq!(found(&["struct S;", text]), "", "{text}");
        }
    }
}
