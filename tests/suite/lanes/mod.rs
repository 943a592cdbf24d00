//! Work-items that share SIMD lanes compute, and fault, as they do alone.

mod generator;
mod interpreted;
mod random;

pub use interpreted::LaneInterpreter;
