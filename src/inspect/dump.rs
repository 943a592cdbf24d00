//! `TRILBY_DUMP` and `TRILBY_DUMP_DIR`: shows each kernel when an accelerator first compiles it, and
//! each compute function and graph of dispatches when it first runs.

use std::{
    fs,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::{self, Write},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use rustc_hash::FxHashMap;
use trilby_runtime::{
    CodeKey, Compiler, KernelCall, Mutex, Variants,
    environment::{self, Folder},
};

use super::{Inspect, Inspection, Level, present_architecture};
use crate::{Error, Model, Result, backend::Backend};

const LEVELS: &str = "TRILBY_DUMP";
/// What `TRILBY_DUMP` takes besides levels.
const GRAPHS: &str = "graph";
/// What it takes for every level that this build and this machine can show.
const ALL: &str = "all";
const FOLDER: &str = "TRILBY_DUMP_DIR";
/// The most bytes of a kernel's name in a file's, since systems allow 255 in all.
const MAX_NAME_BYTES: usize = 128;

/// What one accelerator dumps, and what it has dumped.
pub(crate) struct Dump {
    levels: Vec<Level>,
    /// Those that were named. The others are left out where they need what is missing.
    required: Vec<Level>,
    /// How many graphs have been shown, if they are to be.
    graphs: Option<AtomicUsize>,
    /// Without one, code goes to the standard error.
    folder: Option<PathBuf>,
    shown: Mutex<FxHashMap<CodeKey, Shown>>,
}

/// Whether each variant of a kernel has been shown, and how many have.
type Shown = (Arc<Variants<AtomicBool>>, usize);

impl Dump {
    /// The dump that the environment asks for, if it asks for one.
    pub fn from_env() -> Result<Option<Self>> {
        let names =
            environment::setting(LEVELS).filter(|names| environment::switch(names) != Some(false));
        let names = names.unwrap_or_default().replace('-', "_");
        let names = names
            .split(|c: char| c.is_whitespace() || ",;\"'".contains(c))
            .filter(|name| !name.is_empty());
        let graphs = names.clone().any(|name| name == GRAPHS).then(AtomicUsize::default);
        let required = names.clone().filter(|name| ![GRAPHS, ALL].contains(name)).map(str::parse);
        let unknown = |error| blame(LEVELS, format!("{error}, {GRAPHS}, {ALL}"));
        let required: Vec<Level> = required.collect::<Result<_>>().map_err(unknown)?;
        let levels = if names.clone().any(|name| name == ALL) {
            Level::ALL.into()
        } else {
            required.clone()
        };
        if levels.is_empty() && graphs.is_none() {
            return Ok(None);
        }
        let folder = match environment::folder(FOLDER)? {
            Folder::Unset | Folder::Switch(false) => None,
            Folder::Switch(true) => {
                return Err(blame(FOLDER, "it takes a folder, and cannot just be turned on"));
            }
            Folder::At(folder) => Some(folder),
        };
        if let Some(folder) = &folder {
            fs::create_dir_all(folder)
                .map_err(|error| blame(FOLDER, format!("cannot create {folder:?}: {error}")))?;
        }
        Ok(Some(Self { levels, required, graphs, folder, shown: Mutex::default() }))
    }

    /// Shows the code for `call`, unless that has been done for its variant on `backend`.
    pub fn show(&self, call: &KernelCall<'_>, backend: &dyn Backend) -> Result<()> {
        let mut shown = self.shown.lock();
        let fresh = || {
            let target =
                backend.target().copied().unwrap_or_else(|| present_architecture(None).target());
            let compile = Box::new(|_: &_, _: &_| Ok(AtomicBool::new(false)));
            (Variants::uncounted(call, Compiler { target, compile }), 0)
        };
        let (variants, count) = shown.entry(CodeKey::of(call)).or_insert_with(fresh);
        let is_shown = variants.get(call)?;
        if !is_shown.load(Ordering::Relaxed) {
            let label =
                label(call) + &if *count == 0 { String::new() } else { format!("-{}", *count + 1) };
            self.write_levels(&call.inspect().on(backend), &label, |_| true)?;
            is_shown.store(true, Ordering::Relaxed);
            *count += 1;
        }
        Ok(())
    }

    /// Shows the levels that a compute function has.
    pub fn show_function(&self, model: &Model) -> Result<()> {
        use Level::*;
        let has = |level| matches!(level, OpTree | Lowered | Ssa | MappedPointers | CallGraph);
        self.write_levels(&model.inspect(), &name_and_hash(model), has)
    }

    /// Shows a graph of dispatches.
    pub fn show_graph(&self, dot: &dyn Fn() -> String) -> Result<()> {
        let Some(count) = &self.graphs else { return Ok(()) };
        let label = format!("{GRAPHS}-{}", count.fetch_add(1, Ordering::Relaxed) + 1);
        self.write(&label, GRAPHS, "dot", &dot())
    }

    fn write_levels(
        &self,
        inspection: &Inspection,
        label: &str,
        has: fn(Level) -> bool,
    ) -> Result<()> {
        self.levels.iter().filter(|&&level| has(level)).try_for_each(|&level| {
            match inspection.code(level) {
                Ok(code) => self.write(label, &level.to_string(), level.extension(), &code),
                Err(Error::Unavailable(_)) if !self.required.contains(&level) => Ok(()),
                Err(error) => Err(blame(LEVELS, error)),
            }
        })
    }

    fn write(&self, label: &str, level: &str, extension: &str, code: &str) -> Result<()> {
        match &self.folder {
            Some(folder) => {
                let path = folder.join(format!("{label}.{extension}"));
                fs::write(&path, code)
                    .map_err(|error| blame(FOLDER, format!("cannot write {path:?}: {error}")))
            }
            None => io::stderr()
                .write_all(format!("// ===== {label}: {level} =====\n{code}\n").as_bytes())
                .map_err(|error| blame(LEVELS, format!("cannot print: {error}"))),
        }
    }
}

/// The kernel's name, a hash that tells it from others of that name, and its local size.
fn label(call: &KernelCall<'_>) -> String {
    let local = call.group_size().map(|[x, y, z]| format!("-{x}x{y}x{z}"));
    name_and_hash(&call.model()) + &local.unwrap_or_default()
}

fn name_and_hash(model: &Model) -> String {
    let name = &model.name()[..model.name().floor_char_boundary(MAX_NAME_BYTES)];
    format!(
        "{name}-{:016x}",
        BuildHasherDefault::<DefaultHasher>::new().hash_one(model.to_string())
    )
}

fn blame(variable: &str, problem: impl std::fmt::Display) -> Error {
    Error::Inspection(format!("{variable}: {problem}"))
}
