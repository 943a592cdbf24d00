//! The PTX of the tensor ops, written as inline PTX is: `$0` and so on are the results, and then the operands.

use cranelift_entity::EntitySet;
use trilby_ir::*;
use trilby_lowering::Entry;

use crate::{Architecture, warpgroups};

/// Which results of a warpgroup's product are used. The others must start from no value: the assembler would give one
/// the register of its start, and go on reading that as if the product had not changed it.
pub fn needed_sums(function: &Function, product: &OpData) -> Vec<bool> {
    let mut used = EntitySet::<Value>::new();
    function
        .all_ops()
        .into_iter()
        .flat_map(|op| function[op].uses())
        .for_each(|it| _ = used.insert(it));
    Vec::from_iter(product.results.iter().map(|&sum| used.contains(sum)))
}

/// `(to, from, bytes)`: [`PipeOp::Copy`].
pub const COPY: &str = "cp.async.cg.shared.global [$0], [$1], 16, $2;";
/// `(mbarrier)`: [`PipeOp::Track`]. Synccheck takes the form without `.noinc` for an arrival too many.
pub const TRACK: &str = "cp.async.mbarrier.arrive.noinc.shared.b64 [$0];";
/// `(mbarrier)`: one lane's part of [`PipeOp::Arrive`].
const ARRIVE: &str = "mbarrier.arrive.shared.b64 _, [$0];";
const FENCE: &str = "fence.proxy.async.shared::cta;";

/// How many registers a producing warpgroup keeps and a consuming one gets, by the number of warpgroups. Other
/// groups have no need to pass any.
const REGISTERS: [(u64, [u32; 2]); 2] = [(3, [40, 232]), (4, [32, 160])];

/// What the PTX of one entry's tensor ops depends on besides the op.
pub struct Tensors {
    architecture: Architecture,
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
    /// Looks at all the ops of `entry`.
    pub fn new(entry: &Entry, architecture: Architecture) -> Self {
        let function = entry.module.entry();
        let size: u64 = entry.group_shape.iter().flatten().product();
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
            architecture,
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

    /// What goes before the kernel's first op, if anything does.
    pub fn begin(&self) -> Option<String> {
        self.musters.then(warpgroups::begin)
    }

    /// [`TensorOp::WarpgroupProduct`]. Its registers are the `sums` and then the `factors`, of which the last is the
    /// address of the right tile. If the sums start as zeros, they are only results.
    pub fn product(
        &self,
        factor: Factor,
        depth: u32,
        layouts: [Layout; 2],
        counts: [usize; 2],
        is_zero: bool,
    ) -> String {
        let product = warpgroup_product(factor, depth.into(), layouts, counts, is_zero);
        format!("{}{}{product}", warpgroups::muster(), self.fence())
    }

    /// `(to, mbarrier, plane, row, column, map)`: [`TensorOp::TmaCopy`].
    pub fn tma_copy(&self, rows: u32) -> String {
        let (bytes, fence) = (u64::from(rows) * TILE_ROW_BYTES, self.fence());
        // Where a GPU has no clusters, their form is a call into the driver. The other needs PTX 8.6.
        let space = if self.architecture.capability() >= 100 { "cta" } else { "cluster" };
        format!(
            "{fence}mbarrier.expect_tx.shared.b64 [$1], {bytes};\n\
             cp.async.bulk.tensor.3d.shared::{space}.global.mbarrier::complete_tx::bytes [$0], [$5, {{$4, $3, $2}}], [$1];"
        )
    }

    /// `(mbarrier, work-items)`: [`PipeOp::Init`].
    pub fn init(&self) -> String {
        let init = "mbarrier.init.shared.b64 [$0], $1;";
        if self.has_tma() { format!("{init} {FENCE}") } else { init.into() }
    }

    /// [`PipeOp::Arrive`]: at how many of these `mbarriers` to arrive, and the code that takes each.
    pub fn arrive(&self, mbarriers: &[Value]) -> (usize, String) {
        match mbarriers {
            _ if !self.arrives_as_one => (mbarriers.len(), ARRIVE.into()),
            [first, second] if first == second => (1, Self::arrive_as_one(2 * WARP_SIZE)),
            _ => (mbarriers.len(), Self::arrive_as_one(WARP_SIZE)),
        }
    }

    /// `(mbarrier)`: the warp's first lane arrives for so many `lanes`.
    fn arrive_as_one(lanes: u64) -> String {
        // Without the sync, `ptxas` may branch round the arrival and never rejoin the lanes.
        format!(
            "{{ .reg .b32 lane; .reg .pred leads; mov.u32 lane, %laneid; setp.eq.u32 leads, lane, 0;\n\
             @leads mbarrier.arrive.shared.b64 _, [$0], {lanes}; bar.warp.sync -1; }}"
        )
    }

    /// `(mbarrier, parity)`: [`PipeOp::Test`], which gives a predicate.
    pub fn test(&self) -> String {
        let how = if self.has_tma() { "try_wait" } else { "test_wait" };
        format!("mbarrier.{how}.parity.shared.b64 $0, [$1], $2;")
    }

    /// Has a warpgroup give up registers or take them, unless the group has no need to.
    pub fn set_registers(&self, releases: bool) -> Option<String> {
        let [kept, taken] = self.registers?;
        let (how, count) = if releases { ("dec", kept) } else { ("inc", taken) };
        Some(format!("{}setmaxnreg.{how}.sync.aligned.u32 {count};", warpgroups::muster()))
    }

    /// [`PipeOp::Drain`], if it takes any code.
    pub fn drain(&self) -> Option<String> {
        self.musters.then(warpgroups::leave)
    }

    fn fence(&self) -> &'static str {
        if self.needs_fences { FENCE } else { "" }
    }

    fn has_tma(&self) -> bool {
        self.architecture.target().has(MatrixUnit::Tma)
    }
}

/// `(low, high)`: [`TensorOp::Pack`].
pub fn pack(factor: Factor) -> String {
    format!("cvt.rn.{factor}x2.f32 $0, $2, $1;")
}

/// The code that starts a warpgroup's product, 16 deep at a time, and waits for it.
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
