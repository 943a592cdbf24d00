//! Gets a message in words for a method without a sibling.
//!
//! rustc gives that of [`DeviceMethod`](crate::source::missing::DeviceMethod) only if the receiver is no type parameter and
//! has no lifetime that it could shorten. So the sibling is called through a wrapper, unless that has the method itself.

use std::{
    marker::PhantomData,
    ops::{Deref, DerefMut},
    rc::Rc,
};

use super::{Marked, Unmarked};
use crate::source::witness::never;

/// `$receiver` in the wrapper, unless a marked trait has the method for that.
#[doc(hidden)]
#[macro_export]
macro_rules! __explained {
    ($receiver:expr, $mark:ident) => {{
        let __plain = $receiver;
        let (__wrapped, __levels) = $crate::__private::lookup::InDeviceCode::of(__plain);
        let __wrapped = __levels.0.$mark().unless(__wrapped, __plain);
        let __wrapped = __levels.1.$mark().unless(__wrapped, __plain);
        __levels.2.$mark().unless(__wrapped, __plain)
    }};
}

pub struct InDeviceCode<R: ?Sized>(PhantomData<*mut R>);

/// What to ask for a mark at each level of a `W`.
type Levels<'a, W> = (Rc<W>, Rc<&'a W>, Rc<&'a mut W>);

impl<R: ?Sized> InDeviceCode<R> {
    pub fn of(_: &R) -> (&Self, Levels<'_, Self>) {
        never()
    }
}

impl<R: ?Sized> Deref for InDeviceCode<R> {
    type Target = R;

    fn deref(&self) -> &R {
        never()
    }
}

impl<R: ?Sized> DerefMut for InDeviceCode<R> {
    fn deref_mut(&mut self) -> &mut R {
        never()
    }
}

impl Unmarked {
    pub fn unless<A, B>(self, wrapped: A, _plain: B) -> A {
        wrapped
    }
}

impl<Takes, Way> Marked<Takes, Way> {
    pub fn unless<A, B>(self, _wrapped: A, plain: B) -> B {
        plain
    }
}
