//! `TRILBY_DUMP` and `TRILBY_DUMP_DIR`: shows each kernel when an accelerator first compiles it.

use std::{
    env, fs,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::{self, Write},
    path::PathBuf,
};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use trilby_backend_api::{CodeKey, KernelCall, Variants};
use trilby_ir::Machine;

use super::{Inspect, Inspection, Level, present_target};
use crate::{Backend, Error, Result};

const LEVELS: &str = "TRILBY_DUMP";
const FOLDER: &str = "TRILBY_DUMP_DIR";
/// The most bytes of a kernel's name in a file's, since systems allow 255 in all.
const MAX_NAME_BYTES: usize = 128;

/// What one accelerator dumps, and what it has dumped.
pub(crate) struct Dump {
    levels: Vec<Level>,
    /// Without one, code goes to the standard error.
    folder: Option<PathBuf>,
    /// The variants that have been shown, and how many they are.
    shown: Mutex<FxHashMap<CodeKey, (Variants<()>, usize)>>,
}

impl Dump {
    /// The dump that the environment asks for, if it asks for one.
    pub fn from_env() -> Result<Option<Self>> {
        let names = env::var_os(LEVELS).unwrap_or_default();
        let names = names.to_string_lossy();
        let levels =
            names.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::parse);
        let levels: Vec<Level> =
            levels.collect::<Result<_>>().map_err(|error| blame(LEVELS, error))?;
        if levels.is_empty() {
            return Ok(None);
        }
        let folder = env::var_os(FOLDER).filter(|path| !path.is_empty()).map(PathBuf::from);
        if let Some(folder) = &folder {
            fs::create_dir_all(folder)
                .map_err(|error| blame(FOLDER, format!("cannot create {folder:?}: {error}")))?;
        }
        Ok(Some(Self { levels, folder, shown: Mutex::default() }))
    }

    /// Shows the code for `call`, unless that has been done. `backend` gives the backend's name.
    pub fn show(&self, call: &KernelCall<'_>, backend: impl FnOnce() -> String) -> Result<()> {
        let mut shown = self.shown.lock();
        let backend = backend().parse().ok();
        let machine = if backend == Some(Backend::Cpu) { Machine::Cpu } else { Machine::Cuda };
        let fresh = || (Variants::new(call, machine), 0);
        let (variants, count) = shown.entry(CodeKey::of(call)).or_insert_with(fresh);
        let show = |_: &_| {
            let label =
                label(call) + &if *count == 0 { String::new() } else { format!("-{}", *count + 1) };
            self.write(&call.inspect().target(present_target(backend)), &label)
                .map(|()| *count += 1)
        };
        variants.get(call, show).map(drop)
    }

    fn write(&self, inspection: &Inspection, label: &str) -> Result<()> {
        for &level in &self.levels {
            let code = inspection.code(level).map_err(|error| blame(LEVELS, error))?;
            match &self.folder {
                Some(folder) => {
                    let path = folder.join(format!("{label}.{}", level.extension()));
                    fs::write(&path, code).map_err(|error| {
                        blame(FOLDER, format!("cannot write {path:?}: {error}"))
                    })?;
                }
                None => io::stderr()
                    .write_all(format!("// ===== {label}: {level} =====\n{code}\n").as_bytes())
                    .map_err(|error| blame(LEVELS, format!("cannot print: {error}")))?,
            }
        }
        Ok(())
    }
}

/// The kernel's name, a hash that tells it from others of that name, and its local size.
fn label(call: &KernelCall<'_>) -> String {
    let name = &call.name()[..call.name().floor_char_boundary(MAX_NAME_BYTES)];
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(call.model().to_string());
    let local = call.group_size().map(|[x, y, z]| format!("-{x}x{y}x{z}"));
    format!("{name}-{hash:016x}{}", local.unwrap_or_default())
}

fn blame(variable: &str, problem: impl std::fmt::Display) -> Error {
    Error::Inspection(format!("{variable}: {problem}"))
}
