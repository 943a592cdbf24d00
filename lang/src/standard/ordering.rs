//! The methods of `cmp::Ordering`, with which an `impl Ord` is usually written.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use trilby_macros::standard;

#[standard(inherent)]
pub trait __Ordering: Sized {
    fn reverse(self) -> Ordering;
    fn then(self, other: Ordering) -> Ordering;
    fn then_with<F: FnOnce() -> Ordering>(self, other: F) -> Ordering;
}

#[standard]
impl __Ordering for Ordering {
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
