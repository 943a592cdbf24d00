//! Builds C into a shared library, and loads that.

use std::{env, fmt::Display, fs, process::Command};

use trilby::{Error, Result};

const PRELUDE: &str = include_str!("emit/prelude.h");

const OPTIONS: &[&str] = &[
    "-std=gnu11",
    "-O1",
    "-shared",
    "-fPIC",
    // A product that is fused with a sum has other bits.
    "-ffp-contract=off",
    // Atomics reach the same memory as several types.
    "-fno-strict-aliasing",
    "-fno-math-errno",
];

/// A C compiler that takes GCC's options and built-in functions, as Clang does too.
pub struct Compiler {
    command: String,
    echoes: bool,
}

/// The type of the function that `emit` writes.
pub type EntryFunction = unsafe extern "C" fn(slots: *const u128, scratch: *mut u8, added: *mut u8);

/// A loaded library.
pub struct Library {
    /// It is valid for as long as the library is.
    pub entry: EntryFunction,
    _loaded: libloading::Library,
}

impl Compiler {
    /// The compiler that `command` starts. Words after the first are its arguments, as in `ccache cc`.
    pub fn new(command: impl Into<String>) -> Self {
        Self { command: command.into(), echoes: false }
    }

    /// The compiler that `CC` names, or else `cc`.
    pub fn from_env() -> Self {
        Self::new(env::var("CC").unwrap_or_default())
    }

    /// Has it print each kernel's C.
    pub fn echoing(self) -> Self {
        Self { echoes: true, ..self }
    }

    /// Builds and loads a `source` from `emit`.
    pub(crate) fn build(&self, source: &str) -> Result<Library> {
        if self.echoes {
            println!("{source}");
        }
        let folder = tempfile::tempdir().map_err(failed("make a temporary folder"))?;
        let [input, output] = ["kernel.c", "kernel.so"].map(|name| folder.path().join(name));
        fs::write(folder.path().join("prelude.h"), PRELUDE).map_err(failed("write the prelude"))?;
        fs::write(&input, source).map_err(failed("write the kernel's C"))?;

        let mut words = self.command.split_whitespace();
        let program = words.next().unwrap_or("cc");
        let mut command = Command::new(program);
        command.args(words).args(OPTIONS).arg(&input).arg("-o").arg(&output).arg("-lm");
        let run = command.output().map_err(|error| {
            Error::Unavailable(format!(
                "cannot run the C compiler `{program}`: {error}; install one, or name it in CC"
            ))
        })?;
        if !run.status.success() {
            let said = String::from_utf8_lossy(&run.stderr);
            return Err(Error::Backend(format!("`{program}` failed ({}):\n{said}", run.status)));
        }

        // SAFETY: the library has just been built, in a folder of our own, from a source without initialisers.
        let loaded =
            unsafe { libloading::Library::new(&output) }.map_err(failed("load the kernel"))?;
        // SAFETY: `emit` gives `entry` this type.
        let entry = unsafe { loaded.get::<EntryFunction>("entry") };
        Ok(Library { entry: *entry.map_err(failed("find the kernel's entry"))?, _loaded: loaded })
    }
}

fn failed<E: Display>(action: &str) -> impl Fn(E) -> Error {
    move |error| Error::Backend(format!("cannot {action}: {error}"))
}
