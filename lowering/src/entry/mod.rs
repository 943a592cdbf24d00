//! Turns a kernel into the function that a compiled backend launches.
//!
//! The result is ordinary IR, with no `check`, `poll` or message left. After the kernel's own
//! parameters it takes the fault record and the log (each a pointer and a length), then three `u64`
//! for the global size, then the `u64` values that [`for_host`] and [`for_gpu`] describe.

pub(crate) mod faults;
mod log;
mod survivors;
mod time_limit;
mod waits;

pub use faults::{Cause, FaultRecord, RECORD_WORDS, Site};
pub use log::{HEADER_WORDS, Log, MIN_LOG_WORDS};
pub use time_limit::EXPIRED_WORD;
use trilby_ir::{
    BinaryOp, Block, Builder, Function, Machine, Name, Staged, Type, Value,
    stage::{MappedPointers, Ssa},
};

use crate::{
    Features, TensorMap, Variant, VectorUnit,
    analysis::length,
    cpu::{
        item_loop, own_atomics,
        spmd::{self, lane_map::LaneMap},
    },
    gpu::{drain, grid, guard, tensor_maps, whole_warps},
    legalize::{atomic_subnormals, capabilities, wide_casts},
    opt::unroll::Goal,
    rewrite,
    stages::{pointers, polls},
};
pub use crate::{
    cpu::scratch::Scratch,
    gpu::{
        grid::{MAX_GRID, choose_group, gpu_shape},
        guard::{Guard, Upstream},
    },
};

/// A function to launch, and the places where it can fault or print.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The function.
    pub module: Staged<MappedPointers>,
    /// What a fault record or the log can name.
    pub sites: Vec<Site>,
    /// How many work-items share the host's SIMD lanes. On a GPU it is how many neighbours along x a
    /// thread runs, and those left over in a row get a thread each.
    pub width: u64,
    /// On a GPU, what its last parameters describe.
    pub maps: Vec<TensorMap>,
    /// On a GPU, what keeps it from running behind a fault.
    pub guard: Guard,
    /// Whether LLVM would take too long to optimise it.
    pub is_long: bool,
}

/// A function that runs many work-items on one thread, with no query, barrier or warp op left.
///
/// It takes the global id of its first work-item, and a count. With a local size it runs that
/// work-item's whole group and ignores the count; without, it runs that many along x. The id
/// along x and the count are then multiples of [`Entry::width`], and may overhang the row.
pub fn for_host(variant: &Variant, unit: &VectorUnit) -> Entry {
    let _span = tracing::debug_span!("for_host").entered();
    let unrolled = |goal| variant.unrolled_for(goal).entry().clone();
    let mapped = |mut function: Function| {
        add_polls(&mut function, variant, Machine::Cpu);
        pass!(wide_casts(&mut function));
        crate::map_pointers(&Staged::from_pass(function)).entry().clone()
    };
    let for_lanes = unrolled(Goal::Lanes);
    let is_long = length::is_long(&for_lanes, Machine::Cpu);
    let gang = if is_long { None } else { pass!(spmd(mapped(for_lanes), variant, unit)) };
    let (mut function, lane_map) = gang.unwrap_or_else(|| {
        let (mut function, lane_map) = (mapped(unrolled(Goal::Scalars)), LaneMap::new(variant, 1));
        lane_map.apply(&mut function);
        (crate::optimised(function), lane_map)
    });
    pass!(own_atomics(&mut function));
    // The entry's own code has references and variables again, until it is mapped in its turn.
    let frame = Frame::open(&mut function);
    let items = pass!(item_loop(&mut function, &frame, lane_map));
    if let Some(limit) = variant.time_limit {
        pass!(time_limit(&mut function, &frame, Machine::Cpu, limit));
    }
    let sites =
        pass!(faults(&mut function, &frame, Machine::Cpu, |b, lane| items.global_id(b, lane)));
    let function = crate::optimised(pass!(pointers(&crate::optimised(function))));
    Entry {
        module: Staged::from_pass(function),
        sites,
        width: lane_map.width.into(),
        maps: Vec::new(),
        guard: Guard::Needless,
        is_long,
    }
}

/// A function for one GPU thread, whose queries are only those that the hardware answers: the
/// local id, the group's size, and the group's id within the launch.
///
/// It takes the id of the launch's first group, what its [`Guard`] needs, and then its tensor maps. Without a
/// local size, groups may have any shape and may overhang the range; but unless the kernel has the feature `rows`, each is one row.
pub fn for_gpu(variant: &Variant, features: &Features, capability: u32) -> Entry {
    let _span = tracing::debug_span!("for_gpu").entered();
    let own = variant.for_capability(capability);
    let (ssa, width) = own.as_ref().unwrap_or(variant).coarsened(None);
    let mut function = ssa.entry().clone();
    let guard = Guard::of(&function);
    add_polls(&mut function, variant, Machine::Cuda);
    let is_long = length::is_long(&function, Machine::Cuda);
    pass!(wide_casts(&mut function));
    let mut frame = Frame::open(&mut function);
    if guard == Guard::OnEntry {
        pass!(guard(&mut function, &mut frame));
    }
    let maps = tensor_maps::pass(&mut function, &variant.maps);
    let global_id = pass!(grid(&mut function, &frame, variant, features.rows, width));
    if let Some(limit) = variant.time_limit {
        pass!(time_limit(&mut function, &frame, Machine::Cuda, limit));
    }
    pass!(whole_warps(&mut function));
    let sites = pass!(faults(&mut function, &frame, Machine::Cuda, |_, _| global_id));
    let mut function = crate::optimised(function);
    if pass!(?drain(&mut function)) {
        function = crate::optimised(function);
    }
    let mut function = crate::map_pointers(&Staged::from_pass(function)).entry().clone();
    if pass!(?atomic_subnormals(&mut function)) {
        function = crate::optimised(function);
    }
    Entry { module: Staged::from_pass(function), sites, width, maps, guard, is_long }
}

fn add_polls(function: &mut Function, variant: &Variant, machine: Machine) {
    match variant.time_limit {
        Some(_) => polls::in_every_loop(function),
        None => pass!(waits(function, machine)),
    }
}

/// A compute function for the host's code generator. Unlike a kernel's entry it takes only its own
/// parameters, and keeps its checks and messages, for which the code calls back as for a `host` op.
pub fn for_compute(ssa: &Staged<Ssa>) -> Entry {
    let mut function = ssa.entry().clone();
    pass!(capabilities(&mut function, None));
    pass!(wide_casts(&mut function));
    Entry {
        module: crate::map_pointers(&Staged::from_pass(function)),
        sites: Vec::new(),
        width: 1,
        maps: Vec::new(),
        guard: Guard::Needless,
        is_long: false,
    }
}

/// What both kinds of a kernel's entry begin with.
pub(crate) struct Frame {
    pub record: Value,
    pub log: Value,
    pub global_size: [Value; 3],
    pub first: [Value; 3],
    /// The kernel's first block. The entry block has only declarations, and no terminator yet.
    pub start: Block,
}

impl Frame {
    fn open(function: &mut Function) -> Self {
        let start = rewrite::detach_declarations(function);
        let b = &mut Builder::new(function);
        let record = param(b, "fault_record", Type::slice(Type::INDEX));
        let log = param(b, "log", Type::slice(Type::INDEX));
        let global_size = ["size_x", "size_y", "size_z"].map(|name| param(b, name, Type::INDEX));
        let first = ["first_x", "first_y", "first_z"].map(|name| param(b, name, Type::INDEX));
        Self { record, log, global_size, first, start }
    }
}

pub(crate) fn param(b: &mut Builder<'_>, name: &str, ty: Type) -> Value {
    let value = b.function.add_param(b.function.entry(), ty);
    b.function.suggest_name(value, Some(Name::from(name)));
    value
}

/// One coordinate of the work-item that is at position `item` in its group, counting x first.
pub(crate) fn local_id(b: &mut Builder<'_>, item: Value, local: [u64; 3], axis: usize) -> Value {
    if local[axis] == 1 {
        return b.u64(0);
    }
    let stride: u64 = local[..axis].iter().product();
    let rows = b.binary_with(BinaryOp::DivUnchecked, item, stride.into());
    if local[axis + 1..].iter().all(|&size| size == 1) {
        return rows;
    }
    b.binary_with(BinaryOp::RemUnchecked, rows, local[axis].into())
}
