//! Rust's types as reflection sees them, and the IR types that hold them.

#![allow(missing_docs)]

use std::{
    alloc::Layout,
    any::{TypeId, type_name},
    fmt,
    ops::Range,
    rc::Rc,
};

use trilby_ir::{Name, Scalar, StructType, Type};

use crate::{
    reflect::{Adaptor, ClosureCode, FunctionTable},
    source::Callee,
    types::{discriminants::Discriminants, items::Items},
};

/// A type. Mutability and lifetimes are rustc's business, and are left out.
pub enum Ty {
    Scalar(Scalar),
    Atomic(Scalar),
    Ref(Rc<Ty>),
    /// `[T]`, which is only ever behind a reference. A `str` is its bytes.
    Slice(Rc<Ty>),
    Array(Rc<Ty>, u64),
    Record(Rc<Record>),
}

// The derived ones would be inlined at hundreds of calls, which takes seconds of each build.
impl Clone for Ty {
    #[inline(never)]
    fn clone(&self) -> Self {
        match self {
            Self::Scalar(scalar) => Self::Scalar(*scalar),
            Self::Atomic(scalar) => Self::Atomic(*scalar),
            Self::Ref(pointee) => Self::Ref(pointee.clone()),
            Self::Slice(element) => Self::Slice(element.clone()),
            Self::Array(element, len) => Self::Array(element.clone(), *len),
            Self::Record(record) => Self::Record(record.clone()),
        }
    }
}

impl PartialEq for Ty {
    #[inline(never)]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) | (Self::Atomic(a), Self::Atomic(b)) => a == b,
            (Self::Ref(a), Self::Ref(b)) | (Self::Slice(a), Self::Slice(b)) => a == b,
            (Self::Array(a, m), Self::Array(b, n)) => a == b && m == n,
            (Self::Record(a), Self::Record(b)) => a == b,
            _ => false,
        }
    }
}

/// Anything that is made of fields.
#[derive(PartialEq)]
pub struct Record {
    pub(crate) kind: Kind,
    /// Rust's name for it, if it is the user's own.
    pub(crate) path: Option<&'static str>,
    pub(crate) fields: Vec<(Rc<str>, Ty)>,
    layout: Type,
    /// Whether the layout is the host's too.
    as_on_host: bool,
    pub(super) items: Items,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Kind {
    Tuple,
    Struct,
    /// The first field is the variant's position. Variants do not share memory, so that each
    /// field can become a value of its own.
    Enum(Enum),
    /// The fields are its captures.
    Closure(ClosureCode),
    /// The fields are those of `start` and `end` that it has.
    Range {
        inclusive: bool,
        /// Whether its limits are `char`.
        of_chars: bool,
    },
    Iterator(Adaptor),
    /// A raw pointer, which can only be printed and compared. Its one field is the address.
    Pointer,
    /// One of these functions. If there are several, its one field is the position.
    Function(Rc<FunctionTable>),
    /// A call of a compute function that has yet to be dispatched. The fields are its arguments.
    Deferred(Callee),
    /// A buffer, which derefs to its one field.
    Owner,
    /// The key of something that the host keeps for a compute function.
    Handle,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Enum {
    /// Each one's name, and the positions of its fields.
    pub variants: Vec<(&'static str, Range<usize>)>,
    pub discriminants: Discriminants,
    /// Whether `==` is known to compare the variant and then its fields.
    pub plain_equality: bool,
    /// The type of the `fn` pointer, if this is a gap for one.
    pub signature: Option<TypeId>,
}

type Fields = Vec<(&'static str, Ty)>;
type LazyField = (&'static str, fn() -> Ty);

impl Ty {
    pub(crate) const USIZE: Self = Self::Scalar(Scalar::U64);
    pub(crate) const TAG: Scalar = Scalar::U32;

    /// The fields with these names and types. A user's crate compiles less for this than for a `vec!`.
    pub fn listed(fields: &[LazyField]) -> Fields {
        fields.iter().map(|(name, ty)| (*name, ty())).collect()
    }

    pub fn of_struct<T>(fields: Fields, offsets: &[usize]) -> Self {
        Self::laid_out(type_name::<T>(), Layout::new::<T>(), fields, offsets)
    }

    fn laid_out(path: &'static str, host: Layout, fields: Fields, offsets: &[usize]) -> Self {
        let mut record = Record::new(Kind::Struct, Some(path), fields, host.align());
        let Type::Struct(layout) = &record.layout else { unreachable!("a record is a struct") };
        record.as_on_host = layout.size == host.size() as u64
            && layout.align == host.align() as u64
            && layout.fields.iter().map(|field| field.offset as usize).eq(offsets.iter().copied())
            && record.fields.iter().all(|(_, ty)| ty.is_as_on_host());
        Self::Record(record.into())
    }

    /// A view of a buffer, which has no size on the host.
    pub fn of_view<T: ?Sized>(fields: Fields) -> Self {
        Self::named(Kind::Struct, type_name::<T>(), fields)
    }

    /// A buffer, which derefs to a `view`.
    pub fn of_owner<T>(view: Self) -> Self {
        Self::owner(type_name::<T>(), view)
    }

    fn owner(path: &'static str, view: Self) -> Self {
        Self::named(Kind::Owner, path, vec![("view", view)])
    }

    fn named(kind: Kind, path: &'static str, fields: Fields) -> Self {
        Self::Record(Record::new(kind, Some(path), fields, 1).into())
    }

    /// Its name, if it holds a reference.
    pub fn name_if_it_borrows(&self) -> Option<String> {
        self.holds_references().then(|| self.to_string())
    }

    pub fn of_enum<T>(
        variants: Vec<(&'static str, Fields)>,
        discriminants: Discriminants,
        plain_equality: bool,
    ) -> Self {
        Self::enumeration(Some(type_name::<T>()), variants, discriminants, plain_equality)
    }

    /// The names of its variants, if it is an `Option`, a `Result` or [`Self::never`].
    fn standard_variants(&self) -> Option<Vec<&'static str>> {
        match self {
            Self::Record(record) if let (Kind::Enum(all), None) = (&record.kind, record.path) => {
                Some(all.variants.iter().map(|(name, _)| *name).collect())
            }
            _ => None,
        }
    }

    pub(crate) fn is_option(&self) -> bool {
        self.standard_variants().is_some_and(|names| names == ["None", "Some"])
    }

    pub(crate) fn is_result(&self) -> bool {
        self.standard_variants().is_some_and(|names| names == ["Ok", "Err"])
    }

    pub(crate) fn is_never(&self) -> bool {
        self.standard_variants().is_some_and(|names| names.is_empty())
    }

    /// `!`. It also stands for a type that only a value can tell: [`super::gaps`] says how.
    pub(crate) fn never() -> Self {
        Self::enumeration(None, Vec::new(), Discriminants::counting(0), true)
    }

    /// The same for an iterator or a `fn` pointer, of which the host may have values.
    pub(super) fn opaque(signature: Option<TypeId>) -> Self {
        let (variants, discriminants) = (Vec::new(), Discriminants::counting(0));
        let gap = Enum { variants, discriminants, plain_equality: false, signature };
        Self::record(Kind::Enum(gap), vec![("variant", Self::Scalar(Self::TAG))])
    }

    pub(crate) fn pointer() -> Self {
        Self::record(Kind::Pointer, [("address", Self::USIZE)])
    }

    pub(crate) fn option(payload: Ty) -> Self {
        Self::enumeration(
            None,
            vec![("None", vec![]), ("Some", vec![("0", payload)])],
            Discriminants::counting(2),
            true,
        )
    }

    pub(crate) fn result(value: Ty, error: Ty) -> Self {
        Self::enumeration(
            None,
            vec![("Ok", vec![("0", value)]), ("Err", vec![("0", error)])],
            Discriminants::counting(2),
            true,
        )
    }

    /// The `Bound` of a `limit`, which Rust names `path`.
    pub(crate) fn bound(path: &'static str, limit: Ty) -> Self {
        let [included, excluded] =
            ["Included", "Excluded"].map(|name| (name, vec![("0", limit.clone())]));
        Self::enumeration(
            Some(path),
            vec![included, excluded, ("Unbounded", vec![])],
            Discriminants::counting(3),
            true,
        )
    }

    fn enumeration(
        path: Option<&'static str>,
        all: Vec<(&'static str, Fields)>,
        discriminants: Discriminants,
        plain_equality: bool,
    ) -> Self {
        let (mut fields, mut variants) = (vec![("variant", Self::Scalar(Self::TAG))], Vec::new());
        for (name, own) in all {
            variants.push((name, fields.len()..fields.len() + own.len()));
            fields.extend(own);
        }
        Self::Record(
            Record::new(
                Kind::Enum(Enum { variants, discriminants, plain_equality, signature: None }),
                path,
                fields,
                1,
            )
            .into(),
        )
    }

    /// This record, with fields of other `types`.
    pub(crate) fn with_fields(&self, types: Vec<Ty>) -> Self {
        let Self::Record(old) = self else { unreachable!("only a record has fields") };
        if old.fields.iter().map(|(_, ty)| ty).eq(&types) {
            return self.clone();
        }
        let fields = old.fields.iter().map(|(name, _)| name.clone()).zip(types);
        let new = Record::new(old.kind.clone(), old.path, fields, old.layout.align() as usize);
        Self::Record(Record { items: old.items.without_values(), ..new }.into())
    }

    pub(crate) fn record<N: Into<Rc<str>>>(
        kind: Kind,
        fields: impl IntoIterator<Item = (N, Ty)>,
    ) -> Self {
        Self::Record(Record::new(kind, None, fields, 1).into())
    }

    pub(crate) fn numbered(kind: Kind, fields: impl IntoIterator<Item = Ty>) -> Self {
        Self::record(
            kind,
            fields.into_iter().enumerate().map(|(position, ty)| (position.to_string(), ty)),
        )
    }

    pub(crate) fn tuple(fields: &[fn() -> Ty]) -> Self {
        Self::numbered(Kind::Tuple, fields.iter().map(|ty| ty()))
    }

    #[inline(never)]
    pub(crate) fn slice(element: Ty) -> Self {
        Self::Slice(element.into())
    }

    #[inline(never)]
    pub(crate) fn array(element: Ty, len: usize) -> Self {
        Self::Array(element.into(), len as u64)
    }

    #[inline(never)]
    pub(crate) fn unit() -> Self {
        Self::numbered(Kind::Tuple, [])
    }

    #[inline(never)]
    pub(crate) fn reference(self) -> Self {
        Self::Ref(self.into())
    }

    /// Whether a value of it carries nothing, so that the IR has no value for it.
    #[inline(never)]
    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Scalar(_) | Self::Atomic(_) | Self::Slice(_) | Self::Array(..) => false,
            Self::Ref(pointee) => pointee.is_empty(),
            Self::Record(record) => record.fields.iter().all(|(_, ty)| ty.is_empty()),
        }
    }

    /// Whether its values live in memory.
    pub(crate) fn is_aggregate(&self) -> bool {
        matches!(self, Self::Array(..) | Self::Record(_))
    }

    /// Whether it, or a part of it that is not behind a reference, is one that `test` accepts.
    pub(crate) fn contains(&self, test: &impl Fn(&Ty) -> bool) -> bool {
        test(self)
            || match self {
                Self::Scalar(_) | Self::Atomic(_) | Self::Ref(_) => false,
                Self::Slice(element) | Self::Array(element, _) => element.contains(test),
                Self::Record(record) => record.fields.iter().any(|(_, ty)| ty.contains(test)),
            }
    }

    /// The same, also behind references.
    pub(crate) fn reaches(&self, test: &dyn Fn(&Ty) -> bool) -> bool {
        self.contains(&|ty| test(ty) || ty.pointee().is_some_and(|pointee| pointee.reaches(test)))
    }

    #[inline]
    pub fn holds_references(&self) -> bool {
        !matches!(self, Self::Scalar(_))
            && self.contains(&|ty| matches!(ty, Self::Ref(_)) && !ty.is_empty())
    }

    /// Whether its bytes mean the same on the host.
    pub fn is_as_on_host(&self) -> bool {
        match self {
            Self::Scalar(_) | Self::Atomic(_) => true,
            Self::Ref(_) | Self::Slice(_) => false,
            Self::Array(element, _) => element.is_as_on_host(),
            Self::Record(record) => record.as_on_host,
        }
    }

    pub(crate) fn as_scalar(&self) -> Option<Scalar> {
        if let Self::Scalar(scalar) = self { Some(*scalar) } else { None }
    }

    pub(crate) fn kind(&self) -> Option<&Kind> {
        if let Self::Record(record) = self { Some(&record.kind) } else { None }
    }

    pub(crate) fn fields(&self) -> &[(Rc<str>, Ty)] {
        if let Self::Record(record) = self { &record.fields } else { &[] }
    }

    pub(crate) fn pointee(&self) -> Option<&Ty> {
        if let Self::Ref(pointee) = self { Some(pointee) } else { None }
    }

    pub(crate) fn element(&self) -> Option<&Ty> {
        if let Self::Slice(element) | Self::Array(element, _) = self { Some(element) } else { None }
    }

    /// The type behind all its references, and how many there are.
    pub(crate) fn peeled(&self) -> (&Ty, usize) {
        let Self::Ref(pointee) = self else { return (self, 0) };
        let (core, depth) = pointee.peeled();
        (core, depth + 1)
    }

    /// Its size and alignment on a device.
    pub fn layout(&self) -> (u64, u64) {
        (self.memory().size(), self.memory().align())
    }

    /// How it is stored.
    #[inline(never)]
    pub fn memory(&self) -> Type {
        match self {
            Self::Scalar(scalar) | Self::Atomic(scalar) => (*scalar).into(),
            Self::Ref(pointee) if pointee.is_empty() => Self::unit().memory(),
            Self::Ref(pointee) => pointee.address(),
            Self::Array(element, len) => Type::array(element.memory(), *len),
            Self::Record(record) => record.layout.clone(),
            Self::Slice(_) => unreachable!("rustc lets no value be a bare slice"),
        }
    }

    /// The IR type that refers to it.
    pub(crate) fn address(&self) -> Type {
        match self {
            Self::Slice(element) => Type::slice(element.memory()),
            sized => Type::reference(sized.memory()),
        }
    }

    /// The IR type of its values: an aggregate is passed as its address.
    pub(crate) fn passed(&self) -> Option<Type> {
        (!self.is_empty()).then(|| if self.is_aggregate() { self.address() } else { self.memory() })
    }
}

impl Record {
    fn new<N: Into<Rc<str>>>(
        kind: Kind,
        path: Option<&'static str>,
        fields: impl IntoIterator<Item = (N, Ty)>,
        align: usize,
    ) -> Self {
        Self::of_listed(
            kind,
            path,
            fields.into_iter().map(|(name, ty)| (name.into(), ty)).collect(),
            align,
        )
    }

    fn of_listed(
        kind: Kind,
        path: Option<&'static str>,
        fields: Vec<(Rc<str>, Ty)>,
        align: usize,
    ) -> Self {
        let name = match (path, &kind) {
            (Some(path), _) => {
                path.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or(path)
            }
            (_, Kind::Enum(all)) if all.variants.is_empty() => "Infallible",
            (_, Kind::Enum(all)) if all.variants[0].0 == "Ok" => "Result",
            (_, Kind::Enum(_)) => "Option",
            (_, Kind::Closure(_)) => "closure",
            (_, Kind::Range { .. }) => "range",
            (_, Kind::Iterator(_)) => "iterator",
            (_, Kind::Pointer) => "pointer",
            (_, Kind::Function(_)) => "function",
            (_, Kind::Deferred(_)) => "computation",
            (_, Kind::Handle) => "handle",
            (_, Kind::Tuple | Kind::Struct | Kind::Owner) => "tuple",
        };
        let stored = fields.iter().map(|(name, ty)| (Name::from(&**name), ty.memory()));
        let layout = StructType::in_order(name.into(), stored, align as u64).into();
        Self { kind, path, fields, layout, as_on_host: false, items: Items::default() }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => write!(f, "{scalar}"),
            Self::Atomic(scalar) => write!(f, "atomic {scalar}"),
            Self::Ref(pointee) => write!(f, "&{pointee}"),
            Self::Slice(element) => write!(f, "[{element}]"),
            Self::Array(element, len) => write!(f, "[{element}; {len}]"),
            Self::Record(record) => f.write_str(record.layout.to_string().trim_start_matches('!')),
        }
    }
}
