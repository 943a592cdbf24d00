//! Work-items that wait for each other.

mod behind_faults;

crate::harness::internal!("waiting.rs");
