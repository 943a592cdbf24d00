//! The levels at which code can be shown, and their names.

use std::{fmt, str::FromStr};

use crate::{Error, Result};

macro_rules! levels {
    ($($(#[$doc:meta])* $level:ident = $name:literal, $extension:literal;)*) => {
        /// A form of a kernel's code. It parses from, and displays as, its name in `TRILBY_DUMP`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Level {
            $(#[doc = concat!("`", $name, "`:")] $(#[$doc])* $level,)*
        }

        impl Level {
            /// Every level, from the source down.
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$level),*];

            /// Its name in `TRILBY_DUMP`.
            #[doc(hidden)]
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$level => $name,)*
                }
            }

            /// How the name of a file that holds it ends.
            #[doc(hidden)]
            pub fn extension(self) -> &'static str {
                match self {
                    $(Self::$level => $extension,)*
                }
            }
        }
    };
}

levels! {
    /// the IR at [`crate::Stage::OpTree`].
    OpTree = "op_tree", "op_tree.trilby";
    /// the IR at [`crate::Stage::Lowered`].
    Lowered = "lowered", "lowered.trilby";
    /// the IR at [`crate::Stage::Ssa`].
    Ssa = "ssa", "ssa.trilby";
    /// the IR at [`crate::Stage::MappedPointers`].
    MappedPointers = "mapped_pointers", "mapped_pointers.trilby";
    /// which function calls which, in Graphviz's DOT.
    CallGraph = "call_graph", "dot";
    /// the IR that the CPU backend compiles, with work-items spread over SIMD lanes (SPMD).
    #[doc(alias = "SPMD", alias = "vectorize")]
    Lanes = "lanes", "lanes.trilby";
    /// the CPU backend's machine code. With the feature `mlir` it needs `objdump` on the `PATH`.
    HostAssembly = "host_assembly", "s";
    /// the `gpu.module` that Trilby gives to MLIR. This and the next four need the feature `mlir`.
    Mlir = "mlir", "mlir";
    /// LLVM IR for the GPU, before LLVM's optimisations.
    UnoptimisedLlvm = "unoptimised_llvm", "unoptimised.ll";
    /// LLVM IR for the GPU, after them.
    Llvm = "llvm", "ll";
    /// the PTX that the driver is given.
    Ptx = "ptx", "ptx";
    /// the GPU's machine code. It needs `ptxas` and `nvdisasm` on the `PATH`.
    Sass = "sass", "sass";
    /// the text of the [`crate::Report`].
    Report = "report", "txt";
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Level {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|level| level.name() == name).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|level| level.name()).collect();
            Error::Inspection(format!(
                "there is no level {name:?}; choose from {}",
                known.join(", ")
            ))
        })
    }
}
