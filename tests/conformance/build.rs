//! Writes a macro that includes this package's files in another crate, which cannot know where Cargo keeps them.

use std::{env, fs, path::PathBuf};

fn main() {
    let folder = |variable| PathBuf::from(env::var_os(variable).expect("Cargo sets it"));
    let [cases, harness] =
        ["cases/mod.rs", "harness.rs"].map(|file| folder("CARGO_MANIFEST_DIR").join(file));
    let text = format!(
        "#[doc(hidden)] #[macro_export] macro_rules! __include {{
            (cases) => {{ include!({cases:?}); }};
            (harness) => {{ include!({harness:?}); }};
        }}"
    );
    fs::write(folder("OUT_DIR").join("include.rs"), text).expect("OUT_DIR is writable");
    println!("cargo::rerun-if-changed=build.rs");
}
