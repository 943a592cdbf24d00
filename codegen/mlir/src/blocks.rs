//! Translates the blocks of a launch entry, and the ops that are the same on every machine.

use melior::ir::{self as mlir, BlockLike, BlockRef, Region, RegionLike, TypeLike, ValueLike};
use rustc_hash::FxHashMap;
use trilby_ir::*;
use trilby_ptx::tensor::Tensors;

use crate::{
    arithmetic::Arithmetic,
    atomics,
    build::Builder,
    memory::{self, Place},
    tensor, vector, wide_masks,
};

/// Translates the other ops: declared memory, `return`, and what only one machine has.
pub(crate) trait Platform<'c> {
    fn op<'b>(
        &mut self,
        b: Builder<'c, 'b>,
        function: &Function,
        op: &OpData,
        operands: &[mlir::Value<'c, 'b>],
    ) -> Option<mlir::Value<'c, 'b>>
    where
        'c: 'b;
}

/// Fills `body`. Of `outer` it uses all but the block.
pub(crate) fn emit<'c: 'b, 'b>(
    outer: Builder<'c, 'b>,
    function: &'b Function,
    body: &'b Region<'c>,
    platform: &mut impl Platform<'c>,
    tensors: Option<&Tensors>,
    locate: impl Fn(&Location) -> mlir::Location<'c>,
) {
    let mut emitter = Emitter {
        function,
        blocks: FxHashMap::default(),
        latches: FxHashMap::default(),
        values: FxHashMap::default(),
    };
    for &block in &function.layout {
        let output = body.append_block(mlir::Block::new(&[]));
        for &param in &function[block].params {
            emitter
                .values
                .insert(param, output.add_argument(outer.ty(function.ty(param)), outer.location));
        }
        emitter.blocks.insert(block, output);
    }
    if let Some(tensors) = tensors {
        tensor::begin(Builder { block: emitter.blocks[&function.entry()], ..outer }, tensors);
    }
    let flow = ControlFlow::new(function);
    if outer.machine == Machine::Cuda {
        emitter.join_back_edges(outer, body, &flow);
    }
    for &block in flow.order() {
        let is_left_for =
            function[block].cold && flow.predecessors(block).any(|it| !function[it].cold);
        if outer.machine == Machine::Cuda && is_left_for {
            // Else MLIR or LLVM merges it with another, and the hot path has to set the arguments of that.
            Builder { block: emitter.blocks[&block], ..outer }.assembly(
                &format!("// cold {block}"),
                &[],
                "",
                &[],
            );
        }
        for op in function[block].ops.iter().map(|&op| &function[op]) {
            let b =
                Builder { block: emitter.blocks[&block], location: locate(&op.location), ..outer };
            if let (OpKind::Tensor(kind), Some(tensors)) = (&op.kind, tensors) {
                let x: Vec<_> = op.uses().map(|value| emitter.values[&value]).collect();
                emitter.values.extend(op.results.iter().copied().zip(tensor::op(
                    tensors,
                    b,
                    function,
                    (*kind, op),
                    &x,
                )));
            } else if let Some(value) = emitter.op(b, block, op, platform) {
                emitter.values.insert(op.results[0], value);
            }
        }
    }
}

struct Emitter<'c, 'b> {
    function: &'b Function,
    blocks: FxHashMap<Block, BlockRef<'c, 'b>>,
    /// For some back edges, the block that they lead through.
    latches: FxHashMap<(Block, Block), BlockRef<'c, 'b>>,
    values: FxHashMap<Value, mlir::Value<'c, 'b>>,
}

impl<'c: 'b, 'b> Emitter<'c, 'b> {
    /// LLVM makes a nest of a loop with several back edges, and lanes that take an outer edge then wait until no lane takes
    /// an inner one. So they all get one latch, with a convergent call that keeps LLVM from copying or skipping it.
    fn join_back_edges(
        &mut self,
        outer: Builder<'c, 'b>,
        body: &'b Region<'c>,
        flow: &ControlFlow,
    ) {
        let spans = flow.dominance();
        for &header in flow.order() {
            let sources = Vec::from_iter(
                flow.predecessors(header)
                    .filter(|&from| spans[header].contains(&spans[from].start)),
            );
            if sources.len() > 1 {
                let b = Builder { block: body.append_block(mlir::Block::new(&[])), ..outer };
                let params = self.function[header].params.iter();
                let params = Vec::from_iter(
                    params.map(|&it| b.block.add_argument(b.ty(self.function.ty(it)), b.location)),
                );
                b.intrinsic("nvvm.activemask", &[], b.scalar(Scalar::U32));
                b.terminator("cf.br", &params, &[], &[&self.blocks[&header]]);
                self.latches.extend(sources.into_iter().map(|from| ((from, header), b.block)));
            }
        }
    }

    fn target(&self, from: Block, edge: &Edge) -> &BlockRef<'c, 'b> {
        self.latches.get(&(from, edge.block)).unwrap_or(&self.blocks[&edge.block])
    }

    fn op(
        &self,
        b: Builder<'c, 'b>,
        block: Block,
        op: &OpData,
        platform: &mut impl Platform<'c>,
    ) -> Option<mlir::Value<'c, 'b>> {
        use OpKind::*;
        let function = self.function;
        let x: Vec<_> = op.uses().map(|value| self.values[&value]).collect();
        let (operand, result) =
            (|n: usize| function.ty(op.operands[n]), || function.ty(op.results[0]));
        let math = || Arithmetic::new(b, operand(0), function.fast_math);
        let space = || match operand(0) {
            Type::Ptr(space) => *space,
            other => unreachable!("the verifier rejects a `{other}` as a pointer"),
        };
        let plain = |align, mask: usize| Place { address: x[0], align, mask: x.get(mask).copied() };
        Some(match &op.kind {
            Const(bits) => b.constant_of(result(), &[*bits]),
            Lanes(bits) => b.constant_of(result(), bits),
            Undefined => {
                let poison = b.value("llvm.mlir.poison", &[], &[], b.ty(result()));
                b.value("llvm.freeze", &[poison], &[], poison.r#type())
            }
            Unary(kind) if wide_masks::is_widening(function, op) => {
                vector::opaque(b, math().unary(*kind, x[0]), result())
            }
            Unary(kind) => math().unary(*kind, x[0]),
            Binary(kind @ (BinaryOp::Min | BinaryOp::Max))
                if b.machine == Machine::Cpu
                    && operand(0).lane().is_some_and(Scalar::is_float)
                    && op.operands.iter().all(|&x| function.constant_in_all_lanes(x).is_none()) =>
            {
                math().extreme(*kind, x[0], x[1])
            }
            Binary(kind) => math().binary(*kind, x[0], x[1]),
            Compare(kind) => math().compare(*kind, x[0], x[1]),
            MulAdd => b.intrinsic("fma", &x, b.ty(result())),
            Cast => math().cast(x[0], function.scalar(op.results[0])),
            Bitcast => b.value("arith.bitcast", &x, &[], b.ty(result())),
            Select => b.value("llvm.select", &x, &[], b.ty(result())),
            Permute(positions) => vector::permute(b, x, operand(0), positions),
            Vector(VectorOp::Splat) => vector::splat(b, x[0], result()),
            Vector(VectorOp::Extract) => vector::extract(b, x[0], operand(0), x[1]),
            Vector(VectorOp::MaskBits) => vector::mask_bits(b, x[0], operand(0)),

            Offset => self.offset(b, op, x[0].r#type()),
            ToGeneric if x[0].r#type() == b.ty(result()) => x[0],
            ToGeneric => b.value("llvm.addrspacecast", &x, &[], b.ty(result())),
            Address => b.value("llvm.ptrtoint", &x, &[], b.ty(result())),
            Pointer => b.value("llvm.inttoptr", &x, &[], b.ty(result())),
            Read(align) => plain(*align, 1).read(b, space(), result()),
            Vector(VectorOp::Gather) => {
                self.scattered(b, op, result(), x.get(2)).read(b, space(), result())
            }
            Atomic(kind, ordering) => {
                let data = op.results.first().unwrap_or_else(|| &op.operands[1]);
                let ordering = kind.strongest(*ordering);
                return atomics::atomic(b, *kind, ordering, function.scalar(*data), &x);
            }
            other => {
                match other {
                    Write(align) => plain(*align, 2).write(b, x[1], operand(1)),
                    Vector(VectorOp::Scatter) => {
                        self.scattered(b, op, operand(2), x.get(3)).write(b, x[2], operand(2))
                    }
                    Prefetch => memory::prefetch(b, x[0]),
                    Fence(ordering) => atomics::fence(b, *ordering),
                    Jump => b.terminator("cf.br", &x, &[], &[self.target(block, &op.targets[0])]),
                    Branch => self.branch(b, block, &x, &op.targets[0], &op.targets[1]),
                    Unreachable => b.effect("llvm.unreachable", &[], &[]),
                    _ => return platform.op(b, function, op, &x),
                }
                return None;
            }
        })
    }

    /// The op's first operand plus its second, which may be a vector.
    fn offset(&self, b: Builder<'c, 'b>, op: &OpData, ty: mlir::Type<'c>) -> mlir::Value<'c, 'b> {
        let base =
            self.function.definition(op.operands[0]).filter(|base| base.kind == OpKind::Pointer);
        // To LLVM, what is derived from a null pointer can reach nothing.
        if base.is_some_and(|base| self.function.constant(base.operands[0]) == Some(0)) {
            return b.value("llvm.inttoptr", &[self.values[&op.operands[1]]], &[], ty);
        }
        let (base, (index, size)) =
            (self.values[&op.operands[0]], self.function.as_indices(op.operands[1]));
        let Some(narrow) = self.function.widened(index).filter(|_| ty.is_vector()) else {
            return memory::elements(b, base, self.values[&index], size, ty);
        };
        // A gather takes twice as many indices if they have 32 bits, but only signed ones.
        const MIDDLE: Bits = 1 << 31;
        let signed = Arithmetic::new(b, &self.function.ty(narrow).with_lane(Scalar::I32), false);
        let from_middle =
            signed.binary(BinaryOp::Xor, self.values[&narrow], signed.constant(MIDDLE));
        let middle = memory::element(b, base, b.constant(Scalar::U64, MIDDLE), size);
        memory::elements(b, middle, from_middle, size, ty)
    }

    fn scattered(
        &self,
        b: Builder<'c, 'b>,
        op: &OpData,
        data: &Type,
        mask: Option<&mlir::Value<'c, 'b>>,
    ) -> Place<'c, 'b> {
        let pointers = b.parse_type(&format!("vector<{}x!llvm.ptr>", vector::lanes(data)));
        let address = self.offset(b, op, pointers);
        let mask =
            mask.copied().unwrap_or_else(|| b.constant_of(&data.with_lane(Scalar::Bool), &[1]));
        Place { address, align: data.lane().map_or(1, Scalar::size), mask: Some(mask) }
    }

    fn branch(
        &self,
        b: Builder<'c, 'b>,
        from: Block,
        operands: &[mlir::Value<'c, 'b>],
        then: &Edge,
        other: &Edge,
    ) {
        let sizes = format!("array<i32: 1, {}, {}>", then.arguments.len(), other.arguments.len());
        let mut settings = vec![("operandSegmentSizes", &*sizes)];
        match [then, other].map(|edge| self.function[edge.block].cold) {
            [false, true] => settings.push(("branch_weights", "array<i32: 1048575, 1>")),
            [true, false] if b.machine == Machine::Cpu => {
                settings.push(("branch_weights", "array<i32: 1, 1048575>"))
            }
            _ => {}
        }
        b.terminator(
            "cf.cond_br",
            operands,
            &settings,
            &[self.target(from, then), self.target(from, other)],
        );
    }
}
