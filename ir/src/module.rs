//! Modules, the four stages, and the wrapper that puts a stage in a type.

use std::{marker::PhantomData, ops::Deref};

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use crate::{Function, OpKind, VerifyError};

/// One function of a module.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "@");

keywords! {
    /// How far a module has been lowered.
    Stage {
        /// Nested bodies, variables, calls, and accesses by index and field.
        OpTree = "op_tree";
        /// One function of basic blocks, with the same variables and accesses.
        Lowered = "lowered";
        /// Block parameters in place of the variables whose address is not needed.
        Ssa = "ssa";
        /// Pointers, byte offsets and explicit checks in place of references and slices.
        MappedPointers = "mapped_pointers";
    }
}

/// An entry function and the functions that it calls. It displays as the text form.
#[derive(Clone, Debug, PartialEq)]
pub struct Module {
    /// The stage whose rules it keeps.
    pub stage: Stage,
    /// The functions. The last one is the entry.
    pub functions: PrimaryMap<FunctionId, Function>,
}

/// An op tree that has no function yet.
impl Default for Module {
    fn default() -> Self {
        Self { stage: Stage::OpTree, functions: PrimaryMap::new() }
    }
}

impl Module {
    /// A module of one function.
    pub fn with_entry(stage: Stage, entry: Function) -> Self {
        Self { stage, functions: [entry].into_iter().collect() }
    }

    /// Adds `function`, which is the entry until another is added.
    pub fn add(&mut self, function: Function) -> FunctionId {
        self.functions.push(function)
    }

    /// Adds a copy of each function of `other`, and gives the id by which to call its entry.
    pub fn link(&mut self, other: &Self) -> FunctionId {
        let first = self.functions.len();
        let moved = |id: FunctionId| FunctionId::new(first + id.index());
        for mut function in other.functions.values().cloned() {
            for op in function.all_ops() {
                if let OpKind::Call(callee) = &mut function[op].kind {
                    *callee = moved(*callee);
                }
            }
            self.add(function);
        }
        moved(other.entry_id())
    }

    /// The id of the entry function.
    pub fn entry_id(&self) -> FunctionId {
        self.functions.last().expect("the verifier rejects an empty module").0
    }

    /// The function that runs first.
    #[inline]
    pub fn entry(&self) -> &Function {
        &self.functions[self.entry_id()]
    }
}

/// The stages as types, for [`Staged`].
pub mod stage {
    /// A type that stands for a stage.
    pub trait Marker {
        /// The stage.
        const STAGE: super::Stage;
    }

    macro_rules! markers {
        ($($name:ident),*) => {$(
            #[doc = concat!("Stands for [`super::Stage::", stringify!($name), "`].")]
            #[derive(Clone, Debug)]
            pub enum $name {}

            impl Marker for $name {
                const STAGE: super::Stage = super::Stage::$name;
            }
        )*};
    }
    markers!(OpTree, Lowered, Ssa, MappedPointers);
}

/// A module that keeps the rules of stage `S`.
#[derive(Clone, Debug)]
pub struct Staged<S>(Module, PhantomData<S>);

impl<S: stage::Marker> Staged<S> {
    /// Checks `module` against the rules of `S`, and marks it as being at that stage.
    pub fn verify(mut module: Module) -> Result<Self, VerifyError> {
        module.stage = S::STAGE;
        module.verify()?;
        Ok(Self(module, PhantomData))
    }

    /// Wraps what a pass made from a verified module.
    ///
    /// # Panics
    /// In debug builds, if the pass broke a rule.
    pub fn from_pass(entry: Function) -> Self {
        let module = Module::with_entry(S::STAGE, entry);
        if cfg!(debug_assertions)
            && let Err(error) = module.verify()
        {
            panic!("a pass must keep the rules of its stage: {error}\n{module}");
        }
        Self(module, PhantomData)
    }

    /// The entry, for a pass to change.
    pub fn into_entry(mut self) -> Function {
        let (entry, empty) = (self.entry_id(), self.entry().empty_copy());
        std::mem::replace(&mut self.0.functions[entry], empty)
    }
}

impl<S> Deref for Staged<S> {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.0
    }
}
