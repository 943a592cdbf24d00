//! Aggregate copy expansion: turns each copy of an array or struct into loads and stores, so that the variables on both
//! sides can be promoted. Needs an op tree.

use trilby_ir::{Bounds, Builder, Function, OpKind, Type, Value};

use crate::rewrite::{self, Outcome};

/// An array of more values than this is copied by a loop, which keeps the code short. Its variable then stays in memory
/// unless that loop is unrolled.
pub(crate) const MAX_UNROLLED: u64 = 64;

pub(crate) fn run(function: &mut Function) {
    rewrite::each_op(function, |b, op| {
        if b.function[op].kind != OpKind::Copy {
            return Outcome::Keep;
        }
        copy(b, b.function[op].operands[0], b.function[op].operands[1]);
        Outcome::Drop
    });
}

fn copy(b: &mut Builder<'_>, to: Value, from: Value) {
    let element = |b: &mut Builder<'_>, index| {
        let [to, from] = [to, from].map(|array| b.index(array, index, Bounds::Unchecked));
        copy(b, to, from);
    };
    match b.ty(to).pointee().expect("the verifier asks for references") {
        empty if empty.size() == 0 => {}
        Type::Struct(layout) => {
            for position in 0..layout.fields.len() as u32 {
                let [to, from] = [to, from].map(|base| b.field(base, position));
                copy(b, to, from);
            }
        }
        array @ Type::Array(_, len) if value_count(array) <= MAX_UNROLLED => {
            for index in 0..*len {
                let index = b.u64(index);
                element(b, index);
            }
        }
        Type::Array(_, len) => {
            let (start, end) = (b.u64(0), b.u64(*len));
            let (body, index) = b.for_range(start, end);
            b.within(body, |b| element(b, index));
        }
        Type::Scalar(_) | Type::Vector(..) | Type::Ref(_) | Type::Slice(_) | Type::Ptr(_) => {
            let value = b.load(from);
            b.store(to, value);
        }
    }
}

/// About how many ops it takes to copy a `ty`, or what it refers to.
pub(crate) fn op_count(ty: &Type) -> u64 {
    fn within(ty: &Type) -> u64 {
        2 + match ty {
            Type::Struct(layout) => layout.fields.iter().map(|field| within(&field.ty)).sum(),
            Type::Array(element, len) if value_count(ty) <= MAX_UNROLLED => {
                len * (1 + within(element))
            }
            Type::Array(element, _) => 3 + within(element),
            Type::Scalar(_) | Type::Vector(..) | Type::Ref(_) | Type::Slice(_) | Type::Ptr(_) => 2,
        }
    }
    within(ty.pointee().unwrap_or(ty))
}

pub(crate) fn value_count(ty: &Type) -> u64 {
    match ty {
        Type::Struct(layout) => {
            layout.fields.iter().map(|field| value_count(&field.ty)).fold(0, u64::saturating_add)
        }
        Type::Array(element, len) => value_count(element).max(1).saturating_mul(*len),
        Type::Scalar(_) | Type::Vector(..) | Type::Ref(_) | Type::Slice(_) | Type::Ptr(_) => 1,
    }
}
