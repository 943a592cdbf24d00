//! What `#[derive(DeviceType)]` reads from its source file, because rustc hands a derive only its own item.
//! Without a file there is no answer, nor where a macro could have changed what the file says.

use std::ops::Range;

use proc_macro2::Span;
use syn::{Path, parse::Parser, punctuated::Punctuated};

use crate::{
    attributes::may_rewrite,
    tokens::{self, Token},
};

pub type Derives = Punctuated<Path, syn::Token![,]>;

/// The text of the file in which the derive is being expanded.
pub struct SourceFile(String);

impl SourceFile {
    pub fn read() -> Self {
        let path = Span::call_site().unwrap().local_file();
        Self(path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default())
    }

    /// The `#[derive]` that is being expanded and those above it.
    pub fn derives_so_far(&self) -> Option<Vec<Derives>> {
        let (Self(text), site) = (self, Span::call_site().unwrap());
        let lines = text.split_inclusive('\n').take(site.line() - 1);
        let line_start: usize = lines.map(str::len).sum();
        let (column, _) = text.get(line_start..)?.char_indices().nth(site.column() - 1)?;
        let (rest, spelled) = (&text[line_start + column..], site.source_text()?);
        let site = rest.get(..spelled.len()).filter(|own| *own == spelled)?;
        up_to(&tokens::read(text), &site.as_bytes().as_ptr_range())
    }
}

/// The derives of an item among `tokens`, up to the one that has a word of `site`.
fn up_to(tokens: &[Token<'_>], site: &Range<*const u8>) -> Option<Vec<Derives>> {
    let is_site =
        |token: &Token<'_>| matches!(token, Token::Word(word) if site.contains(&word.as_ptr()));
    (0..tokens.len()).find_map(|at| match &tokens[..=at] {
        [.., Token::Word(_), Token::Mark('!'), Token::Group(..)] => None,
        [before @ .., Token::Mark('#'), Token::Group('[', attribute)] => {
            let parts = match &attribute[..] {
                [Token::Word("cfg_attr"), Token::Group(_, parts)] => parts,
                _ => attribute,
            };
            let own = parts.windows(2).filter_map(list).find(|list| list.iter().any(is_site))?;
            let mut all = trailing_derives(before).filter(|_| !may_rewrite(attribute))?;
            all.push(derives(own)?);
            Some(all)
        }
        [.., Token::Group(_, inside)] => up_to(inside, site),
        _ => None,
    })
}

/// The derives among the attributes that `tokens` end with, unless another of those may be a macro.
fn trailing_derives(mut tokens: &[Token<'_>]) -> Option<Vec<Derives>> {
    let mut all = Vec::new();
    while let [before @ .., Token::Mark('#'), Token::Group('[', attribute)] = tokens {
        (!may_rewrite(attribute)).then_some(())?;
        all.splice(..0, list(attribute).and_then(derives));
        tokens = before;
    }
    Some(all)
}

/// What is inside an `attribute`'s `derive(…)`.
fn list<'a, 't>(attribute: &'a [Token<'t>]) -> Option<&'a [Token<'t>]> {
    if let [Token::Word("derive"), Token::Group('(', list)] = attribute { Some(list) } else { None }
}

/// The paths in `list`, if it has nothing else.
fn derives(list: &[Token<'_>]) -> Option<Derives> {
    let spelled = list.iter().map(|token| match *token {
        Token::Word(word) => Some(word.to_owned()),
        Token::Mark(mark @ (':' | ',')) => Some(mark.into()),
        _ => None,
    });
    Derives::parse_terminated.parse_str(&spelled.collect::<Option<String>>()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Option<usize> {
        let site = &text.as_bytes()[text.find("DeviceType").unwrap()..][.."DeviceType".len()];
        up_to(&tokens::read(text), &site.as_ptr_range())
            .map(|all| all.iter().map(Derives::len).sum())
    }

    #[test]
    fn only_derives_that_rustc_applies_are_found() {
        for (text, count) in [
            (
                "#[derive(Clone)] /// A.\n#[repr(C)] #[derive(Copy, /* Ord, */ DeviceType)] struct A;",
                Some(3),
            ),
            (
                "#[cfg_attr(a, derive(Ord))] #[doc = \"\"] #[derive(::core::cmp::Eq, DeviceType,)]",
                Some(2),
            ),
            (
                "macro_rules! m { ($a:ident) => { #[derive(Clone, DeviceType)] struct $a; } }",
                Some(2),
            ),
            ("#[derive(Ord)] struct B; fn f() -> ! { #[derive(DeviceType)] struct A; }", Some(1)),
            ("/*\n#[derive(Ord)]\n// */\n#[derive(DeviceType)] struct A;", Some(1)),
            ("const S: &str = \"\n#[derive(Ord)]\n//\";\n#[derive(DeviceType)] struct A;", Some(1)),
            ("#[derive(Ord)] #[cfg_attr(a, derive(Eq, DeviceType))] struct A;", Some(3)),
            ("m! { mod a { #[derive(Ord, DeviceType)] struct A; } }", None),
            ("#[bitfield(u32)] #[derive(Default, DeviceType)] struct A;", None),
            ("#[cfg_attr(a, bitfield)] #[derive(Default, DeviceType)] struct A;", None),
        ] {
            assert_eq!(found(text), count, "{text}");
        }
    }
}
