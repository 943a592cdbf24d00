//! Lowers each call for a backend's target, and keeps what the backend makes of the entry.

use std::{convert::Infallible, ops::Deref, sync::Arc};

use trilby_lowering::{Entry, Target, Variant};

use crate::{
    CodeKey, Compiler, Error, Kernel, KernelCall, Registry, Result, Variants, variants::Wish,
};

/// A backend's compiled kernels, whose code is a `T`.
///
/// A kernel has one program that suits every dispatch. Other threads compile more for what is known of its dispatches,
/// such as which checks cannot fail.
pub struct Programs<T> {
    variants: Registry<CodeKey, Arc<Variants<Program<T>>>>,
    best: Arc<Compiler<Program<T>>>,
    quick: Option<Arc<Compiler<Program<T>>>>,
}

/// What a backend is asked to compile.
pub struct Request<'a> {
    /// The function, and what a launch must give it.
    pub entry: &'a Entry,
    #[doc(hidden)]
    pub kernel: &'a Kernel,
}

impl Request<'_> {
    /// The error for an entry that the backend cannot run.
    pub fn refuse(&self, reason: impl Into<String>) -> Error {
        Error::refused(self.kernel, reason)
    }
}

/// One variant of a kernel, and its code.
pub struct Program<T> {
    /// What the backend made of the entry. It is dropped first, so it may point into that.
    pub code: T,
    /// What was compiled.
    pub entry: Entry,
    pub(crate) kernel: Arc<Kernel>,
}

impl<T> Program<T> {
    /// Whether it can leave anything in its fault record.
    #[inline]
    pub(crate) fn may_fault(&self) -> bool {
        !self.entry.sites.is_empty()
    }
}

/// The best program that a call has for now. It may lack checks that another call needs.
pub struct Chosen<T> {
    /// The program, to which this dereferences.
    pub program: Arc<Program<T>>,
    pub(crate) better: Option<Arc<Wish<Program<T>>>>,
}

impl<T> Deref for Chosen<T> {
    type Target = Program<T>;

    fn deref(&self) -> &Program<T> {
        &self.program
    }
}

impl<T: Send + Sync + 'static> Programs<T> {
    /// An empty set of programs for `target`. `compile` may be called on any thread, and on several at once.
    pub fn new(
        target: Target,
        compile: impl Fn(Request<'_>) -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        Self { variants: Registry::default(), best: compiler(target, compile), quick: None }
    }

    /// The same, with a quicker compiler for the program that a kernel's first dispatch waits for.
    ///
    /// # Panics
    /// If its `target` differs in more than its vector unit.
    #[must_use]
    pub fn starting_with(
        self,
        target: Target,
        compile: impl Fn(Request<'_>) -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        let mut same = self.best.target;
        same.execution = target.execution;
        assert!(
            same == target && [target, self.best.target].iter().all(|it| it.as_grid().is_none()),
            "the targets differ"
        );
        Self { quick: Some(compiler(target, compile)), ..self }
    }

    /// What its kernels are lowered for.
    #[inline]
    pub fn target(&self) -> &Target {
        &self.best.target
    }

    /// The program for `call`. It waits for a compiler at a kernel's first dispatch, and for a call from
    /// `Accelerator::prepare`. A kernel that needs more than the target has is refused.
    #[inline]
    pub fn get(&self, call: &KernelCall<'_>) -> Result<Chosen<T>> {
        let (kernel, compiling) = (call.kernel(), &call.counters.compiling);
        let group_bytes = kernel.features().group_memory.unwrap_or(0) + call.group_bytes();
        Error::unless_within(
            kernel,
            "group memory",
            group_bytes,
            self.target().limits.group_bytes,
        )?;
        let new =
            || Variants::new(call, self.best.clone(), self.quick.clone(), Some(compiling.clone()));
        let Ok(variants) =
            self.variants.get(CodeKey::of(call), || Ok::<_, Infallible>(compiling.wait(new)));
        variants.choose(call).map(|(program, better)| Chosen { program, better })
    }
}

fn compiler<T>(
    target: Target,
    compile: impl Fn(Request<'_>) -> Result<T> + Send + Sync + 'static,
) -> Arc<Compiler<Program<T>>> {
    let compile = move |kernel: &Arc<Kernel>, variant: &Variant| {
        let entry = kernel.entry(variant)?;
        Error::unless_within(
            kernel,
            "arguments",
            entry.parameter_bytes(),
            target.limits.parameter_bytes,
        )?;
        Ok(Program {
            code: compile(Request { entry: &entry, kernel })?,
            entry,
            kernel: kernel.clone(),
        })
    };
    Arc::new(Compiler { target, compile: Box::new(compile) })
}
