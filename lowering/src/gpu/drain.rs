//! Has a GPU's work-item wait for its copies into group memory before it ends, for whatever reason. A copy
//! that outlived its group would write into another's memory.
//!
//! One instruction waits for all small copies. A TMA copy shows its end only by letting its mbarrier pass, so a
//! work-item keeps two bits for each mbarrier that it has put one on: 1 once it has, and 2 or 3, for the lap,
//! once it has also arrived there.

use rustc_hash::FxHashMap;
use trilby_ir::*;

use crate::{
    analysis::origins::Origins,
    rewrite::{self, Outcome},
};

/// How long a work-item waits for an mbarrier that cannot pass: it has not arrived there itself, or a lane of its
/// warp has left before that. This is a thousand times as long as a copy takes.
const PATIENCE_NANOSECONDS: u64 = 2_000_000;
const MBARRIER_BYTES: u64 = 8;

/// What tells an array of mbarriers from all others: the fields that lead to it from some reference.
type Path = (Value, Vec<u32>);

/// An array of mbarriers, which has two registers of PTX: for its address, and for their states. As variables those
/// would give each way out of a producer's loop a block of its own, and the assembler would then no longer
/// take the loop for uniform, which costs small products 8%.
#[derive(Clone, Copy)]
struct Ring {
    number: usize,
    /// The width of the states.
    bits: u32,
}

/// Tells whether it changed the function.
pub(crate) fn run(function: &mut Function) -> bool {
    let ops = function.all_ops();
    let has_small_copies = ops.iter().any(|&op| function[op].kind == PipeOp::Copy.into());
    let is_bulk = |op: &&OpData| matches!(op.kind, OpKind::Tensor(TensorOp::TmaCopy(_)));
    let bulk = ops.iter().map(|&op| &function[op]).filter(is_bulk);
    let arrays = Vec::from_iter(bulk.map(|op| array_of(function, op.operands[1])));
    if arrays.is_empty() && !has_small_copies {
        return false;
    }
    let origins = Origins::new(function);
    let (mut rings, mut in_order) = (FxHashMap::default(), Vec::new());
    for array in arrays {
        rings.entry(path_to(function, array)).or_insert_with_key(|path| {
            in_order.push(Ring::new(function, in_order.len(), path, array));
            in_order[in_order.len() - 1]
        });
    }
    let mut drained = None;
    rewrite::each_op(function, |b, op| {
        let OpData { kind, operands, .. } = b.function[op].clone();
        let (mbarriers, step) = match kind {
            OpKind::Tensor(TensorOp::TmaCopy(_)) => (&operands[1..2], Step::Copy),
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
        for &mbarrier in mbarriers.chunk_by(Value::eq).map(|same| &same[0]) {
            let array = array_of(b.function, mbarrier);
            if let Some(ring) = rings.get(&path_to(b.function, array)) {
                let addresses =
                    [array, mbarrier].map(|place| address(b, place, origins.space(place)));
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
    fn new(function: &mut Function, number: usize, (root, fields): &Path, array: Value) -> Self {
        let is_declared =
            function.definition(*root).is_some_and(|op| matches!(op.kind, OpKind::Shared(_)));
        let bytes = function.ty(array).pointee().map_or(MBARRIER_BYTES, Type::size);
        let bits = if bytes <= 16 * MBARRIER_BYTES { 32 } else { 64 };
        let b = &mut Builder::new(function);
        let last = b.function[b.block].ops.pop().expect("the entry block has a terminator");
        // Where the address never changes, the assembler then keeps none.
        let first = if is_declared {
            let array = fields.iter().rfold(*root, |outer, &position| b.field(outer, position));
            address(b, array, Space::Group)
        } else {
            b.constant(Scalar::U32, 0)
        };
        let code = format!(
            ".reg .b32 trilby_ring{number}; .reg .b{bits} trilby_states{number};
            mov.b32 trilby_ring{number}, $0; mov.b{bits} trilby_states{number}, 0;"
        );
        b.effect(OpKind::Ptx(code.into()), &[first]);
        b.place(last);
        Self { number, bits }
    }

    /// `addresses` are those of the array and the mbarrier.
    fn note(self, b: &mut Builder<'_>, addresses: [Value; 2], step: Step) {
        let Self { number, bits } = self;
        let (ring, states) = (format!("trilby_ring{number}"), format!("trilby_states{number}"));
        let change = match step {
            Step::Init => format!("not.b{bits} own, own; @is_same and.b{bits} {states}, {states}, own;"),
            Step::Copy => format!(
                "selp.b{bits} {states}, {states}, 0, is_same; mov.b32 {ring}, $0;
                not.b{bits} own, own; and.b{bits} {states}, {states}, own;
                shl.b{bits} own, 1, shift; or.b{bits} {states}, {states}, own;"
            ),
            // The mbarrier cannot pass before this arrival, so the lap that it is in is the one to wait for.
            Step::Arrive => format!(
                "mbarrier.test_wait.parity.shared.b64 is_odd, [$1], 0;
                and.b{bits} own, own, {states}; setp.ne.and.b{bits} is_same, own, 0, is_same;
                selp.b{bits} new, 3, 2, is_odd; shl.b{bits} new, new, shift; xor.b{bits} new, new, own;
                @is_same xor.b{bits} {states}, {states}, new;"
            ),
        };
        let code = format!(
            "{{ .reg .b32 shift; .reg .b{bits} own, new; .reg .pred is_same, is_odd;
            setp.eq.b32 is_same, {ring}, $0; sub.u32 shift, $1, $0; shr.u32 shift, shift, 2;
            shl.b{bits} own, 3, shift; {change} }}"
        );
        b.effect(OpKind::Ptx(code.into()), &addresses);
    }

    fn wait(self, b: &mut Builder<'_>) {
        let Self { number, bits } = self;
        let code = format!(
            "{{ .reg .b64 left, now, end; .reg .b32 at, state, lap; .reg .pred holds, is_due;
            cvt.u64.u{bits} left, trilby_states{number}; mov.b32 at, trilby_ring{number};
            next: setp.eq.u64 holds, left, 0; @holds bra done;
            cvt.u32.u64 state, left; and.b32 state, state, 3; setp.eq.u32 holds, state, 0; @holds bra passed;
            and.b32 lap, state, 1; setp.ne.u32 is_due, state, 1; mov.u64 end, 0;
            again: mbarrier.test_wait.parity.shared.b64 holds, [at], lap;
            and.pred holds, holds, is_due; @holds bra passed;
            mov.u64 now, %globaltimer; setp.eq.u64 holds, end, 0; @holds add.u64 end, now, {PATIENCE_NANOSECONDS};
            setp.lt.u64 holds, now, end; @holds bra again;
            passed: shr.u64 left, left, 2; add.u32 at, at, {MBARRIER_BYTES}; bra next;
            done: }}"
        );
        b.effect(OpKind::Ptx(code.into()), &[]);
    }
}

/// The array that `mbarrier` is an element of, if a word has two bits for each, or else the mbarrier itself.
fn array_of(function: &Function, mbarrier: Value) -> Value {
    let index = function.definition(mbarrier).filter(|op| matches!(op.kind, OpKind::Index(_)));
    let array = index.map(|op| match function.definition(op.operands[0]) {
        Some(slice) if slice.kind == OpKind::AsSlice => slice.operands[0],
        _ => op.operands[0],
    });
    let fits =
        |array: &Value| function.ty(*array).referenced_array().is_some_and(|(_, len)| len <= 32);
    array.filter(fits).unwrap_or(mbarrier)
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
