//! Tests that share a module with conformance cases, but need internals or one built-in backend. That module includes
//! its file with `harness::internal!`. This list is only for rustfmt, which follows no macro.

mod algorithms;
mod alignment;
mod arithmetic;
mod atomics;
mod compute;
mod compute_functions;
mod dispatch;
mod faults;
mod groups;
mod groups_invalid;
mod groups_rounds;
mod iterators;
mod lanes;
mod language;
mod maths;
mod printing;
mod tensors;
mod tensors_attention;
mod tensors_fragments;
mod tensors_matmul;
mod tensors_pipelines;
mod variants;
mod views;
mod waiting;
mod warps;
