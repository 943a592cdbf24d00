//! The methods of `ControlFlow` and `Bound`.

use std::ops::{Bound, ControlFlow};

use trilby_macros::standard;

use crate::DeviceType;

#[rustfmt::skip]
#[standard(inherent)]
impl<B, C> __ControlFlow<B, C> for ControlFlow<B, C> {
    fn is_break(&self) -> bool { matches!(self, ControlFlow::Break(_)) }
    fn is_continue(&self) -> bool { !self.is_break() }
    fn break_value(self) -> Option<B> { if let ControlFlow::Break(value) = self { Some(value) } else { None } }
    fn continue_value(self) -> Option<C> { if let ControlFlow::Continue(value) = self { Some(value) } else { None } }
}

#[standard(inherent)]
impl<'a, T: Clone + DeviceType + 'a> __Bound<'a, T> for Bound<&'a T> {
    fn cloned(self) -> Bound<T> {
        match self {
            Bound::Included(limit) => Bound::Included(T::clone(limit)),
            Bound::Excluded(limit) => Bound::Excluded(T::clone(limit)),
            Bound::Unbounded => Bound::Unbounded,
        }
    }
}
