//! Arguments that carry their types, to be checked while the program runs.

use std::{
    any::{TypeId, type_name},
    fmt,
};

use bytemuck::Pod;
use smallvec::SmallVec;
use trilby_ir::{Bits, Scalar, Type};
use trilby_lang::__private::{self as lang, Constant, Machine};
use trilby_runtime::Region;

use super::spell;
use crate::{BufferSlice, DeviceType, View};

/// The IR type in which a kernel holds a `T`. A parameter that takes an array or a struct by value is a reference to
/// that, and one that takes a buffer is a slice of it.
pub fn type_of<T: DeviceType>() -> Type {
    T::ty().memory()
}

/// One argument for [`DynKernel::with`](crate::DynKernel::with). Its type must be the parameter's: a struct's name,
/// fields and layout all count.
pub struct Arg<'a> {
    /// A view's shape and then its strides, which are parameters before its buffer.
    pub(super) layout: SmallVec<[u64; 6]>,
    pub(super) given: Given<'a>,
}

pub(super) enum Given<'a> {
    Scalar(Scalar, Bits),
    Aggregate(Type, Vec<u8>),
    /// A value of the type that has this name, which holds a reference.
    Borrowing(&'static str),
    Buffer {
        elements: Elements,
        region: Region<'a>,
        len: u64,
        exclusive: bool,
    },
    Group(Elements, u64),
}

/// The type of the elements of a buffer or of group memory.
pub(super) struct Elements {
    pub id: TypeId,
    /// Their IR type, or the name of a type that a device lays out differently from the buffer.
    pub ty: fn() -> Result<Type, &'static str>,
}

impl<'a> Arg<'a> {
    /// A number, a `bool`, or an array, struct or enum that holds no reference.
    pub fn value<T: DeviceType + Copy>(value: T) -> Self {
        let ty = T::ty();
        Self::of(match (value.to_constant(), ty.memory()) {
            (_, memory) if !memory.is_plain() => Given::Borrowing(type_name::<T>()),
            (Constant::Scalar(bits), Type::Scalar(scalar)) => Given::Scalar(scalar, bits),
            (parts, memory) => Given::Aggregate(memory, parts.as_argument(&ty).unwrap_or_default()),
        })
    }

    /// A buffer, or part of one, that the kernel only reads.
    pub fn buffer<T: DeviceType + Pod>(buffer: &'a BufferSlice<T>) -> Self {
        Self::lent(buffer, false)
    }

    /// A buffer, or part of one, that the kernel may write, plainly or with atomics.
    pub fn buffer_mut<T: DeviceType + Pod>(buffer: &'a mut BufferSlice<T>) -> Self {
        Self::lent(buffer, true)
    }

    /// What a `#[kernel]`'s `View<&[T], N>` has become: a `u64` for each size and for each stride, and then a buffer.
    pub fn view<T: DeviceType + Pod, const N: usize>(view: View<&'a BufferSlice<T>, N>) -> Self {
        Self::viewed(view, Self::buffer)
    }

    /// As [`Self::view`], for writing or for atomics.
    pub fn view_mut<T: DeviceType + Pod, const N: usize>(
        view: View<&'a mut BufferSlice<T>, N>,
    ) -> Self {
        Self::viewed(view, Self::buffer_mut)
    }

    /// Group memory for `len` elements. It stands for the two `u64` parameters that a `shared_slice` op takes.
    pub fn group<T: DeviceType + 'static>(len: usize) -> Self {
        let elements = Elements { id: TypeId::of::<T>(), ty: || Ok(type_of::<T>()) };
        Self::of(Given::Group(elements, len as u64))
    }

    fn of(given: Given<'a>) -> Self {
        Self { layout: SmallVec::new(), given }
    }

    fn lent<T: DeviceType + Pod>(buffer: &'a BufferSlice<T>, exclusive: bool) -> Self {
        let ty = || {
            let (ty, on_host) = (T::ty(), (size_of::<T>() as u64, align_of::<T>() as u64));
            let agrees = ty.is_as_on_host() && ty.layout() == on_host;
            agrees.then(|| ty.memory()).ok_or(type_name::<T>())
        };
        let (elements, len) = (Elements { id: TypeId::of::<T>(), ty }, buffer.len() as u64);
        Self::of(Given::Buffer { elements, region: buffer.untyped(), len, exclusive })
    }

    fn viewed<D: lang::Elements, const N: usize>(view: View<D, N>, lend: fn(D) -> Self) -> Self {
        let numbers = view.shape().into_iter().chain(view.strides());
        let (layout, mut buffer) = (numbers.map(|number| number as u64).collect(), None);
        // SAFETY: the view that this makes is dropped unused.
        unsafe { Machine::map_view(view, |data| buffer = Some(data)) };
        Self { layout, ..lend(buffer.expect("a view has data")) }
    }
}

impl Given<'_> {
    pub fn describe(&self) -> String {
        let each = |elements: &Elements| match (elements.ty)() {
            Ok(ty) => spell(&ty),
            Err(name) => format!("`{name}`, whose layout is not C's"),
        };
        match self {
            Self::Scalar(scalar, _) => format!("`{scalar}`"),
            Self::Aggregate(ty, _) => spell(ty),
            Self::Borrowing(name) => format!("`{name}`, which holds a reference"),
            Self::Buffer { elements, .. } => format!("a buffer of {}", each(elements)),
            Self::Group(elements, _) => format!("group memory of {}", each(elements)),
        }
    }
}

impl fmt::Debug for Arg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Arg({})", self.given.describe())
    }
}
