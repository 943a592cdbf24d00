//! What `#[derive(DeviceType)]` reads from its source file, because rustc hands a derive only its own item.
//! Without a file there is no answer.

use proc_macro2::Span;
use syn::{parse::Parser, punctuated::Punctuated, *};

pub type Derives = Punctuated<Path, Token![,]>;

/// The text of the file in which the derive is being expanded.
pub struct SourceFile(String);

/// A method that takes `self`.
pub struct Method<'a> {
    pub name: &'a str,
    /// Whether it takes a reference, and whether that is unique.
    pub takes: (bool, bool),
}

impl SourceFile {
    pub fn read() -> Self {
        let path = Span::call_site().unwrap().local_file();
        Self(path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default())
    }

    /// The `#[derive]` that is being expanded, unless a macro put it together.
    pub fn own_attribute(&self) -> Option<Derives> {
        let (Self(text), site) = (self, Span::call_site().unwrap());
        let lines = text.split_inclusive('\n').take(site.line() - 1);
        let line_start: usize = lines.map(str::len).sum();
        let (column, _) = text.get(line_start..)?.char_indices().nth(site.column() - 1)?;
        let (before, after) = text.split_at(line_start + column);
        let ((_, earlier), (later, _)) = (before.rsplit_once("derive(")?, after.split_once(')')?);
        let list = format!("{earlier}{later}");
        let is_plain = list.chars().all(|c| is_in_word(c) || c.is_whitespace() || ":,".contains(c));
        let is_current = later.starts_with(&site.source_text()?);
        (is_plain && is_current).then(|| Derives::parse_terminated.parse_str(&list).ok())?
    }

    /// The methods in the file's inherent `impl`s of `ty` that have no `#[device]`. This only ever leads to a
    /// refusal, so it need not be exact.
    pub fn unmarked_methods(&self, ty: &Ident) -> Vec<Method<'_>> {
        let (Self(text), ty) = (self, ty.to_string());
        let blocks = words(text, "impl").filter_map(|(before, after)| {
            let attributes = &before[before.rfind([';', '{', '}']).unwrap_or(0)..];
            let (header, rest) = after.split_once('{')?;
            let has = |text, word| words(text, word).next().is_some();
            let is_item = !header.contains(')') || header.contains("where");
            (is_item && has(header, &ty) && !has(header, "for") && !has(attributes, "device"))
                .then(|| block(rest))
        });
        let methods = blocks.flat_map(|block| words(block, "fn")).filter_map(|(_, after)| {
            let (name, rest) = after.trim_start().split_once(|c| !is_in_word(c))?;
            let (receiver, _) = words(rest.split(['{', ';']).next()?, "self").next()?;
            let receiver = receiver.rsplit('(').next()?;
            let is_reference = receiver.contains('&');
            Some(Method { name, takes: (is_reference, is_reference && receiver.contains("mut")) })
        });
        methods.collect()
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// What is before and after each `word` in `text`.
fn words<'t>(text: &'t str, word: &str) -> impl Iterator<Item = (&'t str, &'t str)> {
    let around =
        text.match_indices(word).map(move |(at, _)| (&text[..at], &text[at + word.len()..]));
    around.filter(|(before, after)| !before.ends_with(is_in_word) && !after.starts_with(is_in_word))
}

/// `text` up to the brace that closes the one before it.
fn block(text: &str) -> &str {
    let mut depth = 1;
    let end = text.find(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    });
    &text[..end.unwrap_or(text.len())]
}
