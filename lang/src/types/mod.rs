//! The types of device code: how reflection sees them, and those that Trilby adds to Rust's own.

pub mod aligned;
pub mod atomic_float;
pub mod cell;
#[cfg(feature = "num-complex")]
pub mod complex;
pub mod constant;
pub mod device_type;
pub mod discriminants;
pub mod duration;
mod gaps;
#[cfg(feature = "glam")]
pub mod glam;
pub mod halves;
mod items;
pub mod known;
mod markers;
pub mod numeric;
pub mod plain_data;
mod ranges;
pub mod ty;
pub mod view;
pub mod words;
pub mod wrappers;
