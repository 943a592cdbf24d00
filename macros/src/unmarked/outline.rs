//! What one file says of types, their inherent methods, and the macros that may write either.

use std::collections::HashSet;

use crate::attributes;
use crate::tokens::{
    self,
    Token::{self, Group, Literal, Mark, Word},
    outside_angles, words,
};

/// Whether a method takes a reference, and whether that is unique.
pub type Takes = (bool, bool);

const ANY_WAY: &[Takes] = &[(false, false), (true, false), (true, true)];

#[derive(Default)]
pub struct Outline<'t> {
    /// The structs and enums that it declares.
    pub declared: HashSet<&'t str>,
    /// What is outside all macros.
    pub plain: Code<'t>,
    /// The rules of each macro, under its name. A name that `use` gives counts as a macro that calls the old one.
    pub macros: Vec<(&'t str, Code<'t>)>,
    pub calls: Vec<Call<'t>>,
    /// The paths of `include!` and `#[path]`.
    pub includes: Vec<&'t str>,
    /// Each trait, with the names that follow `fn` in it.
    pub traits: Vec<(&'t str, Vec<&'t str>)>,
    /// The traits that have an `impl` for a type parameter.
    pub blankets: HashSet<&'t str>,
}

#[derive(Default)]
pub struct Code<'t> {
    /// All its words apart from metavariables, if it is a macro's rules or arguments.
    pub words: HashSet<&'t str>,
    /// Those outside its functions.
    pub item_words: HashSet<&'t str>,
    /// Those among its items that could become a method's name.
    pub loose_words: HashSet<&'t str>,
    pub methods: Vec<Definition<'t>>,
    /// Each new name from a `use` or a `type`, with the one that it stands for.
    pub aliases: Vec<(Name<'t>, Name<'t>)>,
    /// The names that another crate's attribute or derive is on or is given.
    pub exposed: HashSet<&'t str>,
    /// The macros that it calls among items, if it is a macro's rules or arguments.
    pub called: HashSet<&'t str>,
    /// The old name, if it only stands for a `use` that renames.
    pub renames: Option<&'t str>,
}

/// `None` if a macro supplies it.
pub type Name<'t> = Option<&'t str>;

/// A method that may be inherent, and has no mark.
pub struct Definition<'t> {
    pub owner: Name<'t>,
    pub name: Name<'t>,
    pub ways: &'static [Takes],
}

/// A call of a macro.
pub struct Call<'t> {
    pub name: &'t str,
    /// Its words include the macro's name, and that of the `impl`'s type if it stands in one.
    pub arguments: Code<'t>,
    /// Whether it stands among items, rather than in a function.
    pub is_item: bool,
}

/// Where tokens stand.
#[derive(Clone, Copy)]
enum Place<'t> {
    Module,
    MarkedModule,
    Body,
    Inherent(Name<'t>),
    /// In a trait, an `impl` of one, or a marked `impl`.
    Harmless,
}

impl<'t> Outline<'t> {
    pub fn of(text: &'t str) -> Self {
        let (mut outline, mut plain) = (Self::default(), Code::default());
        outline.walk(&tokens::read(text), Place::Module, &mut plain);
        Self { plain, ..outline }
    }

    fn walk(&mut self, mut tokens: &[Token<'t>], place: Place<'t>, code: &mut Code<'t>) {
        let mut is_marked = false;
        while let [first, rest @ ..] = tokens {
            let rest = match (first, rest) {
                (Mark('#'), [Group('[', attribute), rest @ ..]) => {
                    is_marked |= matches!(attribute[..], [.., Word("device")]);
                    if attributes::is_foreign(attribute) {
                        code.exposed.extend(words(attribute).into_iter().chain(subjects(rest)));
                    }
                    if let [Word("path"), Mark('='), Literal(path)] = attribute[..] {
                        self.includes.push(path.trim_matches('"'));
                    }
                    rest
                }
                (Word("macro_rules"), [Mark('!'), Word(name), Group(_, rules), rest @ ..]) => {
                    let mut code = self.of_macro(rules, Place::Module);
                    let (mut bound, mut plain) = Default::default();
                    sort_words(rules, &mut bound, &mut plain);
                    code.words.retain(|word| !bound.contains(word) || plain.contains(word));
                    self.macros.push((name, code));
                    rest
                }
                (Word("include"), [Mark('!'), Group(_, path), rest @ ..]) => {
                    if let [Literal(path), ..] = path[..] {
                        self.includes.push(path.trim_matches('"'));
                    }
                    rest
                }
                (Word("thread_local"), [Mark('!'), Group(_, statics), rest @ ..]) => {
                    self.walk(statics, Place::Body, code);
                    rest
                }
                (Word(name), [Mark('!'), Group(_, arguments), rest @ ..]) if !is_keyword(name) => {
                    self.call(name, arguments, place, code);
                    rest
                }
                (Word("struct" | "enum"), [Word(name), rest @ ..]) => {
                    self.declared.insert(name);
                    rest
                }
                (Word("use"), _) => {
                    let (statement, rest) = rest.split_at(end_of_statement(rest));
                    self.renames(statement, code);
                    rest
                }
                (Word("type"), _) => {
                    let statement = &rest[..end_of_statement(rest)];
                    let equals = outside_angles(statement).find(|it| matches!(it.1, Mark('=')));
                    // No `impl` can be for an associated type.
                    if let Some((at, _)) = equals.filter(|_| !matches!(place, Place::Harmless)) {
                        // An alias of its own parameter may stand for any type.
                        let (new, old) = (&statement[..at], head(&statement[at + 1..]));
                        let params = words(new.get(1..).unwrap_or(&[]));
                        code.aliases.push((head(new), old.filter(|old| !params.contains(old))));
                    }
                    rest
                }
                // A value, as that of a constant, and not a block that may hold items.
                (Mark('='), [Word(_), ..])
                    if code.words.is_empty() && !matches!(place, Place::Body) =>
                {
                    let (value, rest) = rest.split_at(end_of_statement(rest));
                    self.walk(value, Place::Body, code);
                    rest
                }
                (Word("fn"), [Word(_) | Mark('$'), ..]) => {
                    let (signature, body, rest) = split_at_braces(rest);
                    code.methods.extend(method(signature, place));
                    self.walk(body, Place::Body, code);
                    rest
                }
                (&Word(keyword @ ("impl" | "trait" | "mod")), _) => {
                    let (header, body, rest) = split_at_braces(rest);
                    match (keyword, header) {
                        ("trait", [Word(name), ..]) => self.traits.push((name, functions(body))),
                        ("impl", _) => self.blankets.extend(blanket(header)),
                        _ => {}
                    }
                    let inside = match keyword {
                        "mod" if is_marked => Place::MarkedModule,
                        "mod" => Place::Module,
                        _ if is_marked || matches!(place, Place::MarkedModule) => Place::Harmless,
                        "impl" if !is_of_trait(header) => Place::Inherent(head(header)),
                        _ => Place::Harmless,
                    };
                    self.walk(body, inside, code);
                    rest
                }
                (Group(_, inside), _) => {
                    self.walk(inside, place, code);
                    rest
                }
                (Word(word), _) if !matches!(place, Place::Body) => {
                    code.loose_words.insert(word);
                    rest
                }
                _ => rest,
            };
            is_marked &= matches!(first, Mark('#') | Word("pub" | "unsafe") | Group('(', _));
            tokens = rest;
        }
    }

    fn of_macro(&mut self, tokens: &[Token<'t>], place: Place<'t>) -> Code<'t> {
        let (words, item_words) = (words(tokens).into_iter().collect(), outside_functions(tokens));
        let mut code = Code { words, item_words, ..Code::default() };
        self.walk(tokens, place, &mut code);
        code
    }

    fn call(&mut self, name: &'t str, tokens: &[Token<'t>], place: Place<'t>, code: &mut Code<'t>) {
        // In another macro, it may be given anything that that one is.
        if !code.words.is_empty() {
            code.called.extend((!matches!(place, Place::Body | Place::Harmless)).then_some(name));
            return self.walk(tokens, place, code);
        }
        if let Place::Harmless = place {
            return;
        }
        let mut arguments = self.of_macro(tokens, Place::Module);
        arguments.words.insert(name);
        if let Place::Inherent(Some(owner)) = place {
            arguments.words.insert(owner);
            arguments.item_words.insert(owner);
        }
        self.calls.push(Call { name, arguments, is_item: !matches!(place, Place::Body) });
    }

    fn renames(&mut self, tree: &[Token<'t>], code: &mut Code<'t>) {
        for (position, token) in tree.iter().enumerate() {
            match token {
                Group(_, inside) => self.renames(inside, code),
                Word("as") => {
                    let new =
                        if let [Word(new), ..] = tree[position + 1..] { Some(new) } else { None };
                    let old = head(&tree[position.saturating_sub(2)..position]);
                    code.aliases.push((new, old));
                    let words = old.into_iter().collect();
                    self.macros.extend(
                        new.map(|new| (new, Code { words, renames: old, ..Code::default() })),
                    );
                }
                _ => {}
            }
        }
    }
}

/// Adds the metavariables that `rules` bind, and the words that follow no `$`.
fn sort_words<'t>(rules: &[Token<'t>], bound: &mut HashSet<&'t str>, plain: &mut HashSet<&'t str>) {
    for (position, token) in rules.iter().enumerate() {
        match (&rules[..position], token, &rules[position + 1..]) {
            ([.., Mark('$')], Word(name), [Mark(':'), Word(_), ..]) => _ = bound.insert(name),
            ([.., Mark('$')], Word(_), _) => {}
            (_, Word(word), _) => _ = plain.insert(word),
            (_, Group(_, inside), _) => sort_words(inside, bound, plain),
            _ => {}
        }
    }
}

/// The types to which an attribute before `tokens` could give methods: its item, or those in its module.
fn subjects<'t>(tokens: &[Token<'t>]) -> Vec<&'t str> {
    match tokens {
        [Mark('#'), Group('[', _), rest @ ..]
        | [Word("pub" | "unsafe") | Group('(', _), rest @ ..] => subjects(rest),
        [Word("struct" | "enum"), Word(name), ..]
        | [Word("struct" | "enum"), Mark('$'), Word(name), ..] => {
            vec![name]
        }
        [Word("impl"), rest @ ..] => words(split_at_braces(rest).0),
        [Word("mod"), rest @ ..] => words(split_at_braces(rest).1),
        _ => Vec::new(),
    }
}

fn outside_functions<'t>(mut tokens: &[Token<'t>]) -> HashSet<&'t str> {
    let mut found = HashSet::new();
    while let [first, rest @ ..] = tokens {
        tokens = rest;
        match (first, rest) {
            (Word("fn"), [Word(_) | Mark('$'), ..]) => tokens = split_at_braces(rest).2,
            (Word(word), _) => _ = found.insert(*word),
            (Group(_, inside), _) => found.extend(outside_functions(inside)),
            _ => {}
        }
    }
    found
}

fn functions<'t>(items: &[Token<'t>]) -> Vec<&'t str> {
    let name =
        |pair: &[Token<'t>]| if let [Word("fn"), Word(name)] = *pair { Some(name) } else { None };
    items.windows(2).filter_map(name).collect()
}

/// The trait of the `impl` that has this `header`, if that is for one of its type parameters.
fn blanket<'t>(header: &[Token<'t>]) -> Option<&'t str> {
    let (start, _) = outside_angles(header).next()?;
    let (at, _) = outside_angles(subject(header)).find(|it| matches!(it.1, Word("for")))?;
    let is_parameter = words(&header[..start]).contains(&head(&header[at + 1..])?);
    head(&header[..at]).filter(|_| is_parameter)
}

/// Whether `!` after it is a negation.
fn is_keyword(word: &str) -> bool {
    ["if", "while", "match", "return", "break", "in"].contains(&word)
}

fn end_of_statement(tokens: &[Token<'_>]) -> usize {
    tokens.iter().position(|token| matches!(token, Mark(';'))).unwrap_or(tokens.len())
}

/// An item's header, what its braces hold if it has any, and what follows.
fn split_at_braces<'a, 't>(
    tokens: &'a [Token<'t>],
) -> (&'a [Token<'t>], &'a [Token<'t>], &'a [Token<'t>]) {
    // Among a macro's arguments, a header may end where the next item begins.
    let is_end = |&(at, token): &(usize, &Token<'_>)| {
        matches!(token, Group('{', _) | Mark(';'))
            || matches!(tokens[at..], [Word("fn"), Word(_) | Mark('$'), ..])
    };
    match outside_angles(tokens).find(is_end) {
        Some((at, Group(_, body))) => (&tokens[..at], body, &tokens[at + 1..]),
        Some((at, _)) => (&tokens[..at], &[], &tokens[at..]),
        None => (tokens, &[], &[]),
    }
}

/// `header` without its `where`.
fn subject<'a, 't>(header: &'a [Token<'t>]) -> &'a [Token<'t>] {
    &header[..header.iter().position(|it| matches!(it, Word("where"))).unwrap_or(header.len())]
}

fn is_of_trait(header: &[Token<'_>]) -> bool {
    outside_angles(subject(header)).any(|(_, token)| matches!(token, Word("for")))
}

/// The last name of the path that `ty` is.
fn head<'t>(ty: &[Token<'t>]) -> Name<'t> {
    let outside = Vec::from_iter(outside_angles(subject(ty)).map(|(_, token)| token));
    match outside[..] {
        [.., Mark('$'), Word(_)] => None,
        [.., &Word(name)] => Some(name),
        [Group('(', inside)] => head(inside),
        // No `impl` can be for an array, or for a reference to one.
        [.., Group('[', _)] => Some(""),
        _ => None,
    }
}

/// The method that has this `signature` after its `fn`, if it could be an inherent one.
fn method<'t>(signature: &[Token<'t>], place: Place<'t>) -> Option<Definition<'t>> {
    let owner = match place {
        Place::Harmless => return None,
        Place::Inherent(owner) => owner,
        Place::Module | Place::MarkedModule | Place::Body => None,
    };
    let name = if let [Word(name), ..] = *signature { Some(name) } else { None };
    let params = outside_angles(signature).find_map(|(at, token)| match token {
        Group('(', params) if !matches!(signature[..at], [.., Mark('$')]) => Some(&params[..]),
        _ => None,
    });
    let Some(params) = params else { return Some(Definition { owner, name, ways: ANY_WAY }) };
    let first = params.split(|token| matches!(token, Mark(','))).next()?;
    let (has, says) = (
        |mark| first.iter().any(|token| matches!(*token, Mark(it) if it == mark)),
        |word| words(first).contains(&word),
    );
    let ways: &[Takes] = match (says("self"), has(':'), has('$')) {
        (true, false, false) if has('&') && says("mut") => &[(true, true)],
        (true, false, false) if has('&') => &[(true, false)],
        (true, false, false) => &[(false, false)],
        // Its type may be an alias of any, and a macro may supply any part.
        (true, ..) | (false, false, true) => ANY_WAY,
        (false, true, true) if says("Self") || owner.is_some() => ANY_WAY,
        (false, ..) => return None,
    };
    Some(Definition { owner, name, ways })
}
