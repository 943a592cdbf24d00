//! Compiles the twins in ISPC for each target that the host can run, and spreads them over rayon's
//! threads.
//!
//! The libraries are kept in `TRILBY_ISPC_DIR`, or else in Cargo's target folder. A machine that has
//! them needs no `ispc`. Their names do not tell one version of `ispc` from another.

use std::{
    fs,
    hash::BuildHasher,
    io::ErrorKind,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Once,
        atomic::{AtomicPtr, Ordering::Relaxed},
    },
};

use libloading::Library;
use rayon::prelude::*;
use trilby_runtime::environment::{self, Folder};

use super::ISPC;
use crate::Result;

/// A file of ISPC, which can only fuse everywhere or nowhere.
pub struct Source {
    name: &'static str,
    text: &'static str,
    options: &'static [&'static str],
}

pub const FUSED: Source = Source { name: "fused", text: include_str!("fused.ispc"), options: &[] };
pub const UNFUSED: Source =
    Source { name: "unfused", text: include_str!("unfused.ispc"), options: &["--opt=disable-fma"] };

const PRELUDE: &str = include_str!("prelude.isph");
const OPTIONS: &[&str] = &["-O3", "--pic", "--wno-perf"];
/// The most lanes of any target.
const WIDEST: usize = 64;
/// Enough for rayon to even out rows of unequal cost.
const CHUNKS_PER_THREAD: usize = 32;

/// What a twin's `begin` and `end` count, and how many there are.
#[derive(Clone, Copy)]
pub enum Units {
    /// Each has a lane, so a chunk must fill whole gangs.
    Lanes(usize),
    /// The whole gang works on each.
    Rows(usize),
}

/// Every twin's signature; see `prelude.isph`.
type Entry = unsafe extern "C" fn(i32, i32, *const u32, *const *const u32, *mut u32);

/// A twin, compiled for one target.
pub struct Function {
    pub target: &'static str,
    entry: Entry,
    _library: Library,
}

/// The twin for each target. There are none without `ispc` or its libraries.
pub fn functions((source, name): (&Source, &str)) -> Result<Vec<Function>> {
    let folder = match environment::folder("TRILBY_ISPC_DIR")? {
        Folder::At(folder) => folder,
        Folder::Unset | Folder::Switch(_) => Path::new(env!("CARGO_TARGET_TMPDIR")).join("ispc"),
    };
    let libraries: Vec<_> = targets()
        .into_par_iter()
        .map(|target| (target, source.library(&folder, target).map_err(|error| error.to_string())))
        .collect();
    let mut functions = Vec::new();
    for (target, path) in libraries {
        let Some(path) = path? else { continue };
        // SAFETY: it was compiled from `source`, so it runs nothing when loaded, and what it exports
        // has this signature. The function keeps the library.
        functions.push(unsafe {
            let library = Library::new(path)?;
            Function { target, entry: *library.get(name)?, _library: library }
        });
    }
    if functions.is_empty() {
        static SAID: Once = Once::new();
        let folder = folder.display();
        SAID.call_once(|| {
            println!("skipped {ISPC}: it needs AVX2 or NEON, and ispc on PATH or its libraries in {folder}")
        });
    }
    Ok(functions)
}

/// The targets with fused multiply-adds that the host can run, by names that old versions know too.
fn targets() -> Vec<&'static str> {
    let mut targets = Vec::new();
    #[cfg(target_arch = "x86_64")]
    {
        if super::loops::has_avx2() {
            targets.extend(["avx2-i32x8", "avx2-i32x16"]);
        }
        if super::loops::has_avx512() {
            targets.extend(["avx512skx-i32x8", "avx512skx-i32x16"]);
            targets.extend(["avx512skx-i16x32", "avx512skx-i8x64"]);
        }
    }
    if cfg!(target_arch = "aarch64") {
        targets.extend(["neon-i32x4", "neon-i32x8"]);
    }
    targets
}

impl Source {
    /// Finds the library or makes it, unless there is no `ispc`.
    fn library(&self, folder: &Path, target: &str) -> Result<Option<PathBuf>> {
        let hash = rustc_hash::FxBuildHasher.hash_one((PRELUDE, self.text, OPTIONS, self.options));
        let path = folder.join(format!("{}-{hash:016x}-{target}.so", self.name));
        if path.exists() {
            return Ok(Some(path));
        }
        let probe = Command::new("ispc").arg("--version").output();
        if probe.is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            return Ok(None);
        }
        fs::create_dir_all(folder)?;
        let work = tempfile::tempdir_in(folder)?;
        let [input, object, library] =
            ["ispc", "o", "so"].map(|ending| work.path().join(self.name).with_extension(ending));
        fs::write(work.path().join("prelude.isph"), PRELUDE)?;
        fs::write(&input, self.text)?;
        let mut ispc = Command::new("ispc");
        ispc.args(OPTIONS).args(self.options).arg(format!("--target={target}"));
        succeed(ispc.arg(input).arg("-o").arg(&object))?;
        succeed(Command::new("cc").arg("-shared").arg(object).args(["-lm", "-o"]).arg(&library))?;
        // Only a whole library gets the name that a later run looks for.
        fs::rename(library, &path)?;
        Ok(Some(path))
    }
}

fn succeed(command: &mut Command) -> Result {
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{command:?}:\n{}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(())
}

impl Function {
    /// Does all the units, in chunks on the current pool.
    ///
    /// # Safety
    /// The arguments must be those that the twin's source asks for, with room for all the units.
    pub unsafe fn run(&self, units: Units, numbers: &[u32], inputs: &[&[u32]], output: &mut [u32]) {
        let (count, grain) = match units {
            Units::Lanes(count) => (count, WIDEST),
            Units::Rows(count) => (count, 1),
        };
        let chunks = CHUNKS_PER_THREAD * rayon::current_num_threads();
        let chunk = count.div_ceil(chunks).next_multiple_of(grain);
        let output = AtomicPtr::new(output.as_mut_ptr());
        (0..count).into_par_iter().step_by(chunk).with_max_len(1).for_each(|begin| {
            let (begin, end) = (begin as i32, count.min(begin + chunk) as i32);
            let inputs: smallvec::SmallVec<[_; 4]> = inputs.iter().map(|it| it.as_ptr()).collect();
            // SAFETY: the caller vouches for the arguments, and the host can run the target. Chunks
            // write different elements of the output, or add to it atomically.
            unsafe {
                (self.entry)(begin, end, numbers.as_ptr(), inputs.as_ptr(), output.load(Relaxed))
            }
        });
    }
}
