//! The bytes of plain data as another type. A device has no bytes of a value to point at, so it cuts
//! the numbers of one type into equal pieces, and joins those into the numbers of the other.

use bytemuck::Pod;
use trilby_ir::{BinaryOp, OpKind, Value};

use crate::{
    DeviceType,
    reflect::{Emitter, Flow, Operand, Place},
    source::Intrinsic,
    standard::emit,
    types::ty::Ty,
};

/// The bytes of `value` as a `U`. They are cut short, or followed by zeros, if the sizes differ.
///
/// It lets generic code pass a value through atomics, as words.
pub fn reinterpret<T: Pod + DeviceType, U: Pod + DeviceType>(value: T) -> U {
    let (mut result, len) = (U::zeroed(), size_of::<T>().min(size_of::<U>()));
    bytemuck::bytes_of_mut(&mut result)[..len].copy_from_slice(&bytemuck::bytes_of(&value)[..len]);
    result
}

pub(crate) fn on_device(result: Ty) -> Intrinsic {
    emit(move |e, arguments| reinterpreted(e, &arguments[0].clone().into(), &result))
}

pub(crate) fn reinterpreted(e: &mut Emitter<'_>, value: &Place, result: &Ty) -> Flow<Operand> {
    // Plain data has no padding, so the numbers of such a type follow one another.
    if let Some(ty) = [&value.ty, result].into_iter().find(|ty| !ty.is_as_on_host()) {
        return e.fail(format!("device code cannot convert `{ty}` by its bytes, which lie differently there; if it is a struct of yours, \
             make it `#[repr(C)]`, and otherwise convert the numbers in it"));
    }
    let (bits, mut pieces) = (narrowest(&value.ty).min(narrowest(result)), Vec::new());
    cut(e, value, bits, &mut pieces)?;
    join(e, result, bits, &mut pieces.into_iter())
}

/// The bits of the smallest number in `ty`.
fn narrowest(ty: &Ty) -> usize {
    match ty.as_scalar() {
        Some(scalar) => scalar.bits() as usize,
        None => parts(ty).map(narrowest).min().unwrap_or(usize::MAX),
    }
}

fn parts(ty: &Ty) -> impl Iterator<Item = &Ty> {
    let len = if let Ty::Array(_, len) = ty { *len as usize } else { 0 };
    ty.element().into_iter().cycle().take(len).chain(ty.fields().iter().map(|(_, field)| field))
}

/// Adds the pieces of `value`, of `bits` each, as unsigned integers.
fn cut(e: &mut Emitter<'_>, value: &Place, bits: usize, pieces: &mut Vec<Value>) -> Flow<()> {
    let Some(scalar) = value.ty.as_scalar() else {
        return (0..parts(&value.ty).count()).try_for_each(|position| {
            e.part(value, position).and_then(|part| cut(e, &part, bits, pieces))
        });
    };
    let number = e.load(value);
    let number = e.b.value(OpKind::Bitcast, &[number], scalar.unsigned());
    for shift in (0..scalar.bits().into()).step_by(bits) {
        let piece = e.b.binary_with(BinaryOp::Shr, number, shift);
        pieces.push(e.b.binary_with(BinaryOp::And, piece, u128::MAX >> (128 - bits)));
    }
    Ok(())
}

fn join(
    e: &mut Emitter<'_>,
    ty: &Ty,
    bits: usize,
    pieces: &mut impl Iterator<Item = Value>,
) -> Flow<Operand> {
    let Some(scalar) = ty.as_scalar() else {
        let parts = parts(ty).map(|part| join(e, part, bits, pieces)).collect::<Flow<Vec<_>>>()?;
        return e.assemble(ty, parts.into_iter().enumerate());
    };
    let mut number = e.b.constant(scalar.unsigned(), 0);
    for (shift, piece) in (0..scalar.bits().into()).step_by(bits).zip(pieces) {
        let piece = e.b.cast(piece, scalar.unsigned());
        let piece = e.b.binary_with(BinaryOp::Shl, piece, shift);
        number = e.b.binary(BinaryOp::Or, number, piece);
    }
    let number = e.b.value(OpKind::Bitcast, &[number], scalar);
    Ok(e.scalar(number))
}
