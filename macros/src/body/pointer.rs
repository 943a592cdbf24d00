//! Finds the closures that rustc coerces to `fn` pointers, as far as the syntax shows. The copy of a closure captures
//! witnesses, so it cannot be coerced; an empty closure of the same signature stands in for it.

use proc_macro2::TokenStream;
use quote::quote;
use syn::*;

use super::{Translator, sugar};
use crate::describe::bare_type;

impl Translator {
    /// Runs `translate`, which takes the closures among `results` for pointers.
    pub(super) fn with_pointers<T>(
        &mut self,
        results: &[&Expr],
        translate: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.pointers.len();
        self.pointers.extend(results.iter().filter_map(|it| match it {
            Expr::Closure(closure) => Some(std::ptr::from_ref(closure)),
            _ => None,
        }));
        let translated = translate(self);
        self.pointers.truncate(outer);
        translated
    }

    /// How many of the expressions around `closure` make it a pointer.
    pub(super) fn coercions(&self, closure: &ExprClosure) -> usize {
        self.pointers.iter().filter(|it| std::ptr::eq(**it, closure)).count()
    }
}

/// What can be coerced in place of `copy`, which is that of `closure`.
pub(super) fn stand_in(closure: &ExprClosure, copy: &TokenStream) -> TokenStream {
    let types = closure.inputs.iter().map(|input| match input {
        Pat::Type(PatType { ty, .. }) => Some(quote!(: #ty)),
        _ => None,
    });
    let (arity, output) = (closure.inputs.len(), &closure.output);
    quote!(__t::Arity::<#arity>::beside(|#(_ #types),*| #output { __t::never() }, #copy))
}

/// The results in `expr` that cannot keep a closure's type, since they are cast or meet another function.
pub(super) fn coerced(expr: &Expr) -> Vec<&Expr> {
    let all = match expr {
        Expr::Cast(ExprCast { expr, ty, .. }) => return declared(expr, ty),
        Expr::Array(array) => array.elems.iter().flat_map(results).collect(),
        Expr::If(_) | Expr::Match(_) => results(expr),
        _ => Vec::new(),
    };
    let may_be_function =
        |it: &&&Expr| matches!(it, Expr::Closure(_) | Expr::Path(_) | Expr::Cast(_));
    if all.iter().filter(may_be_function).count() > 1 { all } else { Vec::new() }
}

/// The same where `expr` is declared to be a `ty`.
pub(super) fn declared<'e>(expr: &'e Expr, ty: &Type) -> Vec<&'e Expr> {
    match (sugar::bare(expr), bare_type(ty)) {
        (Expr::Array(array), Type::Array(ty)) => {
            array.elems.iter().flat_map(|it| declared(it, &ty.elem)).collect()
        }
        _ if is_named(ty) => results(expr),
        _ => Vec::new(),
    }
}

/// Whether `ty` is spelled so that no closure has it.
pub(super) fn is_named(ty: &Type) -> bool {
    matches!(bare_type(ty), Type::BareFn(_) | Type::Path(_))
}

/// The expressions that the branches of `expr` end with.
fn results(expr: &Expr) -> Vec<&Expr> {
    match sugar::bare(expr) {
        Expr::Block(it) => results_of_block(&it.block),
        Expr::Match(it) => it.arms.iter().flat_map(|arm| results(&arm.body)).collect(),
        Expr::If(ExprIf { then_branch, else_branch: Some((_, otherwise)), .. }) => {
            [results_of_block(then_branch), results(otherwise)].concat()
        }
        other => vec![other],
    }
}

pub(super) fn results_of_block(block: &Block) -> Vec<&Expr> {
    if let [.., Stmt::Expr(tail, None)] = &block.stmts[..] { results(tail) } else { Vec::new() }
}
