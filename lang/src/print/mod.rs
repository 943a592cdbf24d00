//! The host's part in a message. Reflection emits the device's.

mod conversion;
pub mod host_print;
pub mod printf;
