//! Cuts a source file down to what a page shows, since a page gets passed on.

use std::{collections::BTreeSet, ops::Range};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The attributes that make an item, and all that is in it, code that Trilby reflects.
const MARKS: [&str; 4] = ["kernel", "device", "compute", "standard"];

/// Each line of `text` that is among the `named` ones, which count from 1, or in a marked function
/// that has one of those. What shares a line with such a function, and is no part of it, is left out.
pub fn lines(text: &str, named: &BTreeSet<usize>) -> Vec<Option<String>> {
    let mut functions = Vec::new();
    find_functions(text.parse().unwrap_or_default(), false, &mut functions);
    let has =
        |function: &Range<Position>, line| (function.start.0..=function.end.0).contains(&line);
    functions.retain(|function| named.iter().any(|&line| has(function, line)));
    let line = |(number, text): (usize, &str)| {
        let here = Vec::from_iter(functions.iter().filter(|function| has(function, number)));
        if here.is_empty() {
            return named.contains(&number).then(|| text.into());
        }
        let is_shown = |column| here.iter().any(|function| function.contains(&(number, column)));
        let shown = text
            .chars()
            .enumerate()
            .map(|(column, c)| if is_shown(column) || c.is_whitespace() { c } else { ' ' });
        Some(String::from_iter(shown).trim_end().into())
    };
    let mut all = Vec::from_iter((1..).zip(text.lines()).map(line));
    all.truncate(all.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
    all
}

/// A line from 1, and a character in it from 0.
type Position = (usize, usize);

/// Adds the marked functions among `tokens`, with their attributes. Tokens rather than items, so that
/// those which a macro writes are found too.
fn find_functions(tokens: TokenStream, is_in_marked: bool, found: &mut Vec<Range<Position>>) {
    let (mut start, mut is_marked, mut is_function) = (None, is_in_marked, false);
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let [first, end] =
            [token.span().start(), token.span().end()].map(|at| (at.line, at.column));
        let item_start = *start.get_or_insert(first);
        let ends_item = match token {
            TokenTree::Punct(punct) if punct.as_char() == '#' => {
                let is_inner = tokens.next_if(|next| next.to_string() == "!").is_some();
                let Some(TokenTree::Group(attribute)) = tokens.next() else { continue };
                let is_mark = |token: TokenTree| MARKS.contains(&&*token.to_string());
                is_marked |= attribute.stream().into_iter().any(is_mark);
                is_inner
            }
            TokenTree::Punct(punct) => punct.as_char() == ';',
            TokenTree::Ident(word) => {
                is_function |= word == "fn" && !matches!(tokens.peek(), Some(TokenTree::Group(_)));
                false
            }
            TokenTree::Group(group) => {
                let is_body = group.delimiter() == Delimiter::Brace;
                found.extend((is_body && is_function && is_marked).then_some(item_start..end));
                find_functions(group.stream(), is_marked, found);
                is_body
            }
            TokenTree::Literal(_) => false,
        };
        if ends_item {
            (start, is_marked, is_function) = (None, is_in_marked, false);
        }
    }
}
