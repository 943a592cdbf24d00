//! The atomics of 32 and 64 bits, and `fence`.
//!
//! An ordering is a value like any other. Each op is emitted once for every ordering that it allows,
//! under a test that constant folding removes.

use std::sync::atomic::{self, Ordering};

use trilby_ir::{self as ir, AtomicOp, OpKind, Scalar, UnaryOp, Value};
use trilby_macros::standard;

use super::{Sealed, emit};
use crate::{
    __private::never,
    AtomicF32, AtomicF64, DeviceType, Int, Number,
    reflect::{Emitter, Flow, Operand},
    reinterpret,
    source::{Callee, Intrinsic},
    types::{
        device_type::{Atomic, Constant},
        discriminants::Discriminants,
        ty::Ty,
        words::Words,
    },
};

type Bits<A> = <<A as Atomic>::Plain as Sealed>::__Unsigned;

#[standard(inherent)]
pub trait __Atomic: Atomic<Plain: Number> {
    #[intrinsic(access(AtomicOp::Load, None))]
    fn load(&self, ordering: Ordering) -> Self::Plain;
    #[intrinsic(access(AtomicOp::Store, None))]
    fn store(&self, value: Self::Plain, ordering: Ordering);
    #[intrinsic(access(AtomicOp::Swap, None))]
    fn swap(&self, value: Self::Plain, ordering: Ordering) -> Self::Plain;
    #[intrinsic(access(AtomicOp::Add, None))]
    fn fetch_add(&self, value: Self::Plain, ordering: Ordering) -> Self::Plain;
    #[intrinsic(access(AtomicOp::Add, Some(UnaryOp::Neg)))]
    fn fetch_sub(&self, value: Self::Plain, ordering: Ordering) -> Self::Plain;
    #[only(Self::Plain: Int)]
    #[intrinsic(access(AtomicOp::And, None))]
    fn fetch_and(&self, value: Self::Plain, ordering: Ordering) -> Self::Plain;
    #[only(Self::Plain: Int)]
    #[intrinsic(access(AtomicOp::Or, None))]
    fn fetch_or(&self, value: Self::Plain, ordering: Ordering) -> Self::Plain;
    #[only(Self::Plain: Int)]
    #[intrinsic(access(AtomicOp::Xor, None))]
    fn fetch_xor(&self, value: Self::Plain, ordering: Ordering) -> Self::Plain;
    #[intrinsic(extreme(AtomicOp::Min, Self::ty()))]
    fn fetch_min(&self, value: Self::Plain, ordering: Ordering) -> Self::Plain;
    #[intrinsic(extreme(AtomicOp::Max, Self::ty()))]
    fn fetch_max(&self, value: Self::Plain, ordering: Ordering) -> Self::Plain;
    #[intrinsic(exchange())]
    fn __exchange(
        &self,
        expected: Self::Plain,
        new: Self::Plain,
        success: Ordering,
        failure: Ordering,
    ) -> Self::Plain;

    fn compare_exchange(
        &self,
        expected: Self::Plain,
        new: Self::Plain,
        success: Ordering,
        failure: Ordering,
    ) -> Result<Self::Plain, Self::Plain> {
        let old = self.__exchange(expected, new, success, failure);
        if reinterpret::<_, Bits<Self>>(old) == reinterpret::<_, Bits<Self>>(expected) {
            Ok(old)
        } else {
            Err(old)
        }
    }

    fn compare_exchange_weak(
        &self,
        expected: Self::Plain,
        new: Self::Plain,
        success: Ordering,
        failure: Ordering,
    ) -> Result<Self::Plain, Self::Plain> {
        self.compare_exchange(expected, new, success, failure)
    }

    fn fetch_update<F>(
        &self,
        set: Ordering,
        fetch: Ordering,
        mut update: F,
    ) -> Result<Self::Plain, Self::Plain>
    where
        F: FnMut(Self::Plain) -> Option<Self::Plain>,
    {
        let mut old = self.load(fetch);
        while let Some(new) = update(old) {
            match self.compare_exchange(old, new, set, fetch) {
                Ok(_) => return Ok(old),
                Err(seen) => old = seen,
            }
        }
        Err(old)
    }
}

impl<A: Atomic<Plain: Number>> __Atomic for A {}

macro_rules! atomics {
    ($($ty:ty = $plain:ty, $scalar:ident;)*) => {$(
        impl DeviceType for $ty {
            fn ty() -> Ty {
                Ty::Atomic(Scalar::$scalar)
            }

            fn to_constant(&self) -> Constant {
                self.load(Ordering::Relaxed).to_constant()
            }

            fn restore(words: &mut Words<'_>) -> Box<Self> {
                Box::new(Self::new(*<$plain>::restore(words)))
            }
        }

        // SAFETY: it wraps the plain number, and is aligned to that number's size.
        unsafe impl Atomic for $ty {
            type Plain = $plain;
        }
    )*};
}
atomics! {
    atomic::AtomicU32 = u32, U32; atomic::AtomicI32 = i32, I32; atomic::AtomicU64 = u64, U64; atomic::AtomicI64 = i64, I64;
    atomic::AtomicUsize = usize, U64; atomic::AtomicIsize = isize, I64; AtomicF32 = f32, F32; AtomicF64 = f64, F64;
}

/// In the order of the IR's own.
const ORDERINGS: [(Ordering, &str); 5] = [
    (Ordering::Relaxed, "Relaxed"),
    (Ordering::Release, "Release"),
    (Ordering::Acquire, "Acquire"),
    (Ordering::AcqRel, "AcqRel"),
    (Ordering::SeqCst, "SeqCst"),
];

impl DeviceType for Ordering {
    fn ty() -> Ty {
        Ty::of_enum::<Self>(
            ORDERINGS.map(|(_, name)| (name, Vec::new())).into(),
            Discriminants::counting(ORDERINGS.len()),
            true,
        )
    }

    fn to_constant(&self) -> Constant {
        let position = ORDERINGS.iter().position(|(ordering, _)| ordering == self);
        Constant::Variant(position.unwrap_or(ir::Ordering::SeqCst as usize), Vec::new())
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        Box::new(ORDERINGS[words.word() as usize].0)
    }
}

/// `prepare` is applied to the value first.
fn access(op: AtomicOp, prepare: Option<UnaryOp>) -> Intrinsic {
    emit(move |e, arguments| {
        let (ordering, operands) = arguments.split_last().expect("the ordering comes last");
        let mut operands: Vec<Value> = operands.iter().map(Operand::get).collect();
        if let Some(prepare) = prepare {
            operands[1] = e.b.unary(prepare, operands[1]);
        }
        let data = e.b.ty(operands[0]).pointee().filter(|_| op != AtomicOp::Store).cloned();
        with_ordering(e, ordering, ir::Ordering::ALL, &|e, ordering| {
            if !op.allows(ordering) {
                return e.panic(&format!("there is no such thing as a {ordering} {op}"));
            }
            let result =
                e.b.push(OpKind::Atomic(op, ordering), &operands, data.as_slice())
                    .results
                    .first()
                    .copied();
            Ok(result.map_or_else(Operand::unit, |old| e.scalar(old)))
        })
    })
}

/// `fetch_min` or `fetch_max` of an atomic of type `ty`.
fn extreme(op: AtomicOp, ty: Ty) -> Intrinsic {
    let callee = match ty {
        Ty::Atomic(Scalar::F32) => Callee::called_by(|| {
            Floats::<AtomicF32>::extreme_needs_device_attribute(never(), never(), never(), never())
        }),
        Ty::Atomic(Scalar::F64) => Callee::called_by(|| {
            Floats::<AtomicF64>::extreme_needs_device_attribute(never(), never(), never(), never())
        }),
        _ => return access(op, None),
    };
    emit(move |e, arguments| {
        let is_max = e.number(Scalar::Bool, (op == AtomicOp::Max).into());
        e.call(callee, [arguments, &[is_max]].concat())
    })
}

struct Floats<A>(A);

#[standard]
impl<A: Atomic<Plain: crate::Float>> Floats<A> {
    /// No device has this as one instruction. Most calls find that they change nothing, and a relaxed one then only reads.
    fn extreme(atomic: &A, value: A::Plain, ordering: Ordering, is_max: bool) -> A::Plain {
        let mut old = atomic.load(Ordering::Relaxed);
        loop {
            let order = value.total_cmp(&old);
            let wins = !value.is_nan()
                && (old.is_nan() || if is_max { order.is_gt() } else { order.is_lt() });
            if !wins && ordering == Ordering::Relaxed {
                return old;
            }
            match atomic.compare_exchange(
                old,
                if wins { value } else { old },
                ordering,
                Ordering::Relaxed,
            ) {
                Ok(_) => return old,
                Err(seen) => old = seen,
            }
        }
    }
}

fn exchange() -> Intrinsic {
    emit(|e, arguments| {
        let operands = [0, 1, 2].map(|position| arguments[position].get());
        with_ordering(e, &arguments[4], ir::Ordering::ALL, &|e, failure| {
            if !AtomicOp::Load.allows(failure) {
                return e.panic("there is no such thing as a release failure ordering");
            }
            with_ordering(e, &arguments[3], ir::Ordering::ALL, &|e, success| {
                let kind = OpKind::Atomic(AtomicOp::CompareExchange(failure), success);
                let old = e.b.value(kind, &operands, e.b.ty(operands[1]));
                Ok(e.scalar(old))
            })
        })
    })
}

pub(super) fn fence() -> Intrinsic {
    emit(|e, arguments| {
        with_ordering(e, &arguments[0], ir::Ordering::ALL, &|e, ordering| {
            if ordering == ir::Ordering::Relaxed {
                return e.panic("there is no such thing as a relaxed fence");
            }
            e.b.effect(OpKind::Fence(ordering), &[]);
            Ok(Operand::unit())
        })
    })
}

/// Runs `emit` for whichever of `candidates` the `ordering` is.
fn with_ordering(
    e: &mut Emitter<'_>,
    ordering: &Operand,
    candidates: &[ir::Ordering],
    emit: &dyn Fn(&mut Emitter<'_>, ir::Ordering) -> Flow<Operand>,
) -> Flow<Operand> {
    let (&first, others) = candidates.split_first().expect("there is a candidate");
    if others.is_empty() {
        return emit(e, first);
    }
    let is_first = e.has_tag(&ordering.clone().into(), first as u128);
    e.choose(is_first, |e| emit(e, first), |e| with_ordering(e, ordering, others, emit))
}
