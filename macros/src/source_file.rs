//! What `#[derive(DeviceType)]` reads from its source file, because rustc hands a derive only its own item.
//! Without a file there is no answer.

use proc_macro2::Span;
use syn::{parse::Parser, punctuated::Punctuated, *};

pub type Derives = Punctuated<Path, Token![,]>;

/// The text of the file in which the derive is being expanded.
pub struct SourceFile(String);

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
}

/// The paths in `list`, if it has nothing else.
fn derives(list: &str) -> Option<Derives> {
    let is_plain = list.chars().all(|c| is_in_word(c) || c.is_whitespace() || ":,#".contains(c));
    is_plain.then(|| Derives::parse_terminated.parse_str(list).ok())?
}

/// The last line of `text` that is neither blank nor a comment, without its indentation, and what is before that.
fn last_line(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_end();
    let line = text.lines().next_back()?.trim_start();
    let before = &text[..text.len() - line.len()];
    if line.starts_with("//") { last_line(before) } else { Some((before, line)) }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
