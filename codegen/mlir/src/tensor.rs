//! The tensor ops, as NVVM's intrinsics or as inline PTX.

use melior::ir::{self as mlir, ValueLike};
use trilby_ir::*;
use trilby_ptx::tensor::{self, Tensors};

use crate::build::Builder;

/// Adds what goes before the kernel's first op.
pub(crate) fn begin(b: Builder<'_, '_>, tensors: &Tensors) {
    if let Some(code) = tensors.begin() {
        b.assembly(&code, &[], "~{memory}", &[]);
    }
}

/// Gives the op's results.
pub(crate) fn op<'c: 'b, 'b>(
    tensors: &Tensors,
    b: Builder<'c, 'b>,
    function: &Function,
    (kind, op): (TensorOp, &OpData),
    x: &[mlir::Value<'c, 'b>],
) -> Vec<mlir::Value<'c, 'b>> {
    use {PipeOp::*, TensorOp::*};
    let results: Vec<Scalar> = op.results.iter().map(|&result| function.scalar(result)).collect();
    let word = b.scalar(Scalar::U32);
    let shared = |n: usize| b.value("llvm.ptrtoint", &[in_space(b, x[n], Space::Group)], &[], word);
    let effect = |code: &str, inputs: &[_], registers: &str| {
        b.assembly(code, inputs, &format!("{registers}~{{memory}}"), &[])
    };
    // Unlike inline code this is convergent, so LLVM does not copy its block into the arms of a branch.
    let converge = || {
        _ = b.intrinsic_giving(
            "nvvm.bar.warp.sync",
            &[b.constant(Scalar::U32, u32::MAX.into())],
            &[],
        )
    };
    match kind {
        Pack(factor) => b.pure_assembly(&tensor::pack(factor), x, "=r,f,f", word),
        Load(layout) => {
            let transposed = if layout == Layout::Across { ".trans" } else { "" };
            let name = format!("nvvm.ldmatrix.sync.aligned.m8n8.x4{transposed}.b16");
            b.intrinsic_giving(&name, &[in_space(b, x[0], Space::Group)], &results)
        }
        WarpProduct(factor) => {
            let pair = |(n, &value): (usize, &_)| match factor == Factor::F16 && n < 6 {
                true => b.value("llvm.bitcast", &[value], &[], b.parse_type("vector<2xf16>")),
                false => value,
            };
            let shape = match factor {
                Factor::F16 => "m16n8k16.row.col.f32.f32",
                Factor::Bf16 => "m16n8k16.row.col.bf16",
                Factor::Tf32 => "m16n8k8.row.col.tf32",
                Factor::I8 => "m16n8k32.row.col.s8",
            };
            b.intrinsic_giving(
                &format!("nvvm.mma.{shape}"),
                &Vec::from_iter(x.iter().enumerate().map(pair)),
                &results,
            )
        }
        WarpgroupProduct { factor, depth, layouts } => {
            let (factors, sums) = (x.len() - results.len(), results.len());
            let is_zero =
                op.operands[factors..].iter().all(|&sum| function.constant(sum) == Some(0));
            let input = |n: usize| {
                if function.ty(op.operands[n]).is_address() { shared(n) } else { x[n] }
            };
            let mut inputs: Vec<_> = (0..factors).map(input).collect();
            let mut registers = "=f,".repeat(sums) + &"r,".repeat(factors);
            if !is_zero {
                let starts = x[factors..].iter().zip(tensor::needed_sums(function, op));
                inputs.extend(starts.map(|(&start, is_needed)| match is_needed {
                    true => start,
                    false => b.value("llvm.mlir.poison", &[], &[], start.r#type()),
                }));
                registers.extend((0..sums).map(|tied| format!("{tied},")));
            }
            converge();
            let code = tensors.product(factor, depth, layouts, [sums, factors], is_zero);
            b.assembly(&code, &inputs, &format!("{registers}~{{memory}}"), &results)
        }
        TmaCopy(rows) => {
            let map = in_space(b, x[5], Space::Generic);
            let inputs = [shared(0), shared(1), x[2], x[3], x[4], map];
            effect(&tensors.tma_copy(rows), &inputs, "r,r,r,r,r,l,")
        }
        Pipe(Copy) => {
            effect(tensor::COPY, &[shared(0), in_space(b, x[1], Space::Global), x[2]], "r,l,r,")
        }
        Pipe(Init) => {
            // An mbarrier counts work-items.
            let lanes = b.constant(Scalar::U32, WARP_SIZE.into());
            let inputs = [shared(0), b.value("arith.muli", &[x[1], lanes], &[], word)];
            effect(&tensors.init(), &inputs, "r,r,")
        }
        Pipe(Track) => effect(tensor::TRACK, &[shared(0)], "r,"),
        Pipe(Arrive) => {
            let (count, code) = tensors.arrive(&op.operands);
            converge();
            (0..count).flat_map(|n| effect(&code, &[shared(n)], "r,")).collect()
        }
        Pipe(Test) => {
            let parity = b.value("arith.andi", &[x[1], b.constant(Scalar::U32, 1)], &[], word);
            b.assembly(&tensors.test(), &[shared(0), parity], "=b,r,r,~{memory}", &results)
        }
        Pipe(way @ (ReleaseRegisters | AcquireRegisters)) => {
            let Some(code) = tensors.set_registers(way == ReleaseRegisters) else {
                return Vec::new();
            };
            converge();
            effect(&code, &[], "")
        }
        Pipe(Drain) => tensors.drain().map_or(Vec::new(), |code| effect(&code, &[], "")),
        Has(_) | Pipe(IsMappable | StoreInFlight | Meet | Yield) => {
            unreachable!("a launch entry for the GPU has no `{kind}`")
        }
    }
}

fn in_space<'c: 'b, 'b>(
    b: Builder<'c, 'b>,
    pointer: mlir::Value<'c, 'b>,
    space: Space,
) -> mlir::Value<'c, 'b> {
    let ty = b.ty(&Type::Ptr(space));
    if pointer.r#type() == ty {
        pointer
    } else {
        b.value("llvm.addrspacecast", &[pointer], &[], ty)
    }
}
