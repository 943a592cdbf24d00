//! Reads `TRILBY_*` variables as people type them. Spaces and quotes around a value do not count, nor
//! does a word's case, and a variable that is then empty is not set.

use std::{
    env,
    ffi::OsString,
    path::{Component, Path, PathBuf},
};

use crate::{Error, Result};

const ON: [&str; 7] = ["on", "1", "true", "yes", "y", "enable", "enabled"];
const OFF: [&str; 8] = ["off", "0", "false", "no", "n", "none", "disable", "disabled"];

/// What a variable for a folder says.
#[derive(Debug, PartialEq, Eq)]
pub enum Folder {
    /// It is not set.
    Unset,
    /// It is a word for on or off.
    Switch(bool),
    /// It names this folder.
    At(PathBuf),
}

/// The value of `variable` as a [`word`], if it is set.
pub fn setting(variable: &str) -> Option<String> {
    Some(word(&env::var_os(variable)?.to_string_lossy())).filter(|word| !word.is_empty())
}

/// `text` in lower case, without the spaces and quotes around it.
pub fn word(text: &str) -> String {
    bare(text).to_ascii_lowercase()
}

/// Whether a [`word`] means on or off, if either.
pub fn switch(word: &str) -> Option<bool> {
    ON.contains(&word).then_some(true).or(OFF.contains(&word).then_some(false))
}

/// The folder that `variable` names. It may begin with `~` or a variable, as if a shell had read it.
pub fn folder(variable: &str) -> Result<Folder> {
    let Some(value) = env::var_os(variable) else { return Ok(Folder::Unset) };
    let Some(text) = value.to_str().map(bare) else { return Ok(Folder::At(value.into())) };
    if text.is_empty() {
        return Ok(Folder::Unset);
    }
    if let Some(is_on) = switch(&word(text)) {
        return Ok(Folder::Switch(is_on));
    }
    let mut parts = Path::new(text).components();
    let Some(Component::Normal(first)) = parts.next() else { return Ok(Folder::At(text.into())) };
    let first = first.to_string_lossy();
    let start = expanded(&first).ok_or_else(|| {
        let reason =
            format!("cannot tell what `{first}` stands for in {text:?}; give the whole path");
        Error::Unavailable(format!("{variable}: {reason}"))
    })?;
    Ok(Folder::At(Path::new(&start).components().chain(parts).collect()))
}

/// What the first part of a relative path stands for.
fn expanded(part: &str) -> Option<OsString> {
    match part.split_at_checked(1) {
        Some(("~", "")) => env::home_dir().map(Into::into),
        Some(("~", _)) => None,
        Some(("$", name)) => env::var_os(name.trim_matches(['{', '}'])).filter(|it| !it.is_empty()),
        _ => Some(part.into()),
    }
}

fn bare(text: &str) -> &str {
    let text = text.trim();
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('\'')).map_or(text, bare)
}

/// The one of `choices` that `variable` names, if it is set. Any word for a [`switch`] counts as `on` or `off`.
pub fn choice<T: Copy>(variable: &str, choices: &[(&str, T)]) -> crate::Result<Option<T>> {
    let Some(given) = setting(variable) else { return Ok(None) };
    let meant = switch(&given).map_or(&*given, |is_on| if is_on { "on" } else { "off" });
    let found = choices.iter().find_map(|&(name, choice)| (meant == name).then_some(choice));
    found.map(Some).ok_or_else(|| {
        let names = Vec::from_iter(choices.iter().map(|&(name, _)| name)).join(", ");
        crate::Error::Unavailable(format!(
            "{variable}: there is no choice {given:?}; choose from {names}"
        ))
    })
}
