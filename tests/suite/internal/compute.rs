// The tests of the cases' `compute/mod.rs` that need internals, or one built-in backend.

#[path = "../compute/copies.rs"]
mod copies;
#[path = "../compute/models.rs"]
mod models;
#[path = "../compute/neighbours.rs"]
mod neighbours;
#[path = "../compute/random.rs"]
mod random;
#[path = "../compute/recording.rs"]
mod recording;
#[path = "../compute/replay.rs"]
mod replay;
#[path = "../compute/solver.rs"]
mod solver;

use trilby::{ComputeMode, backend::KernelCall};

use crate::harness::{attempt, fusing_interpreter};
