//! bytemuck's functions. A value can become any other of its size, but memory keeps its type on a device. So a reference can only
//! be cast between a type and arrays of it.

use trilby_macros::standard;

use crate::{
    source::Intrinsic,
    standard::emit,
    types::{device_type::Element, plain_data::reinterpreted, ty::Ty},
};

#[rustfmt::skip]
#[standard(::bytemuck)]
pub mod bytemuck {
    use super::Memory;
    use crate::{reinterpret, standard::Reflected, types::device_type::Element};

    pub fn cast<T: Element, U: Element>(value: T) -> U {
        assert!(const { size_of::<T>() == size_of::<U>() }, "cast>SizeMismatch");
        reinterpret(value)
    }

    pub fn pod_read_unaligned<T: Element>(bytes: &[u8]) -> T {
        assert!(bytes.len() == const { size_of::<T>() }, "pod_read_unaligned>SizeMismatch");
        Memory::read(bytes)
    }

    pub fn cast_slice<T: Element, U: Element>(values: &[T]) -> &[U] {
        let cast = Memory::regrouped::<T, U>(values);
        assert!(cast.len() * const { size_of::<U>() } == values.len() * const { size_of::<T>() }, "cast_slice>OutputSliceWouldHaveSlop");
        cast
    }

    pub fn cast_ref<T: Element, U: Element>(value: &T) -> &U {
        assert!(const { size_of::<T>() == size_of::<U>() }, "cast_ref>SizeMismatch");
        &Memory::regrouped::<T, U>(std::slice::from_ref(value))[0]
    }

    pub fn from_bytes<T: Element>(bytes: &[u8]) -> &T {
        assert!(bytes.len() == const { size_of::<T>() }, "from_bytes>SizeMismatch");
        &Memory::regrouped::<u8, T>(bytes)[0]
    }

    pub fn bytes_of<T: Element>(value: &T) -> &[u8] { Memory::regrouped(std::slice::from_ref(value)) }
    pub fn bytes_of_mut<T: Element>(value: &mut T) -> &mut [u8] { Reflected::retyped(bytemuck::bytes_of::<T>(value)) }
    pub fn from_bytes_mut<T: Element>(bytes: &mut [u8]) -> &mut T { Reflected::retyped(bytemuck::from_bytes::<T>(bytes)) }
    pub fn cast_mut<T: Element, U: Element>(value: &mut T) -> &mut U { Reflected::retyped(bytemuck::cast_ref::<T, U>(value)) }
    pub fn cast_slice_mut<T: Element, U: Element>(values: &mut [T]) -> &mut [U] { Reflected::retyped(bytemuck::cast_slice::<T, U>(values)) }
}

enum Memory {}

#[standard]
impl Memory {
    /// What is left over at the end is dropped.
    #[intrinsic(regrouped(U::ty()))]
    fn regrouped<T, U: Element>(values: &[T]) -> &[U];
    /// There must be enough bytes.
    #[intrinsic(read(T::ty()))]
    fn read<T: Element>(bytes: &[u8]) -> T;
}

fn regrouped(to: Ty) -> Intrinsic {
    emit(move |e, arguments| {
        let mut slice = e.peel(arguments[0].clone())?;
        let (_, from) = e.elements(&slice)?;
        let [sources, targets] = [&from, &to].map(nesting);
        if sources.last() != targets.last() || from.layout().0 == 0 || to.layout().0 == 0 {
            return e.fail(format!(
                "device code cannot see the memory of a `{from}` as that of a `{to}`; copy values instead, as in \
                 `let bytes: [u8; 4] = bytemuck::cast(x)` or `bytemuck::pod_read_unaligned(bytes)`"
            ));
        }
        for &element in sources.iter().skip(1).chain(targets.iter().rev().skip(1)) {
            slice = e.regrouped(&slice, element.clone())?;
        }
        Ok(e.borrow(&slice))
    })
}

/// `ty`, and while that is an array, its element.
fn nesting(ty: &Ty) -> Vec<&Ty> {
    std::iter::successors(Some(ty), |ty| ty.element()).collect()
}

fn read(ty: Ty) -> Intrinsic {
    emit(move |e, arguments| {
        let bytes =
            e.peel(arguments[0].clone()).and_then(|it| e.first_array(&it, ty.layout().0))?;
        reinterpreted(e, &bytes, &ty)
    })
}
