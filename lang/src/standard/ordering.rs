//! The methods of `cmp::Ordering`, with which an `impl Ord` is usually written.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use trilby_macros::standard;

#[rustfmt::skip]
#[standard(inherent)]
impl __Ordering for Ordering {
    fn is_eq(self) -> bool { matches!(self, Equal) }
    fn is_ne(self) -> bool { !self.is_eq() }
    fn is_lt(self) -> bool { matches!(self, Less) }
    fn is_ge(self) -> bool { !self.is_lt() }
    fn is_gt(self) -> bool { matches!(self, Greater) }
    fn is_le(self) -> bool { !self.is_gt() }

    fn reverse(self) -> Ordering {
        match self {
            Less => Greater,
            Equal => Equal,
            Greater => Less,
        }
    }

    fn then(self, other: Ordering) -> Ordering {
        if let Equal = self { other } else { self }
    }

    fn then_with<F: FnOnce() -> Ordering>(self, other: F) -> Ordering {
        if let Equal = self { other() } else { self }
    }
}
