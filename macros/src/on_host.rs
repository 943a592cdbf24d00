//! Printing in the host's copy of a function. It must reach the accelerator's writer in native
//! mode, so the standard macros are hidden by Trilby's, which otherwise do the same.

use proc_macro2::{Delimiter, Spacing, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{parse::Parser, visit_mut::VisitMut, *};

use crate::{grouping, shadowing};

const PRINTING: [&str; 5] = ["print", "println", "eprint", "eprintln", "dbg"];

/// `item`, with Trilby's macros in scope in each of its functions that prints.
pub fn redirected<T: Functions>(mut item: T) -> T {
    item.redirect();
    item
}

/// An item that is or has functions.
pub trait Functions {
    fn redirect(&mut self);
}

macro_rules! functions {
    ($($ty:ty: $visit:ident;)*) => {$(
        impl Functions for $ty {
            fn redirect(&mut self) {
                Redirector.$visit(self);
            }
        }
    )*};
}
functions! {
    ItemFn: visit_item_fn_mut;
    ItemImpl: visit_item_impl_mut;
    ItemTrait: visit_item_trait_mut;
}

struct Redirector;

impl VisitMut for Redirector {
    fn visit_block_mut(&mut self, body: &mut Block) {
        let mut names = Vec::new();
        Unqualifier.visit_block_mut(body);
        printing_macros(body.to_token_stream(), &mut names);
        if !names.is_empty() {
            let confirmations =
                names.iter().map(|name| shadowing::confirm_macro(&name.clone().into()));
            let (quiet, statements) = (crate::describe::quiet(), &body.stmts);
            body.stmts = vec![
                parse_quote!(#quiet const _: () = { #(#confirmations)* };),
                Stmt::Expr(
                    Expr::Verbatim(quote!({
                        #[allow(unused_imports)]
                        use ::trilby::__private::printing::{#(#names),*};
                        #(#statements)*
                    })),
                    None,
                ),
            ];
        }
    }
}

/// Turns `std::println!` into `println!`.
struct Unqualifier;

impl VisitMut for Unqualifier {
    fn visit_macro_mut(&mut self, call: &mut Macro) {
        if let [root, name] = call.path.segments.iter().collect::<Vec<_>>()[..]
            && root.ident == "std"
            && PRINTING.iter().any(|printing| name.ident == printing)
        {
            call.path = name.ident.clone().into();
        }
    }
}

/// Adds each printing macro that `tokens` call by its bare name to `names`.
fn printing_macros(tokens: TokenStream, names: &mut Vec<Ident>) {
    let tokens = Vec::from_iter(tokens);
    let has = |position: Option<usize>, wanted: char| {
        let token = position.and_then(|position| tokens.get(position));
        matches!(token, Some(TokenTree::Punct(mark)) if mark.as_char() == wanted)
    };
    for (position, token) in tokens.iter().enumerate() {
        let is_qualified = [1, 2].iter().all(|&back| has(position.checked_sub(back), ':'));
        match token {
            TokenTree::Ident(name)
                if PRINTING.iter().any(|printing| name == printing)
                    && has(Some(position + 1), '!')
                    && !is_qualified
                    && !names.contains(name) =>
            {
                names.push(name.clone());
            }
            TokenTree::Group(group) => printing_macros(group.stream(), names),
            _ => {}
        }
    }
}

/// What `dbg!` at `span` stands for, in terms of `eprintln!`.
pub fn dbg(arguments: TokenStream, span: Span, eprintln: &TokenStream) -> Result<Expr> {
    let list = |input: parse::ParseStream<'_>| input.parse_terminated(grouping::expr, Token![,]);
    let arguments = list.parse2(arguments)?;
    let place = quote_spanned!(span=> ::core::file!(), ::core::line!(), ::core::column!());
    let value = Ident::new("value", Span::mixed_site().located_at(span));
    let each = arguments.iter().map(|argument| {
        let text = spelling(argument).replace('{', "{{").replace('}', "}}");
        let format = format!("[{{}}:{{}}:{{}}] {text} = {{:#?}}");
        quote_spanned!(span=> match #argument { #value => { #eprintln!(#format, #place, &#value); #value } })
    });
    parse2(match arguments.len() {
        0 => quote_spanned!(span=> #eprintln!("[{}:{}:{}]", #place)),
        1 => quote!(#(#each)*),
        _ => quote_spanned!(span=> (#(#each,)*)),
    })
}

/// `code` as it was written, with one space wherever there was any. `stringify!` loses the spacing
/// of whatever has been through an attribute.
pub fn spelling(code: impl ToTokens) -> String {
    let mut pieces = Vec::new();
    flatten(code.into_token_stream(), &mut pieces);
    let (mut text, mut previous_end) = (String::new(), None);
    for Piece { token, start, end } in pieces {
        if previous_end.is_some_and(|end| end != start) {
            text.push(' ');
        }
        text += &token;
        previous_end = end;
    }
    text
}

/// A token with its lines and columns. It has no end if it is joined to the next.
struct Piece {
    token: String,
    start: (usize, usize),
    end: Option<(usize, usize)>,
}

fn flatten(tokens: TokenStream, pieces: &mut Vec<Piece>) {
    for token in tokens {
        let span = token.span().unwrap();
        let [start, end] = [span.start(), span.end()].map(|place| (place.line(), place.column()));
        let TokenTree::Group(group) = &token else {
            let joint =
                matches!(&token, TokenTree::Punct(mark) if mark.spacing() == Spacing::Joint);
            pieces.push(Piece { token: token.to_string(), start, end: (!joint).then_some(end) });
            continue;
        };
        let (open, close) = match group.delimiter() {
            Delimiter::Parenthesis => ("(", ")"),
            Delimiter::Brace => ("{", "}"),
            Delimiter::Bracket => ("[", "]"),
            Delimiter::None => {
                flatten(group.stream(), pieces);
                continue;
            }
        };
        pieces.push(Piece { token: open.into(), start, end: Some((start.0, start.1 + 1)) });
        flatten(group.stream(), pieces);
        pieces.push(Piece {
            token: close.into(),
            start: (end.0, end.1.saturating_sub(1)),
            end: Some(end),
        });
    }
}
