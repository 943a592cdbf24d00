//! Declared memory, accesses and atomics, in MLIR's LLVM dialect.

use melior::ir::{Region, Value, ValueLike};
use trilby_ir::{AtomicOp, CompareOp, Function, OpKind, Ordering, Scalar, Space, Type};

use crate::{
    arithmetic::Arithmetic,
    build::{Builder, address_space, spelling},
};

/// The most shared memory that a kernel can declare; more must be given at the launch.
const MAX_STATIC_BYTES: u64 = 48 << 10;
/// The least alignment of declared memory, which lets LLVM use 128-bit accesses.
const MIN_ALIGN: u64 = 16;
const DYNAMIC_ALIGN: u64 = 256;
const DEVICE_SCOPE: (&str, &str) = ("syncscope", "\"device\"");

/// The globals of a `gpu.module`.
pub(crate) struct Globals<'c, 'm> {
    module: Builder<'c, 'm>,
    count: usize,
    /// How much dynamic shared memory is in use, if the kernel's is too large to declare.
    dynamic: Option<u64>,
    /// How much of it is set aside for that. What the dispatch adds comes after.
    pub reserved: u64,
}

impl<'c: 'm, 'm> Globals<'c, 'm> {
    pub fn new(module: Builder<'c, 'm>, function: &Function) -> Self {
        let padded_size = |&op: &trilby_ir::Op| match &function[op].kind {
            OpKind::Shared(ty) => ty.size().next_multiple_of(MIN_ALIGN) + alignment(ty) - MIN_ALIGN,
            _ => 0,
        };
        let total: u64 = function[function.entry()].ops.iter().map(padded_size).sum();
        let dynamic = (total > MAX_STATIC_BYTES).then_some(0);
        Self {
            module,
            count: 0,
            dynamic,
            reserved: dynamic.map_or(0, |_| total.next_multiple_of(DYNAMIC_ALIGN)),
        }
    }

    pub fn shared<'b>(&mut self, b: Builder<'c, 'b>, ty: &Type) -> Value<'c, 'b>
    where
        'c: 'b,
    {
        let Some(used) = &mut self.dynamic else {
            return self.declare(
                b,
                Space::Group,
                &spelling(&bytes_of(ty)),
                alignment(ty),
                &[linkage("internal")],
            );
        };
        let start = used.next_multiple_of(alignment(ty));
        *used = start + ty.size();
        self.dynamic_at(b, start)
    }

    /// Every external array in shared memory begins at the start of the dynamic part.
    pub fn dynamic_at<'b>(&mut self, b: Builder<'c, 'b>, start: u64) -> Value<'c, 'b>
    where
        'c: 'b,
    {
        let base = self.declare(
            b,
            Space::Group,
            "!llvm.array<0 x i8>",
            DYNAMIC_ALIGN,
            &[linkage("external")],
        );
        element(b, base, b.constant(Scalar::U64, start.into()), 1)
    }

    pub fn table<'b>(&mut self, b: Builder<'c, 'b>, ty: &Type, bytes: &[u8]) -> Value<'c, 'b>
    where
        'c: 'b,
    {
        let bytes = if bytes.is_empty() { &[0] } else { bytes };
        let value = format!("dense<\"0x{}\"> : tensor<{}xi8>", hex::encode(bytes), bytes.len());
        let settings = [linkage("internal"), ("constant", "unit".into()), ("value", value)];
        self.declare(b, Space::Constant, &spelling(&bytes_of(ty)), alignment(ty), &settings)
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
        let (symbol, number) = (format!("\"{name}\""), format!("{} : i32", address_space(space)));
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

fn alignment(ty: &Type) -> u64 {
    ty.align().max(MIN_ALIGN)
}

pub(crate) fn bytes_of(ty: &Type) -> Type {
    Type::array(Scalar::U8, ty.size())
}

pub(crate) fn variable<'c: 'b, 'b>(b: Builder<'c, 'b>, ty: &Type) -> Value<'c, 'b> {
    let (bytes, align) = (spelling(&bytes_of(ty)), format!("{} : i64", ty.align()));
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
    // The least `i32` marks an index that is an operand.
    let element = format!("!llvm.array<{size} x i8>");
    let settings = [("elem_type", &*element), ("rawConstantIndices", "array<i32: -2147483648>")];
    b.value("llvm.getelementptr", &[base, index], &settings, base.r#type())
}

/// A load. What comes from memory that others can write is frozen, so that a race or unwritten
/// group memory gives one unspecified value, which the checks then see as the accesses do.
pub(crate) fn read<'c: 'b, 'b>(
    b: Builder<'c, 'b>,
    address: Value<'c, 'b>,
    space: Space,
    align: u64,
    ty: &Type,
) -> Value<'c, 'b> {
    let stored = b.ty(if *ty == Type::BOOL { &Type::Scalar(Scalar::U8) } else { ty });
    let mut value =
        b.value("llvm.load", &[address], &[("alignment", &format!("{align} : i64"))], stored);
    if matches!(space, Space::Global | Space::Group | Space::Generic) {
        value = b.value("llvm.freeze", &[value], &[], stored);
    }
    if *ty == Type::BOOL {
        let bytes = Arithmetic { b, scalar: Scalar::U8, fast_math: false };
        value = bytes.compare(CompareOp::Ne, value, b.constant(Scalar::U8, 0));
    }
    value
}

pub(crate) fn write<'c: 'b, 'b>(
    b: Builder<'c, 'b>,
    address: Value<'c, 'b>,
    align: u64,
    mut value: Value<'c, 'b>,
    ty: &Type,
) {
    if *ty == Type::BOOL {
        value = b.value("arith.extui", &[value], &[], b.scalar(Scalar::U8));
    }
    b.effect("llvm.store", &[value, address], &[("alignment", &format!("{align} : i64"))]);
}

/// LLVM's number for an ordering.
fn number(ordering: Ordering) -> &'static str {
    match ordering {
        Ordering::Relaxed => "2 : i64",
        Ordering::Acquire => "4 : i64",
        Ordering::Release => "5 : i64",
        Ordering::AcqRel => "6 : i64",
        Ordering::SeqCst => "7 : i64",
    }
}

pub(crate) fn fence(b: Builder<'_, '_>, ordering: Ordering) {
    // PTX before 8.6 has no one-way fence.
    let ordering = if ordering == Ordering::SeqCst { ordering } else { Ordering::AcqRel };
    b.effect("llvm.fence", &[], &[("ordering", number(ordering)), DEVICE_SCOPE]);
}

pub(crate) fn atomic<'c: 'b, 'b>(
    b: Builder<'c, 'b>,
    op: AtomicOp,
    ordering: Ordering,
    scalar: Scalar,
    operands: &[Value<'c, 'b>],
) -> Option<Value<'c, 'b>> {
    let (ty, align) = (b.scalar(scalar), format!("{} : i64", scalar.size()));
    let settings = [("ordering", number(ordering)), ("alignment", &align), DEVICE_SCOPE];
    let by_sign = |signed, unsigned| if scalar.is_signed() { signed } else { unsigned };
    let update = match op {
        AtomicOp::Load => return Some(b.value("llvm.load", operands, &settings, ty)),
        AtomicOp::Store => {
            b.effect("llvm.store", &[operands[1], operands[0]], &settings);
            return None;
        }
        AtomicOp::CompareExchange => None,
        // The numbers of the LLVM dialect's `AtomicBinOp`.
        AtomicOp::Swap => Some(0),
        AtomicOp::Add => Some(if scalar.is_float() { 11 } else { 1 }),
        AtomicOp::And => Some(3),
        AtomicOp::Or => Some(5),
        AtomicOp::Xor => Some(6),
        AtomicOp::Max => Some(by_sign(7, 9)),
        AtomicOp::Min => Some(by_sign(8, 10)),
    };
    // LLVM 22 drops the ordering of a read-modify-write for this target, so fences supply it.
    if !matches!(ordering, Ordering::Relaxed | Ordering::Acquire) {
        fence(b, ordering);
    }
    let relaxed = number(Ordering::Relaxed);
    let old = if let Some(update) = update {
        let update = format!("{update} : i64");
        b.value(
            "llvm.atomicrmw",
            operands,
            &[("bin_op", &update), ("ordering", relaxed), DEVICE_SCOPE],
            ty,
        )
    } else {
        let settings = [("success_ordering", relaxed), ("failure_ordering", relaxed), DEVICE_SCOPE];
        let pair = b.parse_type(&format!("!llvm.struct<({ty}, i1)>"));
        let pair = b.value("llvm.cmpxchg", operands, &settings, pair);
        b.value("llvm.extractvalue", &[pair], &[("position", "array<i64: 0>")], ty)
    };
    if !matches!(ordering, Ordering::Relaxed | Ordering::Release) {
        fence(b, Ordering::AcqRel);
    }
    Some(old)
}
