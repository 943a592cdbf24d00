//! Builds the module of a launch entry for the host: the entry, and a function that calls it with
//! its parameters from an array of 16-byte slots.

use melior::{
    Context,
    ir::{self as mlir, BlockLike, Region, RegionLike},
};
use trilby_ir::*;
use trilby_lowering::{Param, entry::Scratch};
use trilby_ptx::lines::Frames;

use crate::{
    blocks::{self, Platform},
    build::{Builder, location_of},
    memory::{self, Globals, Place},
};

/// The function that takes the slots, the scratch memory and the group memory that a dispatch adds.
pub(crate) const SYMBOL: &str = "trilby_run";

/// The most memory that is put on the stack, where LLVM can turn it into values.
const MAX_STACK_BYTES: u64 = 2 << 10;
const POINTER: Type = Type::Ptr(Space::Generic);

/// The ops have their places in the source only if there are `frames`.
pub(crate) fn emit<'c>(
    context: &'c Context,
    params: &[Param],
    mut function: Function,
    frames: Option<&Frames<'_>>,
) -> (mlir::Module<'c>, Scratch) {
    let _span = tracing::debug_span!("pass", name = "to_mlir").entered();
    let unknown = mlir::Location::unknown(context);
    let locate = |at: &Location| frames.map_or(unknown, |frames| location_of(context, frames, at));
    let location = locate(&function.location);
    [POINTER; 2].into_iter().for_each(|ty| _ = function.add_param(function.entry(), ty));
    let (module, body) = (mlir::Module::new(location), Region::new());
    let top = Builder { context, block: module.body(), location, machine: Machine::Cpu };
    let mut host = Host { globals: Globals::new(top), scratch: Scratch::EMPTY, stack: 0 };
    blocks::emit(top, &function, &body, &mut host, None, locate);

    let types: Vec<Type> =
        function.params().iter().map(|&param| function.ty(param).clone()).collect();
    let mut attributes = Vec::from_iter(params.iter().map(attributes_of));
    let scratch = format!("{{llvm.noalias, llvm.align = {} : i64}}", host.scratch.align);
    attributes.extend([&*scratch, "{llvm.noalias}"]);
    let name =
        format!("trilby_{}_entry", function.name.as_str().replace(|c: char| !c.is_ascii(), "_"));
    let settings = [
        ("arg_attrs", &*format!("[{}]", attributes.join(", "))),
        ("linkage", "#llvm.linkage<internal>"),
    ];
    define(top, &name, &types, &settings, body);
    define(top, SYMBOL, &[POINTER; 3], &[], caller(top, &name, &types));
    let scratch = host.scratch;
    (module, scratch)
}

/// Neither function is inlined: a copy would be compiled too, and would lose its `noalias`.
fn define<'c>(
    top: Builder<'c, '_>,
    name: &str,
    types: &[Type],
    more: &[(&str, &str)],
    body: Region<'c>,
) {
    let types: Vec<String> = types.iter().map(|ty| top.spelling(ty)).collect();
    let (name, ty) = (format!("\"{name}\""), format!("!llvm.func<void ({})>", types.join(", ")));
    let settings = [
        ("sym_name", &*name),
        ("function_type", &ty),
        ("no_inline", "unit"),
        ("no_unwind", "unit"),
        ("passthrough", r#"[["probe-stack", "inline-asm"]]"#),
        // Without a frame pointer LLVM cannot align the vectors that it spills.
        ("frame_pointer", "#llvm.framePointerKind<all>"),
    ];
    top.append(top.op("llvm.func", &[], &[&settings, more].concat()).add_regions([body]));
}

fn caller<'c>(top: Builder<'c, '_>, callee: &str, types: &[Type]) -> Region<'c> {
    let body = Region::new();
    let b = Builder { block: body.append_block(mlir::Block::new(&[])), ..top };
    let [slots, memory @ ..] = [(); 3].map(|()| b.block.add_argument(b.ty(&POINTER), b.location));
    let load = |(number, ty): (Bits, &Type)| {
        let address =
            memory::element(b, slots, b.constant(Scalar::U64, number), size_of::<Bits>() as u64);
        Place { address, align: ty.align(), mask: None }.read(b, Space::Argument, ty)
    };
    let arguments: Vec<_> = (0..).zip(&types[..types.len() - 2]).map(load).chain(memory).collect();
    let (callee, sizes) = (format!("@\"{callee}\""), format!("array<i32: {}, 0>", arguments.len()));
    let settings =
        [("callee", &*callee), ("operandSegmentSizes", &sizes), ("op_bundle_sizes", "array<i32>")];
    b.effect("llvm.call", &arguments, &settings);
    b.effect("llvm.return", &[], &[]);
    body
}

fn attributes_of(param: &Param) -> &'static str {
    match param {
        Param::Buffer { is_restrict: true, .. } | Param::Aggregate { .. } => "{llvm.noalias}",
        _ => "{}",
    }
}

struct Host<'c, 'm> {
    globals: Globals<'c, 'm>,
    scratch: Scratch,
    stack: u64,
}

impl<'c: 'm, 'm> Platform<'c> for Host<'c, 'm> {
    fn op<'b>(
        &mut self,
        b: Builder<'c, 'b>,
        _: &Function,
        op: &OpData,
        _: &[mlir::Value<'c, 'b>],
    ) -> Option<mlir::Value<'c, 'b>>
    where
        'c: 'b,
    {
        let from_end = |position: usize| {
            let entry = b.block.parent_region().and_then(|body| body.first_block());
            let entry = entry.expect("the block is in a function");
            entry.argument(entry.argument_count() - position).expect("they were added").into()
        };
        Some(match &op.kind {
            OpKind::Variable(ty) | OpKind::Shared(ty @ Type::Vector(..))
                if self.stack + ty.size() + ty.align() <= MAX_STACK_BYTES =>
            {
                self.stack += ty.size() + ty.align();
                memory::variable(b, ty)
            }
            OpKind::Variable(ty) | OpKind::Shared(ty) => {
                let start = b.constant(Scalar::U64, self.scratch.reserve(ty).into());
                memory::element(b, from_end(2), start, 1)
            }
            OpKind::SharedSlice => from_end(1),
            OpKind::Table(ty, bytes) => self.globals.table(b, ty, bytes),
            OpKind::Return => return b.append(b.op("llvm.return", &[], &[])),
            other => unreachable!("a launch entry for the host has no {other:?}"),
        })
    }
}
