//! Reads the paths that `type_name` gives.

/// The names of a path, without its generic arguments.
pub fn names(path: &str) -> Vec<&str> {
    let (path, mut depth) = (path.trim_end_matches("::{{constructor}}"), 0);
    let (mut names, mut start) = (Vec::new(), 0);
    for (position, mark) in path.match_indices(['<', '>', ':']).chain([(path.len(), ":")]) {
        if depth == 0 {
            names.push(path[start..position].trim_start_matches("r#"));
        }
        depth +=
            i32::from(mark == "<") - i32::from(mark == ">" && !path[..position].ends_with('-'));
        start = position + 1;
    }
    names.retain(|name| !name.is_empty());
    names
}

pub fn last_name(path: &str) -> &str {
    names(path).pop().unwrap_or(path)
}

/// A type's `name`, without the paths of its closures.
pub fn anonymous(name: &str) -> String {
    let Some((before, after)) = name.rsplit_once("::{{closure}}") else { return name.into() };
    let (bytes, mut depth) = (before.as_bytes(), 0);
    let outside = (0..bytes.len()).rfind(|&at| {
        let is_arrow = bytes[..=at].ends_with(b"->");
        depth += i32::from(b">)]".contains(&bytes[at]) && !is_arrow)
            - i32::from(b"<([".contains(&bytes[at]));
        depth < 0 || depth == 0 && b" &".contains(&bytes[at])
    });
    format!("{}closure{after}", anonymous(&before[..outside.map_or(0, |at| at + 1)]))
}

/// Whether the function with this `type_name` is one whose sibling Trilby's library could have.
pub fn is_standard(name: &str) -> bool {
    const CRATES: &[&str] = &[
        "core",
        "std",
        "alloc",
        "bytemuck",
        "glam",
        "half",
        "num_complex",
        "num_traits",
        "trilby",
        "trilby_lang",
        "trilby_runtime",
    ];
    // A trait's method is named `<Type as Trait>::method`.
    let mut depth = 0;
    let outermost = name.match_indices(['<', '>', ' ']).find(|&(position, mark)| {
        depth +=
            i32::from(mark == "<") - i32::from(mark == ">" && !name[..position].ends_with('-'));
        name.starts_with('<') && depth == 1 && name[position..].starts_with(" as ")
    });
    let path = outermost.map_or(name, |(position, _)| &name[position + " as ".len()..]);
    path.split_once("::").is_some_and(|(root, _)| CRATES.contains(&root))
}
