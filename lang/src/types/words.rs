//! The words of a message, from which the host restores the values that the device sent.
//!
//! A scalar is one word, or two for 128 bits. A reference is what it refers to. A slice begins with
//! its length, and an enum with its variant's position.

use std::{any::TypeId, collections::BTreeMap, fmt, ptr, sync::Mutex, vec};

use trilby_ir::{Bits, Scalar};

use crate::{DeviceType, types::constant::with_stack_for};

/// What is left to read. Past the end every word is zero.
#[derive(Default)]
pub struct Words<'w> {
    rest: vec::IntoIter<u64>,
    /// What restored references refer to.
    kept: Vec<Box<dyn Referent + 'w>>,
    /// Whether a field is being restored whose references are `'static`, so that a `fmt` could hold on to them.
    is_lasting: bool,
}

trait Referent {}

/// An allocation that is freed on drop, and that others may refer to until then.
struct Kept<T: ?Sized>(*mut T);

impl<T: ?Sized> Referent for Kept<T> {}

impl<T: ?Sized> Drop for Kept<T> {
    fn drop(&mut self) {
        // SAFETY: the pointer came from `Box::into_raw`, and the values that refer to it are gone.
        drop(unsafe { Box::from_raw(self.0) });
    }
}

#[allow(missing_docs)]
impl<'w> Words<'w> {
    /// What `format` makes of `words`. It must let no restored value escape.
    pub(crate) fn read(words: &[u64], format: fn(&mut Self) -> String) -> String {
        with_stack_for(size_of_val(words), &|| format(Self::default().refill(words.to_vec())))
    }

    /// Goes on with other words.
    pub(crate) fn refill(&mut self, words: Vec<u64>) -> &mut Self {
        self.rest = words.into_iter();
        self
    }

    pub fn word(&mut self) -> u64 {
        self.rest.next().unwrap_or(0)
    }

    pub(crate) fn bits(&mut self, scalar: Scalar) -> Bits {
        let low = Bits::from(self.word());
        if scalar.bits() > 64 { low | Bits::from(self.word()) << 64 } else { low }
    }

    pub fn address(&mut self) -> Box<Address> {
        let (address, is_slice, len) = (self.word(), self.word() != 0, self.word() as usize);
        Box::new(Address { address: address as usize, len: is_slice.then_some(len) })
    }

    /// Restores a field whose references are `'static`.
    pub fn lasting<T>(&mut self, restore: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.is_lasting, true);
        let value = restore(self);
        self.is_lasting = outer;
        value
    }

    /// Restores a `T`, and gives a reference to it. In a kernel only constants are `'static`, so there are few
    /// such values, and each is made once and kept.
    pub(crate) fn shared<'r, T: DeviceType + ?Sized + 'r>(&mut self) -> &'r T {
        if !self.is_lasting {
            return self.unique();
        }
        let (before, mut value) = (self.unread(), Some(T::restore(self)));
        let mut leak = || {
            let value = value.take().expect("a value is kept once");
            Box::into_raw(Box::new(&*Box::leak(value))).expose_provenance()
        };
        let address = self.kept_for_good(typeid::of::<T>(), before, &mut leak);
        // SAFETY: the key says that `leak` made this of a `T`, and neither box is ever freed.
        unsafe { *ptr::with_exposed_provenance::<&T>(address) }
    }

    fn unread(&self) -> Vec<u64> {
        self.rest.as_slice().to_vec()
    }

    /// What `leak` first gave for the type `id` and the words that have been read since `words` were unread.
    fn kept_for_good(
        &self,
        id: TypeId,
        mut words: Vec<u64>,
        leak: &mut dyn FnMut() -> usize,
    ) -> usize {
        /// For each type and its words, the address of a boxed reference.
        static LASTING: Mutex<BTreeMap<(TypeId, Vec<u64>), usize>> = Mutex::new(BTreeMap::new());
        words.truncate(words.len() - self.rest.len());
        let mut known = LASTING.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        *known.entry((id, words)).or_insert_with(leak)
    }

    fn keep(&mut self, referent: Box<dyn Referent + 'w>) {
        self.kept.push(referent);
    }

    /// Restores a `T`, and gives a reference to it that lasts until the message has been formatted.
    pub(crate) fn unique<'r, T: DeviceType + ?Sized + 'r>(&mut self) -> &'r mut T {
        let pointer = Box::into_raw(T::restore(self));
        if !self.is_lasting {
            let kept: Box<dyn Referent + 'r> = Box::new(Kept(pointer));
            // SAFETY: only the lifetime changes. Device types have no `Drop` that could follow a
            // reference, so freeing one is sound whatever it refers to.
            self.keep(unsafe {
                std::mem::transmute::<Box<dyn Referent + 'r>, Box<dyn Referent + 'w>>(kept)
            });
        }
        // SAFETY: the allocation outlives the formatter. Unless it is never freed, the reference has a
        // lifetime that is a parameter of the printed type, and a `fmt` for any lifetime cannot hold on to it.
        unsafe { &mut *pointer }
    }
}

/// A device's address, which prints as a pointer does.
pub struct Address {
    pub(crate) address: usize,
    len: Option<usize>,
}

impl fmt::Pointer for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let thin = ptr::without_provenance::<()>(self.address);
        match self.len {
            Some(len) => fmt::Pointer::fmt(&ptr::slice_from_raw_parts(thin, len), f),
            None => fmt::Pointer::fmt(&thin, f),
        }
    }
}
