//! `?`, and the variants of `Option` and `Result` in Trilby's library, which needs no bounds to make one.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{spanned::Spanned, *};

use super::{Both, Translator, call::last_name, optional};

impl Translator {
    pub(super) fn question_mark(
        &mut self,
        operand: &Expr,
        mark: &Token![?],
    ) -> Result<(TokenStream, TokenStream)> {
        let Both { copy, data } = self.expr(operand)?;
        let [given, returned] = [(); 2].map(|()| self.witness(mark.span));
        let ty = self.record(quote!((&&#returned).__type_if_known()));
        let conversion = self.record(quote!((&&#given.escaping(#returned)).__conversion()));
        Ok((
            quote!(({ if __t::never() { return #returned.never(); } #given.see(#copy) #mark })),
            quote!(Try(&#data, #ty, #conversion)),
        ))
    }

    pub(super) fn standard_variant(
        &mut self,
        path: &Path,
        payload: Option<&Expr>,
    ) -> Result<(TokenStream, TokenStream)> {
        let (copy, data) = optional(payload.map(|payload| self.expr(payload)).transpose()?);
        let (witness, name, arguments) =
            (self.witness(path.span()), last_name(path), copy.map(|copy| quote!((#copy))));
        let slot = self.record(quote!((&&#witness).__type_if_known()));
        Ok((quote!(#witness.see(#path #arguments)), quote!(Variant(#name, #data, #slot))))
    }
}
