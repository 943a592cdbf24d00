//! Translates a launch entry to Cranelift's IR: control flow and memory.
//! Variables and group memory live in scratch memory, since a thread's stack may be too small.

use cranelift_codegen::{
    ir::{
        self as cl, AtomicRmwOp, BlockArg, InstBuilder, MemFlagsData, TrapCode, condcodes::IntCC,
        types,
    },
    isa::TargetFrontendConfig,
};
use cranelift_entity::SecondaryMap;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use trilby_ir::{stage::MappedPointers, *};

use crate::arithmetic::{self, scalar_type};

/// The memory that the function needs for itself.
#[derive(Clone, Copy)]
pub(crate) struct Scratch {
    pub size: u64,
    pub align: u64,
}

pub(crate) fn function(
    module: &Staged<MappedPointers>,
    output: &mut cl::Function,
    target: TargetFrontendConfig,
) -> Scratch {
    let source = module.entry();
    let mut context = FunctionBuilderContext::new();
    let mut b = FunctionBuilder::new(output, &mut context);
    let mut blocks = SecondaryMap::new();
    source.layout.iter().for_each(|&block| blocks[block] = Some(b.create_block()));
    let entry = blocks[source.entry()].expect("the entry is in the layout");
    b.append_block_params_for_function_params(entry);
    let &[slots, scratch_base, added_base] = b.block_params(entry) else {
        unreachable!("there are three parameters")
    };

    let scratch = Scratch { size: 0, align: 1 };
    let mut emitter = Emitter {
        source,
        b,
        blocks,
        values: SecondaryMap::new(),
        scratch,
        scratch_base,
        added_base,
    };
    for &block in ControlFlow::new(source).order() {
        emitter.block(block, slots);
    }
    emitter.b.seal_all_blocks();
    emitter.b.finalize(target);
    emitter.scratch
}

struct Emitter<'a> {
    source: &'a Function,
    b: FunctionBuilder<'a>,
    blocks: SecondaryMap<Block, Option<cl::Block>>,
    values: SecondaryMap<Value, Option<cl::Value>>,
    scratch: Scratch,
    scratch_base: cl::Value,
    added_base: cl::Value,
}

/// An access that cannot trap, and that need not be aligned.
fn plain() -> MemFlagsData {
    MemFlagsData::new().with_notrap()
}

impl Emitter<'_> {
    fn block(&mut self, block: Block, slots: cl::Value) {
        let (source, output) = (self.source, self.blocks[block].expect("it is in the layout"));
        self.b.switch_to_block(output);
        if source[block].cold {
            self.b.set_cold_block(output);
        }
        for (position, &param) in source[block].params.iter().enumerate() {
            let ty = self.ty(param);
            self.values[param] = Some(if block == source.entry() {
                self.b.ins().load(ty, plain(), slots, (position * size_of::<Bits>()) as i32)
            } else {
                self.b.append_block_param(output, ty)
            });
        }
        for op in source[block].ops.iter().map(|&op| &source[op]) {
            if let (Some(value), Some(&result)) = (self.op(op), op.results.first()) {
                self.values[result] = Some(value);
            }
        }
    }

    fn op(&mut self, op: &OpData) -> Option<cl::Value> {
        use OpKind::*;
        let x: Vec<cl::Value> = op.operands.iter().map(|&value| self.value(value)).collect();
        let scalar = |value: Value| self.source.ty(value).as_scalar().unwrap_or(Scalar::U64);
        let from = op.operands.first().map_or(Scalar::U64, |&value| scalar(value));
        let to = op.results.first().map_or(Scalar::U64, |&value| scalar(value));
        let targets: Vec<_> = op.targets.iter().map(|target| self.target(target)).collect();
        let b = &mut self.b;
        Some(match &op.kind {
            Const(bits) => arithmetic::constant(b, to, *bits),
            Undefined => arithmetic::constant(b, to, 0),
            Unary(kind) => arithmetic::unary(b, *kind, from, x[0]),
            Binary(kind) => arithmetic::binary(b, *kind, from, x[0], x[1]),
            Compare(kind) => arithmetic::compare(b, *kind, from, x[0], x[1]),
            MulAdd => b.ins().fma(x[0], x[1], x[2]),
            Cast => arithmetic::cast(b, from, to, x[0]),
            Bitcast => arithmetic::bitcast(b, to, x[0]),
            Select => arithmetic::select(b, x[0], x[1], x[2]),

            Variable(ty) | Shared(ty) => {
                let start = self.scratch.size.next_multiple_of(ty.align());
                self.scratch =
                    Scratch { size: start + ty.size(), align: self.scratch.align.max(ty.align()) };
                let start = b.ins().iconst(types::I64, start as i64);
                b.ins().iadd(self.scratch_base, start)
            }
            Table(_, bytes) => {
                b.ins().iconst(types::I64, bytes.as_ptr().expose_provenance() as i64)
            }
            Offset => b.ins().iadd(x[0], x[1]),
            ToGeneric | Address => x[0],
            SharedSlice => self.added_base,
            Read(_) => b.ins().load(scalar_type(to), plain(), x[0], 0),
            Atomic(kind, _) => return self.atomic(*kind, to, &x),
            _ => {
                match &op.kind {
                    Write(_) => b.ins().store(plain(), x[1], x[0], 0),
                    Fence(_) => b.ins().fence(),
                    Jump => b.ins().jump(targets[0].0, &targets[0].1),
                    Branch => {
                        b.ins().brif(x[0], targets[0].0, &targets[0].1, targets[1].0, &targets[1].1)
                    }
                    Return => b.ins().return_(&[]),
                    Unreachable => b.ins().trap(TrapCode::unwrap_user(1)),
                    other => unreachable!("a launch entry for the host has no {other:?}"),
                };
                return None;
            }
        })
    }

    /// Cranelift's atomics are sequentially consistent, which every ordering allows.
    fn atomic(
        &mut self,
        op: AtomicOp,
        scalar: Scalar,
        operands: &[cl::Value],
    ) -> Option<cl::Value> {
        let b = &mut self.b;
        let (address, ty, flags) =
            (operands[0], scalar_type(scalar).as_int(), MemFlagsData::trusted());
        let as_integer = |&value: &cl::Value| arithmetic::to_integer(b, value);
        let x: Vec<cl::Value> = operands[1..].iter().map(as_integer).collect();
        let mut update = |op| b.ins().atomic_rmw(ty, flags, op, address, x[0]);
        let old = match op {
            AtomicOp::Swap => update(AtomicRmwOp::Xchg),
            AtomicOp::And => update(AtomicRmwOp::And),
            AtomicOp::Or => update(AtomicRmwOp::Or),
            AtomicOp::Xor => update(AtomicRmwOp::Xor),
            AtomicOp::Min => {
                update(if scalar.is_signed() { AtomicRmwOp::Smin } else { AtomicRmwOp::Umin })
            }
            AtomicOp::Max => {
                update(if scalar.is_signed() { AtomicRmwOp::Smax } else { AtomicRmwOp::Umax })
            }
            AtomicOp::Add if scalar.is_integer() => update(AtomicRmwOp::Add),
            AtomicOp::Add => {
                let (retry, done) = (b.create_block(), b.create_block());
                b.ins().jump(retry, &[]);
                b.switch_to_block(retry);
                let old = b.ins().atomic_load(ty, flags, address);
                let before = arithmetic::bitcast(b, scalar, old);
                let sum = b.ins().fadd(before, operands[1]);
                let new = arithmetic::to_integer(b, sum);
                let seen = b.ins().atomic_cas(flags, address, old, new);
                let stored = b.ins().icmp(IntCC::Equal, seen, old);
                b.ins().brif(stored, done, &[], retry, &[]);
                b.switch_to_block(done);
                old
            }
            AtomicOp::CompareExchange => b.ins().atomic_cas(flags, address, x[0], x[1]),
            AtomicOp::Load => b.ins().atomic_load(ty, flags, address),
            AtomicOp::Store => {
                b.ins().atomic_store(flags, x[0], address);
                return None;
            }
        };
        Some(arithmetic::bitcast(b, scalar, old))
    }

    fn target(&self, target: &Target) -> (cl::Block, Vec<BlockArg>) {
        let arguments = target.arguments.iter().map(|&value| self.value(value).into()).collect();
        (self.blocks[target.block].expect("the verifier checks targets"), arguments)
    }

    fn value(&self, value: Value) -> cl::Value {
        self.values[value].expect("in reverse postorder, definitions come first")
    }

    fn ty(&self, value: Value) -> cl::Type {
        self.source.ty(value).as_scalar().map_or(types::I64, scalar_type)
    }
}
