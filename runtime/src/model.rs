//! The code model as users see it: something to lower, print and read back.

use std::{fmt, str::FromStr, sync::Arc};

use rustc_hash::FxHashMap;
use trilby_ir::{Function, FunctionKind, Module, OpKind, Staged, VerifyError, stage::OpTree};
use trilby_lowering::CallGraph;

use crate::{Error, HostCode, Kernel, Result};

/// How far a [`Model`] has been lowered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// Nested bodies, variables and calls, as in the source.
    OpTree,
    /// One function of basic blocks and branches.
    Lowered,
    /// Block parameters in place of variables, with constants folded and dead code gone.
    Ssa,
    /// Pointers, byte offsets and explicit checks.
    MappedPointers,
}

/// The IR of a kernel, a device function or a compute function. It displays as text that parses back to an equal model;
/// `{:#}` leaves out the source locations.
#[derive(Clone, Debug, PartialEq)]
pub struct Model(pub(crate) Arc<Module>);

impl Model {
    #[doc(hidden)]
    pub fn new<S>(module: &Staged<S>) -> Self {
        Self(Arc::new(Module::clone(module)))
    }

    /// The model that has this IR, unless that breaks a rule of its stage.
    ///
    /// # Panics
    /// It may, if a function uses the id of another function's block or op.
    pub fn from_module(mut module: Module) -> Result<Self> {
        let invalid = |error: VerifyError| Error::InvalidIr(error.to_string());
        module.verify().map_err(invalid)?;
        // Editing a function's public parts can leave its record of definitions and bodies stale. A copy has it anew.
        module.functions.values_mut().for_each(|function| *function = function.clone().compacted());
        module.verify().map_err(invalid)?;
        Ok(Self(Arc::new(module)))
    }

    /// The name of the function.
    pub fn name(&self) -> &str {
        self.0.entry().name.as_str()
    }

    /// Its IR.
    pub fn module(&self) -> &Module {
        &self.0
    }

    /// How far it has been lowered.
    pub fn stage(&self) -> Stage {
        match self.0.stage {
            trilby_ir::Stage::OpTree => Stage::OpTree,
            trilby_ir::Stage::Lowered => Stage::Lowered,
            trilby_ir::Stage::Ssa => Stage::Ssa,
            trilby_ir::Stage::MappedPointers => Stage::MappedPointers,
        }
    }

    /// The model at `stage`, which must not come before its own.
    pub fn lower_to(&self, stage: Stage) -> Result<Self> {
        if stage == self.stage() {
            return Ok(self.clone());
        }
        let next = match self.stage() {
            Stage::OpTree => Self::new(&trilby_lowering::lower(&self.staged())?),
            Stage::Lowered if stage > Stage::Lowered => {
                Self::new(&trilby_lowering::to_ssa(&self.staged()))
            }
            Stage::Ssa if stage > Stage::Ssa => {
                Self::new(&trilby_lowering::map_pointers(&self.staged()))
            }
            from => {
                return Err(Error::InvalidIr(format!("cannot go back from {from:?} to {stage:?}")));
            }
        };
        next.lower_to(stage)
    }

    /// What a dispatch would make of the model. A device function is given a caller.
    #[doc(hidden)]
    pub fn kernel(&self) -> Result<Arc<Kernel>> {
        let has_host_ops = |function: &Function| {
            function.kind == FunctionKind::Compute
                || function
                    .all_ops()
                    .into_iter()
                    .any(|op| matches!(function[op].kind, OpKind::Host(_)))
        };
        if self.0.functions.values().any(has_host_ops) {
            return Err(Error::Inspection(format!(
                "`{}` runs on the host, so it has only the four stages and the call graph",
                self.name()
            )));
        }
        Kernel::new(trilby_lowering::standalone(self.tree()?))
    }

    /// The call graph in DOT.
    #[doc(hidden)]
    pub fn call_graph(&self) -> Result<String> {
        let tree = self.tree()?;
        let graph = CallGraph::new(&tree)?;
        let kernels = HostCode::kernels(&graph).into_iter().map(|it| Ok((it.id(), it.reflect()?)));
        let kernels = kernels.collect::<Result<FxHashMap<_, _>>>()?;
        Ok(graph.to_dot(|call| kernels.get(&HostCode::of(call)?.kernel.as_ref()?.id())))
    }

    fn tree(&self) -> Result<Staged<OpTree>> {
        match self.stage() {
            Stage::OpTree => Ok(self.staged()),
            later => Err(Error::Inspection(format!(
                "cannot inspect `{}` from the stage {later:?}: this level is made from its op tree",
                self.name()
            ))),
        }
    }

    pub(crate) fn staged<S: trilby_ir::stage::Marker>(&self) -> Staged<S> {
        Staged::verify(Module::clone(&self.0)).expect("a model keeps the rules of its stage")
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Model {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let module = Module::read(text).map_err(|error| Error::InvalidIr(error.to_string()))?;
        Ok(Self(Arc::new(module)))
    }
}
