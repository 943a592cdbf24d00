//! How a file test calls each pass: alone, with no more around it than the pass needs.

use trilby_ir::*;

use super::{Case, Output, code};
use crate::{
    Access, CallGraph, Entry, Execution, Facts, Member, Specialiser,
    cpu::{extremes, item_loop, spmd, spmd::lane_map::LaneMap},
    entry::{Frame, Guard, abi, faults, time_limit, waits},
    gpu::{
        batches, coarsen, drain, grid, guard, neighbours, tensor_maps, whole_warps, wide_accesses,
    },
    legalize::{approximations, atomic_subnormals, capabilities, wide_casts},
    opt::{
        accesses, addresses, algebra, assume, counters, cse, dce, divisions, fold, if_conversion,
        licm, mem2reg, narrow, own_atomics, reassociate, remainders, runtime_unroll, simplify_cfg,
        small_arrays, sroa, stacks, unroll,
    },
    optimised,
    stages::{checks, copies, dead_ends, flatten, inline, pointers, polls},
};

pub(super) fn run(pass: &str, case: &Case) -> Output {
    let (stage, target) = (case.input.stage, &case.target);
    let edit_to = |stage, change: &dyn Fn(&mut Function)| {
        let mut function = case.function();
        change(&mut function);
        Output::at(stage, function)
    };
    let edit = |change: &dyn Fn(&mut Function)| edit_to(stage, change);
    // The pipeline repeats these until they say that nothing changed, so that answer is checked too.
    let telling = |run: &dyn Fn(&mut Function) -> bool| {
        edit_to(stage.max(Stage::Ssa), &|function| {
            let changed = run(function);
            let after = Module::with_entry(stage, function.clone());
            assert_eq!(changed, code(&after) != code(&case.input), "whether it changed anything");
        })
    };
    let goal = match target.execution {
        Execution::Grid(_) => unroll::Goal::Gpu,
        Execution::Threads(Some(_)) => unroll::Goal::Lanes,
        Execution::Threads(None) => unroll::Goal::Scalars,
    };
    match pass {
        "standalone" => {
            let module = Module::clone(&crate::standalone(case.staged()));
            Output { module: Some(module), ..Output::default() }
        }
        "inline" => Output::at(stage, inline::run(&case.input)),
        "copies" => edit(&copies::run),
        "polls" if case.time_limit.is_some() => edit(&polls::in_every_loop),
        "polls" => edit(&polls::run),
        "flatten" => edit_to(Stage::Lowered, &flatten::run),
        "dead_ends" => edit(&dead_ends::run),
        "checks" => edit(&checks::run),
        "pointers" => Output::at(Stage::MappedPointers, pointers::run(case.input.entry())),

        "accesses" => telling(&accesses::run),
        "addresses" => edit(&addresses::run),
        "divisions" => edit(&|function| divisions::run(function, &target.scalars)),
        "algebra" => telling(&algebra::run),
        "counters" => telling(&counters::run),
        "licm" => telling(&|function| licm::run(function, goal)),
        "reassociate" => telling(&reassociate::run),
        "runtime_unroll" => telling(&|function| runtime_unroll::run(function, &|_, _| true)),
        "small_arrays" => telling(&small_arrays::run),
        "stacks" => telling(&stacks::run),
        "cse" => telling(&cse::run),
        "dce" => telling(&dce::run),
        "fold" => telling(&fold::run),
        "if_conversion" => telling(&if_conversion::run),
        "mem2reg" => telling(&mem2reg::run),
        "simplify_cfg" => telling(&simplify_cfg::run),
        "sroa" => telling(&sroa::run),
        "unroll" => Output::at(stage, unroll::run(case.function(), goal)),
        "assume" => with_facts(case, |function, facts| {
            assume::outcomes(function, facts);
            assume::inputs(function, facts);
        }),
        "narrow" => with_facts(case, |function, facts| {
            narrow::run(function, &|value| facts.size(value));
        }),
        "remainders" => with_facts(case, |function, facts| {
            remainders::run(function, &|value| facts.quotient(value));
        }),
        "specialise" | "pins" => Output::at(stage, case.variant().ssa.entry().clone()),
        "fuse" => fused(case),

        "approximations" => {
            Output { module: approximations::run(&case.input), ..Output::default() }
        }
        "atomic_subnormals" => telling(&atomic_subnormals::run),
        "capabilities" => edit(&|function| {
            capabilities::run(function, target);
            capabilities::matrix_units(function, target);
        }),
        "support" => Output::default().noting(entry(case).err()),
        "wide_casts" => edit(&wide_casts::run),

        "abi" => {
            let (features, accesses) = uses(case);
            let params = abi::of_arguments(&case.variant(), &features, &accesses);
            Output::default().noting(params.iter().map(|param| format!("{param:?}")))
        }
        "faults" => framed(case, |function, frame| {
            let sites = faults::run(function, frame, target, |b, _| {
                [0, 1, 2].map(|axis| b.query(Query::GlobalId, Axis::ALL[axis]))
            });
            let sites = (1..).zip(sites);
            sites.map(|(number, site)| format!("site {number}: {}", site.location)).collect()
        }),
        "survivors" => {
            let entry = entry(case).expect("the target supports the kernel");
            let checks = entry.remaining_checks();
            Output::default().noting(checks.map(|(check, at)| format!("{at}: {check:?}")))
        }
        "time_limit" => framed(case, |function, frame| {
            let limit = case.time_limit.expect("the pass needs `seconds`");
            time_limit::run(function, frame, target, limit);
            Vec::new()
        }),
        "waits" => edit(&|function| waits::run(function, target.fault_exit)),

        "item_loop" => {
            let (mut function, lane_map) = (case.function(), LaneMap::new(&case.variant(), 1));
            lane_map.apply(&mut function);
            let mut function = optimised(function);
            let mut frame = Frame::open(&mut function);
            item_loop::run(&mut function, &mut frame, lane_map);
            // Its own code has references, which no stage allows beside pointers.
            Output::at(stage, pointers::run(&optimised(function)))
        }
        "extremes" => edit(&extremes::run),
        "own_atomics" => edit(&|function| own_atomics::run(function, Space::Group)),

        "batches" => telling(&batches::run),
        "coarsen" => {
            match coarsen::run(case.input.entry(), &case.variant(), case.lanes.map(u64::from)) {
                Some((function, crate::Coarsening { width, .. })) => {
                    Output::at(stage, function).noting([format!("{width} work-items to a thread")])
                }
                None => Output::default(),
            }
        }
        "drain" => telling(&drain::run),
        "grid" => edit(&|function| {
            let limits = target.as_grid().expect("the pass needs a GPU as its `target`");
            let asks = |axis| {
                let kind = OpKind::Query(Query::GlobalId, axis);
                function.all_ops().into_iter().any(|op| function[op].kind == kind)
            };
            let (rows, frame) = (asks(Axis::Y) || asks(Axis::Z), Frame::open(function));
            grid::run(function, &frame, &case.variant(), limits, rows, 1);
        }),
        "guard" if Guard::of(case.input.entry()) != Guard::OnEntry => Output::default(),
        "guard" => framed(case, |function, frame| {
            guard::run(function, frame);
            Vec::new()
        }),
        "neighbours" => {
            let function = case.input.entry();
            let changes = neighbours::run(function, true);
            let changing = named(function).filter(|&(value, _)| !changes[value].is_none());
            let note = |(value, name)| format!("%{name}: {:?}", changes[value]);
            Output::default().noting(changing.map(note))
        }
        "tensor_maps" => framed(case, |function, frame| {
            let maps = tensor_maps::number(function);
            tensor_maps::pass(function, frame, &maps).iter().map(|map| format!("{map:?}")).collect()
        }),
        "wide_accesses" => edit(&|function| {
            let is_aligned = |it: &Value| case.is_aligned && function.ty(*it).is_address();
            let aligned = Vec::from_iter(function.params().iter().copied().filter(is_aligned));
            wide_accesses::run(function, &aligned);
        }),
        "whole_warps" => edit(&whole_warps::run),

        "pipeline" => {
            let module = match case.input.entry().kind {
                FunctionKind::Compute => crate::compute_entry(&ssa(case)),
                _ => entry(case).expect("the target supports the kernel").module,
            };
            Output::at(Stage::MappedPointers, module.entry().clone())
        }
        "map_pointers" => {
            Output::at(Stage::MappedPointers, crate::map_pointers(&ssa(case)).entry().clone())
        }
        _ => spmd::filetests::run(pass, case),
    }
}

/// The values of `function` that have names, in the order of their definitions.
pub(crate) fn named(function: &Function) -> impl Iterator<Item = (Value, &Name)> {
    let values = function.layout.iter().flat_map(|&block| {
        let results = function[block].ops.iter().flat_map(|&op| &function[op].results);
        function[block].params.iter().chain(results)
    });
    values.filter_map(|&value| Some((value, function.name_of(value)?)))
}

/// Runs a pass that needs the very function that the facts are about.
fn with_facts(case: &Case, change: impl Fn(&mut Function, &Facts)) -> Output {
    let (specialiser, facts) = case.analysed();
    let mut function = specialiser.function().clone();
    let analysed = code(&Module::with_entry(Stage::Ssa, function.clone()));
    assert!(analysed == code(&case.input), "the input must be as it is analysed:\n{analysed}");
    change(&mut function, &facts);
    Output::at(Stage::Ssa, function)
}

/// Runs a pass that needs the parameters of a launch, and gives notes. Those parameters alone count as no change.
fn framed(case: &Case, change: impl Fn(&mut Function, &mut Frame) -> Vec<String>) -> Output {
    let (stage, mut function) = (case.input.stage, case.function());
    let mut frame = Frame::open(&mut function);
    Builder::new(&mut function).jump(frame.start, &[]);
    let tidied =
        |function: &Function| code(&Module::with_entry(stage, optimised(function.clone())));
    let before = tidied(&function);
    let notes = change(&mut function, &mut frame);
    // The pass may have put code of its own first.
    let jump = function.terminator(function.entry()).expect("the entry block was ended");
    function[jump].targets[0].block = frame.start;
    let is_same = tidied(&function) == before;
    if is_same { Output::default() } else { Output::at(stage, function) }.noting(notes)
}

/// The members are the functions that the input's kernel calls, each with some of the kernel's parameters.
fn fused(case: &Case) -> Output {
    let kernel = case.input.entry();
    let member = |op: Op| {
        let OpKind::Call(callee) = kernel[op].kind else { return None };
        let mut function = case.input.functions[callee].clone();
        function.kind = FunctionKind::Kernel;
        let lowered = crate::lower(&Staged::from_pass(function)).expect("it is within the limits");
        let position = |value| kernel.params().iter().position(|param| param == value);
        let params: Option<Vec<usize>> = kernel[op].operands.iter().map(position).collect();
        let specialiser = Specialiser::new(&crate::to_ssa(&lowered), &case.target, None);
        Some((specialiser, params.expect("each argument is a parameter")))
    };
    let parts = Vec::from_iter(kernel.all_ops().into_iter().filter_map(member));
    let members = Vec::from_iter(parts.iter().map(|(kernel, params)| Member { kernel, params }));
    let temporaries = Vec::from_iter(case.temporary.map(|position| (position, 1)));
    Output::at(Stage::Ssa, crate::fuse(kernel.name.clone(), &members, &temporaries).entry().clone())
}

fn ssa(case: &Case) -> Staged<stage::Ssa> {
    crate::to_ssa(&crate::lower(&case.staged()).expect("the input is within the limits"))
}

fn uses(case: &Case) -> (crate::Features, Vec<Access>) {
    let tree = case.staged();
    let graph = CallGraph::new(&tree).expect("the input is not recursive");
    (graph.features(), Access::of_each(&ssa(case)))
}

/// What the whole pipeline makes of an op tree.
fn entry(case: &Case) -> Result<Entry, String> {
    let (features, accesses) = uses(case);
    crate::kernel_entry(&case.variant(), &features, &accesses)
}
