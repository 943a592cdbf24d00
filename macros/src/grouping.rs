//! Keeps the grouping of what a `macro_rules!` has put into an item.
//!
//! A fragment such as `$k:expr` arrives in invisible delimiters, which rustc ignores in a procedural
//! macro's output. So they are taken out of the syntax tree, and printing that adds real parentheses
//! wherever precedence needs them. The same walk drops each needless `r#`, so that a name has one spelling.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{
    ext::IdentExt,
    parse::{ParseStream, Parser},
    visit_mut::VisitMut,
    *,
};

/// Syntax that can hold fragments.
pub trait Syntax {
    fn ungroup(&mut self);
}

macro_rules! syntax {
    ($($ty:ty: $visit:ident;)*) => {$(
        impl Syntax for $ty {
            fn ungroup(&mut self) {
                Ungrouper.$visit(self);
            }
        }
    )*};
}
syntax! {
    Item: visit_item_mut;
    DeriveInput: visit_derive_input_mut;
    Expr: visit_expr_mut;
}

/// Reads an expression among the arguments of a macro.
pub fn expr(input: ParseStream<'_>) -> Result<Expr> {
    input.parse().map(ungrouped)
}

pub fn ungrouped<T: Syntax>(mut syntax: T) -> T {
    syntax.ungroup();
    syntax
}

struct Ungrouper;

impl VisitMut for Ungrouper {
    fn visit_ident_mut(&mut self, name: &mut Ident) {
        let text = name.to_string();
        // syn does not know that `gen` is a keyword.
        let is_needless = |plain| plain != "gen" && parse_str::<Ident>(plain).is_ok();
        if text.strip_prefix("r#").is_some_and(is_needless) {
            *name = name.unraw();
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        while let Expr::Group(group) = expr
            && group.attrs.is_empty()
        {
            *expr = std::mem::replace(&mut *group.expr, Expr::PLACEHOLDER);
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        while let Type::Group(group) = ty {
            *ty = match &*group.elem {
                sum @ (Type::TraitObject(_) | Type::ImplTrait(_)) => {
                    let (paren_token, elem) = (token::Paren(group.group_token.span), sum.clone());
                    Type::Paren(TypeParen { paren_token, elem: elem.into() })
                }
                other => other.clone(),
            };
        }
        visit_mut::visit_type_mut(self, ty);
    }
}

/// `tokens`, with parentheses around each fragment that is a pattern with alternatives or a range. The
/// syntax tree of a pattern has no node for invisible delimiters. An expression that is spelled alike
/// means the same in parentheses. A lifetime loses its delimiters, in which syn does not take it for a label.
/// So do a `let` and a block that another statement follows, which it would take for expressions.
pub fn with_patterns_grouped(tokens: TokenStream) -> TokenStream {
    regrouped(&tokens).unwrap_or(tokens)
}

/// `None` if nothing changes: tokens that are not rebuilt keep the delimiters that rustc still honours.
fn regrouped(tokens: &TokenStream) -> Option<TokenStream> {
    let (mut trees, mut is_changed) = (Vec::from_iter(tokens.clone()), false);
    for position in (0..trees.len()).rev() {
        let TokenTree::Group(group) = &trees[position] else { continue };
        if group.delimiter() == Delimiter::None
            && let Ok(lifetime) = parse2::<Lifetime>(group.stream())
        {
            trees.splice(position..=position, lifetime.into_token_stream());
            is_changed = true;
            continue;
        }
        if group.delimiter() == Delimiter::None
            && let Some(statement) = as_statement(group, trees.get(position + 1))
        {
            trees.splice(position..=position, regrouped(&statement).unwrap_or(statement));
            is_changed = true;
            continue;
        }
        let follows = |marks: &[char]| {
            let before = position.checked_sub(1).map(|before| &trees[before]);
            matches!(before, Some(TokenTree::Punct(mark)) if marks.contains(&mark.as_char()))
                || matches!(before, Some(TokenTree::Ident(word)) if word == "mut")
        };
        let needs_parentheses = group.delimiter() == Delimiter::None
            && follows(&['@', '&'])
            && matches!(Pat::parse_multi.parse2(group.stream()), Ok(Pat::Or(_) | Pat::Range(_)));
        let inner = regrouped(&group.stream());
        if needs_parentheses || inner.is_some() {
            let delimiter =
                if needs_parentheses { Delimiter::Parenthesis } else { group.delimiter() };
            let mut rebuilt = Group::new(delimiter, inner.unwrap_or_else(|| group.stream()));
            rebuilt.set_span(group.span());
            (trees[position], is_changed) = (rebuilt.into(), true);
        }
    }
    is_changed.then(|| trees.into_iter().collect())
}

/// The tokens of `fragment`, which comes before `next`, if it is a `let`, or a block that no expression goes on from.
fn as_statement(fragment: &Group, next: Option<&TokenTree>) -> Option<TokenStream> {
    let is_semicolon =
        |token: &TokenTree| matches!(token, TokenTree::Punct(it) if it.as_char() == ';');
    let goes_on = |token: &TokenTree| match token {
        TokenTree::Ident(word) => word == "as",
        TokenTree::Punct(mark) => !matches!(mark.as_char(), '#' | '\''),
        TokenTree::Group(group) => {
            matches!(group.delimiter(), Delimiter::Parenthesis | Delimiter::Bracket)
        }
        TokenTree::Literal(_) => false,
    };
    let tokens = fragment.stream();
    match &Vec::from_iter(tokens.clone())[..] {
        [TokenTree::Ident(word), .., last] if word == "let" => {
            let end =
                (!is_semicolon(last) && !next.is_some_and(is_semicolon)).then(<Token![;]>::default);
            Some(quote::quote!(#tokens #end))
        }
        [TokenTree::Group(block)] if block.delimiter() == Delimiter::Brace => {
            next.is_some_and(|next| !goes_on(next)).then_some(tokens)
        }
        _ => None,
    }
}
