//! The GPU architectures that code can be generated for.

/// The compute capabilities that LLVM knows, each with the PTX version to ask for.
/// Before 7.0 a thread could not leave while others wait at a barrier, which faults rely on.
#[rustfmt::skip]
const KNOWN: [(u32, u32); 13] = [
    (70, 80), (72, 80), (75, 80), (80, 80), (86, 80), (87, 80), (89, 80), (90, 80),
    (100, 86), (103, 88), (110, 90), (120, 87), (121, 88),
];

/// An NVIDIA architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    capability: u32,
    ptx: u32,
}

impl Target {
    /// The architecture of a device, or the nearest below it that is known: the driver compiles PTX
    /// for any later one. There is none before compute capability 7.0.
    pub fn for_capability(major: u32, minor: u32) -> Option<Self> {
        let known = KNOWN.into_iter().rfind(|&(capability, _)| capability <= major * 10 + minor);
        known.map(|(capability, ptx)| Self { capability, ptx })
    }

    pub(crate) fn attribute(self) -> String {
        let Self { capability, ptx } = self;
        format!(r#"#nvvm.target<O = 3, chip = "sm_{capability}", features = "+ptx{ptx}">"#)
    }
}
