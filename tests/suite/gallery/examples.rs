//! The examples, as modules. Each would otherwise be a program that links MLIR.

// Their `main`s are not called, and two of them read pictures.
#![allow(dead_code, clippy::duplicate_mod)]

#[path = "../../../examples/attention.rs"]
pub mod attention;
#[path = "../../../examples/black_scholes.rs"]
pub mod black_scholes;
#[path = "../../../examples/cascade/main.rs"]
pub mod cascade;
#[cfg(feature = "cuda")]
#[path = "../../../examples/cublas.rs"]
pub mod cublas;
#[path = "../../../examples/custom_backend.rs"]
pub mod custom_backend;
#[path = "../../../examples/custom_pass.rs"]
pub mod custom_pass;
#[path = "../../../examples/edges/main.rs"]
pub mod edges;
#[cfg(feature = "num-complex")]
#[path = "../../../examples/fft.rs"]
pub mod fft;
#[path = "../../../examples/formula/main.rs"]
pub mod formula;
#[path = "../../../examples/heal/main.rs"]
pub mod heal;
#[path = "../../../examples/life/main.rs"]
pub mod life;
#[path = "../../../examples/mandelbrot.rs"]
pub mod mandelbrot;
#[path = "../../../examples/matmul/main.rs"]
pub mod matmul;
#[path = "../../../examples/nbody.rs"]
pub mod nbody;
#[path = "../../../examples/tracer/main.rs"]
pub mod tracer;
