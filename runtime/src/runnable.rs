//! A model that is ready to be dispatched: its op tree, what it asks of its arguments, and what tells it from others.

use std::{
    hash::{BuildHasher, Hash, Hasher},
    sync::{Arc, OnceLock},
};

use rustc_hash::FxBuildHasher;
use trilby_ir::{
    FunctionKind, Module, Name, OpKind, Scalar, Staged, Type,
    stage::{OpTree, Ssa},
};
use trilby_lowering::{Access, group_params, harden, lower, to_ssa};

use crate::{Error, Model, Result, Stage, with_compiler_stack};

/// The op tree of a kernel that has no Rust function. It belongs to no accelerator.
pub struct Runnable {
    tree: Staged<OpTree>,
    params: Vec<Parameter>,
    key: ModelKey,
    /// An equal key that an accelerator had already, and so finds without comparing the texts.
    twin: OnceLock<ModelKey>,
}

/// One parameter of a [`Runnable`], or the two that make a slice of group memory.
pub struct Parameter {
    /// Its name in the model.
    pub name: Option<Name>,
    /// What it takes.
    pub takes: Takes,
}

/// What a [`Parameter`] takes.
pub enum Takes {
    /// A number or a `bool`.
    Scalar(Scalar),
    /// A value that the kernel gets by reference, as it must an array or a struct.
    Aggregate(Type),
    /// Part of a buffer.
    Buffer {
        /// The type of its elements.
        element: Type,
        /// Whether the kernel may write it.
        is_written: bool,
    },
    /// The offset and the length of a slice of group memory, with elements of this type.
    Group(Type),
}

/// What equal [`Runnable`]s have in common. It holds the whole text, so that no collision can run another kernel.
#[derive(Clone, Eq)]
pub struct ModelKey {
    hash: u64,
    text: Arc<str>,
}

impl Runnable {
    /// The kernel of `model`, [hardened](harden).
    pub fn checked(model: &Model) -> Result<Self> {
        with_compiler_stack(|| {
            let (tree, ssa) = harden(&kernel_tree(model)?).map_err(|why| refused(model, why))?;
            Ok(Self::new(tree, &ssa))
        })
    }

    /// The kernel of `model` as it is.
    pub fn unchecked(model: &Model) -> Result<Self> {
        with_compiler_stack(|| {
            let tree = kernel_tree(model)?;
            let ssa = to_ssa(&lower(&tree).map_err(|why| refused(model, why))?);
            Ok(Self::new(tree, &ssa))
        })
    }

    fn new(tree: Staged<OpTree>, ssa: &Staged<Ssa>) -> Self {
        let (entry, accesses) = (tree.entry(), Access::of_each(ssa));
        // The SSA has lost the slices that nothing uses, and has the last word on the others.
        let (mut groups, used) = (group_params(entry), group_params(ssa.entry()));
        groups.retain(|at, _| !used.contains_key(&(at + 1)));
        groups.extend(used);

        let (mut params, mut rest) = (Vec::new(), entry.params().iter().enumerate());
        while let Some((position, &param)) = rest.next() {
            let takes = match (groups.remove(&position), entry.ty(param)) {
                (Some(element), _) => {
                    rest.next();
                    Takes::Group(element)
                }
                (None, Type::Slice(element)) => Takes::Buffer {
                    element: Type::clone(element),
                    is_written: accesses[position].writes,
                },
                (None, Type::Ref(data)) => Takes::Aggregate(Type::clone(data)),
                (None, _) => Takes::Scalar(entry.scalar(param)),
            };
            params.push(Parameter { name: entry.name_of(param).cloned(), takes });
        }
        let text: Arc<str> = tree.to_string().into();
        let key = ModelKey { hash: FxBuildHasher.hash_one(&text), text };
        Self { tree, params, key, twin: OnceLock::new() }
    }

    /// The op tree that runs.
    pub fn tree(&self) -> &Staged<OpTree> {
        &self.tree
    }

    /// What it takes, in order.
    #[inline]
    pub fn params(&self) -> &[Parameter] {
        &self.params
    }

    /// What an accelerator keeps its kernel under.
    #[inline]
    pub fn key(&self) -> &ModelKey {
        self.twin.get().unwrap_or(&self.key)
    }

    /// Takes `known` for its key, if that is an equal one.
    #[inline]
    pub fn share_key(&self, known: &ModelKey) {
        if self.twin.get().is_none() && *known == self.key {
            _ = self.twin.set(known.clone());
        }
    }

    /// The error for a call that does not suit it.
    pub fn refuse(&self, reason: String) -> Error {
        Error::Refused { kernel: self.tree.entry().name.to_string(), reason }
    }
}

/// The op tree of `model`, without the host's code for its messages. A formatter trusts the words that it is given, and
/// equal models must print the same whether they came from Rust or from text.
fn kernel_tree(model: &Model) -> Result<Staged<OpTree>> {
    let objection = match (model.module().entry().kind, model.stage()) {
        (FunctionKind::Kernel, Stage::OpTree) => None,
        (FunctionKind::Kernel, later) => {
            Some(format!("it is at the stage {later:?}, and only an op tree can be dispatched"))
        }
        (FunctionKind::Device | FunctionKind::Builtin, _) => {
            Some("it is a device function; build a kernel that calls it".into())
        }
        (FunctionKind::Compute, _) => {
            Some("it is a compute function, whose calls of the host are no part of a model".into())
        }
    };
    if let Some(reason) = objection {
        return Err(refused(model, reason));
    }
    let mut module = Module::clone(model.module());
    for function in module.functions.values_mut() {
        for op in function.all_ops() {
            if let OpKind::Message(message) = &mut function[op].kind {
                message.formatter = None;
            }
        }
    }
    Ok(Staged::verify(module).expect("a model keeps the rules of its stage"))
}

fn refused(model: &Model, reason: impl ToString) -> Error {
    Error::Refused { kernel: model.name().into(), reason: reason.to_string() }
}

impl PartialEq for ModelKey {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.text, &other.text) || (self.hash, &self.text) == (other.hash, &other.text)
    }
}

impl Hash for ModelKey {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}
