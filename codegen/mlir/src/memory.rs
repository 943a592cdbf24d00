//! Declared memory and accesses, in MLIR's LLVM dialect.

use melior::ir::{Region, TypeLike, Value, ValueLike};
use trilby_ir::{CompareOp, Machine, Scalar, Space, Type};
use trilby_ptx::GroupMemory;

use crate::{arithmetic::Arithmetic, build::Builder};

/// The globals of a module.
pub(crate) struct Globals<'c, 'm> {
    module: Builder<'c, 'm>,
    count: usize,
}

impl<'c: 'm, 'm> Globals<'c, 'm> {
    pub fn new(module: Builder<'c, 'm>) -> Self {
        Self { module, count: 0 }
    }

    pub fn shared<'b>(&mut self, b: Builder<'c, 'b>, ty: &Type) -> Value<'c, 'b>
    where
        'c: 'b,
    {
        let (bytes, align) = (b.spelling(&bytes_of(ty)), GroupMemory::alignment(ty));
        self.declare(b, Space::Group, &bytes, align, &[linkage("internal")])
    }

    /// Every external array in shared memory begins at the start of the dynamic part.
    pub fn dynamic_at<'b>(&mut self, b: Builder<'c, 'b>, start: u64, align: u64) -> Value<'c, 'b>
    where
        'c: 'b,
    {
        let base =
            self.declare(b, Space::Group, "!llvm.array<0 x i8>", align, &[linkage("external")]);
        element(b, base, b.constant(Scalar::U64, start.into()), 1)
    }

    pub fn table<'b>(&mut self, b: Builder<'c, 'b>, ty: &Type, bytes: &[u8]) -> Value<'c, 'b>
    where
        'c: 'b,
    {
        let bytes = if bytes.is_empty() { &[0] } else { bytes };
        let value = format!("dense<\"0x{}\"> : tensor<{}xi8>", hex::encode(bytes), bytes.len());
        let settings = [linkage("internal"), ("constant", "unit".into()), ("value", value)];
        self.declare(
            b,
            Space::Constant,
            &b.spelling(&bytes_of(ty)),
            GroupMemory::alignment(ty),
            &settings,
        )
    }

    fn declare<'b>(
        &mut self,
        b: Builder<'c, 'b>,
        space: Space,
        ty: &str,
        align: u64,
        more: &[(&str, String)],
    ) -> Value<'c, 'b>
    where
        'c: 'b,
    {
        self.count += 1;
        let name = format!("{space}_{}", self.count);
        let (symbol, number) = (format!("\"{name}\""), format!("{} : i32", b.address_space(space)));
        let align = format!("{align} : i64");
        let mut settings = vec![
            ("sym_name", &*symbol),
            ("global_type", ty),
            ("addr_space", &number),
            ("alignment", &align),
        ];
        settings.extend(more.iter().map(|(name, value)| (*name, &**value)));
        self.module.append(
            self.module.op("llvm.mlir.global", &[], &settings).add_regions([Region::new()]),
        );
        b.value(
            "llvm.mlir.addressof",
            &[],
            &[("global_name", &format!("@{name}"))],
            b.ty(&Type::Ptr(space)),
        )
    }
}

fn linkage(kind: &str) -> (&'static str, String) {
    ("linkage", format!("#llvm.linkage<{kind}>"))
}

fn bytes_of(ty: &Type) -> Type {
    Type::array(Scalar::U8, ty.size())
}

pub(crate) fn variable<'c: 'b, 'b>(b: Builder<'c, 'b>, ty: &Type) -> Value<'c, 'b> {
    let (bytes, align) = (b.spelling(&bytes_of(ty)), format!("{} : i64", ty.align()));
    let settings = [("elem_type", &*bytes), ("alignment", &align)];
    b.value(
        "llvm.alloca",
        &[b.constant(Scalar::U32, 1)],
        &settings,
        b.ty(&Type::Ptr(Space::Private)),
    )
}

/// The address of an element of `size` bytes. With the size apart from the index, LLVM moves the
/// constant part of an index into the instruction.
pub(crate) fn element<'c: 'b, 'b>(
    b: Builder<'c, 'b>,
    base: Value<'c, 'b>,
    index: Value<'c, 'b>,
    size: u64,
) -> Value<'c, 'b> {
    elements(b, base, index, size, base.r#type())
}

/// As [`element`], for a result of type `ty`, which is a vector of pointers if `index` is a vector.
pub(crate) fn elements<'c: 'b, 'b>(
    b: Builder<'c, 'b>,
    base: Value<'c, 'b>,
    index: Value<'c, 'b>,
    size: u64,
    ty: melior::ir::Type<'c>,
) -> Value<'c, 'b> {
    // The least `i32` marks an index that is an operand.
    let element = format!("!llvm.array<{size} x i8>");
    let settings = [("elem_type", &*element), ("rawConstantIndices", "array<i32: -2147483648>")];
    b.value("llvm.getelementptr", &[base, index], &settings, ty)
}

/// Where an access goes: one pointer, or with a mask also a vector of them.
pub(crate) struct Place<'c, 'b> {
    pub address: Value<'c, 'b>,
    pub align: u64,
    pub mask: Option<Value<'c, 'b>>,
}

impl<'c: 'b, 'b> Place<'c, 'b> {
    /// A load. What comes from memory that others can write is frozen, so that a race or unwritten
    /// group memory gives one unspecified value, which the checks then see as the accesses do.
    pub fn read(&self, b: Builder<'c, 'b>, space: Space, ty: &Type) -> Value<'c, 'b> {
        let stored = in_memory(ty);
        let (name, alignment) = self.op(["load", "intr.masked.load", "intr.masked.gather"]);
        let masking = self.mask.into_iter().flat_map(|mask| [mask, b.constant_of(&stored, &[0])]);
        let operands: Vec<_> = [self.address].into_iter().chain(masking).collect();
        let mut value = b.value(&name, &operands, &[("alignment", &alignment)], b.ty(&stored));
        let is_host_float = b.machine == Machine::Cpu && ty.lane().is_some_and(Scalar::is_float);
        let freezes = match space {
            // A frozen float cannot be loaded straight into all lanes. The host's LLVM does not repeat a
            // load, and cannot see that this memory is unwritten.
            Space::Global | Space::Group => !is_host_float || ty.lanes().is_some(),
            // LLVM can see that an absent variant's field is unwritten, which a copy could take to group memory.
            Space::Private => is_host_float,
            Space::Generic => true,
            Space::Constant | Space::Argument => false,
        };
        if freezes {
            value = b.value("llvm.freeze", &[value], &[], value.r#type());
        }
        if stored != *ty {
            let bytes = Arithmetic::new(b, &stored, false);
            value = bytes.compare(CompareOp::Ne, value, bytes.constant(0));
        }
        value
    }

    pub fn write(&self, b: Builder<'c, 'b>, mut value: Value<'c, 'b>, ty: &Type) {
        if in_memory(ty) != *ty {
            value = b.value("arith.extui", &[value], &[], b.ty(&in_memory(ty)));
        }
        let (name, alignment) = self.op(["store", "intr.masked.store", "intr.masked.scatter"]);
        let operands: Vec<_> = [value, self.address].into_iter().chain(self.mask).collect();
        b.effect(&name, &operands, &[("alignment", &alignment)]);
    }

    /// The name of the op, and its alignment.
    fn op(&self, [plain, masked, scattered]: [&str; 3]) -> (String, String) {
        let (name, bits) = match self.mask {
            None => (plain, 64),
            Some(_) if self.address.r#type().is_vector() => (scattered, 32),
            Some(_) => (masked, 32),
        };
        (format!("llvm.{name}"), format!("{} : i{bits}", self.align))
    }
}

/// Prefetches into the second-level cache, since the data is not needed at once.
pub(crate) fn prefetch<'c: 'b, 'b>(b: Builder<'c, 'b>, address: Value<'c, 'b>) {
    b.effect(
        "llvm.intr.prefetch",
        &[address],
        &[("rw", "0 : i32"), ("hint", "2 : i32"), ("cache", "1 : i32")],
    );
}

/// A `bool` is stored as a byte.
fn in_memory(ty: &Type) -> Type {
    if ty.lane() == Some(Scalar::Bool) { ty.with_lane(Scalar::U8) } else { ty.clone() }
}
