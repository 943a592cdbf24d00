//! The tensor ops, as NVVM's intrinsics or as PTX.

use melior::ir::{self as mlir, ValueLike};
use trilby_ir::*;

use crate::{Request, build::Builder, warpgroups};

/// How many registers a producing warpgroup keeps and a consuming one gets, by the number of warpgroups. Other
/// groups have no need to pass any.
const REGISTERS: [(u64, [u32; 2]); 2] = [(3, [40, 232]), (4, [32, 160])];

/// What the translation depends on besides the op.
pub(crate) struct Tensors {
    capability: u32,
    registers: Option<[u32; 2]>,
    /// Whether anything but TMA copies writes group memory. Tensor cores and TMA copies see such
    /// writes only after a fence.
    needs_fences: bool,
    /// Whether it has an op that takes a whole warpgroup.
    musters: bool,
    /// Whether one lane arrives at an mbarrier for its warp. That is quicker, but racecheck follows it only if
    /// no lane copies or reads a tile by itself.
    arrives_as_one: bool,
    /// Whether the code is for this very architecture.
    pub is_specific: bool,
}

impl Tensors {
    pub fn new(request: &Request<'_>, function: &Function) -> Self {
        let size: u64 = request.variant.local.iter().flatten().product();
        let writes = |&op: &Op| match function[op].kind {
            OpKind::Write(_) => matches!(
                function.ty(function[op].operands[0]),
                Type::Ptr(Space::Group | Space::Generic)
            ),
            OpKind::Tensor(op) => op == PipeOp::Copy.into(),
            _ => false,
        };
        let ops = function.all_ops();
        let has = |is_wanted: fn(TensorOp) -> bool| {
            ops.iter().any(|&op| matches!(function[op].kind, OpKind::Tensor(op) if is_wanted(op)))
        };
        let passes = has(|op| op == PipeOp::ReleaseRegisters.into());
        let registers = REGISTERS
            .into_iter()
            .find(|(warpgroups, _)| passes && warpgroups * WARPGROUP_SIZE == size);
        Self {
            capability: request.target.capability(),
            registers: registers.map(|(_, counts)| counts),
            is_specific: has(|op| op.needs() == Some(MatrixUnit::Warpgroups)),
            musters: registers.is_some()
                || has(|op| matches!(op, TensorOp::WarpgroupProduct { .. })),
            arrives_as_one: has(|op| matches!(op, TensorOp::WarpgroupProduct { .. }))
                && has(|op| matches!(op, TensorOp::TmaCopy(_)))
                && !has(|op| op == PipeOp::Copy.into()),
            needs_fences: ops.iter().any(writes),
        }
    }

    /// Whether the kernel has to start with all the registers that one group can have.
    pub fn passes_registers(&self) -> bool {
        self.registers.is_some()
    }

    /// What goes before the kernel's first op.
    pub fn begin(&self, b: Builder<'_, '_>) {
        if self.musters {
            b.assembly(&warpgroups::begin(), &[], "~{memory}", &[]);
        }
    }

    /// Gives the op's results.
    pub fn op<'c: 'b, 'b>(
        &self,
        b: Builder<'c, 'b>,
        function: &Function,
        (kind, op): (TensorOp, &OpData),
        x: &[mlir::Value<'c, 'b>],
    ) -> Vec<mlir::Value<'c, 'b>> {
        use {PipeOp::*, TensorOp::*};
        let results: Vec<Scalar> =
            op.results.iter().map(|&result| function.scalar(result)).collect();
        let word = b.scalar(Scalar::U32);
        let shared =
            |n: usize| b.value("llvm.ptrtoint", &[in_space(b, x[n], Space::Group)], &[], word);
        let effect = |code: &str, inputs: &[_], registers: &str| {
            b.assembly(code, inputs, &format!("{registers}~{{memory}}"), &[])
        };
        let fence = if self.needs_fences { "fence.proxy.async.shared::cta;" } else { "" };
        // Unlike inline code this is convergent, so LLVM does not copy its block into the arms of a branch.
        let converge = || {
            _ = b.intrinsic_giving(
                "nvvm.bar.warp.sync",
                &[b.constant(Scalar::U32, u32::MAX.into())],
                &[],
            )
        };
        match kind {
            Pack(factor) => {
                b.pure_assembly(&format!("cvt.rn.{factor}x2.f32 $0, $2, $1;"), x, "=r,f,f", word)
            }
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
                    inputs.extend(&x[factors..]);
                    registers.extend((0..sums).map(|tied| format!("{tied},")));
                }
                converge();
                let product =
                    warpgroup_product(factor, depth.into(), layouts, [sums, factors], is_zero);
                b.assembly(
                    &format!("{}{fence}{product}", warpgroups::muster()),
                    &inputs,
                    &format!("{registers}~{{memory}}"),
                    &results,
                )
            }
            TmaCopy(rows) => {
                let (bytes, map) =
                    (u64::from(rows) * TILE_ROW_BYTES, in_space(b, x[5], Space::Generic));
                // Where a GPU has no clusters, their form is a call into the driver. The other needs PTX 8.6.
                let space = if self.capability >= 100 { "cta" } else { "cluster" };
                let code = format!(
                    "{fence}mbarrier.expect_tx.shared.b64 [$1], {bytes};\n\
                     cp.async.bulk.tensor.3d.shared::{space}.global.mbarrier::complete_tx::bytes [$0], [$5, {{$4, $3, $2}}], [$1];"
                );
                effect(&code, &[shared(0), shared(1), x[2], x[3], x[4], map], "r,r,r,r,r,l,")
            }
            Pipe(Copy) => effect(
                "cp.async.cg.shared.global [$0], [$1], 16, $2;",
                &[shared(0), in_space(b, x[1], Space::Global), x[2]],
                "r,l,r,",
            ),
            Pipe(Init) => {
                let fence = if MatrixUnit::Tma.is_in(self.capability) {
                    " fence.proxy.async.shared::cta;"
                } else {
                    ""
                };
                // An mbarrier counts work-items.
                let lanes = b.constant(Scalar::U32, WARP_SIZE.into());
                effect(
                    &format!("mbarrier.init.shared.b64 [$0], $1;{fence}"),
                    &[shared(0), b.value("arith.muli", &[x[1], lanes], &[], word)],
                    "r,r,",
                )
            }
            // Synccheck takes the form without `.noinc` for an arrival too many.
            Pipe(Track) => {
                effect("cp.async.mbarrier.arrive.noinc.shared.b64 [$0];", &[shared(0)], "r,")
            }
            Pipe(Arrive) if self.arrives_as_one => {
                let (mbarriers, lanes) = match op.operands[..] {
                    [first, second] if first == second => (1, 2 * WARP_SIZE),
                    _ => (x.len(), WARP_SIZE),
                };
                // Without the second sync, `ptxas` may branch round the arrival and never rejoin the lanes.
                let code = format!(
                    "{{ .reg .b32 lane; .reg .pred leads; mov.u32 lane, %laneid; setp.eq.u32 leads, lane, 0;\n\
                     @leads mbarrier.arrive.shared.b64 _, [$0], {lanes}; bar.warp.sync -1; }}"
                );
                converge();
                (0..mbarriers).flat_map(|n| effect(&code, &[shared(n)], "r,")).collect()
            }
            Pipe(Arrive) => {
                converge();
                let arrive = |n| effect("mbarrier.arrive.shared.b64 _, [$0];", &[shared(n)], "r,");
                (0..x.len()).flat_map(arrive).collect()
            }
            Pipe(Test) => {
                let how =
                    if MatrixUnit::Tma.is_in(self.capability) { "try_wait" } else { "test_wait" };
                let parity = b.value("arith.andi", &[x[1], b.constant(Scalar::U32, 1)], &[], word);
                let code = format!("mbarrier.{how}.parity.shared.b64 $0, [$1], $2;");
                b.assembly(&code, &[shared(0), parity], "=b,r,r,~{memory}", &results)
            }
            Pipe(way @ (ReleaseRegisters | AcquireRegisters)) => {
                let Some([kept, taken]) = self.registers else { return Vec::new() };
                let (how, count) =
                    if way == ReleaseRegisters { ("dec", kept) } else { ("inc", taken) };
                converge();
                effect(
                    &format!("{}setmaxnreg.{how}.sync.aligned.u32 {count};", warpgroups::muster()),
                    &[],
                    "",
                )
            }
            Pipe(Drain) if self.musters => effect(&warpgroups::leave(), &[], ""),
            Pipe(Drain) => Vec::new(),
            Has(_) | Pipe(IsMappable | StoreInFlight | Meet | Yield) => {
                unreachable!("a launch entry for the GPU has no `{kind}`")
            }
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

/// The code that starts a warpgroup's product, 16 deep at a time, and waits for it. Its registers are the
/// `sums` and then the `factors`, of which the last is the address of the right tile.
fn warpgroup_product(
    factor: Factor,
    depth: u64,
    [left, right]: [Layout; 2],
    [sums, factors]: [usize; 2],
    is_zero: bool,
) -> String {
    let list = |numbers: std::ops::Range<usize>| {
        format!("{{{}}}", Vec::from_iter(numbers.map(|n| format!("${n}"))).join(", "))
    };
    // A descriptor has, in units of 16 bytes, the address and the distances between panels and between
    // blocks of 8 rows; its last bits ask for the swizzle of 128 bytes.
    let describe = |name: &str, register: usize| {
        let fixed = (depth * TILE_ROW_BYTES / 16) << 16 | (TILE_ALIGN / 16) << 32 | 1 << 62;
        format!(
            "bfe.u32 start, ${register}, 4, 14; cvt.u64.u32 {name}, start; or.b64 {name}, {name}, {fixed};\n"
        )
    };
    let moved = |name: &str, layout, breadth: u64, step: u64| {
        let bytes = match layout {
            Layout::Along => step / 4 * breadth * TILE_ROW_BYTES + step % 4 * 32,
            _ => step * 16 * TILE_ROW_BYTES,
        };
        format!("add.u64 {name}_now, {name}, {};", bytes / 16)
    };
    let is_across = |layout| u8::from(layout == Layout::Across);
    let (columns, all) = (2 * sums as u64, list(0..sums));
    let mut code = "{ .reg .b32 start; .reg .b64 a, b, a_now, b_now;\n".to_string()
        + &describe("b", sums + factors - 1);
    if left != Layout::Registers {
        code += &describe("a", sums);
    }
    code += "wgmma.fence.sync.aligned;\n";
    for step in 0..depth / 16 {
        let (a, transposed) = match left {
            Layout::Registers => {
                (list(sums + 4 * step as usize..sums + 4 * (step as usize + 1)), String::new())
            }
            _ => {
                code += &moved("a", left, 64, step);
                ("a_now".into(), format!("{}, ", is_across(left)))
            }
        };
        code += &format!(
            "{} wgmma.mma_async.sync.aligned.m64n{columns}k16.f32.{factor}.{factor} {all}, {a}, b_now, {}, 1, 1, {transposed}{};\n",
            moved("b", right, columns, step),
            u8::from(step > 0 || !is_zero),
            is_across(right),
        );
    }
    code + "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; }"
}
