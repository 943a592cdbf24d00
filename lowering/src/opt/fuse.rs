//! Kernel fusion: makes one kernel of several, in which each work-item runs them one after another. Needs SSA whose
//! checks are explicit. Whether that is right for some dispatches is for the caller to decide, from each kernel's
//! [`crate::Reach`] in them.

use rustc_hash::FxHashMap;
use trilby_ir::{stage::Ssa, *};

use crate::{
    Specialiser,
    rewrite::{self, Outcome},
};

/// The file of the place that each member is inlined at. The line is its position, from 1.
const MEMBERS: &str = "<fused>";

/// One of the kernels in a fused one.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    /// The kernel, for the machine that will run it.
    pub kernel: &'a Specialiser,
    /// For each of its parameters, the position of the fused kernel's. Those are numbered in the
    /// order in which they first appear.
    pub params: &'a [usize],
}

/// The kernel `name` that runs `members`.
///
/// Each of the `temporaries` is the position of a buffer of zeros and its [`crate::Reach::own_run`].
/// It becomes a variable, and its parameter only its length.
pub fn fuse(name: Name, members: &[Member<'_>], temporaries: &[(usize, u64)]) -> Staged<Ssa> {
    let _span = tracing::debug_span!("pass", name = "fuse").entered();
    let location = members[0].kernel.function().location.clone();
    let mut function = Function::new(FunctionKind::Kernel, name, location);
    let mut b = Builder::new(&mut function);
    let start = b.function.add_block();
    b.switch_to(start);
    for (line, member) in (1..).zip(members) {
        append(&mut b, member, &Location::new(MEMBERS, line, 1));
    }
    b.ret(&[]);
    b.switch_to(b.function.entry()).jump(start, &[]);
    temporaries.iter().for_each(|&(position, run)| privatise(&mut function, position, run));
    Staged::from_pass(crate::optimised(function))
}

/// The position of the member that a place in a fused kernel came from, and the place in that.
pub fn member_at(location: &Location) -> Option<(usize, Location)> {
    let chain: Vec<&Location> = location.chain().collect();
    let (member, calls) = chain.split_last().filter(|(last, _)| last.file() == MEMBERS)?;
    let alone = calls.iter().map(|place| Location::new(place.file(), place.line(), place.column()));
    let position = (member.line() as usize).checked_sub(1)?;
    Some((position, alone.reduce(|place, call| place.inlined_at(&call))?))
}

/// Ends the current block by running a copy of `member`, and goes on in a new one.
fn append(b: &mut Builder<'_>, member: &Member<'_>, call: &Location) {
    let (source, entry) = (member.kernel.function(), b.function.entry());
    let mut values = FxHashMap::default();
    let mut copy = |function: &mut Function, value: Value, known: Option<Value>| {
        *values.entry(value).or_insert_with(|| {
            let copy = known.unwrap_or_else(|| function.add_value(source.ty(value).clone()));
            function.suggest_name(copy, source.name_of(value).cloned());
            copy
        })
    };
    for (&param, &position) in source.params().iter().zip(member.params) {
        let known = b.function.params().get(position).copied();
        let own = copy(b.function, param, known);
        b.function[entry].params.extend(known.is_none().then_some(own));
    }
    let blocks: FxHashMap<Block, Block> =
        source.layout.iter().map(|&block| (block, b.function.add_block())).collect();
    let next = b.function.add_block();
    b.jump(blocks[&source.entry()], &[]);
    for &block in &source.layout {
        let own = blocks[&block];
        b.function[own].cold = source[block].cold;
        for &param in source[block].params.iter().filter(|_| block != source.entry()) {
            let param = copy(b.function, param, None);
            b.function[own].params.push(param);
        }
        for &op in &source[block].ops {
            let mut data = source[op].clone();
            data.location = data.location.inlined_at(call);
            data.uses_mut().for_each(|value| *value = copy(b.function, *value, None));
            data.results.iter_mut().for_each(|value| *value = copy(b.function, *value, None));
            data.blocks_mut().for_each(|block| *block = blocks[block]);
            if data.kind == OpKind::Return {
                (data.kind, data.targets) = (OpKind::Jump, vec![next.into()]);
            }
            let home = if source.effect(op) == Effect::Allocates { entry } else { own };
            let op = b.function.add_op(data);
            b.function[home].ops.push(op);
        }
    }
    b.switch_to(next);
}

/// Gives each work-item a variable for its `run` elements of the buffer at `position`. They are
/// neighbours, so their indices differ modulo `run`.
fn privatise(function: &mut Function, position: usize, run: u64) {
    let (entry, buffer) = (function.entry(), function.params()[position]);
    let element = function.ty(buffer).element().expect("a temporary is a buffer").clone();
    let len = function.add_value(Type::INDEX);
    let name = function.name_of(buffer).cloned();
    function.suggest_name(len, name.as_ref().map(|name| format!("{name}_len").as_str().into()));
    function[entry].params[position] = len;

    let jump = function[entry].ops.pop().expect("the entry block has a terminator");
    let b = &mut Builder::new(function);
    let own = b.variable(Type::array(element, run));
    b.function.suggest_name(own, name);
    clear(b, own);
    // Where the buffer and each part of it start, and their lengths.
    let mut slices = FxHashMap::from_iter([(buffer, (b.u64(0), len))]);
    b.place(jump);
    rewrite::each_op(function, |b, op| {
        let OpData { kind, operands, results, .. } = b.function[op].clone();
        let Some(&(start, len)) = operands.first().and_then(|first| slices.get(first)) else {
            return Outcome::Keep;
        };
        if kind == OpKind::Len {
            return Outcome::Replace(len);
        }
        let moved = b.binary(BinaryOp::Add, start, operands[1]);
        if let OpKind::Subslice(_) = kind {
            slices.insert(results[0], (moved, b.binary(BinaryOp::Sub, operands[2], operands[1])));
            return Outcome::Drop;
        }
        let index = match run {
            1 => b.u64(0),
            _ => b.binary_with(BinaryOp::RemUnchecked, moved, run.into()),
        };
        Outcome::Replace(b.index(own, index, Bounds::Unchecked))
    });
}

/// Stores zeros in all that `place` refers to.
fn clear(b: &mut Builder<'_>, place: Value) {
    match b.ty(place).pointee().expect("a place is a reference") {
        empty if empty.size() == 0 => {}
        Type::Scalar(scalar) => {
            let zero = b.constant(*scalar, 0);
            b.store(place, zero);
        }
        Type::Array(_, len) => (0..*len).for_each(|index| {
            let index = b.u64(index);
            let element = b.index(place, index, Bounds::Unchecked);
            clear(b, element);
        }),
        Type::Struct(layout) => (0..layout.fields.len() as u32).for_each(|position| {
            let field = b.field(place, position);
            clear(b, field);
        }),
        other => unreachable!("the verifier lets no buffer hold a `{other}`"),
    }
}
