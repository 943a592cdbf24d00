//! Turns a kernel's source, and that of all it calls, into an op tree.
//!
//! An expression gives an [`Operand`], or stops: it diverges, so that nothing after it is emitted,
//! or it cannot be translated. Arrays and records live in variables, which lowering takes apart.

mod aggregate;
mod call;
mod capture;
mod compare;
mod constant;
mod constructors;
mod control;
mod deref;
mod expr;
mod fallible;
mod function_table;
mod index;
mod iterator;
mod mention;
mod message;
mod operator;
mod parameter;
mod pattern;
mod place;
mod route;

use std::any::TypeId;

pub(crate) use call::ClosureCode;
pub(crate) use compare::Question;
use cranelift_entity::PrimaryMap;
pub(crate) use function_table::FunctionTable;
use function_table::FunctionTables;
pub(crate) use iterator::{Adaptor, Cut, End, Folds};
pub use parameter::BORROWING;
pub(crate) use place::{Operand, Place};
use rustc_hash::FxHashMap;
use trilby_ir::{
    Builder, Function, FunctionId, FunctionKind, Location, Module, Stage, Staged, stage::OpTree,
};

use crate::{
    source::{
        Body, Callee, Code, KernelSource, Late, Seen, Shape,
        syntax::{Local, Position, Slot},
    },
    types::{known::KnownTypes, ty::Ty},
};

/// Something in a kernel that cannot run on a device.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{location}: {message}")]
pub struct ReflectError {
    location: Location,
    message: String,
}

/// The op tree of `kernel`.
pub fn reflect(kernel: KernelSource) -> Result<Staged<OpTree>, ReflectError> {
    reflect_entry(kernel.callee, kernel.late, Ok(kernel.params()))
}

/// The op tree of a compute function, unless it has a `misfit`: a type that holds a reference.
pub fn reflect_compute(
    function: KernelSource,
    misfit: Option<String>,
) -> Result<Staged<OpTree>, ReflectError> {
    let objection = misfit.map(|ty| {
        format!("`{ty}` holds a reference; a compute function takes each as a parameter of its own, and returns none")
    });
    reflect_entry(function.callee, None, objection.map_or_else(|| Ok(function.params()), Err))
}

/// The op tree of `callee` with parameters of these types, or the objection to them at its place.
pub(crate) fn reflect_entry(
    callee: Callee,
    late: Option<&'static Late>,
    params: Result<Vec<Ty>, String>,
) -> Result<Staged<OpTree>, ReflectError> {
    let source = callee.describe();
    let Body::Syntax(code) = &source.body else { unreachable!("an entry is written in Rust") };
    let _span = tracing::debug_span!("reflect", kernel = code.syntax.name).entered();
    let location = code.locate(code.syntax.at);
    let params = params.and_then(|all| match all.iter().find(|ty| ty.is_opaque()) {
        Some(ty) => {
            Err(format!("the host cannot pass a `{ty}`, which holds an iterator or a `fn` pointer"))
        }
        None => Ok(all),
    });
    let params = params.map_err(|message| ReflectError { location: location.clone(), message })?;
    let mut program = Program::new(code.syntax.kind, late, FunctionTables::default());
    loop {
        let outcome = program.function(callee.id(), code, source.returns, params.clone());
        if !std::mem::take(&mut program.tables.have_grown) {
            outcome?;
            break;
        }
        program = Program::new(program.entry, late, program.tables);
    }
    let module = Module { stage: Stage::OpTree, functions: program.functions };
    Staged::verify(module).map_err(|error| ReflectError { location, message: error.to_string() })
}

/// Why an expression gave no value.
pub(crate) enum Stop {
    /// Control does not get past it, and the current block has ended.
    Diverged,
    Failed(Box<ReflectError>),
}

pub(crate) type Flow<T> = Result<T, Stop>;

impl From<ReflectError> for Stop {
    #[cold]
    fn from(error: ReflectError) -> Self {
        Self::Failed(error.into())
    }
}

/// What `flow` gave, or `None` if it diverged.
pub(crate) fn survived<T>(flow: Flow<T>) -> Result<Option<T>, ReflectError> {
    match flow {
        Ok(value) => Ok(Some(value)),
        Err(Stop::Diverged) => Ok(None),
        Err(Stop::Failed(error)) => Err(*error),
    }
}

/// The functions so far, each after its callees.
struct Program {
    known: KnownTypes,
    entry: FunctionKind,
    late: Option<&'static Late>,
    functions: PrimaryMap<FunctionId, Function>,
    instances: FxHashMap<TypeId, Vec<(Vec<Ty>, call::Instance)>>,
    /// The functions that are being reflected.
    active: Vec<TypeId>,
    /// The same for the closures that a pointer has called.
    active_closures: Vec<Ty>,
    tables: FunctionTables,
}

impl Program {
    fn new(entry: FunctionKind, late: Option<&'static Late>, tables: FunctionTables) -> Self {
        let (known, functions, instances, active, active_closures) = Default::default();
        Self { known, entry, late, functions, instances, active, active_closures, tables }
    }
}

/// Emits the ops of one function.
pub(crate) struct Emitter<'a> {
    pub b: Builder<'a>,
    program: &'a mut Program,
    /// The identity and syntax of the function, or of the one that this closure is in.
    owner: TypeId,
    code: &'a Code,
    locals: FxHashMap<Local, Binding>,
    labels: Vec<control::Labelled>,
    returns: Shape,
    /// The blocks that return, each with its value.
    exits: control::Exits,
}

#[derive(Clone)]
enum Binding {
    Place(Place),
    /// A variable of which a closure has captured only some fields.
    Parts(capture::Parts),
    /// Declared without a value. The first assignment tells its type.
    Deferred(&'static str, Option<Shape>),
}

impl Code {
    fn locate(&self, (line, column): Position) -> Location {
        Location::new(self.syntax.file, line, column)
    }
}

impl<'a> Emitter<'a> {
    /// An error at the current place.
    pub fn fail<T>(&self, message: impl Into<String>) -> Flow<T> {
        Err(self.failure(message.into()))
    }

    #[cold]
    fn failure(&self, message: String) -> Stop {
        ReflectError { location: self.b.location.clone(), message }.into()
    }

    /// The kind of the function that this one is called from in the end.
    pub fn entry_kind(&self) -> FunctionKind {
        self.program.entry
    }

    /// Runs `emit` with `position` as the current place.
    fn at<T>(&mut self, position: Position, emit: impl FnOnce(&mut Self) -> T) -> T {
        let (mut emit, mut result) = (Some(emit), None);
        self.run_at(position, &mut |e| result = emit.take().map(|emit| emit(e)));
        result.expect("it has run")
    }

    /// The part of [`Self::at`] that is compiled once.
    #[inline(never)]
    fn run_at(&mut self, position: Position, emit: &mut dyn FnMut(&mut Self)) {
        let outer = std::mem::replace(&mut self.b.location, self.code.locate(position));
        // Reflection recurses through expressions and calls, on a thread whose stack is the user's.
        stacker::maybe_grow(256 << 10, 4 << 20, || emit(self));
        self.b.location = outer;
    }

    fn seen(&self, slot: Slot) -> &'a Seen {
        &self.code.seen[slot]
    }

    fn seen_type(&self, slot: Slot) -> &'a Ty {
        let Seen::Type(ty) = self.seen(slot) else {
            unreachable!("the macro witnesses a type here")
        };
        ty
    }

    pub fn known(&self) -> &KnownTypes {
        &self.program.known
    }

    /// The type that has this `name` from `type_name`.
    pub fn type_named(&self, name: &str) -> Flow<Ty> {
        self.program.known.named(name).map_or_else(|| self.cannot_hold(name), Ok)
    }

    fn cannot_hold<T>(&self, name: &str) -> Flow<T> {
        self.fail(format!(
            "device code cannot build a `{name}` here: a struct or enum of your own needs `#[derive(DeviceType)]`, and this \
             generic function needs the bound `DeviceType`"
        ))
    }

    /// Lets `ty`, or what it refers to, carry the overloads that rustc found for it here.
    fn teach(&self, ty: &Ty, lesson: Option<Slot>) {
        if let Some(Seen::Lesson(lesson)) = lesson.map(|slot| self.seen(slot)) {
            ty.peeled().0.learn(lesson);
        }
    }

    fn seen_shape(&self, slot: Slot) -> Shape {
        let Seen::Shape(shape) = self.seen(slot) else {
            unreachable!("the macro witnesses a shape here")
        };
        *shape
    }
}
