//! Runs each `filetests/PASS/NAME.trilby` through its pass. `filetests/README.md` describes the files, and
//! `UPDATE_EXPECT=1 cargo test -p trilby-lowering` refreshes their outputs.

mod passes;
mod settings;

use std::{
    collections::BTreeSet,
    env, fs, panic,
    path::{Path, PathBuf},
};

pub(crate) use passes::named;
pub(crate) use settings::Case;
use trilby_ir::{Function, Module, Stage};

const EXPECT: &str = "// expect:";
const UNCHANGED: &str = "// expect: unchanged\n";

/// The folders of `src` in which each file is a pass, unless it is among the [`HELPERS`].
const PASS_FOLDERS: [&str; 7] = ["stages", "opt", "legalize", "entry", "cpu", "cpu/spmd", "gpu"];

/// The modules there that are no passes. The files of the passes that call them show what they build.
const HELPERS: [&str; 10] = [
    "mod",
    "filetests",
    "bundles",
    "frame",
    "geometry",
    "lane_loop",
    "log",
    "resume",
    "scratch",
    "slots",
];

/// What a pass gave. With neither part, it declined or found nothing.
#[derive(Default)]
pub(crate) struct Output {
    module: Option<Module>,
    /// What it found or decided, a line for each.
    notes: Vec<String>,
}

impl Output {
    pub fn at(stage: Stage, function: Function) -> Self {
        Self { module: Some(Module::with_entry(stage, function)), notes: Vec::new() }
    }

    pub fn noting(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.notes.extend(notes);
        self
    }
}

#[test]
fn each_file_gives_its_expected_output() {
    let update = env::var_os("UPDATE_EXPECT").is_some();
    let mut failures = Vec::new();
    for folder in folders() {
        for path in entries(&folder) {
            let text = read(&path);
            let checked = panic::catch_unwind(|| check(stem(&folder), &text));
            let problem = match checked.unwrap_or_else(|panic| Err(message(&*panic))) {
                Ok(fresh) if fresh == text => continue,
                Ok(fresh) if update => {
                    fs::write(&path, fresh).expect("the file is writable");
                    continue;
                }
                Ok(fresh) => difference(&text, &fresh),
                Err(problem) => problem,
            };
            failures.push(format!("{}: {problem}", path.display()));
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
}

#[test]
fn each_pass_is_shown_firing_and_not_firing() {
    let source = crate_path("src");
    let mut passes = BTreeSet::from_iter(folders().iter().map(|folder| stem(folder).to_owned()));
    add_called_passes(&source, &mut passes);
    for path in PASS_FOLDERS.iter().flat_map(|folder| entries(&source.join(folder))) {
        passes.extend((!HELPERS.contains(&stem(&path))).then(|| stem(&path).to_owned()));
    }
    let mut missing = Vec::new();
    for pass in passes {
        let folder = crate_path("filetests").join(&pass);
        if !folder.is_dir() {
            missing.push(format!("`{pass}` has no folder in filetests"));
            continue;
        }
        let texts = Vec::from_iter(entries(&folder).iter().map(|path| read(path)));
        if texts.iter().all(|text| text.ends_with(UNCHANGED)) {
            missing.push(format!("filetests/{pass} has no file in which the pass fires"));
        }
        if !texts.iter().any(|text| text.ends_with(UNCHANGED) || kept(text).next().is_some()) {
            missing.push(format!("filetests/{pass} has no `expect: unchanged` and no `keeps:`"));
        }
    }
    assert!(missing.is_empty(), "\n{}", missing.join("\n"));
}

/// Runs `pass` on the file `text`, and gives the file as it should be.
///
/// Whether the pass fires, and what it keeps, are the author's claims, which no refresh changes.
fn check(pass: &str, text: &str) -> Result<String, String> {
    let first = text.lines().next().and_then(|line| line.strip_prefix("// "));
    if first.is_none_or(|line| line.starts_with("with:") || line.starts_with("keeps:")) {
        return Err("the first line must be a comment that says what the file shows".into());
    }
    let start =
        text.find(EXPECT).ok_or("it must end with `// expect:` or `// expect: unchanged`")?;
    let case = Case::parse(text)?;
    let Output { mut module, notes } = passes::run(pass, &case);

    let before = code(&case.input);
    let fires = !notes.is_empty() || module.as_ref().is_some_and(|module| code(module) != before);
    if let Some(module) = &mut module {
        if case.tidies {
            *module = Module::with_entry(module.stage, crate::optimised(module.entry().clone()));
        }
        module.verify().map_err(|error| format!("the output is invalid: {error}\n{module:#}"))?;
    }
    let mut after = module.as_ref().map(code).unwrap_or_default();
    after.extend(notes.iter().map(|note| format!("{note}\n")));

    if let Some(line) = kept(text).find(|line| !(before.contains(line) && after.contains(line))) {
        return Err(format!("`{line}` is not in both the input and the output:\n{after}"));
    }
    match (fires, &text[start..] == UNCHANGED) {
        (false, true) => Ok(text.into()),
        (false, false) => {
            Err("the pass does not fire; if it should not, expect `unchanged`".into())
        }
        (true, true) => Err(format!("the pass should not fire, but gives:\n{after}")),
        (true, false) => {
            let lines = after.lines().map(|line| format!("// {line}").trim_end().to_owned() + "\n");
            Ok(format!("{}{EXPECT}\n{}", &text[..start], String::from_iter(lines)))
        }
    }
}

/// The text of `module` without its header and locations.
fn code(module: &Module) -> String {
    let text = format!("{module:#}");
    text.splitn(3, '\n').last().unwrap_or_default().trim_start().into()
}

fn kept(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| line.strip_prefix("// keeps: "))
}

fn difference(text: &str, fresh: &str) -> String {
    let line = 1 + text.lines().zip(fresh.lines()).take_while(|(old, new)| old == new).count();
    let output = &fresh[fresh.find(EXPECT).unwrap_or(0)..];
    format!("the output differs from line {line} on. `UPDATE_EXPECT=1` accepts this:\n{output}")
}

fn message(panic: &(dyn std::any::Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    format!("panicked: {}", text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default())
}

/// Adds the name in each call of the macro `pass` under `path`.
fn add_called_passes(path: &Path, passes: &mut BTreeSet<String>) {
    if path.is_dir() {
        return entries(path).iter().for_each(|path| add_called_passes(path, passes));
    }
    for call in read(path).split("pass!(").skip(1) {
        let name = call.trim_start_matches(|c: char| c.is_whitespace() || c == '?' || c == '=');
        let name = name.split(|c: char| !c.is_alphanumeric() && c != '_').next();
        passes.extend(name.filter(|name| !name.is_empty()).map(String::from));
    }
}

fn folders() -> Vec<PathBuf> {
    entries(&crate_path("filetests")).into_iter().filter(|path| path.is_dir()).collect()
}

/// What `folder` holds, in order, without hidden files.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let paths = all.map(|entry| entry.expect("the folder is readable").path());
    let mut paths = Vec::from_iter(paths.filter(|path| !stem(path).starts_with('.')));
    paths.sort();
    paths
}

fn read(path: &Path) -> String {
    let text = fs::read_to_string(path);
    text.unwrap_or_else(|error| panic!("{}: {error}", path.display())).replace("\r\n", "\n")
}

fn stem(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()).expect("names are UTF-8")
}

fn crate_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

#[test]
fn a_false_claim_fails_even_in_a_refresh() {
    let file = |claims: &str, end: &str| {
        let kernel = "kernel @k(%x: u32) {\n%y = mul %x, %x : u32\nreturn\n}";
        format!("// Dead code.\n{claims}trilby_ir 1\nstage ssa\n{kernel}\n{end}")
    };
    let problem = |pass, claims, end| check(pass, &file(claims, end)).unwrap_err();
    assert!(problem("dce", "", UNCHANGED).contains("should not fire"));
    assert!(problem("cse", "", EXPECT).contains("does not fire"));
    assert!(problem("dce", "// keeps: mul\n", EXPECT).contains("not in both"));
    assert!(problem("dce", "// with: lanes=many\n", EXPECT).contains("lanes=many"));
    let fresh = check("dce", &file("", EXPECT)).unwrap();
    assert!(fresh.ends_with("// expect:\n// kernel @k(%x: u32) {\n//     return\n// }\n"));
}
