//! Everything that can go wrong.

use trilby_lowering::CodegenError;

use crate::Fault;

/// The result of anything in Trilby that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. The accelerator is still usable, unless the driver has failed.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A work-item failed.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// A backend is unknown, is not in this build, or has no device.
    #[error("{0}")]
    Unavailable(String),
    /// A kernel cannot be translated. The text begins with the place in the source.
    #[error("{0}")]
    Compile(String),
    /// A dispatch was refused before it ran, and its buffers are untouched.
    #[error("cannot dispatch `{kernel}`: {reason}")]
    #[non_exhaustive]
    Refused {
        /// The kernel's name.
        kernel: String,
        /// Why.
        reason: String,
    },
    /// An operation does not fit its buffer.
    #[error("{0}")]
    Buffer(String),
    /// The host or the device has too little memory.
    #[error("out of memory: cannot allocate {bytes} bytes on the {place}")]
    #[non_exhaustive]
    OutOfMemory {
        /// The size that was asked for.
        bytes: u128,
        /// `host` or `device`.
        place: &'static str,
    },
    /// Text is not a valid code model.
    #[error("invalid IR: {0}")]
    InvalidIr(String),
    /// Code cannot be shown as it was asked for, or its dump cannot be written.
    #[error("{0}")]
    Inspection(String),
    /// The driver, the accelerator's writer, or the formatting of a message failed.
    #[error("{0}")]
    Backend(String),
}

impl Error {
    #[doc(hidden)]
    pub const VARIANTS: [&str; 9] = [
        "Fault",
        "Unavailable",
        "Compile",
        "Refused",
        "Buffer",
        "OutOfMemory",
        "InvalidIr",
        "Inspection",
        "Backend",
    ];

    /// Its position among [`Self::VARIANTS`].
    #[doc(hidden)]
    pub fn variant(&self) -> usize {
        match self {
            Self::Fault(_) => 0,
            Self::Unavailable(_) => 1,
            Self::Compile(_) => 2,
            Self::Refused { .. } => 3,
            Self::Buffer(_) => 4,
            Self::OutOfMemory { .. } => 5,
            Self::InvalidIr(_) => 6,
            Self::Inspection(_) => 7,
            Self::Backend(_) => 8,
        }
    }

    #[doc(hidden)]
    pub fn refused(kernel: &crate::Kernel, reason: impl Into<String>) -> Self {
        Self::Refused { kernel: kernel.name().into(), reason: reason.into() }
    }

    /// Refuses a kernel that needs more bytes of `what` than its device's `limit`.
    #[doc(hidden)]
    pub fn unless_within(
        kernel: &crate::Kernel,
        what: &str,
        needed: u64,
        limit: u64,
    ) -> Result<()> {
        let reason = || format!("it needs {needed} bytes of {what}, and this device has {limit}");
        if needed <= limit { Ok(()) } else { Err(Self::refused(kernel, reason())) }
    }

    pub(crate) fn backend_panicked() -> Self {
        Self::Backend("the backend panicked during a dispatch".into())
    }

    #[doc(hidden)]
    pub fn out_of_memory(bytes: u128, place: &'static str) -> Self {
        Self::OutOfMemory { bytes, place }
    }
}

/// The same as `Display`, so that `main` and `unwrap` show the message.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

#[doc(hidden)]
impl From<trilby_lowering::Refusal> for Error {
    fn from(refusal: trilby_lowering::Refusal) -> Self {
        Self::Compile(refusal.to_string())
    }
}

#[doc(hidden)]
impl From<CodegenError> for Error {
    fn from(error: CodegenError) -> Self {
        match error {
            CodegenError::Compile(text) => Self::Compile(text),
            CodegenError::Unavailable(text) => Self::Unavailable(text),
            CodegenError::Inspection(text) => Self::Inspection(text),
        }
    }
}
