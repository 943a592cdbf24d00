//! The numbers of an enum's variants, for casts and for the derived order.

#![allow(missing_docs)]

use trilby_ir::Bits;

use crate::{Int, Number};

#[derive(Clone, PartialEq)]
pub struct Discriminants {
    /// What `as` gives for each variant, with the sign extended.
    pub(crate) values: Vec<Bits>,
    /// Each variant's place in the derived order, which is that of the values.
    pub(crate) ranks: Vec<Bits>,
}

impl Discriminants {
    /// A variant that is `given` none has that of the one before, plus one.
    pub fn of<T: Int>(given: &[Option<T>]) -> Self {
        let mut next = T::ZERO;
        let values = Vec::from_iter(given.iter().map(|given| {
            let value = given.unwrap_or(next);
            next = value.wrapping_add(T::ONE);
            value
        }));
        let sorted = in_order(values.iter().copied());
        Self {
            ranks: values
                .iter()
                .map(|it| sorted.partition_point(|other| other < it) as Bits)
                .collect(),
            values: values.into_iter().map(Number::cast).collect(),
        }
    }

    pub(crate) fn counting(len: usize) -> Self {
        Self::of::<usize>(&vec![None; len])
    }
}

/// The distinct `items`, least first. They are few, and each use of the standard sort takes long to compile.
pub(crate) fn in_order<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut sorted = Vec::new();
    for item in items {
        if let Err(position) = sorted.binary_search(&item) {
            sorted.insert(position, item);
        }
    }
    sorted
}
