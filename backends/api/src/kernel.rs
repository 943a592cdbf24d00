//! A kernel as the backends get it: its stages, and what the call graph says about it.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU64, Ordering},
};

use trilby_ir::{
    Machine, Module, Stage, Staged,
    stage::{Lowered, MappedPointers, OpTree, Ssa},
};
use trilby_lowering::{Access, CallGraph, Features, Given, Specialiser, Variant};

use crate::{Error, Model, NDRange, Result};

/// A verified op tree with its later stages.
#[derive(Debug)]
pub struct Kernel {
    pub(crate) id: u64,
    tree: Staged<OpTree>,
    lowered: Staged<Lowered>,
    ssa: Staged<Ssa>,
    mapped: OnceLock<Staged<MappedPointers>>,
    features: Features,
    accesses: Vec<Access>,
    checked: bool,
}

impl Kernel {
    /// Analyses and lowers `tree`.
    pub fn new(tree: Staged<OpTree>) -> Result<Arc<Self>> {
        Self::with_checks(tree, true)
    }

    /// As [`Self::new`]. Unless it is `checked`, compiled code does not check bounds or divisions.
    pub fn with_checks(tree: Staged<OpTree>, checked: bool) -> Result<Arc<Self>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let refuse = |recursion: trilby_lowering::Recursion| Error::Compile(recursion.to_string());
        let graph = CallGraph::new(&tree).map_err(refuse)?;
        let lowered = trilby_lowering::lower(&tree).map_err(refuse)?;
        let ssa = trilby_lowering::to_ssa(&lowered);
        let (features, accesses) = (graph.features(), graph.accesses(&ssa));
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Ok(Arc::new(Self {
            id,
            tree,
            lowered,
            ssa,
            mapped: OnceLock::new(),
            features,
            accesses,
            checked,
        }))
    }

    /// The name of the Rust function.
    pub fn name(&self) -> &str {
        self.tree.entry().name.as_str()
    }

    pub(crate) fn model(&self) -> Model {
        Model::new(&self.tree)
    }

    /// The kernel at `stage`.
    pub fn at(&self, stage: Stage) -> &Module {
        match stage {
            Stage::OpTree => &self.tree,
            Stage::Lowered => &self.lowered,
            Stage::Ssa => &self.ssa,
            Stage::MappedPointers => {
                self.mapped.get_or_init(|| trilby_lowering::map_pointers(&self.ssa))
            }
        }
    }

    /// The stage that still has its functions.
    pub fn tree(&self) -> &Staged<OpTree> {
        &self.tree
    }

    /// The stage that compiled backends start from.
    pub fn ssa(&self) -> &Staged<Ssa> {
        &self.ssa
    }

    /// Its variant for one dispatch, or for all if none is `given`.
    pub fn variant(
        &self,
        target: Machine,
        local: Option<[u64; 3]>,
        given: Option<&Given>,
    ) -> Variant {
        let specialiser = Specialiser::new(&self.ssa, target, local);
        self.adjusted(specialiser.variant(&specialiser.facts(given)))
    }

    pub(crate) fn adjusted(&self, variant: Variant) -> Variant {
        if self.checked { variant } else { variant.without_checks() }
    }

    /// What it needs from a backend.
    pub fn features(&self) -> &Features {
        &self.features
    }

    /// The local size that its code is compiled for, in a range whose own is `local`.
    pub fn group_size(&self, local: Option<[usize; 3]>) -> Result<Option<[u64; 3]>> {
        let objection = match local {
            Some(local) => NDRange::groups(1, local).objection(&self.features),
            None => self.features.sees_groups().map(|feature| {
                format!("it uses {feature}, so its code depends on the local size: use `.inspect().local(…)`")
            }),
        };
        if let Some(reason) = objection {
            return Err(Error::Inspection(format!("cannot inspect `{}`: {reason}", self.name())));
        }
        Ok(self.features.sees_groups().and(local).map(|local| local.map(|extent| extent as u64)))
    }

    /// What it may do with each argument.
    pub fn accesses(&self) -> &[Access] {
        &self.accesses
    }
}
