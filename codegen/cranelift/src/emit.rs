//! Translates a launch entry to Cranelift's IR: control flow and memory.

use cranelift_codegen::{
    ir::{self as cl, BlockArg, InstBuilder, MemFlagsData, TrapCode, condcodes::IntCC, types},
    isa::TargetFrontendConfig,
};
use cranelift_entity::{EntitySet, SecondaryMap};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use trilby_ir::{stage::MappedPointers, *};
use trilby_lowering::entry::Scratch;

use crate::{
    CallBack,
    arithmetic::{self, scalar_type},
    atomics, packed,
    vector::{Form, Parts},
};

pub(crate) fn function(
    module: &Staged<MappedPointers>,
    call_back: Option<CallBack>,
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

    let mut emitter = Emitter {
        call_back,
        source,
        b,
        blocks,
        values: SecondaryMap::new(),
        scratch: Scratch::EMPTY,
        scratch_base,
        added_base,
        slots,
        as_floats: SecondaryMap::new(),
    };
    for &block in ControlFlow::new(source).order() {
        emitter.block(block);
    }
    emitter.b.seal_all_blocks();
    emitter.b.finalize(target);
    emitter.scratch
}

struct Emitter<'a> {
    call_back: Option<CallBack>,
    source: &'a Function,
    b: FunctionBuilder<'a>,
    blocks: SecondaryMap<Block, Option<cl::Block>>,
    values: SecondaryMap<Value, Parts>,
    scratch: Scratch,
    scratch_base: cl::Value,
    added_base: cl::Value,
    /// Where the parameters are.
    slots: cl::Value,
    /// For some integers, the same bits in a register for floats.
    as_floats: SecondaryMap<Value, Option<cl::Value>>,
}

/// An access that cannot trap, and that need not be aligned.
pub(crate) fn plain() -> MemFlagsData {
    MemFlagsData::new().with_notrap()
}

/// A load of one scalar. A `bool` comes out as 0 or 1, whatever byte unwritten memory holds.
pub(crate) fn load(
    b: &mut FunctionBuilder<'_>,
    scalar: Scalar,
    address: cl::Value,
    offset: i32,
) -> cl::Value {
    let value = b.ins().load(scalar_type(scalar), plain(), address, offset);
    if scalar != Scalar::Bool {
        return value;
    }
    let zero = b.ins().iconst(types::I8, 0);
    b.ins().icmp(IntCC::NotEqual, value, zero)
}

impl Emitter<'_> {
    fn block(&mut self, block: Block) {
        let (source, output) = (self.source, self.blocks[block].expect("it is in the layout"));
        self.b.switch_to_block(output);
        if source[block].cold {
            self.b.set_cold_block(output);
        }
        if block == source.entry() {
            let hot = source
                .layout
                .iter()
                .filter(|&&block| !source[block].cold)
                .flat_map(|&block| &source[block].ops);
            let mut used = EntitySet::new();
            used.extend(hot.flat_map(|&op| source[op].uses()));
            for &param in source.params().iter().filter(|&&param| used.contains(param)) {
                self.values[param] = self.parts(param);
            }
        }
        for &param in source[block].params.iter().filter(|_| block != source.entry()) {
            let Form { part, count, .. } = self.form(param);
            self.values[param] =
                (0..count).map(|_| self.b.append_block_param(output, part)).collect();
        }
        for op in source[block].ops.iter().map(|&op| &source[op]) {
            let x: Vec<Parts> = op.operands.iter().map(|&value| self.parts(value)).collect();
            match &op.targets[..] {
                [] => {}
                [only] => return self.jump(only),
                both => return self.branch(x[0][0], both),
            }
            let has_vectors = op
                .operands
                .iter()
                .chain(&op.results)
                .any(|&value| source.ty(value).lanes().is_some());
            let parts = match has_vectors {
                true => self.vector_op(op, &x),
                false => self.op(op, &x.concat()).into_iter().collect(),
            };
            op.results.first().inspect(|&&result| self.values[result] = parts);
        }
    }

    /// What stands for `value`. A parameter that only cold code needs is loaded there, and so takes no register.
    fn parts(&mut self, value: Value) -> Parts {
        if !self.values[value].is_empty() {
            return self.values[value].clone();
        }
        let position = self.source.params().iter().position(|&param| param == value);
        let (ty, offset) = (
            self.form(value).part,
            position.expect("all else has been defined") * size_of::<Bits>(),
        );
        Parts::from_elem(self.b.ins().load(ty, plain(), self.slots, offset as i32), 1)
    }

    /// Keeps masks on a float's bits, such as `copysign`, in its own registers. Gives the float that `op` is, if it is one.
    fn on_float_bits(&mut self, op: &OpData, x: &[cl::Value]) -> Option<cl::Value> {
        let (source, &result) = (self.source, op.results.first()?);
        match op.kind {
            OpKind::Bitcast if source.scalar(result).is_float() => {
                return self.as_floats[op.operands[0]];
            }
            OpKind::Bitcast if source.scalar(op.operands[0]).is_float() => {
                self.as_floats[result] = Some(x[0])
            }
            OpKind::Binary(kind @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)) => {
                op.operands.iter().find_map(|&operand| self.as_floats[operand])?;
                let float =
                    if source.scalar(result).bits() == 32 { Scalar::F32 } else { Scalar::F64 };
                let [x, y] = [0, 1].map(|side| {
                    let constant = source.constant(op.operands[side]);
                    constant
                        .map(|bits| arithmetic::constant(&mut self.b, float, bits))
                        .or(self.as_floats[op.operands[side]])
                });
                self.as_floats[result] = Some(arithmetic::binary(&mut self.b, kind, float, x?, y?));
            }
            _ => {}
        }
        None
    }

    /// An edge into cold code gets a block of its own, so that the hot path does not compute its arguments.
    fn branch(&mut self, condition: cl::Value, edges: &[Edge]) {
        let is_apart = |edge: &Edge| self.source[edge.block].cold && !edge.arguments.is_empty();
        let apart = [0, 1].map(|side| is_apart(&edges[side]).then(|| self.b.create_block()));
        let [then, otherwise] = [0, 1].map(|side| {
            apart[side].map_or_else(|| self.target(&edges[side]), |block| (block, Vec::new()))
        });
        self.b.ins().brif(condition, then.0, &then.1, otherwise.0, &otherwise.1);
        for (block, edge) in
            apart.into_iter().zip(edges).filter_map(|(block, edge)| Some((block?, edge)))
        {
            self.b.switch_to_block(block);
            self.b.set_cold_block(block);
            self.jump(edge);
        }
    }

    fn jump(&mut self, edge: &Edge) {
        let (block, arguments) = self.target(edge);
        self.b.ins().jump(block, &arguments);
    }

    fn op(&mut self, op: &OpData, x: &[cl::Value]) -> Option<cl::Value> {
        use OpKind::*;
        let [from, to] = self.forms(op).map(|form| form.scalar);
        if let Some(float) = self.on_float_bits(op, x) {
            return Some(float);
        }
        let b = &mut self.b;
        Some(match &op.kind {
            _ if let Some(result) = arithmetic::op(b, &op.kind, [from, to], x) => result,
            Variable(ty) | Shared(ty) => {
                let start = b.ins().iconst(types::I64, self.scratch.reserve(ty) as i64);
                b.ins().iadd(self.scratch_base, start)
            }
            Table(_, bytes) => {
                b.ins().iconst(types::I64, bytes.as_ptr().expose_provenance() as i64)
            }
            Offset => b.ins().iadd(x[0], x[1]),
            ToGeneric | Address | Pointer => x[0],
            SharedSlice => self.added_base,
            // Cranelift has no prefetch instruction, and `poll` and `unroll` mean nothing to a compute function.
            Prefetch | Poll | Unroll(_) => return None,
            Read(_) => load(b, to, x[0], 0),
            Atomic(kind, _) => return atomics::atomic(b, *kind, to, x),
            Host(_) | Check(_) | Message(_) | Emit | Return
                if self.source.kind == FunctionKind::Compute =>
            {
                self.call_back(op, x);
                return None;
            }
            _ => {
                match &op.kind {
                    Write(_) => b.ins().store(plain(), x[1], x[0], 0),
                    Fence(_) => b.ins().fence(),
                    Return => b.ins().return_(&[]),
                    Unreachable => b.ins().trap(TrapCode::unwrap_user(1)),
                    other => unreachable!("a launch entry for the host has no {other:?}"),
                };
                return None;
            }
        })
    }

    /// Has the [`CallBack`] carry out an op of a compute function, or report a check that fails.
    fn call_back(&mut self, op: &OpData, x: &[cl::Value]) {
        let b = &mut self.b;
        let [call, leave, next] = [(); 3].map(|()| b.create_block());
        match op.kind {
            OpKind::Check(_) => b.ins().brif(x[0], next, &[], call, &[]),
            _ => b.ins().jump(call, &[]),
        };
        b.switch_to_block(call);
        let start = self.scratch.reserve(&Type::array(Scalar::U128, x.len() as u64));
        let start = b.ins().iconst(types::I64, start as i64);
        let (operands, zero) =
            (b.ins().iadd(self.scratch_base, start), b.ins().iconst(types::I64, 0));
        for (offset, &value) in (0..).step_by(size_of::<Bits>()).zip(x) {
            for (part, offset) in [(zero, offset), (zero, offset + 8), (value, offset)] {
                b.ins().store(plain(), part, operands, offset);
            }
        }
        let mut signature = cl::Signature::new(b.func.signature.call_conv);
        signature.params = vec![cl::AbiParam::new(types::I64); 3];
        signature.returns.push(cl::AbiParam::new(types::I8));
        let signature = b.import_signature(signature);
        let call_back = self.call_back.expect("a compute function is given one");
        let [callee, place] = [call_back as *const u8, std::ptr::from_ref(op).cast()]
            .map(|pointer| b.ins().iconst(types::I64, pointer.expose_provenance() as i64));
        let called = b.ins().call_indirect(signature, callee, &[self.added_base, place, operands]);
        let goes_on = b.inst_results(called)[0];
        b.ins().brif(goes_on, next, &[], leave, &[]);
        b.switch_to_block(leave);
        b.ins().return_(&[]);
        b.switch_to_block(next);
        if op.kind == OpKind::Return {
            b.ins().return_(&[]);
        }
    }

    fn vector_op(&mut self, op: &OpData, x: &[Parts]) -> Parts {
        use {OpKind::*, VectorOp::*};
        let (source, [from, to]) = (self.source, self.forms(op));
        let forms: Vec<Form> = op.operands.iter().map(|&value| self.form(value)).collect();
        let uniform = op.operands.get(1).and_then(|&second| self.uniform(second));
        let address = |b: &mut FunctionBuilder<'_>, lane: usize| {
            let offset = match source.constant_lanes(op.operands[1]) {
                Some(offsets) => arithmetic::constant(b, Scalar::U64, offsets[lane]),
                None => {
                    let (indices, size) = source.as_indices(op.operands[1]);
                    let indices = source.widened(indices).unwrap_or(indices);
                    let form = Form::of(source.ty(indices));
                    let index = form.lane(b, &self.values[indices], lane);
                    let (index, size) = (
                        arithmetic::cast(b, form.scalar, Scalar::U64, index),
                        b.ins().iconst(types::I64, size as i64),
                    );
                    b.ins().imul(index, size)
                }
            };
            b.ins().iadd(x[0][0], offset)
        };
        let (b, one) = (&mut self.b, |value| Parts::from_elem(value, 1));
        match (&op.kind, x) {
            (Lanes(bits), _) => to.constant(b, |lane| bits[lane]),
            (Undefined, _) => to.constant(b, |_| 0),
            (Permute(positions), _) => to.permute(b, from, &x.concat(), positions),
            (Vector(Splat), _) => to.splat(b, x[0][0]),
            (Vector(MaskBits), _) => one(from.mask_bits(b, &x[0])),
            (Vector(Extract), _) => one(match source.constant(op.operands[1]) {
                Some(lane) => from.lane(b, &x[0], lane as usize % (from.count * from.each())),
                None => from.extract(b, &x[0], x[1][0]),
            }),
            (Read(_), [pointer]) => to.read(b, pointer[0]),
            (Write(_), [pointer, parts]) => {
                forms[1].write(b, pointer[0], parts);
                Parts::new()
            }
            (Vector(Gather), [_, _]) => to.build(b, |b, lane| {
                let address = address(b, lane);
                load(b, to.scalar, address, 0)
            }),
            (Vector(Scatter), [_, _, parts]) => {
                for lane in 0..forms[2].count * forms[2].each() {
                    let (address, value) = (address(b, lane), forms[2].lane(b, parts, lane));
                    b.ins().store(plain(), value, address, 0);
                }
                Parts::new()
            }
            (kind, _) => packed::op(b, kind, [from, to], x, uniform).unwrap_or_else(|| {
                to.build(b, |b, lane| {
                    let own: Parts =
                        forms.iter().zip(x).map(|(form, x)| form.lane(b, x, lane)).collect();
                    let result = arithmetic::op(b, kind, [from.scalar, to.scalar], &own);
                    result.expect("an entry for Cranelift has no access under a mask")
                })
            }),
        }
    }

    /// The scalar that all lanes of `vector` are, if that is plain to see.
    fn uniform(&mut self, vector: Value) -> Option<cl::Value> {
        let op = self.source.definition(vector)?;
        if op.kind == VectorOp::Splat.into() {
            return Some(self.parts(op.operands[0])[0]);
        }
        let bits = self.source.constant_in_all_lanes(vector)?;
        Some(arithmetic::constant(&mut self.b, self.source.scalar(vector), bits))
    }

    fn target(&mut self, target: &Edge) -> (cl::Block, Vec<BlockArg>) {
        let arguments = target
            .arguments
            .iter()
            .flat_map(|&value| self.parts(value))
            .map(BlockArg::from)
            .collect();
        (self.blocks[target.block].expect("the verifier checks targets"), arguments)
    }

    fn form(&self, value: Value) -> Form {
        Form::of(self.source.ty(value))
    }

    /// The forms of the op's first operand and of its result.
    fn forms(&self, op: &OpData) -> [Form; 2] {
        let or_index =
            |value: Option<&Value>| value.map_or(Form::of(&Type::INDEX), |&value| self.form(value));
        [op.operands.first(), op.results.first()].map(or_index)
    }
}
