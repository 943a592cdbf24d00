//! The host's values on their way into a kernel, as arguments or as constants.

use trilby_ir::{Bits, Type};

use crate::{
    DeviceType,
    source::witness::Stateless,
    types::ty::{Kind, Ty},
};

/// Past either of these the elements of an array are packed, since each part takes dozens of bytes. No pattern
/// of that size fits in a kernel.
const MAX_PARTS: usize = 1 << 16;
const MAX_BYTES_IN_PARTS: usize = 1 << 20;

/// A value of the host's, taken apart along its type.
#[derive(Clone)]
pub enum Constant {
    /// The bits of a number, a `bool` or a `char`.
    Scalar(Bits),
    /// The fields of a struct or tuple, or the elements of an array or slice.
    Parts(Vec<Constant>),
    /// The number of elements in a large array or slice, and their bytes on a device.
    Packed(usize, Vec<u8>),
    /// The variant's position, and its fields.
    Variant(usize, Vec<Constant>),
    /// An iterator or a `fn` pointer, which the host cannot take apart.
    Opaque,
}

/// Runs `work` on a stack that has room for the copies that unoptimised code makes of a value of `bytes`. The
/// calling thread is the user's, and may have less stack than one table takes.
pub(crate) fn with_stack_for<R>(bytes: usize, work: &dyn Fn() -> R) -> R {
    const COPIES: usize = 16;
    const SPARE_BYTES: usize = 32 << 10;
    let needed = bytes.saturating_mul(COPIES).saturating_add(SPARE_BYTES);
    // Inlined, the large frame of `work` would be part of this one.
    stacker::maybe_grow(needed, needed.saturating_add(1 << 20), std::hint::black_box(work))
}

/// Gives the value of a constant in device code.
#[derive(Clone, Copy)]
pub enum Evaluator {
    Function {
        evaluate: fn() -> Constant,
        bytes: usize,
    },
    /// The bits of a scalar, for which no code is compiled.
    Known(u64),
}

impl Evaluator {
    /// For what a closure gives that captures nothing.
    pub(crate) const fn of<F: FnOnce() -> R + Copy, R: DeviceType>() -> Self {
        fn evaluate<F: FnOnce() -> R + Copy, R: DeviceType>() -> Constant {
            F::ONLY().to_constant()
        }
        Self::Function { evaluate: evaluate::<F, R>, bytes: size_of::<R>() }
    }

    pub(crate) fn get(self) -> Constant {
        match self {
            Self::Function { evaluate, bytes } => with_stack_for(bytes, &evaluate),
            Self::Known(bits) => Constant::Scalar(bits.into()),
        }
    }
}

/// A value without its type.
pub(crate) trait Part {
    fn constant(&self) -> Constant;
}

impl<T: DeviceType> Part for T {
    fn constant(&self) -> Constant {
        self.to_constant()
    }
}

impl Constant {
    /// A struct or a tuple, or the `variant` at a position.
    pub(crate) fn of_parts(variant: Option<usize>, parts: &[&dyn Part]) -> Self {
        let parts = parts.iter().map(|&part| part.constant()).collect();
        match variant {
            Some(position) => Self::Variant(position, parts),
            None => Self::Parts(parts),
        }
    }

    pub(crate) fn of_elements<T: DeviceType>(elements: &[T]) -> Self {
        let element = |index: usize| elements[index].to_constant();
        Self::of_sequence(T::ty, elements.len(), size_of_val(elements), &element)
    }

    fn of_sequence(
        ty: fn() -> Ty,
        len: usize,
        bytes_on_host: usize,
        element: &dyn Fn(usize) -> Self,
    ) -> Self {
        let is_large = len > MAX_PARTS || bytes_on_host > MAX_BYTES_IN_PARTS;
        let Some(ty) = is_large.then(ty).filter(|ty| !ty.holds_references() && !ty.has_gaps())
        else {
            return Self::Parts((0..len).map(element).collect());
        };
        let size = ty.memory().size() as usize;
        let mut bytes = vec![0; size * len];
        for (index, bytes) in bytes.chunks_mut(size.max(1)).enumerate() {
            element(index).write(&ty, bytes);
        }
        Self::Packed(len, bytes)
    }

    /// The value at `address`.
    ///
    /// # Safety
    /// There must be a value of the type `ty`, which must be laid out as on the host.
    pub(crate) unsafe fn at(address: *const u8, ty: &Ty) -> Self {
        // SAFETY: each part is within the value, at its offset.
        let part = |offset: u64, ty: &Ty| unsafe { Self::at(address.add(offset as usize), ty) };
        match (ty, ty.memory()) {
            (Ty::Array(element, len), _) => Self::Parts(
                (0..*len).map(|index| part(index * element.layout().0, element)).collect(),
            ),
            (_, Type::Struct(layout)) => Self::Parts(
                layout
                    .fields
                    .iter()
                    .zip(ty.fields())
                    .map(|(field, (_, ty))| part(field.offset, ty))
                    .collect(),
            ),
            (_, number) => {
                let mut bytes = [0; size_of::<Bits>()];
                // SAFETY: a number has no padding, and at most that many bytes.
                unsafe {
                    address.copy_to_nonoverlapping(bytes.as_mut_ptr(), number.size() as usize)
                };
                Self::Scalar(Bits::from_le_bytes(bytes))
            }
        }
    }

    /// How many elements this array or slice has.
    pub(crate) fn element_count(&self) -> usize {
        match self {
            Self::Parts(parts) => parts.len(),
            Self::Packed(len, _) => *len,
            _ => unreachable!("a constant follows its type"),
        }
    }

    pub(crate) fn is_opaque(&self) -> bool {
        match self {
            Self::Opaque => true,
            Self::Parts(parts) | Self::Variant(_, parts) => parts.iter().any(Self::is_opaque),
            Self::Scalar(_) | Self::Packed(..) => false,
        }
    }

    /// The bytes that a kernel gets for this aggregate. An empty type has none, nor has one that holds a reference.
    pub fn as_argument(&self, ty: &Ty) -> Option<Vec<u8>> {
        (!ty.is_empty() && !ty.holds_references()).then(|| self.encode(ty))
    }

    /// The bytes of this value in the layout of `ty`, which must hold no reference.
    pub(crate) fn encode(&self, ty: &Ty) -> Vec<u8> {
        let mut bytes = vec![0; ty.memory().size() as usize];
        self.write(ty, &mut bytes);
        bytes
    }

    fn write(&self, ty: &Ty, bytes: &mut [u8]) {
        match (self, ty, ty.memory()) {
            _ if ty.is_empty() => {}
            // Reflection refuses the argument.
            (Self::Opaque, ..) => {}
            (Self::Scalar(bits), _, stored) => {
                let size = stored.size() as usize;
                bytes[..size].copy_from_slice(&bits.to_le_bytes()[..size]);
            }
            (Self::Packed(_, packed), ..) => bytes[..packed.len()].copy_from_slice(packed),
            (Self::Parts(elements), Ty::Array(element, _), _) => {
                let size = element.memory().size() as usize;
                (0..)
                    .zip(elements)
                    .for_each(|(n, value)| value.write(element, &mut bytes[n * size..]));
            }
            (_, _, Type::Struct(layout)) => {
                for (position, value) in self.fields(ty) {
                    value.write(
                        &ty.fields()[position].1,
                        &mut bytes[layout.fields[position].offset as usize..],
                    );
                }
            }
            _ => unreachable!("a constant follows its type"),
        }
    }

    /// The fields that a record of type `ty` has values for, by position.
    pub(crate) fn fields(&self, ty: &Ty) -> Vec<(usize, Constant)> {
        match (self, ty.kind()) {
            (Self::Variant(variant, parts), Some(Kind::Enum(all))) => {
                let own = all.variants[*variant].1.clone().zip(parts.iter().cloned());
                [(0, Self::Scalar(*variant as Bits))].into_iter().chain(own).collect()
            }
            (Self::Parts(parts), _) => parts.iter().cloned().enumerate().collect(),
            _ => unreachable!("a constant follows its type"),
        }
    }
}
