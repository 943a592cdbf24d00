//! Builds the `gpu.module` of a launch entry: its signature and the GPU's own ops.

use melior::{
    Context,
    ir::{self as mlir, Region, RegionLike, operation::OperationMutLike},
};

use trilby_ir::{stage::MappedPointers, *};
use trilby_lowering::{Features, TensorMap, VECTOR_BYTES, entry, may_meet_in_different_rounds};
use trilby_runtime::Kernel;

use crate::{
    Request,
    blocks::{self, Platform},
    build::{Builder, location_of},
    lines::Frames,
    memory::{self, Globals},
    tensor::Tensors,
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
    let gpu = Builder {
        context,
        block: contents.append_block(mlir::Block::new(&[])),
        location,
        machine: Machine::Cuda,
    };
    let aligns_barriers = !may_meet_in_different_rounds(&request.variant.ssa);
    let mut platform = Gpu { globals: Globals::new(gpu, function), aligns_barriers };
    let tensors = Tensors::new(request, function);
    blocks::emit(gpu, function, &body, &mut platform, Some(&tensors), |at| {
        location_of(context, frames, at)
    });
    let dynamic_memory = platform.globals.reserved;

    let types: Vec<String> =
        function.params().iter().map(|&param| gpu.spelling(function.ty(param))).collect();
    let mut attributes = parameter_attributes(gpu, request.kernel, &request.variant.aligned);
    // The tensor maps come last.
    let map = in_place(gpu, &Type::array(Scalar::U64, TensorMap::WORDS as u64), TensorMap::ALIGN);
    let added = function.params()[attributes.len()..].iter().map(|&param| function.ty(param));
    attributes.extend(
        added.map(|ty| if *ty == Type::Ptr(Space::Argument) { map.clone() } else { "{}".into() }),
    );
    let parameter_attributes = format!("[{}]", attributes.join(", "));
    let mut settings = vec![
        ("sym_name", format!("\"{symbol}\"")),
        ("function_type", format!("({}) -> ()", types.join(", "))),
        ("gpu.kernel", "unit".into()),
    ];
    if let Some([x, y, z]) = request.variant.local.map(entry::gpu_shape) {
        settings.push(("known_block_size", format!("array<i32: {x}, {y}, {z}>")));
    }
    if tensors.passes_registers() {
        settings.push(("nvvm.minctasm", "1 : i32".into()));
    }
    let settings: Vec<_> = settings.iter().map(|(name, value)| (*name, &**value)).collect();
    gpu.append(gpu.op("gpu.func", &[], &settings).add_regions([body]));

    let mut module = mlir::Module::new(location);
    module.as_operation_mut().set_attribute("gpu.container_module", mlir::Attribute::unit(context));
    let top = Builder { block: module.body(), ..gpu };
    let targets = format!("[{}]", request.target.attribute(level, tensors.is_specific));
    top.append(
        top.op("gpu.module", &[], &[("sym_name", "\"kernels\""), ("targets", &targets)])
            .add_regions([contents]),
    );
    Emitted { module, symbol, dynamic_memory, parameter_attributes }
}

/// The attributes of the entry's parameters that stand for the kernel's own.
fn parameter_attributes(b: Builder<'_, '_>, kernel: &Kernel, aligned: &[bool]) -> Vec<String> {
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
            Type::Ref(data) => vec![in_place(b, data, data.align())],
            _ => vec!["{}".into()],
        });
    attributes.collect()
}

/// The attributes of a pointer to an argument that the kernel reads where the launch has put it.
fn in_place(b: Builder<'_, '_>, data: &Type, align: u64) -> String {
    let bytes = b.spelling(&memory::bytes_of(data));
    format!("{{llvm.byval = {bytes}, llvm.align = {align} : i64, nvvm.grid_constant}}")
}

struct Gpu<'c, 'm> {
    globals: Globals<'c, 'm>,
    /// Whether a warp's lanes come to each barrier together, which PTX's usual one demands.
    aligns_barriers: bool,
}

/// The ops that are the GPU's own.
impl<'c: 'm, 'm> Platform<'c> for Gpu<'c, 'm> {
    fn op<'b>(
        &mut self,
        b: Builder<'c, 'b>,
        function: &Function,
        op: &OpData,
        x: &[mlir::Value<'c, 'b>],
    ) -> Option<mlir::Value<'c, 'b>>
    where
        'c: 'b,
    {
        use OpKind::*;
        Some(match &op.kind {
            Query(query, axis) => hardware_id(b, *query, *axis),
            Variable(ty) => memory::variable(b, ty),
            Shared(ty) => self.globals.shared(b, ty),
            SharedSlice => self.globals.dynamic_at(b, self.globals.reserved),
            Table(ty, bytes) => self.globals.table(b, ty, bytes),
            Ptx(code) => return inline_ptx(b, function, op, code, x),
            Warp(kind) => {
                let (all, last) =
                    (b.constant(Scalar::U32, u32::MAX.into()), b.constant(Scalar::U32, 31));
                let ty = b.scalar(Scalar::U32);
                match kind {
                    WarpOp::Shuffle => {
                        b.intrinsic("nvvm.shfl.sync.idx.i32", &[all, x[0], x[1], last], ty)
                    }
                    WarpOp::Ballot => b.intrinsic("nvvm.vote.ballot.sync", &[all, x[0]], ty),
                }
            }
            Barrier if self.aligns_barriers => return b.append(b.op("gpu.barrier", &[], &[])),
            Barrier => {
                let number = b.constant(Scalar::U32, 0);
                return b.intrinsic_giving("nvvm.barrier.cta.sync.all", &[number], &[]).pop();
            }
            Return => return b.append(b.op("gpu.return", &[], &[])),
            other => unreachable!("a launch entry for the GPU has no {other:?}"),
        })
    }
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
    let results: Vec<_> = op.results.iter().map(|&result| function.scalar(result)).collect();
    b.assembly(code, inputs, &registers.join(","), &results).pop()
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
