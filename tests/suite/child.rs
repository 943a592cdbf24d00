//! Runs one test again in a process of its own, for what a process shares: its environment and memory.

use std::{
    env,
    ffi::{OsStr, OsString},
    process::Command,
};

const CHILD: &str = "TRILBY_TEST_CHILD";

/// Whether this process was started by [`rerun`].
pub fn is_child() -> bool {
    env::var_os(CHILD).is_some()
}

/// The program that runs this one, if this is for another processor.
pub fn emulator() -> Option<OsString> {
    env::var_os("EMULATOR")
}

/// The compiler for libraries that this program loads.
#[cfg(target_os = "linux")]
pub fn c_compiler() -> Command {
    Command::new(env::var_os("TARGET_CC").unwrap_or("cc".into()))
}

/// Runs the test `name` alone in a new process, where it must pass, and gives its standard error.
pub fn rerun(name: &str, variables: &[(&str, &OsStr)]) -> String {
    let mut words = emulator().into_iter().chain([env::current_exe().unwrap().into()]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command.args(["--exact", name, "--nocapture"]).env(CHILD, "1");
    command.env_remove("TRILBY_DUMP").env_remove("TRILBY_DUMP_DIR");
    let run = command.envs(variables.iter().copied()).output().unwrap();
    let [out, error] = [run.stdout, run.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(run.status.success() && out.contains(" 1 passed"), "{out}\n{error}");
    error
}

/// As [`rerun`], with a CUDA driver that is compiled from the C `source`, and this `TRILBY_BACKEND`.
#[cfg(target_os = "linux")]
pub fn rerun_on_driver(name: &str, source: &str, backend: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("driver.c"), source).unwrap();
    let mut cc = c_compiler();
    cc.args(["-shared", "-fPIC", "driver.c", "-o", "libcuda.so"]).current_dir(&folder);
    assert!(cc.status().unwrap().success());
    let others = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let folders = [folder.path().into()].into_iter().chain(env::split_paths(&others));
    let path = env::join_paths(folders).unwrap();
    rerun(name, &[("LD_LIBRARY_PATH", &path), ("TRILBY_BACKEND", backend.as_ref())])
}
