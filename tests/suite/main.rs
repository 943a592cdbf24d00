//! The conformance suite: every test runs on every backend and at every stage.
//! It is one program, because each program that links MLIR is large.

// The cases are spelled as they are to test that spelling.
#![allow(clippy::unnecessary_cast, clippy::nonminimal_bool, clippy::needless_range_loop)]
#![allow(clippy::manual_inspect, clippy::manual_range_patterns)]

mod algorithms;
mod alignment;
mod arithmetic;
mod atomics;
mod benchmark;
mod buffers;
mod cache;
mod checker;
mod child;
mod compute;
mod control;
mod corners;
mod debug;
mod destructors;
mod dispatch;
mod driver;
mod every_f32;
#[cfg(all(feature = "mlir", target_os = "linux", target_env = "gnu"))]
mod exit;
mod faults;
#[cfg(target_os = "linux")]
mod fork;
mod gallery;
mod groups;
mod harness;
mod inspect;
mod interop;
mod iterators;
mod lanes;
mod language;
mod limits;
mod load;
mod maths;
mod methods;
mod models;
mod names;
mod operators;
mod passes;
mod pools;
mod printing;
mod profile;
mod published;
mod queues;
mod random;
mod refusals;
mod remote;
mod sizes;
mod spelling;
mod targets;
mod tensors;
mod time_limit;
mod variants;
mod views;
mod waiting;
mod warps;
mod wrappers;
