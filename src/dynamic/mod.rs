//! Kernels that a program makes of models while it runs, and the check of each call's arguments.

mod arg;

use std::{
    any::TypeId,
    fmt,
    sync::{Arc, OnceLock},
};

pub use arg::{Arg, type_of};
use arg::{Elements, Given};
use smallvec::SmallVec;
use trilby_ir::{Scalar, Type};
use trilby_runtime::{Argument, Runnable, Takes};

use crate::{Call, Model, Result};

/// A kernel from a [`Model`] that was built with the IR's builder or parsed from text. Its calls go wherever those of
/// a `#[kernel]` do, on any accelerator. Clones share everything.
///
/// An accelerator compiles equal models once, and keeps the code of each distinct one until it is dropped. So give a
/// number that changes as an argument, rather than as a constant of a new model.
///
/// ```
/// use trilby::{Arg, DynKernel, prelude::*};
///
/// let text = "trilby_ir 1
///     stage op_tree
///     kernel @fill(%value: f32, %out: &[f32]) {
///         %i = global_id x : u64
///         %place = index %out, %i : &f32
///         store %place, %value
///         return
///     }";
/// let fill = DynKernel::new(&text.parse()?)?;
///
/// let accelerator = Accelerator::from_env()?;
/// let mut out = accelerator.zeros::<f32>(2)?;
/// let call = fill.with([Arg::value(0.5f32), Arg::buffer_mut(&mut out)])?;
/// accelerator.dispatch_kernel(NDRange::new(2), call)?;
/// assert_eq!(out.to_vec()?, [0.5; 2]);
/// # trilby::Result::Ok(())
/// ```
#[derive(Clone)]
pub struct DynKernel(Arc<Shared>);

struct Shared {
    runnable: Runnable,
    /// For each parameter, a type of elements that has passed its check. Describing a struct again would allocate.
    accepted: Box<[OnceLock<TypeId>]>,
}

impl DynKernel {
    /// The kernel whose op tree is `model`, made as safe as one in safe Rust: its unchecked ops are checked, and its
    /// variables start as zeros. An op that cannot be made safe, such as inline PTX, gives an error with its line.
    ///
    /// This lowers the model, so keep the result for the next dispatch.
    pub fn new(model: &Model) -> Result<Self> {
        Runnable::checked(model).map(Self::of)
    }

    /// The kernel whose op tree is `model`, with its ops as they are. Arguments are still checked.
    ///
    /// # Safety
    /// In every dispatch, each op must meet the conditions that [`OpKind`](crate::ir::OpKind) gives for it. No result,
    /// branch or address may depend on an undefined value, no store may reach a table or an argument that was passed by
    /// value, and atomics may reach only buffers and group memory. Inline PTX and tensor ops may write no buffer.
    pub unsafe fn new_unchecked(model: &Model) -> Result<Self> {
        Runnable::unchecked(model).map(Self::of)
    }

    fn of(runnable: Runnable) -> Self {
        let accepted = runnable.params().iter().map(|_| OnceLock::new()).collect();
        Self(Arc::new(Shared { runnable, accepted }))
    }

    /// The op tree that runs. That of [`Self::new`] has its calls inlined.
    pub fn model(&self) -> Model {
        Model::new(self.0.runnable.tree())
    }

    /// A call with these arguments, or an error that names the first parameter which they do not suit.
    pub fn with<'a>(&'a self, args: impl IntoIterator<Item = Arg<'a>>) -> Result<Call<'a>> {
        let mut call =
            Binder { kernel: &self.0, next: 0, arguments: SmallVec::new(), group_bytes: 0 };
        for Arg { layout, given } in args {
            for number in layout {
                call.bind(
                    Given::Scalar(Scalar::U64, number.into()),
                    "a view's shape or stride, a ",
                )?;
            }
            call.bind(given, "")?;
        }
        if call.next < self.0.runnable.params().len() {
            return Err(call.misfit("was given nothing"));
        }
        // SAFETY: `bind` has checked an argument for each parameter. The ops were hardened, or else the caller of
        // `new_unchecked` answers for them.
        Ok(unsafe {
            Call::without_function(
                crate::call::Origin::Model(&self.0.runnable),
                call.arguments,
                call.group_bytes,
            )
        })
    }
}

impl fmt::Debug for DynKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DynKernel").field(&self.0.runnable.tree().entry().name.as_str()).finish()
    }
}

/// The arguments of a call so far.
struct Binder<'a> {
    kernel: &'a Shared,
    /// The position of the parameter that takes the next argument.
    next: usize,
    arguments: SmallVec<[Argument<'a>; 8]>,
    group_bytes: u64,
}

impl<'a> Binder<'a> {
    /// An error describes `given` after the `role` that it has in its [`Arg`].
    fn bind(&mut self, given: Given<'a>, role: &str) -> Result<()> {
        let Shared { runnable, accepted } = self.kernel;
        let Some(param) = runnable.params().get(self.next) else {
            let reason = format!("it has {} parameters, and was given more", self.next);
            return Err(runnable.refuse(reason));
        };
        let holds = |elements: &Elements, wanted: &Type| {
            let known = &accepted[self.next];
            known.get() == Some(&elements.id)
                || (elements.ty)().is_ok_and(|ty| ty == *wanted) && {
                    _ = known.set(elements.id);
                    true
                }
        };
        match (&param.takes, given) {
            (Takes::Scalar(wanted), Given::Scalar(scalar, bits)) if scalar == *wanted => {
                self.arguments.push(Argument::Scalar(scalar.truncate(bits)));
            }
            (Takes::Aggregate(Type::Scalar(wanted)), Given::Scalar(scalar, bits))
                if scalar == *wanted =>
            {
                let bytes = scalar.truncate(bits).to_le_bytes();
                self.arguments.push(Argument::Bytes(bytes[..scalar.size() as usize].into()));
            }
            (Takes::Aggregate(wanted), Given::Aggregate(ty, bytes)) if ty == *wanted => {
                self.arguments.push(Argument::Bytes(bytes));
            }
            (
                Takes::Buffer { element, is_written },
                Given::Buffer { elements, region, len, exclusive },
            ) if holds(&elements, element) => {
                if *is_written && !exclusive {
                    return Err(self.misfit("the kernel may write it, so lend it exclusively"));
                }
                self.arguments.push(Argument::Buffer { region, len, exclusive });
            }
            (Takes::Group(element), Given::Group(elements, len)) if holds(&elements, element) => {
                // A size that saturates is refused at the dispatch.
                let offset = self.group_bytes.checked_next_multiple_of(element.align());
                let offset = offset.unwrap_or(u64::MAX);
                self.group_bytes = offset.saturating_add(element.size().saturating_mul(len));
                self.arguments.extend([offset, len].map(|word| Argument::Scalar(word.into())));
            }
            (_, given) => return Err(self.misfit(&format!("was given {role}{}", given.describe()))),
        }
        self.next += 1;
        Ok(())
    }

    /// The error for the next parameter.
    #[cold]
    fn misfit(&self, problem: &str) -> crate::Error {
        let param = &self.kernel.runnable.params()[self.next];
        let name = param.name.as_ref().map_or(String::new(), |name| format!(", `{name}`,"));
        let wanted = match &param.takes {
            Takes::Scalar(scalar) => format!("`{scalar}`"),
            Takes::Aggregate(ty) => spell(ty),
            Takes::Buffer { element, .. } => format!("a buffer of {}", spell(element)),
            Takes::Group(element) => format!("group memory of {}", spell(element)),
        };
        let number = self.next + 1;
        self.kernel
            .runnable
            .refuse(format!("parameter {number}{name} takes {wanted}, and {problem}"))
    }
}

/// `ty` for an error, with the layout of each struct, since two may share a name.
fn spell(ty: &Type) -> String {
    fn in_full(ty: &Type) -> String {
        match ty {
            Type::Array(element, len) => format!("[{}; {len}]", in_full(element)),
            Type::Struct(layout) => {
                let fields = layout.fields.iter();
                let fields =
                    fields.map(|it| format!("{}: {} at {}", it.name, in_full(&it.ty), it.offset));
                let fields = fields.collect::<Vec<_>>().join(", ");
                format!("{ty} size {} align {} {{{fields}}}", layout.size, layout.align)
            }
            _ => ty.to_string(),
        }
    }
    format!("`{}`", in_full(ty))
}
