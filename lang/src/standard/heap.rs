//! The constructors of the heap's types, so that a call of one is refused with the reason.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    rc::Rc,
    sync::Arc,
};

use trilby_macros::standard;

use super::emit;
use crate::source::Intrinsic;

/// No type has this.
#[diagnostic::on_unimplemented(
    message = "device code cannot use the heap; use an array, or a buffer that the host made"
)]
pub trait OnDevice {}

#[standard]
pub trait __Collection: Sized {
    #[intrinsic(absent())]
    fn new() -> Self;
    #[intrinsic(absent())]
    fn with_capacity(capacity: usize) -> Self;
}

impl __Collection for String where for<'a> Self: OnDevice {}
impl<T> __Collection for Vec<T> where Self: OnDevice {}
impl<T> __Collection for VecDeque<T> where Self: OnDevice {}
impl<K, V> __Collection for HashMap<K, V> where Self: OnDevice {}
impl<K, V> __Collection for BTreeMap<K, V> where Self: OnDevice {}

#[standard]
pub trait __Boxed<T>: Sized {
    #[intrinsic(absent())]
    fn new(value: T) -> Self;
}

impl<T> __Boxed<T> for Box<T> where Self: OnDevice {}
impl<T> __Boxed<T> for Rc<T> where Self: OnDevice {}
impl<T> __Boxed<T> for Arc<T> where Self: OnDevice {}

fn absent() -> Intrinsic {
    emit(|e, _| e.fail("there is no heap on a device"))
}
