//! Builds the `gpu.module` of a launch entry: its signature, its blocks, and the GPU's own ops.

use melior::{
    Context,
    ir::{
        self as mlir, BlockLike, BlockRef, Region, RegionLike, ValueLike,
        operation::OperationMutLike,
    },
};
use rustc_hash::FxHashMap;
use trilby_backend_api::Kernel;
use trilby_ir::{stage::MappedPointers, *};
use trilby_lowering::{Features, VECTOR_BYTES, launch};

use crate::{
    Request,
    arithmetic::Arithmetic,
    build::{Builder, location_of, spelling},
    lines::Frames,
    memory::{self, Globals},
};

pub(crate) struct Emitted<'c> {
    pub module: mlir::Module<'c>,
    pub symbol: String,
    pub dynamic_memory: u64,
    /// To be set once the function is an `llvm.func`, since the conversion would drop `byval`.
    pub parameter_attributes: String,
}

/// `level` is how much LLVM is to optimise the module.
pub(crate) fn emit<'c>(
    context: &'c Context,
    request: &Request<'_>,
    entry: &Staged<MappedPointers>,
    frames: &Frames<'_>,
    level: u8,
) -> Emitted<'c> {
    let _span = tracing::debug_span!("pass", name = "to_mlir").entered();
    let function = entry.entry();
    let location = location_of(context, frames, &function.location);
    let ascii = function.name.as_str().replace(|c: char| !c.is_ascii(), "_");
    let symbol = format!("trilby_{ascii}");

    let (contents, body) = (Region::new(), Region::new());
    let gpu = Builder { context, block: contents.append_block(mlir::Block::new(&[])), location };
    let mut globals = Globals::new(gpu, function);
    Emitter::new(gpu, function, &body).run(&mut globals, frames);
    let dynamic_memory = globals.reserved;

    let types: Vec<String> =
        function.params().iter().map(|&param| spelling(function.ty(param))).collect();
    let mut attributes = parameter_attributes(request.kernel, &request.variant.aligned);
    attributes.resize(types.len(), "{}".into());
    let parameter_attributes = format!("[{}]", attributes.join(", "));
    let mut settings = vec![
        ("sym_name", format!("\"{symbol}\"")),
        ("function_type", format!("({}) -> ()", types.join(", "))),
        ("gpu.kernel", "unit".into()),
    ];
    if let Some([x, y, z]) = request.variant.local.map(launch::gpu_shape) {
        settings.push(("known_block_size", format!("array<i32: {x}, {y}, {z}>")));
    }
    let settings: Vec<_> = settings.iter().map(|(name, value)| (*name, &**value)).collect();
    gpu.append(gpu.op("gpu.func", &[], &settings).add_regions([body]));

    let mut module = mlir::Module::new(location);
    module.as_operation_mut().set_attribute("gpu.container_module", mlir::Attribute::unit(context));
    let top = Builder { context, block: module.body(), location };
    let targets = format!("[{}]", request.target.attribute(level));
    top.append(
        top.op("gpu.module", &[], &[("sym_name", "\"kernels\""), ("targets", &targets)])
            .add_regions([contents]),
    );
    Emitted { module, symbol, dynamic_memory, parameter_attributes }
}

/// The attributes of the entry's parameters that stand for the kernel's own.
fn parameter_attributes(kernel: &Kernel, aligned: &[bool]) -> Vec<String> {
    // `noalias` would let LLVM move an access to a written buffer across a barrier or a fence.
    let Features { barriers, warps, atomics, .. } = *kernel.features();
    let communicates = barriers || warps || atomics;
    let source = kernel.ssa().entry();
    let params = source.params().iter().map(|&param| source.ty(param));
    let attributes =
        params.zip(kernel.accesses()).zip(aligned).flat_map(|((ty, access), &aligned)| match ty {
            Type::Slice(_) => {
                let all = [
                    // LLVM 22 crashes on an atomic load from a buffer that it knows to be constant.
                    ((!access.writes || !communicates) && !access.atomically)
                        .then(|| "llvm.noalias".into()),
                    (!access.writes).then(|| "llvm.readonly".into()),
                    aligned.then(|| format!("llvm.align = {VECTOR_BYTES} : i64")),
                ];
                vec![
                    format!(
                        "{{{}}}",
                        all.into_iter().flatten().collect::<Vec<String>>().join(", ")
                    ),
                    "{}".into(),
                ]
            }
            Type::Ref(data) => {
                let (bytes, align) = (spelling(&memory::bytes_of(data)), data.align());
                vec![format!(
                    "{{llvm.byval = {bytes}, llvm.align = {align} : i64, nvvm.grid_constant}}"
                )]
            }
            _ => vec!["{}".into()],
        });
    attributes.collect()
}

struct Emitter<'c, 'b> {
    context: &'c Context,
    function: &'b Function,
    blocks: FxHashMap<Block, BlockRef<'c, 'b>>,
    values: FxHashMap<Value, mlir::Value<'c, 'b>>,
}

impl<'c: 'b, 'b> Emitter<'c, 'b> {
    fn new(types: Builder<'c, 'b>, function: &'b Function, body: &'b Region<'c>) -> Self {
        let (mut blocks, mut values) = (FxHashMap::default(), FxHashMap::default());
        for &block in &function.layout {
            let output = body.append_block(mlir::Block::new(&[]));
            for &param in &function[block].params {
                values.insert(
                    param,
                    output.add_argument(types.ty(function.ty(param)), types.location),
                );
            }
            blocks.insert(block, output);
        }
        Self { context: types.context, function, blocks, values }
    }

    fn run(mut self, globals: &mut Globals<'c, '_>, frames: &Frames<'_>) {
        let function = self.function;
        for &block in ControlFlow::new(function).order() {
            for op in function[block].ops.iter().map(|&op| &function[op]) {
                let location = location_of(self.context, frames, &op.location);
                let b = Builder { context: self.context, block: self.blocks[&block], location };
                if let Some(value) = self.op(b, op, globals) {
                    self.values.insert(op.results[0], value);
                }
            }
        }
    }

    fn op(
        &self,
        b: Builder<'c, 'b>,
        op: &OpData,
        globals: &mut Globals<'c, '_>,
    ) -> Option<mlir::Value<'c, 'b>> {
        use OpKind::*;
        let function = self.function;
        let x: Vec<_> = op.uses().map(|value| self.values[&value]).collect();
        let (operand, result) =
            (|n: usize| function.ty(op.operands[n]), || function.ty(op.results[0]));
        let to = || function.scalar(op.results[0]);
        let math = || Arithmetic {
            b,
            scalar: function.scalar(op.operands[0]),
            fast_math: function.fast_math,
        };
        Some(match &op.kind {
            Const(bits) => b.constant(to(), *bits),
            Undefined => {
                let poison = b.value("llvm.mlir.poison", &[], &[], b.ty(result()));
                b.value("llvm.freeze", &[poison], &[], poison.r#type())
            }
            Unary(kind) => math().unary(*kind, x[0]),
            Binary(kind) => math().binary(*kind, x[0], x[1]),
            Compare(kind) => math().compare(*kind, x[0], x[1]),
            MulAdd => b.intrinsic("fma", &x, b.ty(result())),
            Cast => math().cast(x[0], to()),
            Bitcast => b.value("arith.bitcast", &x, &[], b.ty(result())),
            Select => b.value("llvm.select", &x, &[], b.ty(result())),
            Query(query, axis) => hardware_id(b, *query, *axis),

            Variable(ty) => memory::variable(b, ty),
            Shared(ty) => globals.shared(b, ty),
            SharedSlice => globals.dynamic_at(b, globals.reserved),
            Ptx(code) => return inline_ptx(b, function, op, code, &x),
            Table(ty, bytes) => globals.table(b, ty, bytes),
            Offset => match scaled(function, op.operands[1]) {
                Some((index, size)) => memory::element(b, x[0], self.values[&index], size),
                None => memory::element(b, x[0], x[1], 1),
            },
            ToGeneric if x[0].r#type() == b.ty(result()) => x[0],
            ToGeneric => b.value("llvm.addrspacecast", &x, &[], b.ty(result())),
            Address => b.value("llvm.ptrtoint", &x, &[], b.ty(result())),
            Read(align) => {
                let Type::Ptr(space) = operand(0) else {
                    unreachable!("the verifier asks for a pointer")
                };
                memory::read(b, x[0], *space, *align, result())
            }
            Atomic(kind, ordering) => {
                let data = op.results.first().unwrap_or_else(|| &op.operands[1]);
                return memory::atomic(b, *kind, *ordering, function.scalar(*data), &x);
            }
            Warp(kind) => {
                let (all, last) =
                    (b.constant(Scalar::U32, u32::MAX.into()), b.constant(Scalar::U32, 31));
                match kind {
                    WarpOp::Shuffle => b.intrinsic(
                        "nvvm.shfl.sync.idx.i32",
                        &[all, x[0], x[1], last],
                        b.ty(result()),
                    ),
                    WarpOp::Ballot => {
                        b.intrinsic("nvvm.vote.ballot.sync", &[all, x[0]], b.ty(result()))
                    }
                }
            }
            other => {
                match other {
                    Write(align) => memory::write(b, x[0], *align, x[1], operand(1)),
                    Fence(ordering) => memory::fence(b, *ordering),
                    Barrier => b.effect("gpu.barrier", &[], &[]),
                    Jump => b.terminator("cf.br", &x, &[], &[&self.blocks[&op.targets[0].block]]),
                    Branch => self.branch(b, &x, &op.targets[0], &op.targets[1]),
                    Return => b.effect("gpu.return", &[], &[]),
                    Unreachable => b.effect("llvm.unreachable", &[], &[]),
                    _ => unreachable!("a launch entry for the GPU has no {other:?}"),
                }
                return None;
            }
        })
    }

    fn branch(
        &self,
        b: Builder<'c, 'b>,
        operands: &[mlir::Value<'c, 'b>],
        then: &Target,
        other: &Target,
    ) {
        let sizes = format!("array<i32: 1, {}, {}>", then.arguments.len(), other.arguments.len());
        let mut settings = vec![("operandSegmentSizes", &*sizes)];
        if self.function[other.block].cold && !self.function[then.block].cold {
            settings.push(("branch_weights", "array<i32: 1048575, 1>"));
        }
        b.terminator(
            "cf.cond_br",
            operands,
            &settings,
            &[&self.blocks[&then.block], &self.blocks[&other.block]],
        );
    }
}

/// The index and the size of an element, if `bytes` is their product.
fn scaled(function: &Function, bytes: Value) -> Option<(Value, u64)> {
    let product =
        function.definition(bytes).filter(|op| op.kind == OpKind::Binary(BinaryOp::Mul))?;
    let size = function.constant(product.operands[1]).filter(|&size| size <= u32::MAX.into())?;
    Some((product.operands[0], size as u64))
}

fn inline_ptx<'c: 'b, 'b>(
    b: Builder<'c, 'b>,
    function: &Function,
    op: &OpData,
    code: &str,
    inputs: &[mlir::Value<'c, 'b>],
) -> Option<mlir::Value<'c, 'b>> {
    let register = |&value: &Value| match function.scalar(value) {
        Scalar::F32 => "f",
        Scalar::F64 => "d",
        Scalar::I16 | Scalar::U16 => "h",
        Scalar::I32 | Scalar::U32 => "r",
        _ => "l",
    };
    let outputs = op.results.iter().map(|result| format!("={}", register(result)));
    let registers: Vec<String> =
        outputs.chain(op.operands.iter().map(|input| register(input).into())).collect();
    let constraints = format!("\"{}\"", registers.join(","));
    let text = (
        mlir::Identifier::new(b.context, "asm_string"),
        mlir::attribute::StringAttribute::new(b.context, code).into(),
    );
    let results: Vec<_> = op.results.iter().map(|&result| b.ty(function.ty(result))).collect();
    let asm = b.op(
        "llvm.inline_asm",
        inputs,
        &[("constraints", &constraints), ("has_side_effects", "unit")],
    );
    b.append(asm.add_attributes(&[text]).add_results(&results))
}

fn hardware_id<'c: 'b, 'b>(b: Builder<'c, 'b>, query: Query, axis: Axis) -> mlir::Value<'c, 'b> {
    let (name, bound) = match query {
        Query::LocalId => ("gpu.thread_id", None),
        Query::GroupSize => ("gpu.block_dim", None),
        Query::GroupId => ("gpu.block_id", Some(("upper_bound", "2147483647 : index"))),
        other => unreachable!("a launch entry for the GPU does not ask for `{other}`"),
    };
    let dimension = format!("#gpu<dim {axis}>");
    let settings: Vec<_> = [("dimension", &*dimension)].into_iter().chain(bound).collect();
    let index = b.value(name, &[], &settings, b.parse_type("index"));
    b.value("arith.index_castui", &[index], &[], b.scalar(Scalar::U64))
}
