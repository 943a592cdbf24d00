//! The constructors of the heap's types, so that a call of one is refused with the reason.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    rc::Rc,
    sync::Arc,
};

use trilby_macros::standard;

use super::emit;
use crate::source::{Intrinsic, missing::OnDevice};

#[standard]
pub trait __Collection: Sized {
    #[intrinsic(absent())]
    fn new() -> Self
    where
        Self: OnDevice;
    #[intrinsic(absent())]
    fn with_capacity(capacity: usize) -> Self
    where
        Self: OnDevice;
}

impl __Collection for String {}
impl<T> __Collection for Vec<T> {}
impl<T> __Collection for VecDeque<T> {}
impl<K, V> __Collection for HashMap<K, V> {}
impl<K, V> __Collection for BTreeMap<K, V> {}

#[standard]
pub trait __Boxed<T>: Sized {
    #[intrinsic(absent())]
    fn new(value: T) -> Self
    where
        Self: OnDevice;
}

impl<T> __Boxed<T> for Box<T> {}
impl<T> __Boxed<T> for Rc<T> {}
impl<T> __Boxed<T> for Arc<T> {}

fn absent() -> Intrinsic {
    emit(|e, _| e.fail("there is no heap on a device"))
}
