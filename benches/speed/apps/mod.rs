//! Small applications in plain code, with no tuning: on the GPU beside twins from `nvcc -O3` with
//! its other options at their defaults, so that it fuses, and on the CPU beside rayon loops.
//!
//! Every version has its own memory, and the same inputs. Device functions are `#[inline(always)]`
//! for the sake of the rayon loops that share them; Trilby inlines every call anyway.

/// Runs a piece of a rayon loop with the host's vector extensions.
macro_rules! for_host {
    ($work:expr) => {
        crate::cpu::loops::run_for_host(
            #[inline(always)]
            || $work,
        )
    };
}

/// The twins in the `.cu` file of that name.
macro_rules! source {
    ($name:literal) => {
        crate::gpu::Source::library(
            $name,
            concat!(include_str!("prelude.cuh"), include_str!(concat!($name, ".cu"))),
            &[],
        )
    };
}

mod alignment;
mod convolution;
mod deposit;
mod graph;
mod harness;
mod hash_table;
mod lbm;
mod lookups;
mod md;
mod mg;
mod rays;

use harness::{App, first_on_cpu, on_cpu, on_gpu};

use crate::{cpu, gpu::Part};

macro_rules! apps {
    ($($name:literal => $app:ty,)*) => {
        pub const PART: Part = Part {
            name: "apps-gpu",
            heading: "Applications on the GPU",
            sources: &[$(<$app>::SOURCE),*],
            rows: &[$(($name, on_gpu::<$app>)),*],
        };
        pub const CPU_ROWS: &[cpu::Row] = &[$(($name, on_cpu::<$app>)),*];
        pub const FIRST_ROWS: &[cpu::Row] = &[$(($name, first_on_cpu::<$app>)),*];
    };
}

apps! {
    "lbm" => lbm::Flow,
    "neighbours" => md::Neighbours,
    "forces" => md::Forces,
    "mg" => mg::Multigrid,
    "bfs" => graph::Search,
    "pagerank" => graph::PageRank,
    "convolution" => convolution::Convolution,
    "rays" => rays::Scene,
    "alignment" => alignment::Pairs,
    "lookups" => lookups::Reactor,
    "deposit" => deposit::Cloud,
    "hash-table" => hash_table::Join,
}
