//! Runs the `trilby` command as a user does.

mod explore;
mod specimen;

use std::{fs, path::Path, process::Command};

use trilby::{Level, Stage, prelude::*};
use trilby_runtime::DiskCache;

/// The command, to run in `folder` with nothing of Trilby's from the environment.
fn trilby(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_trilby"));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("TRILBY_")) {
        command.env_remove(name);
    }
    command.args(arguments.split(' ')).current_dir(folder).env("TRILBY_CACHE_DIR", "cache");
    command
}

/// What it prints, which must be without complaint.
#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let run = command.output().unwrap();
    assert!(run.status.success() && run.stderr.is_empty(), "{run:?}");
    String::from_utf8(run.stdout).unwrap()
}

#[track_caller]
fn fails(command: &mut Command, reason: &str) {
    let run = command.output().unwrap();
    let error = String::from_utf8(run.stderr).unwrap();
    assert!(matches!(run.status.code(), Some(1 | 2)) && error.contains(reason), "{error}");
}

#[test]
fn devices_marks_the_one_that_a_program_gets() {
    let folder = tempfile::tempdir().unwrap();
    let devices = || trilby(folder.path(), "devices");
    let list =
        succeeds(devices().env("TRILBY_BACKEND", "interpreter").env("RAYON_NUM_THREADS", "3"));
    assert!(list.contains("  cpu          3 threads") && list.contains("* interpreter"), "{list}");
    assert!(succeeds(&mut devices()).starts_with(&format!("* {}", Backend::available()[0])));
    fails(devices().env("TRILBY_BACKEND", "gpu"), "there is no backend \"gpu\"");
}

#[test]
fn doctor_says_what_is_missing_and_how_to_get_it() {
    let folder = tempfile::tempdir().unwrap();
    let doctor = || trilby(folder.path(), "doctor");
    fs::write(folder.path().join("cache"), "a file is in the way").unwrap();
    let bare = succeeds(doctor().env("PATH", "").env_remove("MLIR_SYS_220_PREFIX"));
    for part in [
        "ok       cpu ",
        "ok       interpreter ",
        "missing  MLIR 22 ",
        "scripts/setup",
        "missing  ptxas ",
        "nvidia-cuda-nvcc",
        "missing  cache ",
    ] {
        assert!(bare.contains(part), "{part:?} is not in\n{bare}");
    }
    let wrong = succeeds(doctor().env("MLIR_SYS_220_PREFIX", "/nowhere"));
    assert!(wrong.contains("is /nowhere, which has no MLIR 22"), "{wrong}");
    fails(doctor().env("TRILBY_BACKEND", "cuda:99"), "`cpu`");
    fails(doctor().env("TRILBY_FUSION", "maybe"), "TRILBY_FUSION");
}

#[test]
fn lower_prints_what_the_library_does() -> trilby::Result<()> {
    let (folder, model) = (tempfile::tempdir().unwrap(), specimen::核::model()?);
    let (path, ssa) = (|name| folder.path().join(name), model.lower_to(Stage::Ssa)?.to_string());
    let lower = |arguments: &str| trilby(folder.path(), &format!("lower {arguments}"));
    fs::write(path("tree"), model.to_string()).unwrap();
    fs::write(path("ssa"), format!("\u{feff}{}", ssa.replace('\n', "\r\n"))).unwrap();
    fs::write(path("bad"), "trilby_ir 1\nstage ssa\n  nonsense\n").unwrap();

    assert_eq!(succeeds(&mut lower("tree --to ssa")), ssa);
    let piped =
        succeeds(lower("- --to mapped_pointers").stdin(fs::File::open(path("ssa")).unwrap()));
    assert_eq!(piped, model.code(Level::MappedPointers)?);
    let mut ptx = lower("tree --to ptx --architecture sm_90 --local 64x2");
    assert_eq!(succeeds(&mut ptx), model.inspect().architecture("sm_90").code(Level::Ptx)?);
    fails(&mut lower("ssa --to lowered"), "cannot go back");
    fails(&mut lower("bad --to ssa"), "bad: invalid IR: line 3, column 3");
    fails(&mut lower("absent --to ssa"), "cannot read absent");
    fails(&mut lower("tree --to spirv"), "mapped_pointers");
    fails(&mut lower("tree --to ptx --local 1x2x3x4"), "at most three");
    Ok(())
}

#[test]
fn cache_counts_and_clears_only_its_own_entries() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments| succeeds(&mut trilby(folder.path(), arguments));
    assert!(run("cache").contains("\n0 entries"));
    let cache = DiskCache::new(folder.path().join("cache"));
    for key in ["a", "b"] {
        cache.get(&[key], || Ok::<_, ()>("x".repeat(1 << 19))).unwrap();
    }
    let other = cache.entries().unwrap()[0].1.with_file_name("notes.txt");
    fs::write(&other, "mine").unwrap();
    assert!(run("cache").ends_with("\n2 entries, 1.0 MiB of 256 MiB\n"));
    assert!(run("cache clear").starts_with("removed 2 entries"));
    assert!(run("cache").contains("\n0 entries") && other.exists());
    let off = succeeds(trilby(folder.path(), "cache").env("TRILBY_CACHE_DIR", "off"));
    assert!(off.contains("no cache"));
}

#[test]
fn variables_are_read_as_people_type_them() {
    let folder = tempfile::tempdir().unwrap();
    let (home, here) = (folder.path().join("home"), folder.path().join("here"));
    [&home, &here].into_iter().for_each(|path| std::fs::create_dir(path).unwrap());
    let with = |arguments, variable: &str, value: &str| {
        let mut command = trilby(&here, arguments);
        command.env("HOME", &home).env_remove("XDG_CACHE_HOME").env_remove("UNSET");
        command.env("TRILBY_CACHE_DIR", "off").env(variable, value);
        command
    };
    let cache = |value| succeeds(&mut with("cache", "TRILBY_CACHE_DIR", value));
    for off in ["OFF", " Off\r\n", "\"off\"", "' off '", "0", "False", "no", "none"] {
        assert!(cache(off).starts_with("there is no cache"), "{off}");
    }
    let usual = ["", "  ", "\"\"", "ON", "1"].map(|value| (value, home.join(".cache/trilby")));
    let own = ["~/Own", " '~/Own' ", "$HOME/Own", "${HOME}/Own"].map(|it| (it, home.join("Own")));
    let others = [("~", home.clone()), ("./off", here.join("off")), ("A b ", here.join("A b"))];
    for (value, path) in usual.into_iter().chain(own).chain(others) {
        assert_eq!(cache(value).lines().next(), path.to_str(), "{value}");
    }
    for (arguments, value) in [("cache", "~someone/own"), ("doctor", "$UNSET/own")] {
        fails(&mut with(arguments, "TRILBY_CACHE_DIR", value), "TRILBY_CACHE_DIR: cannot tell");
    }

    let devices = |value| succeeds(&mut with("devices", "TRILBY_BACKEND", value));
    assert_eq!(devices(" \"Interpreter\" "), devices("interpreter"));
    assert_eq!(devices("'' "), devices(""));
    for (variable, value) in [
        ("TRILBY_BACKEND", "Debug: SSA"),
        ("TRILBY_FUSION", " OFF"),
        ("TRILBY_FUSION", "1"),
        ("TRILBY_REPLAY", "\"false\""),
        ("TRILBY_DUMP", "0"),
        ("TRILBY_DUMP", "Off"),
        ("TRILBY_CACHE_DIR", "OFF"),
    ] {
        succeeds(&mut with("doctor", variable, value));
    }
    succeeds(with("doctor", "TRILBY_COMPUTE", "Compiled ").env("TRILBY_BACKEND", "debug:native"));
    let dump = |value| {
        let mut command = with("doctor", "TRILBY_DUMP", "\"SSA, op-tree lowered\"");
        command.env("TRILBY_DUMP_DIR", value);
        command
    };
    succeeds(&mut dump("~/Dump "));
    assert!(std::fs::read_dir(home.join("Dump")).unwrap().count() >= 3);
    assert!(
        String::from_utf8(dump("OFF").output().unwrap().stderr).unwrap().contains(": op_tree =")
    );
    fails(&mut dump("true"), "TRILBY_DUMP_DIR: it takes a folder");
    assert_eq!(std::fs::read_dir(&here).unwrap().count(), 0);
}
