//! Has a GPU's work-item wait for its copies into group memory before it ends, for whatever reason. A copy
//! that outlived its group would write into another's memory.
//!
//! One instruction waits for all small copies. A bulk copy shows its end only by letting its signal pass, so a
//! work-item keeps two bits for each signal that it has put one on: 1 once it has, and 2 or 3, for the lap,
//! once it has also arrived there.

use rustc_hash::FxHashMap;
use trilby_ir::*;

use crate::{
    analysis::origins::Origins,
    rewrite::{self, Outcome},
};

/// How long a work-item waits for a signal that cannot pass: it has not arrived there itself, or a lane of its
/// warp has left before that. This is a thousand times as long as a copy takes.
const PATIENCE_NANOSECONDS: u64 = 2_000_000;
const SIGNAL_BYTES: u64 = 8;

/// What tells an array of signals from all others: the fields that lead to it from some reference.
type Path = (Value, Vec<u32>);

/// The variables for an array of signals.
#[derive(Clone, Copy)]
struct Ring {
    address: Value,
    states: Value,
}

/// Tells whether it changed the function.
pub(super) fn run(function: &mut Function) -> bool {
    let ops = function.all_ops();
    let has_small_copies = ops.iter().any(|&op| function[op].kind == PipeOp::Copy.into());
    let is_bulk = |op: &&OpData| matches!(op.kind, OpKind::Tensor(TensorOp::BulkCopy(_)));
    let bulk = ops.iter().map(|&op| &function[op]).filter(is_bulk);
    let arrays = Vec::from_iter(bulk.map(|op| array_of(function, op.operands[1])));
    if arrays.is_empty() && !has_small_copies {
        return false;
    }
    let origins = Origins::new(function);
    let (mut rings, mut in_order) = (FxHashMap::default(), Vec::new());
    for array in arrays {
        rings.entry(path_to(function, array)).or_insert_with_key(|path| {
            in_order.push(Ring::new(function, path, array));
            in_order[in_order.len() - 1]
        });
    }
    let mut drained = None;
    rewrite::each_op(function, |b, op| {
        let OpData { kind, operands, .. } = b.function[op].clone();
        let (signals, step) = match kind {
            OpKind::Tensor(TensorOp::BulkCopy(_)) => (&operands[1..2], Step::Copy),
            OpKind::Tensor(TensorOp::Pipe(PipeOp::Init)) => (&operands[..1], Step::Init),
            OpKind::Tensor(TensorOp::Pipe(PipeOp::Arrive)) => (&operands[..], Step::Arrive),
            OpKind::Return | OpKind::Tensor(TensorOp::Pipe(PipeOp::Drain)) => {
                if drained.replace(b.block) != Some(b.block) {
                    if has_small_copies {
                        b.effect(OpKind::Ptx("cp.async.wait_all;".into()), &[]);
                    }
                    in_order.iter().for_each(|ring| ring.wait(b));
                }
                return Outcome::Keep;
            }
            _ => return Outcome::Keep,
        };
        for &signal in signals.chunk_by(Value::eq).map(|same| &same[0]) {
            let array = array_of(b.function, signal);
            if let Some(ring) = rings.get(&path_to(b.function, array)) {
                let addresses =
                    [array, signal].map(|place| address(b, place, origins.space(place)));
                ring.note(b, addresses, step);
            }
        }
        Outcome::Keep
    });
    true
}

#[derive(Clone, Copy)]
enum Step {
    Init,
    Copy,
    Arrive,
}

impl Ring {
    fn new(function: &mut Function, (root, fields): &Path, array: Value) -> Self {
        let is_declared =
            function.definition(*root).is_some_and(|op| matches!(op.kind, OpKind::Shared(_)));
        let bytes = function.ty(array).pointee().map_or(SIGNAL_BYTES, Type::size);
        let scalar = if bytes <= 16 * SIGNAL_BYTES { Scalar::U32 } else { Scalar::U64 };
        let b = &mut Builder::new(function);
        let last = b.function[b.block].ops.pop().expect("the entry block has a terminator");
        let ring = Self { address: b.variable(Scalar::U32), states: b.variable(scalar) };
        // Where the address never changes, it then takes no register.
        let first = if is_declared {
            let array = fields.iter().rfold(*root, |outer, &position| b.field(outer, position));
            address(b, array, Space::Group)
        } else {
            b.constant(Scalar::U32, 0)
        };
        let none = b.constant(scalar, 0);
        b.store(ring.address, first);
        b.store(ring.states, none);
        b.place(last);
        ring
    }

    fn note(self, b: &mut Builder<'_>, [array, signal]: [Value; 2], step: Step) {
        let (known, states) = (b.load(self.address), b.load(self.states));
        let scalar = b.function.scalar(states);
        let (is_same, none) = (b.compare(CompareOp::Eq, known, array), b.constant(scalar, 0));
        let own = b.select(is_same, states, none);
        let offset = b.binary(BinaryOp::Sub, signal, array);
        let shift = b.binary_with(BinaryOp::Shr, offset, 2);
        let (shift, both) = (b.cast(shift, scalar), b.constant(scalar, 3));
        let mask = b.binary(BinaryOp::Shl, both, shift);
        let before = b.binary(BinaryOp::And, own, mask);
        let state = match step {
            Step::Init => none,
            Step::Copy => b.constant(scalar, 1),
            Step::Arrive => {
                // The signal cannot pass before this arrival, so the lap that it is in is the one to wait for.
                let code = "{ .reg .pred is_odd; mbarrier.test_wait.parity.shared.b64 is_odd, [$1], 0; \
                            selp.u32 $0, 3, 2, is_odd; }";
                let state = b.value(OpKind::Ptx(code.into()), &[signal], Scalar::U32);
                let (state, has_copied) =
                    (b.cast(state, scalar), b.compare(CompareOp::Ne, before, none));
                b.select(has_copied, state, none)
            }
        };
        let (others, state) =
            (b.binary(BinaryOp::Xor, own, before), b.binary(BinaryOp::Shl, state, shift));
        let mut after = b.binary(BinaryOp::Or, others, state);
        match step {
            Step::Copy => b.store(self.address, array),
            Step::Init | Step::Arrive => after = b.select(is_same, after, states),
        }
        b.store(self.states, after);
    }

    fn wait(self, b: &mut Builder<'_>) {
        let code = format!(
            "{{ .reg .b64 left, now, end; .reg .b32 at, state, lap; .reg .pred holds, is_due;
            mov.b64 left, $1; mov.b32 at, $0;
            next: setp.eq.u64 holds, left, 0; @holds bra done;
            cvt.u32.u64 state, left; and.b32 state, state, 3; setp.eq.u32 holds, state, 0; @holds bra passed;
            and.b32 lap, state, 1; setp.ne.u32 is_due, state, 1; mov.u64 end, 0;
            again: mbarrier.test_wait.parity.shared.b64 holds, [at], lap; and.pred holds, holds, is_due; @holds bra passed;
            mov.u64 now, %globaltimer; setp.eq.u64 holds, end, 0; @holds add.u64 end, now, {PATIENCE_NANOSECONDS};
            setp.lt.u64 holds, now, end; @holds bra again;
            passed: shr.u64 left, left, 2; add.u32 at, at, {SIGNAL_BYTES}; bra next;
            done: }}"
        );
        let (address, states) = (b.load(self.address), b.load(self.states));
        let states = b.cast(states, Scalar::U64);
        b.effect(OpKind::Ptx(code.into()), &[address, states]);
    }
}

/// The array that `signal` is an element of, if a word has two bits for each, or else the signal itself.
fn array_of(function: &Function, signal: Value) -> Value {
    let index = function.definition(signal).filter(|op| matches!(op.kind, OpKind::Index(_)));
    let array = index.map(|op| match function.definition(op.operands[0]) {
        Some(slice) if slice.kind == OpKind::AsSlice => slice.operands[0],
        _ => op.operands[0],
    });
    let fits =
        |array: &Value| function.ty(*array).referenced_array().is_some_and(|(_, len)| len <= 32);
    array.filter(fits).unwrap_or(signal)
}

/// The fields come innermost first.
fn path_to(function: &Function, mut place: Value) -> Path {
    let mut fields = Vec::new();
    while let Some(OpData { kind: OpKind::Field(position), operands, .. }) =
        function.definition(place)
    {
        fields.push(*position);
        place = operands[0];
    }
    (place, fields)
}

/// Where `place` is in group memory.
fn address(b: &mut Builder<'_>, place: Value, space: Space) -> Value {
    let mut address = b.value(OpKind::Address, &[place], Type::INDEX);
    if space != Space::Group {
        let code = "{ .reg .pred is_generic; .reg .b64 own; isspacep.shared is_generic, $1; \
                    cvta.to.shared.u64 own, $1; selp.b64 $0, own, $1, is_generic; }";
        address = b.value(OpKind::Ptx(code.into()), &[address], Type::INDEX);
    }
    b.cast(address, Scalar::U32)
}
