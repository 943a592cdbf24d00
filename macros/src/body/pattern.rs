//! Patterns. Their types come from what they are matched against.
//!
//! What a path in one names is witnessed in a *probe*: a pattern of its own, which leads to the same part of
//! the value and binds it, so that the path's generic arguments can be inferred.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{ext::IdentExt, spanned::Spanned, *};

use super::{
    Binding, Both, Translator, call::last_name, check_attributes, constructor::constructor, expr,
    member_name, optional, sugar, unsupported,
};
use crate::names::is_capitalised;

/// The most parameters of a function that a witness can take apart.
pub(super) const MAX_ARITY: usize = 16;

/// Where a pattern stands. In a refutable one, a capitalised name is a constant or a variant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Context {
    Irrefutable,
    Refutable,
}

/// Statements that the copy must have before a pattern is matched.
#[derive(Default)]
pub(super) struct Checks(pub TokenStream);

impl Checks {
    /// The copy of the value that is matched, as a place that has passed the checks.
    pub fn on(&self, value: &TokenStream) -> TokenStream {
        let (Self(checks), whole) = (self, whole());
        match checks.is_empty() {
            true => quote!((#value)),
            false => quote!((*match &(#value) { #whole => { #checks #whole } })),
        }
    }
}

/// In checks, a reference to the value that is matched.
fn whole() -> Ident {
    Ident::new("__whole", Span::mixed_site())
}

/// What a probe binds.
fn part() -> Ident {
    Ident::new("__part", Span::mixed_site())
}

/// A pattern that binds one part, and the statements for that part.
struct Probe {
    pattern: TokenStream,
    body: TokenStream,
}

struct Walk<'t> {
    translator: &'t mut Translator,
    context: Context,
    /// Whether the value is part of a variable that a closure around here changes.
    is_watched: bool,
    /// The bindings so far. The alternatives of `a | b` share those of the first.
    bound: Vec<Binding>,
    in_later_alternative: bool,
    /// Those of the part that is being walked.
    probes: Vec<Probe>,
    /// Statements that witness constants whose types are plain.
    constants: TokenStream,
}

impl Translator {
    /// For each pattern and the copy of its value, a `let` and the pattern's data.
    pub fn parameters<'p>(
        &mut self,
        all: impl IntoIterator<Item = (&'p Pat, TokenStream)>,
    ) -> Result<Vec<Both>> {
        let parameter = |(pattern, value)| {
            let (Both { copy, data }, checks) =
                self.pattern(pattern, Context::Irrefutable, None)?;
            let value = checks.on(&value);
            Ok(Both { copy: quote!(let #copy = #value;), data })
        };
        all.into_iter().map(parameter).collect()
    }

    /// Brings the bindings of `pattern` into scope. It is matched against `value`, if that is written.
    pub(super) fn pattern(
        &mut self,
        pattern: &Pat,
        context: Context,
        value: Option<&Expr>,
    ) -> Result<(Both, Checks)> {
        let is_watched = value.is_some_and(|value| self.watched_path(value).is_some());
        let (bound, in_later_alternative, probes, constants) = Default::default();
        let translator = self;
        let mut walk = Walk {
            translator,
            context,
            is_watched,
            bound,
            in_later_alternative,
            probes,
            constants,
        };
        let both = walk.pattern(pattern)?;
        let Walk { translator, mut bound, probes, constants: mut checks, .. } = walk;
        // Whether a closure is `Copy` cannot be asked before its function has been checked.
        if let Some(Expr::Closure(_)) = value.map(sugar::bare) {
            bound.iter_mut().for_each(|binding| binding.may_change = false);
        }
        translator.scope.extend(bound);
        let whole = whole();
        checks.extend(
            probes
                .iter()
                .map(|Probe { pattern, body }| quote!(if let #pattern = *#whole { #body })),
        );
        Ok((both, Checks(checks)))
    }
}

impl Walk<'_> {
    fn pattern(&mut self, pattern: &Pat) -> Result<Both> {
        let (copy, kind) = match pattern {
            Pat::Paren(inner) => return self.pattern(&inner.pat),
            Pat::Wild(_) => (quote!(_), quote!(Any)),
            Pat::Rest(_) => (quote!(..), quote!(Rest)),
            Pat::Ident(PatIdent {
                by_ref: None, mutability: None, subpat: None, ident, ..
            }) if self.context == Context::Refutable
                && is_capitalised(ident)
                && !self.translator.is_surely_local(ident) =>
            {
                (quote!(#ident), self.named(&parse_quote!(#ident)))
            }
            Pat::Ident(binding) => self.binding(binding)?,
            Pat::Path(path) => (quote!(#path), self.named(path)),
            Pat::Lit(literal @ ExprLit { lit: Lit::ByteStr(text), .. }) => {
                let bytes = text.value().into_iter().map(|byte| byte.to_string());
                let each = bytes.map(|byte| quote!(__s::Pattern::Equal(__s::Bound::Literal(__s::Literal::Integer(#byte, false)))));
                (quote!(#literal), quote!(Elements(&[#(#each),*])))
            }
            Pat::Lit(literal) => {
                let value = self.bound_value(&Expr::Lit(literal.clone()))?;
                (quote!(#literal), quote!(Equal(#value)))
            }
            Pat::Range(range @ ExprRange { start, limits, end, .. }) => {
                let mut bound = |limit: &Option<Box<Expr>>| match limit {
                    Some(limit) => self.bound_value(limit).map(|value| quote!(__s::Some(#value))),
                    None => Ok(quote!(__s::None)),
                };
                let (start, end, inclusive) =
                    (bound(start)?, bound(end)?, matches!(limits, RangeLimits::Closed(_)));
                (quote!((#range)), quote!(Range(#start, #end, #inclusive)))
            }
            Pat::Reference(PatReference { mutability, pat, .. }) => {
                let Both { copy, data } =
                    self.inside(pat, |probe| quote!(&#mutability (#probe)))?;
                (quote!(&#mutability (#copy)), quote!(Deref(&#data)))
            }
            Pat::Or(alternatives) => {
                let (outer, mut all) = (self.in_later_alternative, Vec::new());
                for case in &alternatives.cases {
                    all.push(self.pattern(case)?);
                    self.in_later_alternative = true;
                }
                self.in_later_alternative = outer;
                let (copies, data) = super::unzip(all);
                (quote!((#(#copies)|*)), quote!(Either(&[#(#data),*])))
            }
            Pat::Tuple(tuple) => {
                let enclose = |parts: &[TokenStream]| quote!((#(#parts,)*));
                let (copy, data) = self.list(&tuple.elems, enclose)?;
                (copy, quote!(Positional(__s::Constructor::TUPLE, &[#(#data),*])))
            }
            Pat::TupleStruct(PatTupleStruct { path, elems, .. }) => {
                let (copy, data) = self.list(elems, |parts| quote!(#path(#(#parts),*)))?;
                let constructor = match elems.len() {
                    ..=MAX_ARITY => self.tuple_constructor(path),
                    _ => self.braced_constructor(path),
                };
                (copy, quote!(Positional(#constructor, &[#(#data),*])))
            }
            Pat::Struct(PatStruct { path, fields, rest, .. }) => {
                let mut all = Vec::new();
                for FieldPat { attrs, member, pat, .. } in fields {
                    check_attributes(attrs)?;
                    let Both { copy, data } =
                        self.inside(pat, |probe| quote!(#path { #member: #probe, .. }))?;
                    let name = member_name(member);
                    all.push(Both { copy: quote!(#member: #copy), data: quote!((#name, #data)) });
                }
                let ((copies, data), constructor) =
                    (super::unzip(all), self.braced_constructor(path));
                (quote!(#path { #(#copies,)* #rest }), quote!(Named(#constructor, &[#(#data),*])))
            }
            Pat::Slice(slice) => {
                let (copy, data) = self.list(&slice.elems, |parts| quote!([#(#parts),*]))?;
                (copy, quote!(Elements(&[#(#data),*])))
            }
            other => return unsupported(other, "this kind of pattern"),
        };
        Ok(Both { copy, data: quote!(__s::Pattern::#kind) })
    }

    /// Walks `inner`. `enclose` makes a probe of it into one of the pattern around it.
    fn inside(
        &mut self,
        inner: &Pat,
        enclose: impl Fn(&TokenStream) -> TokenStream,
    ) -> Result<Both> {
        let earlier = self.probes.len();
        let both = self.pattern(inner)?;
        self.probes[earlier..].iter_mut().for_each(|probe| probe.pattern = enclose(&probe.pattern));
        Ok(both)
    }

    /// The copy of the pattern that `enclose` makes of `parts`, and the data of each.
    fn list<'p>(
        &mut self,
        parts: impl IntoIterator<Item = &'p Pat> + Copy,
        enclose: impl Fn(&[TokenStream]) -> TokenStream,
    ) -> Result<(TokenStream, Vec<TokenStream>)> {
        let blank = |part| if is_rest(part) { quote!(..) } else { quote!(_) };
        let (blanks, mut all) = (Vec::from_iter(parts.into_iter().map(blank)), Vec::new());
        for (position, part) in parts.into_iter().enumerate() {
            all.push(self.inside(part, |probe| {
                let mut parts = blanks.clone();
                parts[position] = probe.clone();
                enclose(&parts)
            })?);
        }
        let (copies, data) = super::unzip(all);
        Ok((enclose(&copies), data))
    }

    fn probe(&mut self, body: TokenStream) {
        self.probes.push(Probe { pattern: part().into_token_stream(), body });
    }

    fn tuple_constructor(&mut self, path: &Path) -> TokenStream {
        let ((function, data), part) = (self.translator.tuple_constructor(path), part());
        if !self.translator.trusts(path) {
            self.probe(quote!(__t::same_type(__t::result_of(#function), &#part);));
        }
        data
    }

    fn braced_constructor(&mut self, path: &Path) -> TokenStream {
        if self.translator.trusts(path) {
            return constructor(path, None);
        }
        let (ty, part) = (self.translator.witness(path.span()), part());
        let (test, data) = self.translator.braced_constructor(path, &ty);
        self.probe(quote! {
            if let #path { .. } = #ty.never() {}
            __t::same_type(#ty.never(), &#part);
            #test
        });
        data
    }

    fn binding(&mut self, binding: &PatIdent) -> Result<(TokenStream, TokenStream)> {
        let PatIdent { by_ref, mutability, ident, subpat, .. } = binding;
        let earlier = self.in_later_alternative.then(|| Binding::number_among(&self.bound, ident));
        let number = earlier.flatten().unwrap_or_else(|| {
            let (number, may_change) = (self.translator.number(), mutability.is_some());
            self.bound.push(Binding { name: ident.clone(), number, may_change });
            quote!(#number)
        });
        if self.is_watched && by_ref.is_none() && !is_rest(&Pat::Ident(binding.clone())) {
            let (witness, part) = (self.translator.ask_if_copy(ident.span(), &number, &[]), part());
            self.probe(quote!(#witness.see_ref(&#part);));
        }
        let (inner, data) =
            optional(subpat.as_ref().map(|(_, inner)| self.pattern(inner)).transpose()?);
        let mode = match (by_ref, mutability) {
            (Some(_), None) => quote!(Shared),
            (Some(_), Some(_)) => quote!(Unique),
            (None, Some(_)) => quote!(Mutable),
            (None, None) => quote!(Plain),
        };
        // With `@`, rustc refuses a name that turns out to be a constant.
        let inner = inner.unwrap_or_else(|| quote!(_));
        let name = ident.unraw().to_string().replace("__self", "self");
        Ok((
            quote!(#by_ref #mutability #ident @ #inner),
            quote!(Bind(#number, #name, __s::Mode::#mode, #data)),
        ))
    }

    /// A path alone is a constant or a variant without fields. The host evaluates either.
    fn named(&mut self, path: &ExprPath) -> TokenStream {
        if self.translator.trusts(&path.path) && last_name(&path.path).contains(char::is_lowercase)
        {
            let constructor = constructor(&path.path, None);
            return quote!(Positional(#constructor, &[]));
        }
        let (witness, part) = (self.translator.witness(path.span()), part());
        let slot = self.translator.record(quote!((&&&#witness).__pattern()));
        self.probe(quote!(__t::same_type(#witness.evaluate(|| #path), &#part);));
        quote!(Path(#slot))
    }

    fn bound_value(&mut self, value: &Expr) -> Result<TokenStream> {
        match (expr::literal(sugar::bare(value))?, sugar::bare(value)) {
            (Some(literal), _) => Ok(quote!(__s::Bound::Literal(#literal))),
            (None, named @ (Expr::Path(_) | Expr::Lit(ExprLit { lit: Lit::Str(_), .. }))) => {
                let (copy, slot) = self.translator.evaluated(named);
                self.constants.extend(quote!(#copy;));
                Ok(quote!(__s::Bound::Constant(#slot)))
            }
            _ => unsupported(value, "this kind of pattern"),
        }
    }
}

/// Whether it is `..`, with a name or without.
fn is_rest(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(PatIdent { subpat: Some((_, inner)), .. }) => is_rest(inner),
        other => matches!(other, Pat::Rest(_)),
    }
}
