//! Moves values between the host and a model's memory, in which they have their device layout.

use trilby_ir::{Bits, Type};
use trilby_runtime::ModelMemory;

use super::{Handle, run};
use crate::{
    DeviceType,
    types::{
        device_type::Constant,
        ty::{Kind, Ty},
        words::Words,
    },
};

/// The operands of one `host` op, or the values of a model's parameters. What a method cannot make
/// sense of, it gives nothing for; that happens only in a dry run.
pub struct Frame<'f> {
    operands: &'f [Bits],
    /// Where the result goes.
    result: Option<u64>,
    memory: &'f mut dyn ModelMemory,
    /// Keeps what restored references refer to.
    words: Words<'f>,
}

impl<'f> Frame<'f> {
    pub(super) fn of_call(
        mut operands: &'f [Bits],
        has_result: bool,
        memory: &'f mut dyn ModelMemory,
    ) -> Self {
        let result =
            has_result.then(|| operands.split_off_first()).flatten().map(|&bits| bits as u64);
        Self { operands, result, memory, words: Words::default() }
    }

    pub fn is_dry_run(&self) -> bool {
        run::is_dry_run()
    }

    /// The next argument. A reference in it must not outlive the frame.
    #[inline(never)]
    pub fn argument<T: DeviceType>(&mut self) -> Option<T> {
        Some(*T::restore(self.next_words(T::ty)?))
    }

    /// What the next argument, a `&T`, refers to.
    pub(super) fn referent<T: DeviceType + ?Sized>(&mut self) -> Option<Box<T>> {
        Some(T::restore(self.next_words(<&T>::ty)?))
    }

    /// The words of the next argument, which has the type `ty`.
    fn next_words(&mut self, ty: fn() -> Ty) -> Option<&mut Words<'f>> {
        let (ty, mut words) = (ty(), Vec::new());
        let bits = self.operand(&ty)?;
        match ty.is_aggregate() {
            true => self.read(&ty, bits as u64, &mut words)?,
            false => self.read_value(&ty, bits, &mut words)?,
        }
        Some(self.words.refill(words))
    }

    /// Passes over the next argument.
    pub(super) fn skip(&mut self, ty: fn() -> Ty) -> Option<()> {
        self.operand(&ty()).map(drop)
    }

    /// The length of the next argument, which is a slice.
    pub fn slice_len(&mut self) -> Option<usize> {
        Some((self.operand(&<&[u8]>::ty())? >> 64) as usize)
    }

    /// Stores the result.
    pub fn give<R: DeviceType>(&mut self, result: R) -> Option<()> {
        self.store_result(R::ty, result.to_constant())
    }

    /// As [`Self::give`], for elements that the model is to use where they are. They must have their
    /// device layout, and stay valid while rustc lets the function use them. Null is as many zeros.
    pub fn lend<T: DeviceType>(
        &mut self,
        elements: trilby_runtime::Result<*mut [T]>,
    ) -> Option<()> {
        let constant = match elements {
            Ok(elements) => Constant::Variant(
                0,
                vec![Constant::Scalar(self.slice(elements.cast(), elements.len()))],
            ),
            Err(error) => Constant::Variant(1, vec![error.to_constant()]),
        };
        self.store_result(<trilby_runtime::Result<&[T]>>::ty, constant)
    }

    /// Passes over the next argument, and gives its value as the IR has it.
    fn operand(&mut self, ty: &Ty) -> Option<Bits> {
        let mut next = || self.operands.split_off_first().copied();
        match ty.passed() {
            None => Some(0),
            Some(Type::Slice(_)) => Some(next()? | next()? << 64),
            Some(_) => next(),
        }
    }

    pub(super) fn slice(&self, start: *mut u8, len: usize) -> Bits {
        Bits::from(self.memory.address_of(start)) | (len as Bits) << 64
    }

    /// Adds the words of the value at `address`, as a message would send them.
    fn read(&self, ty: &Ty, address: u64, words: &mut Vec<u64>) -> Option<()> {
        match (ty, ty.memory()) {
            _ if ty.is_empty() => Some(()),
            (Ty::Array(element, len), _) => self.read_elements(element, address, *len, words),
            (Ty::Record(record), Type::Struct(layout)) => {
                let first = words.len();
                let mut field = |position: usize| {
                    self.read(
                        &record.fields[position].1,
                        address + layout.fields[position].offset,
                        words,
                    )
                    .map(|()| words.get(first).copied())
                };
                match &record.kind {
                    Kind::Enum(all) => {
                        let tag = field(0)??;
                        all.variants
                            .get(tag as usize)?
                            .1
                            .clone()
                            .try_for_each(|n| field(n).map(drop))
                    }
                    Kind::Handle => Handle::is_held(field(0)??).then_some(()),
                    _ => (0..record.fields.len()).try_for_each(|n| field(n).map(drop)),
                }
            }
            (_, stored) => {
                // SAFETY: the model has a value of this type there.
                self.read_value(ty, unsafe { self.memory.load(address, stored.size()) }?, words)
            }
        }
    }

    /// As [`Self::read`], for a scalar or a reference.
    fn read_value(&self, ty: &Ty, bits: Bits, words: &mut Vec<u64>) -> Option<()> {
        let (low, high) = (bits as u64, (bits >> 64) as u64);
        match ty {
            Ty::Ref(pointee) if let Ty::Slice(element) = &**pointee => {
                words.push(high);
                return self.read_elements(element, low, high, words);
            }
            Ty::Ref(pointee) => return self.read(pointee, low, words),
            _ => words.extend(&[low, high][..ty.memory().size().div_ceil(8) as usize]),
        }
        Some(())
    }

    fn read_elements(
        &self,
        element: &Ty,
        address: u64,
        len: u64,
        words: &mut Vec<u64>,
    ) -> Option<()> {
        let size = element.memory().size();
        (0..len).try_for_each(|index| self.read(element, address + index * size, words))
    }

    fn store_result(&mut self, ty: fn() -> Ty, value: Constant) -> Option<()> {
        let Some(start) = self.result else { return Some(()) };
        let ty = ty();
        let bytes = self.placed(&ty, &value, run::intern).encode(&ty);
        // SAFETY: the op's first operand refers to a variable of the result's type.
        (start..)
            .zip(bytes)
            .try_for_each(|(address, byte)| unsafe { self.memory.store(address, 1, byte.into()) })
    }

    /// `value` with the bits of each reference in place of what it refers to, which `place` is given
    /// to keep. A slice that is a scalar already has its bits.
    pub(super) fn placed(
        &self,
        ty: &Ty,
        value: &Constant,
        place: fn(Vec<u8>) -> *mut u8,
    ) -> Constant {
        match (ty, value) {
            _ if !ty.holds_references() => value.clone(),
            (Ty::Ref(pointee), _) => Constant::Scalar(match (&**pointee, value) {
                (Ty::Slice(_), &Constant::Scalar(bits)) => bits,
                (Ty::Slice(element), _) => {
                    let all = Ty::Array(element.clone(), value.element_count() as u64);
                    self.slice(
                        place(self.placed(&all, value, place).encode(&all)),
                        value.element_count(),
                    )
                }
                _ => self.slice(place(self.placed(pointee, value, place).encode(pointee)), 0),
            }),
            (Ty::Array(element, _), Constant::Parts(parts)) => Constant::Parts(
                parts.iter().map(|part| self.placed(element, part, place)).collect(),
            ),
            _ => {
                let fields = value.fields(ty).into_iter();
                let mut parts = fields
                    .map(|(position, part)| self.placed(&ty.fields()[position].1, &part, place));
                match value {
                    Constant::Variant(variant, _) => {
                        Constant::Variant(*variant, parts.by_ref().skip(1).collect())
                    }
                    _ => Constant::Parts(parts.collect()),
                }
            }
        }
    }
}
