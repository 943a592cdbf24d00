//! Closures, and what rustc must tell of the variables that they capture.
//!
//! A closure that changes a variable borrows it, unless it also moves it. A use is a move if the type is not
//! `Copy`, so that is witnessed wherever such a variable is used.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{spanned::Spanned, visit::Visit, *};

use super::{Both, Translator, bare, member_name, pointer, receiver, unsupported, unzip};

impl Translator {
    pub(super) fn closure(&mut self, closure: &ExprClosure) -> Result<(TokenStream, TokenStream)> {
        if closure.asyncness.is_some() || closure.lifetimes.is_some() {
            return unsupported(closure, "this kind of closure");
        }
        let (mut params, mut inputs, mut slots) = (vec![], vec![], vec![]);
        for (position, input) in closure.inputs.iter().enumerate() {
            let name = format_ident!("input{position}", span = Span::mixed_site());
            let (pattern, ty) = match input {
                Pat::Type(PatType { pat, ty, .. }) => (&**pat, Some(quote!(: #ty))),
                other => (other, None),
            };
            let (witness, slot) = self.ask(input.span(), "shape");
            params.push((pattern, quote!(#witness.see(#name))));
            inputs.push(quote!(#name #ty));
            slots.push(slot);
        }
        let outer_labels = std::mem::take(&mut self.labels);
        let (watched_outside, asked_outside) = (self.watched.len(), self.copy_questions.len());
        if closure.capture.is_none() {
            let mut changes = Changes::default();
            changes.visit_expr(&closure.body);
            let changed = self.scope.iter().filter(|it| it.may_change && changes.include(&it.name));
            self.watched.extend(changed.map(|binding| binding.name.clone()));
        }
        let is_nested = std::mem::replace(&mut self.in_closure, true);
        let (params, body) =
            self.scoped(|this| Ok((this.parameters(params)?, this.expr(&closure.body)?)))?;
        (self.labels, self.in_closure) = (outer_labels, is_nested);
        self.watched.truncate(watched_outside);

        let ((copies, params), Both { copy, data }) = (unzip(params), body);
        let (output, moved) = (&closure.output, closure.capture.is_some());
        // `move` would make the copy of the closure around this one move.
        let capture = closure.capture.filter(|_| !is_nested);
        let (result, returns) = self.ask(closure.body.span(), "shape");
        let questions = &self.copy_questions[asked_outside..];
        let copy = quote!((#capture |#(#inputs),*| #output {
            __t::diverge();
            #(#copies)*
            if __t::never() { return #result.never(); }
            #copy
        }));
        let is_pointer = self.coercions(closure) > 0;
        Ok((
            if is_pointer { pointer::stand_in(closure, &copy) } else { copy },
            quote!(Closure(&__s::Closure {
                params: &[#(#params),*],
                shapes: &[#(#slots),*],
                returns: #returns,
                moved: #moved,
                is_pointer: #is_pointer,
                copies: &[#(#questions),*],
                body: #data,
            })),
        ))
    }

    /// `copy`, which is that of `place`. If that is a watched variable or a field of one, it passes through
    /// a witness.
    pub(super) fn watch(&mut self, place: &Expr, copy: TokenStream) -> TokenStream {
        let Some((root, path)) = self.watched_path(place) else { return copy };
        let Some(number) = self.local(&root) else { return copy };
        let witness = self.ask_if_copy(place.span(), &number, &path);
        quote!((*#witness.see_ref(&#copy)))
    }

    /// The variable and the fields that `place` names, if that is all and the variable is watched.
    pub(super) fn watched_path(&self, place: &Expr) -> Option<(Ident, Vec<String>)> {
        match bare(place) {
            Expr::Field(ExprField { base, member, .. }) => {
                let (root, mut path) = self.watched_path(base)?;
                path.push(member_name(member));
                Some((root, path))
            }
            other => {
                variable(other).filter(|name| self.watched.contains(name)).zip(Some(Vec::new()))
            }
        }
    }

    /// A witness for the type of the fields `path` of the variable `number`.
    pub(super) fn ask_if_copy(
        &mut self,
        span: Span,
        number: &TokenStream,
        path: &[String],
    ) -> Ident {
        let witness = self.witness(span);
        let slot = self.record(quote!((&&#witness).__is_copy()));
        self.copy_questions.push(quote!((#number, &[#(#path),*], #slot)));
        witness
    }
}

/// The name that `expr` is, as the copy spells it.
pub(super) fn variable(expr: &Expr) -> Option<Ident> {
    let Expr::Path(ExprPath { qself: None, path, .. }) = expr else { return None };
    path.get_ident().map(|name| if name == "self" { receiver() } else { name.clone() })
}

/// The variables that code may change, as far as its syntax shows.
#[derive(Default)]
struct Changes {
    names: Vec<Ident>,
    /// Whether it has a `ref mut`, or a macro, either of which may change any.
    is_any: bool,
}

impl Changes {
    fn include(&self, name: &Ident) -> bool {
        self.is_any || self.names.contains(name)
    }

    fn add(&mut self, place: &Expr) {
        match bare(place) {
            Expr::Field(ExprField { base, .. }) | Expr::Index(ExprIndex { expr: base, .. }) => {
                self.add(base);
            }
            Expr::Tuple(ExprTuple { elems, .. }) | Expr::Array(ExprArray { elems, .. }) => {
                elems.iter().for_each(|part| self.add(part));
            }
            other => self.names.extend(variable(other)),
        }
    }
}

impl Visit<'_> for Changes {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Assign(ExprAssign { left: place, .. })
            | Expr::MethodCall(ExprMethodCall { receiver: place, .. })
            | Expr::Reference(ExprReference { mutability: Some(_), expr: place, .. }) => {
                self.add(place);
            }
            Expr::Binary(ExprBinary { left, op, .. }) if super::expr::is_update(*op) => {
                self.add(left)
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_pat_ident(&mut self, binding: &PatIdent) {
        self.is_any |= binding.by_ref.is_some() && binding.mutability.is_some();
        visit::visit_pat_ident(self, binding);
    }

    fn visit_macro(&mut self, _: &Macro) {
        self.is_any = true;
    }
}
