//! The typing rule of each op, and the types that each stage allows.

use super::{Verdict, require, tensors, vectors};
use crate::*;

/// The greatest size of any type, so that sums of sizes and offsets cannot overflow.
const MAX_SIZE: u64 = 1 << 40;

pub(super) fn value_type(stage: Stage, ty: &Type) -> Verdict {
    memory_type(ty)?;
    let mapped = stage == Stage::MappedPointers;
    let allowed = match ty {
        Type::Scalar(_) => true,
        Type::Ref(_) | Type::Slice(_) => !mapped,
        Type::Ptr(_) | Type::Vector(..) => mapped,
        Type::Array(..) | Type::Struct(_) => false,
    };
    if allowed && (mapped || !is_mapped(ty)) {
        Ok(())
    } else {
        Err(format!("no value can be a `{ty}` here"))
    }
}

/// Whether a pointer or a vector is part of `ty`.
fn is_mapped(ty: &Type) -> bool {
    match ty {
        Type::Scalar(_) => false,
        Type::Ptr(_) | Type::Vector(..) => true,
        Type::Ref(inner) | Type::Slice(inner) | Type::Array(inner, _) => is_mapped(inner),
        Type::Struct(layout) => layout.fields.iter().any(|field| is_mapped(&field.ty)),
    }
}

fn memory_type(ty: &Type) -> Verdict {
    ty.check_extent()?;
    laid_out(ty)
}

fn laid_out(ty: &Type) -> Verdict {
    require(ty.size() <= MAX_SIZE, "a type may have at most 2^40 bytes")?;
    match ty {
        Type::Scalar(_) | Type::Ptr(_) => Ok(()),
        Type::Vector(_, lanes) => require(
            lanes.is_power_of_two() && (2..=MAX_LANES).contains(lanes),
            "a vector's lanes number a power of two, from 2 to 256",
        ),
        Type::Ref(inner) | Type::Slice(inner) | Type::Array(inner, _) => laid_out(inner),
        Type::Struct(layout) => {
            let aligned = layout.align.is_power_of_two() && layout.size % layout.align == 0;
            require(aligned, "a struct's alignment must be a power of two that divides its size")?;
            let mut end = 0;
            for Field { ty, offset, .. } in &layout.fields {
                laid_out(ty)?;
                let aligned = ty.align() <= layout.align && offset % ty.align() == 0;
                require(aligned && *offset >= end, "fields must be aligned, apart and in order")?;
                end = offset.saturating_add(ty.size());
            }
            require(end <= layout.size, "a struct's fields must fit in it")
        }
    }
}

pub(super) fn op(module: &Module, function: &Function, op: &OpData) -> Verdict {
    let types =
        |values: &[Value]| -> Vec<&Type> { values.iter().map(|&v| function.ty(v)).collect() };
    let (operands, results) = (types(&op.operands), types(&op.results));
    if let OpKind::Variable(ty) | OpKind::Shared(ty) | OpKind::Table(ty, _) = &op.kind {
        memory_type(ty)?;
        let allowed = module.stage == Stage::MappedPointers || !is_mapped(ty);
        require(allowed, "memory holds pointers and vectors only once pointers are mapped")?;
    }
    for target in &op.targets {
        let fits = types(&target.arguments) == types(&function[target.block].params);
        require(fits, "a target's arguments must match its block's parameters")?;
    }
    for &body in &op.bodies {
        let expected = if op.kind == OpKind::For { operands.first().copied() } else { None };
        let fits = types(&function[body].params) == expected.as_slice();
        require(fits, "only the body of a `for` has a parameter, of the type of its bounds")?;
    }
    let fits =
        |operands: &[&Type], results: &[&Type]| fits(module, function, &op.kind, operands, results);
    if fits(&operands, &results) || vectors::fit(&op.kind, &operands, &results, fits) {
        return Ok(());
    }
    let list =
        |types: &[&Type]| types.iter().map(|ty| ty.to_string()).collect::<Vec<_>>().join(", ");
    let name = text::mnemonic(&op.kind);
    Err(format!("`{name}` cannot take ({}) and give ({})", list(&operands), list(&results)))
}

fn fits(
    module: &Module,
    function: &Function,
    kind: &OpKind,
    operands: &[&Type],
    results: &[&Type],
) -> bool {
    use {
        OpKind::*,
        Type::{Ptr, Ref, Scalar as Of, Slice},
    };
    const BOOL: Type = Type::BOOL;
    const INDEX: Type = Type::INDEX;
    let mapped = module.stage == Stage::MappedPointers;
    let gives_memory = |ty: &Type, space| match results {
        [Ref(pointee)] => **pointee == *ty,
        [Ptr(actual)] => *actual == space,
        _ => false,
    };

    match (kind, operands, results) {
        (Const(bits), [], [Of(scalar)]) => scalar.truncate(*bits) == *bits,
        (Undefined, [], [_]) => true,
        (Unary(op), [Of(x)], [Of(r)]) => x == r && op.domain().contains(*x),
        (Binary(op), [Of(a), Of(b)], [Of(r)]) => {
            let has_implicit_check = kind.effect(Some(operands[0])) == Effect::Acts;
            a == b && a == r && op.domain().contains(*a) && !(mapped && has_implicit_check)
        }
        (Compare(_), [Of(a), Of(b)], [r]) => a == b && **r == BOOL,
        (MulAdd, [Of(a), Of(b), Of(c)], [Of(r)]) => r.is_float() && [a, b, c] == [r; 3],
        (Cast, [Of(from)], [Of(to)]) => {
            *to != Scalar::Bool && (*from != Scalar::Bool || to.is_integer())
        }
        (Bitcast, [Of(from)], [Of(to)]) => from.bits() == to.bits(),
        (Select, [condition, a, b], [r]) => **condition == BOOL && a == r && b == r,
        (Query(..), [], [r]) => **r == INDEX,

        (Variable(ty), [], _) => gives_memory(ty, Space::Private),
        (Shared(ty), [], _) => {
            // After the op tree there is one function, and its launch entry may add group memory.
            (function.kind == FunctionKind::Kernel || module.stage > Stage::OpTree)
                && gives_memory(ty, Space::Group)
        }
        (Table(ty, bytes), [], _) => {
            ty.is_plain() && bytes.len() as u64 == ty.size() && gives_memory(ty, Space::Constant)
        }
        (SharedSlice, [], [Ptr(Space::Group)]) => true,
        (SharedSlice, [offset, len], [Slice(element)]) => {
            [*offset, *len] == [&INDEX; 2] && element.is_plain()
        }
        (Message(_) | Emit, [word], []) => **word == INDEX,
        (Address, [base], [r]) => base.is_address() && **r == INDEX,
        (Unroll(_), [], []) => true,
        (RunsOn(_), [], [r]) => **r == BOOL,
        (Ptx(code), _, [] | [_]) => {
            let is_register =
                |ty: &&Type| ty.as_scalar().is_some_and(|scalar| matches!(scalar.bits(), 16..=64));
            let names_operand = |rest: &str| {
                let digits = rest.split(|c: char| !c.is_ascii_digit()).next().unwrap_or(rest);
                digits.parse().is_ok_and(|number: usize| number < operands.len() + results.len())
            };
            operands.iter().chain(results).all(is_register)
                && code.is_ascii()
                && !code.contains('\0')
                && code.split('$').skip(1).all(names_operand)
        }
        (Intrinsic(op), _, _) => {
            let (ty, counts) = match op {
                crate::Intrinsic::Clock => (INDEX, [0, 1]),
                crate::Intrinsic::GroupOffset => (INDEX, [1, 1]),
                crate::Intrinsic::WaitForCopies => (INDEX, [0, 0]),
                crate::Intrinsic::Track { step, bits: 32 | 64, .. } => match step {
                    crate::TrackStep::Wait => (INDEX, [0, 0]),
                    crate::TrackStep::Begin => (Type::from(crate::Scalar::U32), [1, 0]),
                    _ => (Type::from(crate::Scalar::U32), [2, 0]),
                },
                crate::Intrinsic::Track { .. } => return false,
            };
            [operands.len(), results.len()] == counts
                && operands.iter().chain(results).all(|own| **own == ty)
        }
        (Tensor(op), _, _) => tensors::fit(*op, operands, results),
        (Host(_), _, []) => {
            module.entry().kind != FunctionKind::Kernel
                && operands.iter().all(|ty| ty.lanes().is_none())
        }
        (Load, [Ref(pointee)], [r]) => **pointee == **r,
        (Store, [Ref(pointee), value], []) => **pointee == **value,
        (Copy, [Ref(to), Ref(from)], []) => to == from && to.is_aggregate(),
        (Field(position), [base], [Ref(r)]) => {
            base.referenced_field(*position).is_some_and(|field| field.ty == **r)
        }
        (Index(_), [base, index], [Ref(r)]) => **index == INDEX && base.element() == Some(r),
        (Subslice(_), [base @ Slice(_), start, end], [r]) => {
            base == r && [*start, *end] == [&INDEX; 2]
        }
        (AsSlice, [base @ Ref(_)], [Slice(r)]) => base.element() == Some(r),
        (Regroup, [from], [to]) => Regrouping::of(from, to).is_some(),
        (Len, [Slice(_)], [r]) => **r == INDEX,

        (Offset, [Ptr(space), bytes], [Ptr(r)]) => space == r && **bytes == INDEX,
        (ToGeneric, [Ptr(space)], [Ptr(Space::Generic)]) => *space != Space::Generic,
        (Prefetch, [Ptr(_)], []) => true,
        (Pointer, [address], [Ptr(_)]) => **address == INDEX,
        (Read(align), [Ptr(_)], [_]) => align.is_power_of_two(),
        (Write(align), [Ptr(space), _], []) => align.is_power_of_two() && space.is_writable(),

        (Atomic(op, ordering), [address, values @ ..], _) => {
            atomic_fits(*op, *ordering, address, values, results)
        }
        (Fence(ordering), [], []) => *ordering != Ordering::Relaxed,
        (Warp(WarpOp::Shuffle), [Of(Scalar::U32), Of(Scalar::U32)], [Of(Scalar::U32)]) => true,
        (Warp(WarpOp::Ballot), [Of(Scalar::Bool)], [Of(Scalar::U32)]) => true,
        (Check(check), [condition, details @ ..], []) => {
            **condition == BOOL && details == vec![&INDEX; check.detail_count()]
        }

        (Call(callee), _, _) => module.functions.get(*callee).is_some_and(|callee| {
            let params = callee.params().iter().map(|&param| callee.ty(param));
            callee.kind != FunctionKind::Kernel
                && params.eq(operands.iter().copied())
                && callee.returns.iter().eq(results.iter().copied())
        }),
        (If | Branch, [condition], []) => **condition == BOOL,
        (For, [Of(start), Of(end)], []) => start == end && start.is_integer(),
        (Return, _, []) => function.returns.iter().eq(operands.iter().copied()),
        (Barrier | Poll | Loop | Scope | Break(_) | Continue(_) | Jump | Unreachable, [], []) => {
            true
        }
        _ => false,
    }
}

fn atomic_fits(
    op: AtomicOp,
    ordering: Ordering,
    address: &Type,
    values: &[&Type],
    results: &[&Type],
) -> bool {
    let counts = match op {
        AtomicOp::Load => (0, 1),
        AtomicOp::Store => (1, 0),
        AtomicOp::CompareExchange(_) => (2, 1),
        _ => (1, 1),
    };
    let mut all = values.iter().chain(results);
    let Some(&data @ Type::Scalar(scalar)) = all.next() else { return false };
    let takes_floats = matches!(
        op,
        AtomicOp::Load
            | AtomicOp::Store
            | AtomicOp::Swap
            | AtomicOp::CompareExchange(_)
            | AtomicOp::Add
    );
    (values.len(), results.len()) == counts
        && op.allows(ordering)
        && all.all(|ty| *ty == data)
        && matches!(scalar.bits(), 32 | 64)
        && (takes_floats || scalar.is_integer())
        && (matches!(address, Type::Ptr(_)) || address.pointee() == Some(data))
}
