//! Loop unrolling: unrolls the loops that ask for it, those whose counter indexes a small private array, which can then
//! live in registers, and short loops of constant length. Needs SSA.
//!
//! The copies keep their tests and the original stays behind them, so no count of rounds can make
//! the result wrong. Folding then removes what a constant count makes needless.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::*;

use crate::{
    analysis::{
        loops::{self, Loop},
        places,
        ranges::Plan,
    },
    rewrite::{self, Outcome},
    stages::copies,
};

/// The most ops that a loop may grow to unasked, which bounds the time to compile it.
const MAX_OPS: usize = 1 << 12;
/// The most ops that a loop may grow to under `#[unroll]`.
const MAX_REQUESTED_OPS: usize = 1 << 14;
/// The most rounds in a loop that is unrolled only to save its counting, and so that its loads can be issued early.
const MAX_SHORT_ROUNDS: usize = 16;
/// The most ops that such a loop may grow to on a CPU, which looks ahead by itself. A GPU unrolls any loop that stays
/// within them.
const MAX_SHORT_HOST_OPS: usize = 1 << 9;
/// The most rounds in a loop that is unrolled so that its entries of a table become constants.
const MAX_TABLE_ROUNDS: usize = 64;
/// The steps of a reduction over a warp, and the test after them.
const MAX_WARP_ROUNDS: usize = WARP_SIZE.ilog2() as usize + 1;
/// The sizes past which a function's loops are left alone, since each costs a pass over all of it.
const MAX_FUNCTION_OPS: usize = 1 << 16;
const MAX_FUNCTION_LOOPS: usize = 1 << 10;
/// The largest array that could fit a thread's registers.
const MAX_ARRAY_BYTES: u64 = 1 << 10;
/// The most values in such an array, unless the code is for a GPU. More would only be spilled, which takes LLVM seconds.
const MAX_HOST_ARRAY_VALUES: u64 = 80;

/// What the code will run on.
#[derive(Clone, Copy)]
pub(crate) enum Goal {
    /// The range analysis, which cannot follow an index through an array.
    Analysis,
    Gpu,
    /// A CPU's SIMD lanes, where a warp op is an instruction.
    Lanes,
    /// A CPU, one work-item at a time.
    Scalars,
}

/// How a loop's copies are joined.
#[derive(Clone, Copy)]
enum Shape {
    /// This many rounds come before the loop.
    Peeled(usize),
    /// A round of the loop has this many copies.
    Ring(usize),
}

pub(crate) fn run(mut function: Function, goal: Goal) -> Function {
    loop {
        let all = loops::find(&function, &ControlFlow::new(&function));
        if all.is_empty() || all.len() > MAX_FUNCTION_LOOPS {
            break;
        }
        let wanted = matches!(goal, Goal::Analysis).then(|| arrays_of_indices(&function));
        if wanted.as_ref().is_some_and(FxHashSet::is_empty) {
            break;
        }
        let variables = function.all_ops().into_iter().map(|op| &function[op]);
        let is_spilled = |op: &&OpData| {
            matches!(&op.kind, OpKind::Variable(ty) if copies::value_count(ty) > MAX_HOST_ARRAY_VALUES)
                && !matches!(goal, Goal::Gpu)
        };
        let spilled = FxHashSet::from_iter(variables.filter(is_spilled).map(|op| op.results[0]));
        let is_wanted = |array: Value| {
            !spilled.contains(&array) && wanted.as_ref().is_none_or(|all| all.contains(&array))
        };
        let (mut size, mut touched) = (function.all_ops().len(), FxHashSet::default());
        // Inner loops go first, and a loop around one that changed waits for the next turn.
        for (position, found) in all.iter().enumerate().rev() {
            if size > MAX_FUNCTION_OPS || found.blocks.iter().any(|block| touched.contains(block)) {
                continue;
            }
            let is_own = |block: &&Block| {
                !all[position + 1..].iter().any(|inner| inner.blocks.contains(*block))
            };
            let ops = found.blocks.iter().filter(is_own).flat_map(|&block| &function[block].ops);
            let requests: Vec<Op> =
                ops.copied().filter(|&op| matches!(function[op].kind, OpKind::Unroll(_))).collect();
            let Some(shape) = choose(&function, found, &requests, goal, &is_wanted) else {
                continue;
            };
            found
                .blocks
                .iter()
                .for_each(|&block| function[block].ops.retain(|op| !requests.contains(op)));
            size += copy(&mut function, found, shape);
            touched.insert(found.header);
        }
        if touched.is_empty() {
            break;
        }
        function = crate::pipeline::improved(function);
    }
    if matches!(goal, Goal::Analysis) {
        return function;
    }
    rewrite::each_op(&mut function, |b, op| match b.function[op].kind {
        OpKind::Unroll(_) => Outcome::Drop,
        _ => Outcome::Keep,
    });
    function
}

/// The variables, tables and arguments from which the function loads what an index, a check or a branch depends on.
fn arrays_of_indices(function: &Function) -> FxHashSet<Value> {
    let loads = Plan::new(function).relevant;
    let loads = loads
        .iter()
        .filter_map(|value| function.definition(value))
        .filter(|op| op.kind == OpKind::Load);
    let roots = loads.map(|op| places::root(function, op.operands[0]));
    roots.filter(|&root| most_rounds(function, root) > 0).collect()
}

fn choose(
    function: &Function,
    found: &Loop,
    requests: &[Op],
    goal: Goal,
    is_wanted: &dyn Fn(Value) -> bool,
) -> Option<Shape> {
    let size: usize = found.blocks.iter().map(|&block| function[block].ops.len()).sum();
    let has = |is_wanted: fn(&OpKind) -> bool| {
        found
            .blocks
            .iter()
            .flat_map(|&block| &function[block].ops)
            .any(|&op| is_wanted(&function[op].kind))
    };
    // On a CPU each copy of a place to stop would save and restore all that is live.
    let stops = match goal {
        Goal::Gpu => false,
        Goal::Lanes => has(|kind| *kind == OpKind::Barrier),
        Goal::Scalars | Goal::Analysis => has(OpKind::is_rendezvous),
    };
    if stops {
        return None;
    }
    let requested = requests.iter().filter_map(|&op| match function[op].kind {
        OpKind::Unroll(times) => Some(times as usize),
        _ => None,
    });
    let for_arrays = || rounds_for_arrays(function, found, is_wanted).min(MAX_OPS / size);
    if let Goal::Analysis = goal {
        let asked = requested.max().filter(|&times| times > 0).unwrap_or(usize::MAX);
        return rounds(function, found, for_arrays().min(asked)).map(Shape::Peeled);
    }
    let Some(times) = requested.max() else {
        let limit = match goal {
            // The lanes that a shuffle reads are then constants, but more copies only lengthen the code.
            Goal::Lanes if has(OpKind::is_rendezvous) => MAX_WARP_ROUNDS.min(MAX_OPS / 2 / size),
            Goal::Gpu => MAX_SHORT_ROUNDS
                .min(MAX_OPS / 2 / size)
                .max(MAX_SHORT_HOST_OPS / size)
                .max(for_arrays()),
            _ => MAX_SHORT_ROUNDS.min(MAX_SHORT_HOST_OPS / size).max(for_arrays()),
        };
        return rounds(function, found, limit).map(Shape::Peeled);
    };
    let most = MAX_REQUESTED_OPS / size;
    match rounds(function, found, if times == 0 { most } else { times.min(most) }) {
        Some(rounds) => Some(Shape::Peeled(rounds)),
        None => (times > 0).then_some(Shape::Ring(times.min(most).max(1))),
    }
}

/// The trip count: how often the header is entered at most, if constants decide that and it is within `limit`.
fn rounds(function: &Function, found: &Loop, limit: usize) -> Option<usize> {
    let outside = function.layout.iter().filter(|block| !found.blocks.contains(block));
    let entries = outside
        .flat_map(|&block| function.targets(block))
        .filter(|edge| edge.block == found.header);
    let entries: Vec<_> = entries.collect();
    let ([first, ..], [_]) = (&entries[..], &found.latches[..]) else { return None };
    let params = &function[found.header].params;
    // A loop that follows a branch is entered from each of its arms.
    let start = |(position, &param): (usize, &Value)| {
        let bits = function.constant(first.arguments[position])?;
        let mut starts = entries.iter().map(|edge| function.constant(edge.arguments[position]));
        starts.all(|start| start == Some(bits)).then_some((param, bits))
    };
    let mut known: FxHashMap<Value, Bits> = params.iter().enumerate().filter_map(start).collect();
    for round in 1..=limit {
        let evaluate = |value| evaluate(function, &known, value, 6);
        if found.tests.iter().any(|test| evaluate(test.condition) == Some((!test.stays).into())) {
            return Some(round);
        }
        let next = |(position, &param): (usize, &Value)| {
            known.get(&param)?;
            Some((param, evaluate(found.next_values(function, position).next()?)?))
        };
        known = Some(params.iter().enumerate().filter_map(next).collect::<FxHashMap<_, _>>())
            .filter(|known| !known.is_empty())?;
    }
    None
}

fn evaluate(
    function: &Function,
    known: &FxHashMap<Value, Bits>,
    value: Value,
    depth: u32,
) -> Option<Bits> {
    known.get(&value).copied().or_else(|| {
        let (op, depth) = (function.definition(value)?, depth.checked_sub(1)?);
        let operands = op
            .operands
            .iter()
            .map(|&operand| Some((operand, evaluate(function, known, operand, depth)?)));
        let operands = operands.collect::<Option<FxHashMap<_, _>>>()?;
        eval::arithmetic(function, op, |operand| operands[&operand])?.ok()
    })
}

/// How many rounds are worth unrolling, so that the loop's counters give constant indices into the wanted arrays.
fn rounds_for_arrays(
    function: &Function,
    found: &Loop,
    is_wanted: &dyn Fn(Value) -> bool,
) -> usize {
    let indexing = found.ops(function).filter(|op| {
        matches!(op.kind, OpKind::Index(_) | OpKind::Subslice(_))
            && from_counters(function, found, op.operands[1], 8) == Some(true)
    });
    let arrays =
        indexing.map(|op| places::root(function, op.operands[0])).filter(|&it| is_wanted(it));
    arrays.map(|array| most_rounds(function, array)).max().unwrap_or(0)
}

/// How many rounds are worth unrolling for constant indices into `array`.
fn most_rounds(function: &Function, array: Value) -> usize {
    match function.definition(array).map(|op| &op.kind) {
        Some(OpKind::Variable(ty)) if ty.size() <= MAX_ARRAY_BYTES => usize::MAX,
        Some(OpKind::Table(..)) => MAX_TABLE_ROUNDS,
        None if places::aggregate_argument(function, array).is_some() => MAX_TABLE_ROUNDS,
        _ => 0,
    }
}

/// If `value` is arithmetic on constants and the parameters of blocks: whether those of the loop's
/// header are among them.
fn from_counters(function: &Function, found: &Loop, value: Value, depth: u32) -> Option<bool> {
    let Some(op) = function.definition(value) else {
        return (!function.params().contains(&value))
            .then(|| function[found.header].params.contains(&value));
    };
    let is_arithmetic =
        matches!(op.kind, OpKind::Const(_) | OpKind::Unary(_) | OpKind::Binary(_) | OpKind::Cast);
    let depth = depth.checked_sub(1).filter(|_| is_arithmetic)?;
    op.operands.iter().try_fold(false, |any, &operand| {
        Some(any | from_counters(function, found, operand, depth)?)
    })
}

/// Copies the loop, and gives the number of new ops.
fn copy(function: &mut Function, found: &Loop, shape: Shape) -> usize {
    let total = rounds(function, found, 1 << 12).filter(|_| found.tests.len() == 1);
    let (inside, outside): (Vec<Block>, Vec<Block>) =
        function.layout.iter().partition(|block| found.blocks.contains(block));
    rewrite::keep_results_in_variables(function, &inside);
    let count = match shape {
        Shape::Peeled(rounds) => rounds,
        Shape::Ring(times) => times - 1,
    };
    let headers: Vec<Block> =
        (0..count).map(|_| function.add_block()).chain([found.header]).collect();
    for (number, pair) in headers.windows(2).enumerate() {
        let blocks = rewrite::blocks_for_round(function, &inside, found.header, pair[0]);
        let mut values = FxHashMap::default();
        for &block in &inside {
            rewrite::copy_block(function, block, blocks[&block], &mut values);
            let last = function.terminator(blocks[&block]).expect("a basic block has a terminator");
            // In a ring that divides the count, only the last copy can be the last round.
            if let (Shape::Ring(times), Some(total), [test]) = (shape, total, &found.tests[..])
                && block == test.block
                && (total - 1) % times != number
            {
                let stays =
                    Builder::new(function).declare(OpKind::Const(test.stays.into()), Type::BOOL);
                function[last].operands[0] = stays;
            }
            for target in &mut function[last].targets {
                target.block = if target.block == found.header {
                    pair[1]
                } else {
                    blocks.get(&target.block).copied().unwrap_or(target.block)
                };
            }
        }
    }
    let sources = outside.iter().chain(if matches!(shape, Shape::Ring(_)) {
        &found.latches[..]
    } else {
        &[]
    });
    for last in sources.filter_map(|&block| function.terminator(block)).collect::<Vec<_>>() {
        let edges = function[last].targets.iter_mut().filter(|edge| edge.block == found.header);
        edges.for_each(|edge| edge.block = headers[0]);
    }
    count * inside.iter().map(|&block| function[block].ops.len()).sum::<usize>()
}
