//! `trilby explore`: gathers a dump and its sources as JSON, in a page that needs nothing else.

mod excerpt;
mod flow;
mod places;

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use places::{Files, Line, Place};
use serde::Serialize;
use trilby::Level;

#[derive(Args)]
pub struct Options {
    /// The folder that a program wrote with TRILBY_DUMP=all and TRILBY_DUMP_DIR
    dump: PathBuf,
    /// The root of the program's workspace, from which its source files are read
    #[arg(long, default_value = ".")]
    root: PathBuf,
    /// The page to write
    #[arg(short, long, default_value = "explore.html")]
    output: PathBuf,
}

#[derive(Serialize)]
struct Page {
    sources: Vec<Source>,
    kernels: Vec<Kernel>,
}

#[derive(Serialize)]
struct Source {
    path: String,
    /// None if it cannot be read, and else none for each line that is left out.
    lines: Option<Vec<Option<String>>>,
}

#[derive(Serialize)]
struct Kernel {
    label: String,
    /// Where it is declared.
    home: Option<Place>,
    listings: Vec<Listing>,
    report: Option<Vec<Line>>,
}

#[derive(Serialize)]
struct Listing {
    level: &'static str,
    lines: Vec<Line>,
    blocks: Vec<flow::Block>,
}

pub fn run(Options { dump, root, output }: &Options, out: &mut dyn Write) -> Result<()> {
    let (mut files, mut kernels) = (Files::default(), Vec::new());
    for (label, levels) in
        gather(dump).with_context(|| format!("cannot read {}", dump.display()))?
    {
        let mut kernel = Kernel { label, home: None, listings: Vec::new(), report: None };
        for (level, path) in levels.into_values() {
            let text = fs::read_to_string(&path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            let lines = places::read(level, &text, &mut files);
            if level == Level::Report {
                kernel.report = Some(lines);
                continue;
            }
            // An op tree begins with its callees, and every listing ends in the kernel.
            kernel.home =
                kernel.home.or(lines.iter().rev().find_map(|line| line.places.last().copied()));
            kernel.listings.push(Listing {
                level: level.name(),
                blocks: flow::blocks(level, &lines),
                lines,
            });
        }
        kernels.push(kernel);
    }
    ensure!(
        !kernels.is_empty(),
        "{0} holds no dump; run your program with TRILBY_DUMP=all TRILBY_DUMP_DIR={0}",
        dump.display()
    );

    let sources = Vec::from_iter(files.into_named().map(|(path, named)| {
        let text = fs::read_to_string(root.join(&path)).ok();
        Source { lines: text.map(|text| excerpt::lines(&text, &named)), path }
    }));
    let homes = kernels.iter().filter_map(|kernel| Some(&sources[kernel.home?.0]));
    if let Some(Source { path, .. }) = homes.into_iter().find(|source| source.lines.is_none()) {
        eprintln!("trilby: cannot read {path:?}, so the page lacks it; --root names the workspace");
    }
    let labels = Vec::from_iter(kernels.iter().map(|kernel| &*kernel.label)).join("\n  ");
    fs::write(output, html(&Page { sources, kernels })?)
        .with_context(|| format!("cannot write {}", output.display()))?;
    Ok(writeln!(out, "wrote {}, with\n  {labels}", output.display())?)
}

/// A kernel's files, in the order of their levels.
type Levels = BTreeMap<usize, (Level, PathBuf)>;

/// The files of each kernel, by its label.
fn gather(dump: &Path) -> Result<BTreeMap<String, Levels>> {
    let mut levels = Vec::from_iter(Level::ALL.iter().copied().enumerate());
    levels.retain(|&(_, level)| level != Level::CallGraph);
    // `unoptimised.ll` ends as `ll` does.
    levels.sort_by_key(|(_, level)| Reverse(level.extension().len()));
    let mut kernels = BTreeMap::<_, Levels>::new();
    for entry in fs::read_dir(dump)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let label = |level: Level| name.strip_suffix(level.extension())?.strip_suffix('.');
        if let Some((label, &(order, level))) =
            levels.iter().find_map(|it| Some((label(it.1)?, it)))
            && label
                .split('-')
                .any(|part| part.len() == 16 && u64::from_str_radix(part, 16).is_ok())
        {
            kernels.entry(label.into()).or_default().insert(order, (level, entry.path()));
        }
    }
    Ok(kernels)
}

/// The data holds no `<`, so it cannot end its element, and the script shows it only as text nodes.
fn html(page: &Page) -> Result<String> {
    Ok(format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        data = serde_json::to_string(page)?.replace('<', "\\u003c"),
        script = include_str!("page.js"),
    ))
}
