//! The ops that move lanes, in MLIR's LLVM dialect.

use melior::ir::{Value, ValueLike};
use trilby_ir::{BinaryOp, Scalar, Type};

use crate::{arithmetic::Arithmetic, build::Builder};

pub(crate) fn lanes(ty: &Type) -> u32 {
    ty.lanes().expect("the verifier asks for a vector")
}

pub(crate) fn splat<'c: 'b, 'b>(b: Builder<'c, 'b>, x: Value<'c, 'b>, ty: &Type) -> Value<'c, 'b> {
    let (empty, first) =
        (b.value("llvm.mlir.poison", &[], &[], b.ty(ty)), b.constant(Scalar::U32, 0));
    let one = b.value("llvm.insertelement", &[empty, x, first], &[], empty.r#type());
    permute(b, vec![one], ty, &vec![0; lanes(ty) as usize])
}

pub(crate) fn extract<'c: 'b, 'b>(
    b: Builder<'c, 'b>,
    vector: Value<'c, 'b>,
    ty: &Type,
    lane: Value<'c, 'b>,
) -> Value<'c, 'b> {
    let numbers = Arithmetic::new(b, &Type::INDEX, false);
    let lane = numbers.binary(BinaryOp::And, lane, numbers.constant((lanes(ty) - 1).into()));
    b.value("llvm.extractelement", &[vector, lane], &[], b.scalar(scalar(ty)))
}

pub(crate) fn mask_bits<'c: 'b, 'b>(
    b: Builder<'c, 'b>,
    mask: Value<'c, 'b>,
    ty: &Type,
) -> Value<'c, 'b> {
    let bits = b.value("llvm.bitcast", &[mask], &[], b.parse_type(&format!("i{}", lanes(ty))));
    if lanes(ty) == u64::BITS {
        bits
    } else {
        b.value("arith.extui", &[bits], &[], b.scalar(Scalar::U64))
    }
}

/// The same 32-bit lanes, of which LLVM then knows nothing. It takes no instruction.
pub(crate) fn opaque<'c: 'b, 'b>(b: Builder<'c, 'b>, x: Value<'c, 'b>, ty: &Type) -> Value<'c, 'b> {
    let floats = b.value("llvm.bitcast", &[x], &[], b.ty(&ty.with_lane(Scalar::F32)));
    let fenced = b.intrinsic("arithmetic.fence", &[floats], floats.r#type());
    b.value("llvm.bitcast", &[fenced], &[], x.r#type())
}

/// LLVM shuffles two vectors at a time, so more are first joined in pairs.
pub(crate) fn permute<'c: 'b, 'b>(
    b: Builder<'c, 'b>,
    vectors: Vec<Value<'c, 'b>>,
    ty: &Type,
    positions: &[u32],
) -> Value<'c, 'b> {
    let shuffle = |pair: &[Value<'c, 'b>], positions: &[u32]| {
        let list: Vec<String> = positions.iter().map(u32::to_string).collect();
        let (mask, ty) = (
            format!("array<i32: {}>", list.join(", ")),
            Type::Vector(scalar(ty), list.len() as u32),
        );
        b.value(
            "llvm.shufflevector",
            &[pair[0], pair[pair.len() - 1]],
            &[("mask", &mask)],
            b.ty(&ty),
        )
    };
    if vectors.len() <= 2 {
        return shuffle(&vectors, positions);
    }
    let both = Vec::from_iter(0..2 * lanes(ty));
    let joined = vectors.chunks(2).map(|pair| shuffle(pair, &both)).collect();
    permute(b, joined, &Type::Vector(scalar(ty), 2 * lanes(ty)), positions)
}

fn scalar(ty: &Type) -> Scalar {
    ty.lane().expect("the verifier asks for a vector")
}
