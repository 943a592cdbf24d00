//! The conformance cases on every backend and at every stage, and the tests that need internals.
//! It is one program, because each program that links MLIR is large.

// The cases are spelled as they are to test that spelling.
#![allow(clippy::unnecessary_cast, clippy::nonminimal_bool, clippy::needless_range_loop)]
#![allow(clippy::manual_inspect, clippy::manual_range_patterns)]

include!("../conformance/cases/mod.rs");

mod background;
mod benchmark;
mod cache;
mod checker;
mod child;
mod debug;
mod destructors;
mod driver;
mod every_f32;
#[cfg(all(feature = "mlir", target_os = "linux", target_env = "gnu"))]
mod exit;
#[cfg(target_os = "linux")]
mod fork;
mod gallery;
mod generators;
mod harness;
mod hosts;
mod inspect;
#[cfg(false)]
mod internal;
mod interop;
mod limits;
mod load;
mod models;
mod names;
mod passes;
mod pools;
mod profile;
mod random;
mod refusals;
mod remote;
mod sizes;
mod targets;
mod time_limit;
mod wrappers;
