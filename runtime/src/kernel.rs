//! A kernel as the backends get it: its stages, and what the call graph says about it.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use trilby_ir::{
    Function, Module, OpKind, Stage, Staged,
    stage::{Lowered, MappedPointers, OpTree, Ssa},
};
use trilby_lowering::{
    Access, CallGraph, Entry, Features, Given, PORTABLE_GROUP_BYTES, Specialiser, Target, Variant,
};

use crate::{Error, HostCode, KernelOfCall, Model, NDRange, Result};

/// Every backend has room for this much of arguments and variables.
const MODEST_BYTES: u64 = 2048;

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// A verified op tree with its later stages, or several of them as one. A compute function's
/// stages are kept in one too.
#[derive(Debug)]
pub struct Kernel {
    id: u64,
    origin: Origin,
    ssa: Staged<Ssa>,
    mapped: OnceLock<Staged<MappedPointers>>,
    features: Features,
    accesses: Vec<Access>,
    options: Options,
    is_modest: bool,
}

/// What an accelerator asks of all its kernels.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether compiled code leaves out the checks of bounds and divisions.
    pub is_unchecked: bool,
    /// How long a dispatch may run.
    pub time_limit: Option<Duration>,
    /// Whether passes of the user's may have made it differ from its Rust function.
    pub has_passes: bool,
    /// Whether the kernel came from a model, and so has no Rust function.
    pub is_dynamic: bool,
    /// Whether other threads compile its variants, while a dispatch runs the code that there is.
    pub has_background: bool,
}

#[derive(Debug)]
enum Origin {
    Written(Staged<OpTree>, Staged<Lowered>),
    /// It begins at the SSA stage.
    Fused(Vec<Arc<Kernel>>),
}

impl Kernel {
    /// Analyses and lowers `tree`.
    pub fn new(tree: Staged<OpTree>) -> Result<Arc<Self>> {
        Self::with_options(tree, Options::default())
    }

    /// As [`Self::new`], for an accelerator that has these `options`.
    pub fn with_options(tree: Staged<OpTree>, options: Options) -> Result<Arc<Self>> {
        let (graph, lowered) = (CallGraph::new(&tree)?, trilby_lowering::lower(&tree)?);
        let ssa = trilby_lowering::to_ssa(&lowered);
        let features = graph.features();
        Ok(Self::from_ssa(Origin::Written(tree, lowered), ssa, features, options))
    }

    /// The kernel whose `ssa` was fused from `members`.
    pub fn fused(members: Vec<Arc<Self>>, ssa: Staged<Ssa>) -> Arc<Self> {
        let features =
            members.iter().map(|member| member.features).fold(Features::default(), Features::and);
        let options = members[0].options;
        Self::from_ssa(Origin::Fused(members), ssa, features, options)
    }

    fn from_ssa(
        origin: Origin,
        ssa: Staged<Ssa>,
        features: Features,
        options: Options,
    ) -> Arc<Self> {
        let (id, accesses) = (NEXT_ID.fetch_add(1, Ordering::Relaxed), Access::of_each(&ssa));
        let entry = ssa.entry();
        let variables = entry[entry.entry()].ops.iter().filter_map(|&op| match &entry[op].kind {
            OpKind::Variable(ty) => Some(ty.size()),
            _ => None,
        });
        let is_modest = features.group_memory <= Some(PORTABLE_GROUP_BYTES)
            && variables.fold(argument_bytes(entry), u64::saturating_add) <= MODEST_BYTES;
        let mapped = OnceLock::new();
        Arc::new(Self { id, origin, ssa, mapped, features, accesses, options, is_modest })
    }

    /// Whether it needs so little memory that every backend has room for it.
    #[inline]
    pub fn is_modest(&self) -> bool {
        self.is_modest
    }

    /// How much room its arguments take in a launch.
    pub fn argument_bytes(&self) -> u64 {
        argument_bytes(self.ssa.entry())
    }

    /// What tells it from every other kernel.
    #[inline]
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The kernels that it was fused from, if it was.
    pub fn members(&self) -> &[Arc<Self>] {
        if let Origin::Fused(members) = &self.origin { members } else { &[] }
    }

    /// The name of the Rust function.
    pub fn name(&self) -> &str {
        self.ssa.entry().name.as_str()
    }

    /// Its first stage.
    pub fn model(&self) -> Model {
        match &self.origin {
            Origin::Written(tree, _) => Model::new(tree),
            Origin::Fused(_) => Model::new(&self.ssa),
        }
    }

    /// The kernel at `stage`, or at the first that it has after that.
    pub fn at(&self, stage: Stage) -> &Module {
        match (stage, &self.origin) {
            (Stage::OpTree, Origin::Written(tree, _)) => tree,
            (Stage::Lowered, Origin::Written(_, lowered)) => lowered,
            (Stage::OpTree | Stage::Lowered | Stage::Ssa, _) => &self.ssa,
            (Stage::MappedPointers, _) => {
                self.mapped.get_or_init(|| trilby_lowering::map_pointers(&self.ssa))
            }
        }
    }

    /// The kernels that it makes calls of, if it is a compute function.
    pub fn callees(&self) -> Vec<&dyn KernelOfCall> {
        let Origin::Written(tree, _) = &self.origin else { return Vec::new() };
        HostCode::kernels(&CallGraph::new(tree).expect("it has been lowered"))
    }

    /// The functions that it was made from, as they were written.
    pub fn functions(&self) -> Vec<&Function> {
        match &self.origin {
            Origin::Written(tree, _) => tree.functions.values().collect(),
            Origin::Fused(members) => {
                members.iter().flat_map(|member| member.functions()).collect()
            }
        }
    }

    /// The stage that compiled backends start from.
    pub fn ssa(&self) -> &Staged<Ssa> {
        &self.ssa
    }

    /// Its variant for one dispatch, or for all if none is `given`.
    pub fn variant(
        &self,
        target: &Target,
        local: Option<[u64; 3]>,
        given: Option<&Given>,
    ) -> Variant {
        let specialiser = Specialiser::new(&self.ssa, target, local);
        self.adjusted(specialiser.variant(&specialiser.facts(given)))
    }

    /// What a backend compiles for one of its variants, unless the variant's target lacks something.
    pub fn entry(&self, variant: &Variant) -> Result<Entry> {
        let entry = trilby_lowering::kernel_entry(variant, &self.features, &self.accesses);
        entry.map_err(|reason| Error::refused(self, reason))
    }

    pub(crate) fn adjusted(&self, variant: Variant) -> Variant {
        let mut variant =
            if self.options.is_unchecked { variant.without_checks() } else { variant };
        variant.time_limit = self.options.time_limit;
        variant
    }

    /// Those of its accelerator.
    #[inline]
    pub fn options(&self) -> &Options {
        &self.options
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

fn argument_bytes(entry: &Function) -> u64 {
    let types = entry.params().iter().map(|&param| entry.ty(param));
    let types = types.map(|ty| ty.pointee().unwrap_or(ty));
    types.fold(0, |end: u64, ty| end.next_multiple_of(ty.align()) + ty.size())
}
