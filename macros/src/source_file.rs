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

    /// The `#[derive]` that is being expanded and those just above it, unless a macro put them together.
    pub fn derives_so_far(&self) -> Option<Vec<Derives>> {
        let (Self(text), site) = (self, Span::call_site().unwrap());
        let lines = text.split_inclusive('\n').take(site.line() - 1);
        let line_start: usize = lines.map(str::len).sum();
        let (column, _) = text.get(line_start..)?.char_indices().nth(site.column() - 1)?;
        let (before, after) = text.split_at(line_start + column);
        let ((mut above, earlier), (later, _)) =
            (before.rsplit_once("derive(")?, after.split_once(')')?);
        if !later.starts_with(&site.source_text()?) {
            return None;
        }
        let mut all = vec![derives(&format!("{earlier}{later}"))?];
        // Each line above that is one attribute and nothing else belongs to the same item.
        while let Some((rest, line)) = above.strip_suffix("#[").and_then(last_line)
            && let Some(attribute) = line.strip_prefix("#[").and_then(|it| it.strip_suffix(']'))
            && !attribute.contains(['[', ']'])
        {
            let list = attribute.strip_prefix("derive(").and_then(|it| it.strip_suffix(')'));
            all.splice(..0, list.and_then(derives));
            above = &above[..rest.len() + "#[".len()];
        }
        Some(all)
    }

    /// The methods in the file's inherent `impl`s of `ty` that have no `#[device]`. This only ever leads to a
    /// refusal, so it need not be exact.
    pub fn unmarked_methods(&self, ty: &Ident) -> Vec<Method<'_>> {
        let (Self(text), ty) = (self, ext::IdentExt::unraw(ty).to_string());
        let blocks = words(text, "impl").filter_map(|(before, after)| {
            let attributes = &before[before.rfind([';', '{', '}']).unwrap_or(0)..];
            let (header, rest) = after.split_once('{')?;
            let has = |text, word| words(text, word).next().is_some();
            let is_item = !header.contains(')') || header.contains("where");
            (is_item && has(header, &ty) && !has(header, "for") && !has(attributes, "device"))
                .then(|| block(rest))
        });
        let methods = blocks.flat_map(|block| words(block, "fn")).filter_map(|(_, after)| {
            let signature = after.trim_start().trim_start_matches("r#");
            let (name, rest) = signature.split_once(|c| !is_in_word(c))?;
            let (receiver, _) = words(rest.split(['{', ';']).next()?, "self").next()?;
            let receiver = receiver.rsplit('(').next()?;
            let is_reference = receiver.contains('&');
            Some(Method { name, takes: (is_reference, is_reference && receiver.contains("mut")) })
        });
        methods.collect()
    }
}

/// The paths in `list`, if it has nothing else.
fn derives(list: &str) -> Option<Derives> {
    let is_plain = list.chars().all(|c| is_in_word(c) || c.is_whitespace() || ":,#".contains(c));
    is_plain.then(|| Derives::parse_terminated.parse_str(list).ok())?
}

/// The last line of `text` that is not blank, without its indentation, and what is before that.
fn last_line(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_end();
    let line = text.lines().next_back()?.trim_start();
    Some((&text[..text.len() - line.len()], line))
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
