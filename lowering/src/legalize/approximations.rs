//! Library call substitution for `fast_math`: gives the elementary functions of `f32` an override for NVIDIA's GPUs, which
//! takes the special function unit's instruction. Needs an op tree.

use std::f32::consts::{LN_2, LOG2_E, LOG10_2};

use trilby_ir::*;

/// For each built-in function: the factor of its argument, the instruction, and the factor of its result.
const FUNCTIONS: [(&str, f32, &str, f32); 8] = [
    ("exp", LOG2_E, "ex2", 1.0),
    ("exp2", 1.0, "ex2", 1.0),
    ("ln", 1.0, "lg2", LN_2),
    ("log2", 1.0, "lg2", 1.0),
    ("log10", 1.0, "lg2", LOG10_2),
    ("sin", 1.0, "sin", 1.0),
    ("cos", 1.0, "cos", 1.0),
    ("tanh", 1.0, "tanh", 1.0),
];

/// The tree with those overrides, if its entry has `fast_math`.
pub(crate) fn run(tree: &Module) -> Option<Module> {
    let mut tree = tree.entry().fast_math.then(|| tree.clone())?;
    tree.functions.values_mut().for_each(|function| _ = add_override(function));
    Some(tree)
}

fn add_override(function: &mut Function) -> Option<()> {
    let (single, &[x]) = (Type::from(Scalar::F32), function.params()) else { return None };
    let fits = function.kind == FunctionKind::Builtin
        && *function.ty(x) == single
        && function.returns == [single];
    let (_, before, instruction, after) =
        FUNCTIONS.into_iter().find(|it| fits && it.0 == function.name.as_str())?;
    let b = &mut Builder::new(function);
    let rest = std::mem::take(&mut b.function[b.block].ops);
    let is_cuda = b.value(OpKind::RunsOn(Machine::Cuda), &[], Type::BOOL);
    b.if_then(is_cuda, |b| {
        let x = b.binary_with(BinaryOp::Mul, x, before.to_bits().into());
        let y = b.value(
            OpKind::Ptx(format!("{instruction}.approx.f32 $0, $1;").into()),
            &[x],
            Scalar::F32,
        );
        let y = b.binary_with(BinaryOp::Mul, y, after.to_bits().into());
        b.ret(&[y]);
    });
    b.function[b.block].ops.extend(rest);
    Some(())
}
