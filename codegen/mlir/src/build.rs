//! Appends MLIR ops by name, so that a translation is one line for each op.

use melior::{
    Context,
    ir::{
        Attribute, Block, BlockLike, BlockRef, Identifier, Location, Type, Value,
        attribute::StringAttribute, operation::OperationBuilder,
    },
};
use trilby_ir::{Bits, Machine, Scalar, Space};

use trilby_ptx::lines::Frames;

use crate::lines;

/// An attribute's name, and its value in MLIR's syntax.
pub(crate) type Setting<'s> = (&'s str, &'s str);

/// Appends to one block, at one location.
#[derive(Clone, Copy)]
pub(crate) struct Builder<'c, 'b> {
    pub context: &'c Context,
    pub block: BlockRef<'c, 'b>,
    pub location: Location<'c>,
    pub machine: Machine,
}

impl<'c: 'b, 'b> Builder<'c, 'b> {
    /// An op that is not finished yet.
    pub fn op(
        &self,
        name: &str,
        operands: &[Value<'c, 'b>],
        settings: &[Setting<'_>],
    ) -> OperationBuilder<'c> {
        let attribute = |&(name, value): &Setting<'_>| {
            let parsed = Attribute::parse(self.context, value);
            (
                Identifier::new(self.context, name),
                parsed.unwrap_or_else(|| panic!("`{value}` is an attribute")),
            )
        };
        let attributes: Vec<_> = settings.iter().map(attribute).collect();
        OperationBuilder::new(name, self.location)
            .add_operands(operands)
            .add_attributes(&attributes)
    }

    /// Appends `op`, and gives its result if it has one.
    pub fn append(&self, op: OperationBuilder<'c>) -> Option<Value<'c, 'b>> {
        let op = op.build().expect("an op with explicit result types can be built");
        self.block.append_operation(op).result(0).ok().map(Value::from)
    }

    pub fn value(
        &self,
        name: &str,
        operands: &[Value<'c, 'b>],
        settings: &[Setting<'_>],
        ty: Type<'c>,
    ) -> Value<'c, 'b> {
        self.append(self.op(name, operands, settings).add_results(&[ty])).expect("it has a result")
    }

    pub fn effect(&self, name: &str, operands: &[Value<'c, 'b>], settings: &[Setting<'_>]) {
        self.append(self.op(name, operands, settings));
    }

    pub fn terminator(
        &self,
        name: &str,
        operands: &[Value<'c, 'b>],
        settings: &[Setting<'_>],
        to: &[&Block<'c>],
    ) {
        self.append(self.op(name, operands, settings).add_successors(to));
    }

    /// A call of the LLVM intrinsic `llvm.NAME`.
    /// The dialect's own ops for some of these are illegal in a GPU module.
    pub fn intrinsic(&self, name: &str, operands: &[Value<'c, 'b>], ty: Type<'c>) -> Value<'c, 'b> {
        self.intrinsic_with(name, operands, &[], ty)
    }

    pub fn intrinsic_with(
        &self,
        name: &str,
        operands: &[Value<'c, 'b>],
        more: &[Setting<'_>],
        ty: Type<'c>,
    ) -> Value<'c, 'b> {
        self.call(name, operands, more, &[ty]).expect("it has a result")
    }

    /// As [`Self::intrinsic`], with any number of results.
    pub fn intrinsic_giving(
        &self,
        name: &str,
        operands: &[Value<'c, 'b>],
        results: &[Scalar],
    ) -> Vec<Value<'c, 'b>> {
        self.giving(results, |types| self.call(name, operands, &[], types))
    }

    /// Inline assembly that stays where it is, with LLVM's `constraints` on its results and inputs.
    pub fn assembly(
        &self,
        code: &str,
        inputs: &[Value<'c, 'b>],
        constraints: &str,
        results: &[Scalar],
    ) -> Vec<Value<'c, 'b>> {
        let op = self.inline(code, inputs, constraints, &[("has_side_effects", "unit")]);
        self.giving(results, |types| self.append(op.add_results(types)))
    }

    /// Inline assembly that does nothing but give one value.
    pub fn pure_assembly(
        &self,
        code: &str,
        inputs: &[Value<'c, 'b>],
        constraints: &str,
        ty: Type<'c>,
    ) -> Vec<Value<'c, 'b>> {
        Vec::from_iter(self.append(self.inline(code, inputs, constraints, &[]).add_results(&[ty])))
    }

    fn inline(
        &self,
        code: &str,
        inputs: &[Value<'c, 'b>],
        constraints: &str,
        more: &[Setting<'_>],
    ) -> OperationBuilder<'c> {
        let text = |(name, text)| {
            (Identifier::new(self.context, name), StringAttribute::new(self.context, text).into())
        };
        self.op("llvm.inline_asm", inputs, more)
            .add_attributes(&[("asm_string", code), ("constraints", constraints)].map(text))
    }

    /// The results of the op that `append` makes. It gives several as one struct.
    fn giving(
        &self,
        results: &[Scalar],
        append: impl FnOnce(&[Type<'c>]) -> Option<Value<'c, 'b>>,
    ) -> Vec<Value<'c, 'b>> {
        if results.len() < 2 {
            return Vec::from_iter(append(&Vec::from_iter(
                results.iter().map(|&only| self.scalar(only)),
            )));
        }
        let fields: Vec<_> = results.iter().map(|&result| self.spelling(&result.into())).collect();
        let all = append(&[self.parse_type(&format!("!llvm.struct<({})>", fields.join(", ")))])
            .expect("it has a result");
        let field = |(position, &result): (usize, &Scalar)| {
            self.value(
                "llvm.extractvalue",
                &[all],
                &[("position", &format!("array<i64: {position}>"))],
                self.scalar(result),
            )
        };
        results.iter().enumerate().map(field).collect()
    }

    fn call(
        &self,
        name: &str,
        operands: &[Value<'c, 'b>],
        more: &[Setting<'_>],
        results: &[Type<'c>],
    ) -> Option<Value<'c, 'b>> {
        let (name, sizes) =
            (format!("\"llvm.{name}\""), format!("array<i32: {}, 0>", operands.len()));
        let settings = [
            ("intrin", &*name),
            ("operandSegmentSizes", &sizes),
            ("op_bundle_sizes", "array<i32>"),
        ];
        self.append(
            self.op("llvm.call_intrinsic", operands, &[&settings, more].concat())
                .add_results(results),
        )
    }

    pub fn constant(&self, scalar: Scalar, bits: Bits) -> Value<'c, 'b> {
        self.constant_of(&scalar.into(), &[bits])
    }

    /// A constant scalar or vector. One pattern of `bits` may stand for all lanes.
    pub fn constant_of(&self, ty: &trilby_ir::Type, bits: &[Bits]) -> Value<'c, 'b> {
        let one = |bits: &Bits| match ty {
            trilby_ir::Type::Vector(Scalar::Bool, _) => (*bits != 0).to_string(),
            _ => format!("{bits:#x}"),
        };
        let value = match (ty.lanes(), bits) {
            (None, _) => one(&bits[0]),
            (_, [first, rest @ ..]) if rest.iter().all(|other| other == first) => {
                format!("dense<{}>", one(first))
            }
            _ => format!("dense<[{}]>", bits.iter().map(one).collect::<Vec<_>>().join(", ")),
        };
        let value = format!("{value} : {}", self.spelling(ty));
        self.value("arith.constant", &[], &[("value", &value)], self.ty(ty))
    }

    pub fn scalar(&self, scalar: Scalar) -> Type<'c> {
        self.ty(&scalar.into())
    }

    pub fn ty(&self, ty: &trilby_ir::Type) -> Type<'c> {
        self.parse_type(&self.spelling(ty))
    }

    pub fn spelling(&self, ty: &trilby_ir::Type) -> String {
        use trilby_ir::Type::{Ptr, Scalar, Vector};
        match ty {
            Scalar(scalar) if scalar.is_float() => scalar.to_string(),
            Scalar(scalar) => format!("i{}", scalar.bits()),
            Vector(scalar, lanes) => format!("vector<{lanes}x{}>", self.spelling(&Scalar(*scalar))),
            Ptr(space) => format!("!llvm.ptr<{}>", self.address_space(*space)),
            memory => format!("!llvm.array<{} x i8>", memory.size().max(1)),
        }
    }

    /// The host has one address space. On a GPU, LLVM finds private memory and arguments by itself,
    /// and tables are in global memory, which has no size limit and does not serialise divergent reads.
    pub fn address_space(&self, space: Space) -> u32 {
        match (self.machine, space) {
            (Machine::Cuda, Space::Global | Space::Constant) => 1,
            (Machine::Cuda, Space::Group) => 3,
            (Machine::Cuda, Space::Private | Space::Argument | Space::Generic)
            | (Machine::Cpu, _) => 0,
        }
    }

    pub fn parse_type(&self, text: &str) -> Type<'c> {
        Type::parse(self.context, text).unwrap_or_else(|| panic!("`{text}` is a type"))
    }
}

pub(crate) fn location_of<'c>(
    context: &'c Context,
    frames: &Frames<'_>,
    at: &trilby_ir::Location,
) -> Location<'c> {
    Location::new(context, &lines::file_of(frames, at), at.line() as usize, at.column() as usize)
}

/// The constraint of inline PTX for a register that holds a `scalar`.
pub(crate) fn register(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::F32 => "f",
        Scalar::F64 => "d",
        Scalar::I16 | Scalar::U16 => "h",
        Scalar::I32 | Scalar::U32 => "r",
        _ => "l",
    }
}
