//! Printing in the host's copy of a function. It must reach the accelerator's writer in native
//! mode, so the standard macros are hidden by Trilby's, which otherwise do the same.

use proc_macro2::{Delimiter, Spacing, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{parse::Parser, punctuated::Punctuated, visit_mut::VisitMut, *};

const PRINTING: [&str; 5] = ["print", "println", "eprint", "eprintln", "dbg"];

/// `item`, with Trilby's macros in scope in each of its functions that prints.
pub fn redirect(mut item: Item) -> Item {
    Redirector.visit_item_mut(&mut item);
    item
}

struct Redirector;

impl VisitMut for Redirector {
    fn visit_block_mut(&mut self, body: &mut Block) {
        if mentions_printing(body.to_token_stream()) {
            Unqualifier.visit_block_mut(body);
            let import = parse_quote!(
                #[allow(unused_imports)]
                use ::trilby::__private::printing::{print, println, eprint, eprintln, dbg};
            );
            body.stmts.insert(0, import);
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

fn mentions_printing(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(name) => PRINTING.iter().any(|printing| name == printing),
        TokenTree::Group(group) => mentions_printing(group.stream()),
        TokenTree::Punct(_) | TokenTree::Literal(_) => false,
    })
}

/// What `dbg!` at `span` stands for, in terms of `eprintln!`.
pub fn dbg(arguments: TokenStream, span: Span, eprintln: &TokenStream) -> Result<Expr> {
    let arguments = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(arguments)?;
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
