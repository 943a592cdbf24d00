//! A function's syntax, as the macros emit it. It has no types: a [`Slot`] is the position of
//! something that rustc inferred, among the `Seen` of the function's `Source`.

#![allow(missing_docs)]

pub use Option::{None, Some};
pub use trilby_ir::{BinaryOp, CompareOp, FunctionKind, UnaryOp};

pub type Slot = usize;
/// The number of a binding within its function.
pub type Local = usize;
/// The number of a loop or a labelled block within its function.
pub type Label = usize;
/// A line and a column.
pub type Position = (u32, u32);
pub type Child = &'static Expr;

pub struct Function {
    pub name: &'static str,
    pub file: &'static str,
    pub module: &'static str,
    pub at: Position,
    pub kind: FunctionKind,
    pub fast_math: bool,
    /// For each type parameter, the shape of a reference to it, if its bounds give it a `Deref`.
    pub dereferenced: &'static [Slot],
    pub params: &'static [Pattern],
    pub body: Expr,
}

// SAFETY: its fields are `Sync`, as the constant below shows for those that are not plain. Told so, rustc need not walk all of
// this module's types for each function's `static`.
unsafe impl Sync for Function {}

const _: &dyn Sync = &std::marker::PhantomData::<(Pattern, Expr, FunctionKind)>;

pub struct Expr(pub Position, pub Kind);

pub enum Kind {
    Literal(Literal, Slot),
    Text(&'static str),
    Constant(Slot),
    Local(Local),
    /// `_`, on the left of an assignment.
    Discard,

    Unary(UnaryOp, Child, Slot),
    Binary(BinaryOp, Child, Child, Slot),
    Compare(CompareOp, Child, Child, Slot),
    And(Child, Child),
    Or(Child, Child),
    Cast(Child, Slot),
    /// A part of a tuple or an array, and the shape that it has there.
    Coerced(Child, Slot),
    Assign(Child, Child),
    /// `+=` and its like.
    Update(BinaryOp, Child, Child, Slot),

    Deref(Child),
    /// Whether it is `&mut`.
    Borrow(Child, bool),
    Field(Child, &'static str),
    /// In the user's code: its `Indexing`, and whether the whole place is a `&mut`.
    Index(Child, Child, Option<(Slot, Slot)>),

    /// Whether it includes its end.
    Range(Option<Child>, Option<Child>, bool, Slot),
    Tuple(&'static [Expr]),
    Array(&'static [Expr]),
    Repeat(Child, Slot),
    /// The type, the path, the fields, and what follows `..`.
    Construct(Slot, Constructor, &'static [(&'static str, Expr)], Option<Child>),
    /// In Trilby's library: `None`, `Some`, `Ok` or `Err`, its payload, and its type if that is known.
    Variant(&'static str, Option<Child>, Slot),
    Closure(&'static Closure),

    /// A function as a value.
    Function(Slot),
    Call(Slot, &'static [Expr]),
    /// The receiver may have a [`Lesson`](super::overload::Lesson) beside it.
    Method(Slot, &'static str, (Child, Option<Slot>), &'static [Expr]),
    /// A value, and the `Lesson` of its type.
    Taught(Child, Option<Slot>),
    /// A call of a closure, and in the user's code its `Invocation`.
    Invoke(Child, &'static [Expr], Option<Slot>),

    Block(&'static [Statement], Option<Child>),
    Labelled(Label, Child),
    If(Child, Child, Option<Child>),
    /// `let`, in a condition.
    Let(&'static Pattern, Child),
    Match(Child, &'static [Arm]),
    /// `loop`, or `while` if it has a condition.
    Loop(Label, Option<Child>, Child),
    /// The slot has the shape of the items and their `Lesson`, unless they are written as a range.
    For(Label, &'static Pattern, Child, Child, Option<(Slot, Option<Slot>)>),
    Break(Label, Option<Child>),
    Continue(Label),
    Return(Option<Child>),
    /// `?`, with the type that is returned if that is known, and the `Conversion`.
    Try(Child, Slot, Slot),
    Message(&'static Message),
    /// A panic whose text has no arguments.
    Panic(&'static str),
}

/// The path of a struct or a variant.
#[derive(Clone, Copy)]
pub struct Constructor {
    /// Its last name.
    pub name: &'static str,
    /// Whether the name before that is spelled as a type.
    pub has_type: bool,
    /// What rustc says that it means. Without this, the name is right.
    pub slot: Option<Slot>,
}

impl Constructor {
    pub const TUPLE: Self = Self { name: "", has_type: false, slot: None };
}

/// What is printed, or panicked with.
pub struct Message {
    pub stream: trilby_ir::Stream,
    pub template: &'static str,
    pub arguments: &'static [Expr],
    /// What the formatter reads, in order.
    pub fields: &'static [Field],
    pub formatter: Slot,
}

/// What is sent of the argument at a position.
pub enum Field {
    /// Its value, whose type is in the slot.
    Value(usize, Slot),
    Address(usize),
}

/// Decimal digits, and whether there is a minus sign.
#[derive(Clone, Copy)]
pub enum Literal {
    /// Also a `bool` or a `char`, by its number.
    Integer(&'static str, bool),
    Float(&'static str, bool),
}

pub enum Statement {
    Expr(Expr),
    /// The pattern, the value, the shape of the annotation, and the `else`.
    Let(Pattern, Expr, Option<Slot>, Option<Child>),
    /// A `let` without a value, and its shape.
    Declare(Pattern, Slot),
}

/// A pattern, a guard and a body.
pub struct Arm(pub Pattern, pub Option<Child>, pub Expr);

pub struct Closure {
    pub params: &'static [Pattern],
    pub shapes: &'static [Slot],
    pub returns: Slot,
    pub moved: bool,
    /// Whether rustc coerces it to a `fn` pointer.
    pub is_pointer: bool,
    /// Whether some variables, or these fields of them, are `Copy`.
    pub copies: &'static [(Local, &'static [&'static str], Slot)],
    pub body: Expr,
}

pub enum Pattern {
    Any,
    /// `..`.
    Rest,
    Bind(Local, &'static str, Mode, Option<&'static Pattern>),
    Equal(Bound),
    /// Whether it includes its end.
    Range(Option<Bound>, Option<Bound>, bool),
    Deref(&'static Pattern),
    Either(&'static [Pattern]),
    /// A constant, or a variant without fields.
    Path(Slot),
    /// A tuple, or a tuple struct or variant.
    Positional(Constructor, &'static [Pattern]),
    Named(Constructor, &'static [(&'static str, Pattern)]),
    Elements(&'static [Pattern]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Plain,
    Mutable,
    /// `ref`.
    Shared,
    /// `ref mut`.
    Unique,
}

pub enum Bound {
    Literal(Literal),
    Constant(Slot),
}
