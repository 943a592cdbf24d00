//! Places that are reached from others: fields, indices and `*`.
//!
//! Which `impl` an index calls depends on the type that is indexed, and on whether the whole place is a `&mut`
//! that is reborrowed. Both types are witnessed.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{spanned::Spanned, *};

use super::{Both, Translator, bare, check_attributes, member_name, sugar};

impl Translator {
    /// What is assigned to or borrowed uniquely. Its copy asks for `IndexMut`, which can decide an index's type.
    pub(super) fn changed(&mut self, expr: &Expr) -> Result<Both> {
        let place = bare(expr);
        if base_of(place).is_none() {
            return self.expr(expr);
        }
        check_attributes(&sugar::attributes(place))?;
        let (copy, kind) = self.whole_place(place, true)?;
        Ok(self.node(place.span(), copy, kind))
    }

    /// `place` is not the base of another.
    pub(super) fn whole_place(
        &mut self,
        place: &Expr,
        is_changed: bool,
    ) -> Result<(TokenStream, TokenStream)> {
        let mut steps = std::iter::successors(Some(place), |step| base_of(step));
        if !self.is_users || !steps.any(|step| matches!(step, Expr::Index(_))) {
            return self.projection(place, None, is_changed);
        }
        let (witness, whole) = self.ask(place.span(), "is_unique");
        let (copy, kind) = self.projection(place, Some(whole), is_changed)?;
        Ok((witnessed(&witness, &copy, is_changed), kind))
    }

    /// `whole` is the slot for the outermost place, if its indices are to be confirmed.
    fn projection(
        &mut self,
        place: &Expr,
        whole: Option<usize>,
        is_changed: bool,
    ) -> Result<(TokenStream, TokenStream)> {
        let base = base_of(place).expect("a projection has a base");
        let Both { copy, data: base } = match base_of(base) {
            Some(_) => {
                check_attributes(&sugar::attributes(base))?;
                let (copy, kind) = self.projection(base, whole, is_changed)?;
                self.node(base.span(), copy, kind)
            }
            None => self.expr(base)?,
        };
        Ok(match place {
            Expr::Field(ExprField { member, .. }) => {
                let name = member_name(member);
                (self.watch(place, quote!((#copy).#member)), quote!(Field(&#base, #name)))
            }
            Expr::Index(ExprIndex { index, .. }) => {
                let Both { copy: i, data: index } = self.expr(index)?;
                let Some(whole) = whole else {
                    return Ok((quote!(#copy[#i]), quote!(Index(&#base, &#index, __s::None))));
                };
                let [of_base, of_index] = [(); 2].map(|()| self.witness(place.span()));
                let copy = witnessed(&of_base, &copy, is_changed);
                let indexed = quote!((&&&&&#of_base.subscript(#of_index)).__indexed());
                let slot = self.record(quote!((&&&#indexed).__marked_index(0)));
                (
                    quote!(#copy[#of_index.see(#i)]),
                    quote!(Index(&#base, &#index, __s::Some((#slot, #whole)))),
                )
            }
            _ => (quote!((*#copy)), quote!(Deref(&#base))),
        })
    }
}

/// The copy of a place that passes through `witness`, and is still a place.
fn witnessed(witness: &Ident, copy: &TokenStream, is_changed: bool) -> TokenStream {
    match is_changed {
        true => quote!((*#witness.see_mut(&mut #copy))),
        false => quote!((*#witness.see_ref(&#copy))),
    }
}

/// What `place` is reached from, if it is a field, an index or a `*`.
pub(super) fn base_of(place: &Expr) -> Option<&Expr> {
    match place {
        Expr::Field(ExprField { base, .. })
        | Expr::Index(ExprIndex { expr: base, .. })
        | Expr::Unary(ExprUnary { op: UnOp::Deref(_), expr: base, .. }) => Some(bare(base)),
        _ => None,
    }
}
