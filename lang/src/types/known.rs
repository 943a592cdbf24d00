//! The types that one reflection has met, by Rust's names for them.
//!
//! Generic code without a `DeviceType` bound can tell only the name of a type. That is enough for a primitive, for what is
//! built of known types, and for a struct or an enum that some other code of the same kernel has named.

use std::{any::type_name, ops::Range};

use half::{bf16, f16};
use rustc_hash::FxHashMap;

use super::ty::{Kind, Ty};
use crate::DeviceType;

/// `None` stands for a name that two types have.
#[derive(Default)]
pub struct KnownTypes(FxHashMap<&'static str, Option<Ty>>);

impl KnownTypes {
    /// Notes the structs and enums in `ty`.
    pub fn learn(&mut self, ty: &Ty) {
        match ty {
            Ty::Scalar(_) | Ty::Atomic(_) => {}
            Ty::Ref(inner) | Ty::Slice(inner) | Ty::Array(inner, _) => self.learn(inner),
            Ty::Record(record) => {
                if let Some(path) = record.path.filter(|_| !ty.holds_code()) {
                    if let Some(known) = self.0.get_mut(path) {
                        return drop(known.take_if(|known| known != ty));
                    }
                    self.0.insert(path, Some(ty.clone()));
                }
                record.fields.iter().for_each(|(_, field)| self.learn(field));
            }
        }
    }

    /// The type that has this `name` from [`type_name`].
    pub fn named(&self, name: &str) -> Option<Ty> {
        self.resolved(name, None)
    }

    /// The same, with a gap for each part that is not known.
    pub fn outlined(&self, name: &str) -> Ty {
        self.resolved(name, Some(&Ty::never())).expect("each part has a type")
    }

    fn resolved(&self, name: &str, unknown: Option<&Ty>) -> Option<Ty> {
        macro_rules! among {
            ($($ty:ty),*) => { None$(.or_else(|| (name == type_name::<$ty>()).then(<$ty>::ty)))* };
        }
        let plain = among!(
            bool,
            char,
            str,
            f16,
            bf16,
            f32,
            f64,
            i8,
            i16,
            i32,
            i64,
            i128,
            isize,
            u8,
            u16,
            u32,
            u64,
            u128,
            usize,
            Range<usize>
        );
        let other = || self.0.get(name).map_or_else(|| self.compound(name, unknown), Clone::clone);
        plain.or_else(other).or(unknown.cloned())
    }

    fn compound(&self, name: &str, unknown: Option<&Ty>) -> Option<Ty> {
        let named = |name| self.resolved(name, unknown);
        let inside =
            |open: &str, close: char| name.strip_prefix(open)?.strip_suffix(close).map(split);
        let all = |names: Vec<_>| names.into_iter().map(named).collect::<Option<Vec<_>>>();
        if let Some(pointee) = name.strip_prefix("&mut ").or_else(|| name.strip_prefix('&')) {
            return named(pointee).map(Ty::reference);
        }
        if let Some(fields) = inside("(", ')') {
            return all(fields).map(|fields| Ty::numbered(Kind::Tuple, fields));
        }
        if let Some(payloads) =
            inside("core::option::Option<", '>').or_else(|| inside("core::result::Result<", '>'))
        {
            return Some(match &all(payloads)?[..] {
                [value, error] => Ty::result(value.clone(), error.clone()),
                payload => Ty::option(payload.first()?.clone()),
            });
        }
        match inside("[", ']')?[..] {
            [element, len] => Some(Ty::Array(named(element)?.into(), len.parse().ok()?)),
            [element] => Some(Ty::Slice(named(element)?.into())),
            _ => None,
        }
    }
}

/// The parts of `list` between the commas and semicolons that are in no brackets.
fn split(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let mut before = ' ';
    let parts = list.split(|mark| {
        let is_arrow = std::mem::replace(&mut before, mark) == '-' && mark == '>';
        depth += i32::from("<([".contains(mark)) - i32::from(">)]".contains(mark) && !is_arrow);
        depth == 0 && ",;".contains(mark)
    });
    parts.map(str::trim).filter(|part| !part.is_empty()).collect()
}
