//! Parameters, declared memory, and accesses.

use std::fmt::Write;

use trilby_ir::*;
use trilby_lowering::{Param, TensorMap};

use super::{
    Emitter, Parts,
    writer::{Class, Operand, double, emit, kind, list, word},
};
use crate::GroupMemory;

/// The state space in an instruction. Tables are in global memory, since the constant bank is small, and slow where
/// lanes read different entries.
fn state_space(space: Space) -> &'static str {
    match space {
        Space::Global | Space::Constant => ".global",
        Space::Group => ".shared",
        Space::Private => ".local",
        Space::Argument => ".param",
        Space::Generic => "",
    }
}

/// The type that a register of `ty` has in memory.
fn stored_type(ty: &Type) -> String {
    ty.lane().map_or("u64".into(), |scalar| format!("{}{}", kind(scalar), 8 * scalar.size().min(8)))
}

impl Emitter<'_> {
    /// Gives each parameter its value, and gives their declarations.
    pub(super) fn parameters(&mut self, params: &[Param]) -> Vec<String> {
        let values = self.function.params();
        let declare = |(number, (&param, &value)): (usize, (&Param, &Value))| {
            let (name, ty) = (format!("param_{number}"), self.function.ty(value));
            let in_place = match param {
                Param::Aggregate { size, align, .. } => Some((size.max(1), align)),
                Param::TensorMap(_) => Some((TensorMap::BYTES, TensorMap::ALIGN)),
                _ => None,
            };
            self.values[value] = match in_place {
                Some(_) => vec![self.address_of(&name)],
                None => self.load("ld.param", &name, ty),
            };
            match in_place.or((ty.size() > 8).then(|| (ty.size(), ty.align()))) {
                Some((size, align)) => format!(".param .align {align} .b8 {name}[{size}]"),
                None => format!(".param .{} {name}", stored_type(ty)),
            }
        };
        params.iter().zip(values).enumerate().map(declare).collect()
    }

    fn address_of(&mut self, symbol: &str) -> Operand {
        self.writer.op(Class::Double, "mov.u64", &[symbol])
    }

    /// The address of what a `variable`, `shared`, `shared_slice` or `table` op stands for.
    pub(super) fn declare(&mut self, op: &OpData) -> Operand {
        let name = format!("{}_{}", self.space(op.results[0]), op.results[0].as_u32());
        let array =
            |align: u64, ty: &Type| format!(".align {align} .b8 {name}[{}]", ty.size().max(1));
        match &op.kind {
            OpKind::Variable(ty) => {
                _ = writeln!(self.locals, "\t.local {};", array(ty.align(), ty))
            }
            OpKind::Table(ty, bytes) => {
                let numbers = Vec::from_iter(bytes.iter().map(u8::to_string)).join(",");
                let contents = if bytes.is_empty() { "0" } else { &numbers };
                _ = writeln!(
                    self.globals,
                    ".global {} = {{{contents}}};",
                    array(GroupMemory::alignment(ty), ty)
                );
            }
            OpKind::Shared(ty) => match self.group.place(ty) {
                Some(start) => return self.dynamic(&name, start),
                None => {
                    _ = writeln!(
                        self.locals,
                        "\t.shared {};",
                        array(GroupMemory::alignment(ty), ty)
                    )
                }
            },
            _ => return self.dynamic(&name, self.group.reserved),
        }
        self.address_of(&name)
    }

    /// Every external array in shared memory begins at the start of the dynamic part.
    fn dynamic(&mut self, name: &str, start: u64) -> Operand {
        _ = writeln!(
            self.globals,
            ".extern .shared .align {} .b8 {name}[];",
            self.group.dynamic_align
        );
        let base = self.address_of(name);
        self.writer.math("add", Scalar::U64, &[base, double(start as i64)])
    }

    fn space(&self, pointer: Value) -> Space {
        match self.function.ty(pointer) {
            Type::Ptr(space) => *space,
            other => unreachable!("the verifier rejects a `{other}` as a pointer"),
        }
    }

    /// `pointer` as an address in `space`. Unless that is its own, one of the two is generic.
    pub(super) fn in_space(&mut self, pointer: Value, space: Space) -> Operand {
        let (address, own) = (self.register_of(pointer), self.space(pointer));
        let opcode = match (state_space(own), state_space(space)) {
            (from, to) if from == to => return address,
            ("", to) => format!("cvta.to{to}.u64"),
            (from, _) => format!("cvta{from}.u64"),
        };
        self.writer.op(Class::Double, opcode, &[address])
    }

    /// What stands between the brackets of an access.
    fn address(&mut self, pointer: Value) -> String {
        let offset = self.function.definition(pointer).filter(|op| op.kind == OpKind::Offset);
        let parts = offset.and_then(|op| {
            Some((
                op.operands[0],
                i32::try_from(self.function.constant(op.operands[1])? as i64).ok()?,
            ))
        });
        let base = parts.map_or(pointer, |(base, _)| base);
        let mut register = self.register_of(base);
        // The driver's assembler can crash if an argument is read at a computed address of 64 bits.
        if self.space(base) == Space::Argument && !self.function.params().contains(&base) {
            register = self.writer.op(Class::Word, "cvt.u32.u64", &[register]);
        }
        parts.map_or_else(|| register.to_string(), |(_, bytes)| format!("{register}+{bytes}"))
    }

    pub(super) fn read(&mut self, op: &OpData) -> Parts {
        let (pointer, space) = (op.operands[0], self.space(op.operands[0]));
        // Such a load may pass any store.
        let is_constant = state_space(space) == ".global" && (self.is_constant)(pointer);
        let opcode = format!("ld{}{}", state_space(space), if is_constant { ".nc" } else { "" });
        let address = self.address(pointer);
        self.load(&opcode, &address, self.function.ty(op.results[0]))
    }

    fn load(&mut self, opcode: &str, address: &str, ty: &Type) -> Parts {
        let is_bool = ty.lane() == Some(Scalar::Bool);
        let parts =
            if is_bool { vec![self.writer.register(Class::Word)] } else { self.registers(ty) };
        let (vector, to) = operands(&parts);
        emit!(self.writer, "{opcode}{vector}.{} {to}, [{address}];", stored_type(ty));
        if is_bool { vec![self.writer.test("ne", Scalar::U32, parts[0], word(0))] } else { parts }
    }

    pub(super) fn write(&mut self, op: &OpData) {
        let (pointer, ty) = (op.operands[0], self.function.ty(op.operands[1]));
        let mut parts = self.values[op.operands[1]].clone();
        if let Some(scalar) = ty.lane().filter(|it| it.size() < 4) {
            // The assembler can convert a float that such a store takes the low bits of.
            let (whole, bits) =
                (self.writer.integer_cast(scalar, Scalar::U32, parts[0]), 8 * scalar.size());
            let class = if bits == 8 { Class::Byte } else { Class::Half };
            parts[0] = self.writer.op(class, format_args!("cvt.u{bits}.u32"), &[whole]);
        }
        let ((vector, from), address) = (operands(&parts), self.address(pointer));
        let space = state_space(self.space(pointer));
        emit!(self.writer, "st{space}{vector}.{} [{address}], {from};", stored_type(ty));
    }

    pub(super) fn fence(&mut self, ordering: Ordering) {
        // PTX before 8.6 has no one-way fence.
        emit!(
            self.writer,
            "fence.{}.gpu;",
            if ordering == Ordering::SeqCst { "sc" } else { "acq_rel" }
        );
    }

    pub(super) fn atomic(&mut self, op: &OpData, kind: AtomicOp, ordering: Ordering) -> Parts {
        let (pointer, ordering) = (op.operands[0], kind.strongest(ordering));
        let (space, scalar) = (
            self.space(pointer),
            self.function.scalar(*op.results.first().unwrap_or_else(|| &op.operands[1])),
        );
        if !space.is_writable() {
            return self.read(op);
        }
        let semantics = match (ordering, kind) {
            (Ordering::SeqCst, AtomicOp::Load) => Ordering::Acquire,
            (Ordering::SeqCst, AtomicOp::Store) => Ordering::Release,
            (Ordering::SeqCst, _) => Ordering::AcqRel,
            _ => ordering,
        };
        if ordering == Ordering::SeqCst {
            self.fence(ordering);
        }
        let (how, bits) = (format!("{semantics}.gpu{}", state_space(space)), scalar.bits());
        let (address, result) = (self.address(pointer), self.writer.register(Class::of(scalar)));
        let values: String =
            op.operands[1..].iter().map(|&it| format!(", {}", self.register_of(it))).collect();
        let opcode = match kind {
            AtomicOp::Store => {
                emit!(self.writer, "st.{how}.b{bits} [{address}]{values};");
                return Vec::new();
            }
            AtomicOp::Load => format!("ld.{how}.b{bits}"),
            AtomicOp::Swap => format!("atom.{how}.exch.b{bits}"),
            AtomicOp::CompareExchange(_) => format!("atom.{how}.cas.b{bits}"),
            AtomicOp::And | AtomicOp::Or | AtomicOp::Xor => format!("atom.{how}.{kind}.b{bits}"),
            AtomicOp::Add if scalar.is_integer() => format!("atom.{how}.add.u{bits}"),
            AtomicOp::Add | AtomicOp::Min | AtomicOp::Max => {
                format!("atom.{how}.{kind}.{}", stored_type(&scalar.into()))
            }
        };
        emit!(self.writer, "{opcode} {result}, [{address}]{values};");
        vec![result]
    }
}

/// What an access says of its width, and its operand.
fn operands(parts: &[Operand]) -> (String, String) {
    match parts {
        [one] => (String::new(), one.to_string()),
        _ => (format!(".v{}", parts.len()), list(parts)),
    }
}
