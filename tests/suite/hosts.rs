//! What differs from one operating system or C library to the next. `scripts/test-host` runs these elsewhere.

use std::{env, hint::black_box};

use trilby_runtime::DiskCache;

use crate::child::{is_child, rerun};

#[test]
fn the_cache_is_in_the_hosts_own_folder_for_caches() {
    if is_child() {
        return eprint!("{}", DiskCache::from_env().unwrap().root().display());
    }
    let [home, local] = ["home", "local"].map(|name| env::temp_dir().join(name));
    let found = rerun(
        "hosts::the_cache_is_in_the_hosts_own_folder_for_caches",
        &[
            ("TRILBY_CACHE_DIR", "on".as_ref()),
            ("XDG_CACHE_HOME", "".as_ref()),
            ("HOME", home.as_ref()),
            ("LOCALAPPDATA", local.as_ref()),
        ],
    );
    let expected = match env::consts::OS {
        "windows" => local,
        "macos" => home.join("Library/Caches"),
        _ => home.join(".cache"),
    };
    assert_eq!(found, expected.join("trilby").display().to_string());
}

/// The interpreter and the constant folder rely on these.
#[test]
fn the_hosts_mul_add_and_round_are_exact() {
    assert_eq!(black_box(0.1f32).mul_add(0.1, -8.0), -7.99);
    assert_eq!(black_box(0.1f64).mul_add(0.3, -9.0), -8.97);
    assert_eq!(black_box(0.5f32.next_down()).round(), 0.0);
    assert_eq!(black_box(0.5f64.next_down()).round(), 0.0);
}
