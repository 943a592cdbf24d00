//! A `macro_rules!` without a mark, which stands above a device function in the same file.
//!
//! Its rules are read from the file's text. That is done only where the text leaves no doubt which macro a name means.

use std::fs;

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use rustc_lexer::TokenKind;
use syn::{Ident, ItemMacro, ext::IdentExt};

/// What a pair of brackets holds.
#[derive(Clone, Copy, PartialEq)]
enum Inside {
    /// A module or a block.
    Items,
    Rules,
    Other,
}

/// The definition that `name` means in an item at the place `item`. All its tokens are located at `name`.
pub fn definition(name: &Ident, item: Span) -> Option<ItemMacro> {
    let item = item.unwrap();
    let text = fs::read_to_string(item.local_file()?).ok()?;
    let mut lines = text.split_inclusive('\n');
    let line_start: usize = lines.by_ref().take(item.line() - 1).map(str::len).sum();
    let (column, _) = lines.next()?.char_indices().nth(item.column() - 1)?;
    let rules = last_in_scope(&text[..line_start + column], &name.unraw().to_string())?;
    syn::parse2(located(rules.parse().ok()?, name.span())).ok()
}

/// The text of the macro `name` that is in scope at the end of `text`, if it has no mark and no condition.
fn last_in_scope<'t>(text: &'t str, name: &str) -> Option<&'t str> {
    // For each open bracket: what it holds, what was in scope before it, and where its macro's definition starts.
    let mut open: Vec<(Inside, Option<&str>, Option<usize>)> = Vec::new();
    let (mut found, mut end, mut recent) = (None, 0, Vec::<(usize, &str)>::new());
    // Whether the attributes since the last item make it the wrong kind.
    let mut is_doubtful = false;
    for token in rustc_lexer::tokenize(text) {
        let (start, spelled) = (end, &text[end..end + token.len]);
        end += token.len;
        match (token.kind, spelled) {
            (
                TokenKind::Whitespace | TokenKind::LineComment | TokenKind::BlockComment { .. },
                _,
            ) => continue,
            // Each may bring another macro of that name.
            (_, "macro_use" | "include") => {
                found = None;
                open.iter_mut().for_each(|(_, outer, _)| *outer = None);
            }
            (_, "cfg" | "cfg_attr" | "device") => is_doubtful = true,
            (_, ";") => is_doubtful = false,
            (_, "(" | "[" | "{") => open.push(match recent[..] {
                [.., (at, "macro_rules"), (_, "!"), (_, own)]
                    if own.trim_start_matches("r#") == name =>
                {
                    let is_plain = !is_doubtful && open.iter().all(|it| it.0 == Inside::Items);
                    (Inside::Rules, None, is_plain.then_some(at))
                }
                [.., (_, "macro_rules"), (_, "!"), _] => (Inside::Rules, found, None),
                [.., (_, last)] if spelled == "{" && last != "!" => (Inside::Items, found, None),
                _ => (Inside::Other, found, None),
            }),
            (_, ")" | "]" | "}") => {
                let (inside, outer, definition) = open.pop()?;
                found = match inside {
                    // A macro's arguments or rules may put their definitions here.
                    Inside::Other | Inside::Rules if definition.is_none() => {
                        outer.filter(|_| found == outer)
                    }
                    _ => definition.map(|at| &text[at..end]).or(outer),
                };
                is_doubtful &= spelled != "}";
            }
            _ => {}
        }
        recent.push((start, spelled));
    }
    found.filter(|_| open.iter().all(|it| it.0 != Inside::Rules))
}

fn located(tokens: TokenStream, at: Span) -> TokenStream {
    let each = tokens.into_iter().map(|token| {
        let mut token = match token {
            TokenTree::Group(group) => {
                Group::new(group.delimiter(), located(group.stream(), at)).into()
            }
            other => other,
        };
        token.set_span(Span::call_site().located_at(at));
        token
    });
    each.collect()
}

#[cfg(test)]
mod tests {
    use super::last_in_scope;

    const FIRST: &str = "macro_rules! m { () => { 1 } }";
    const SECOND: &str = "macro_rules! m { () => { 2 } }";

    #[test]
    fn a_name_means_the_last_macro_in_scope_or_else_nothing() {
        for (text, expected) in [
            ("#[cfg(unix)] fn f() {} FIRST fn g() { m!() } mod a {", Some(FIRST)),
            ("FIRST mod a { SECOND } impl S {", Some(FIRST)),
            ("FIRST #[macro_export] SECOND // FIRST", Some(SECOND)),
            ("mod a { FIRST }", None),
            ("FIRST #[cfg(unix)] SECOND", None),
            ("FIRST #[device] SECOND", None),
            ("FIRST #[macro_use] mod a;", None),
            ("FIRST #[macro_use] mod a { SECOND }", None),
            ("FIRST fn f() { SECOND", Some(SECOND)),
            ("FIRST when! { SECOND }", None),
            ("FIRST macro_rules! outer { () => {", None),
        ] {
            let text = text.replace("FIRST", FIRST).replace("SECOND", SECOND);
            assert_eq!(last_in_scope(&text, "m"), expected, "{text}");
        }
    }
}
