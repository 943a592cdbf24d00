//! Rust's format strings: which arguments one uses, and the same string with all of them numbered.
//! rustc checks the rest, in the host's copy of the function.

use proc_macro2::Span;
use syn::{ext::IdentExt, parse::ParseStream, *};

use crate::body::bare;

/// The arguments of `format_args!`.
pub struct Format {
    /// The string as it was written.
    pub template: String,
    /// The string with each placeholder and count given as the position of one of the `fields`.
    pub numbered: String,
    /// In the order of evaluation.
    pub arguments: Vec<Expr>,
    pub fields: Vec<Field>,
    names: Vec<Option<String>>,
}

/// What a message shows of one argument.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Field {
    pub argument: usize,
    /// Whether that is its address, as `{:p}` asks.
    pub address: bool,
}

impl Format {
    /// Reads a string literal and its arguments; nothing at all counts as the empty string.
    pub fn parse(input: ParseStream<'_>) -> Result<Self> {
        let literal = if input.is_empty() { parse_quote!("") } else { literal(input)? };
        let (numbered, arguments, fields, names) = Default::default();
        let mut format = Self { template: literal.value(), numbered, arguments, fields, names };
        while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
            let is_named =
                input.peek(Ident::peek_any) && input.peek2(Token![=]) && !input.peek2(Token![==]);
            let name = is_named.then(|| Ident::parse_any(input)).transpose()?;
            input.parse::<Option<Token![=]>>()?;
            format.names.push(name.map(|name| name.unraw().to_string()));
            format.arguments.push(crate::grouping::expr(input)?);
        }
        let invalid = || Error::new(literal.span(), "the format string does not fit its arguments");
        format.number(literal.span()).ok_or_else(invalid)?;
        Ok(format)
    }

    /// The format between two pieces of plain text.
    pub fn between(mut self, before: &str, after: &str) -> Self {
        for text in [&mut self.template, &mut self.numbered] {
            *text = format!("{before}{text}{after}");
        }
        self
    }

    /// The text, if it shows no argument.
    pub fn as_plain(&self) -> Option<String> {
        self.arguments.is_empty().then(|| self.template.replace("{{", "{").replace("}}", "}"))
    }

    fn number(&mut self, span: Span) -> Option<()> {
        let (template, mut next) = (self.template.clone(), 0..);
        let mut rest = &*template;
        while let Some((text, after)) = rest.split_once('{') {
            self.numbered += text;
            if let Some(after) = after.strip_prefix('{') {
                self.numbered += "{{";
                rest = after;
                continue;
            }
            let (name, after) = after.split_at(after.find([':', '}'])?);
            // The fill comes before the alignment, and may be a brace.
            let has_fill =
                after.starts_with(':') && after.chars().nth(2).is_some_and(|c| "<^>".contains(c));
            let (fill, after) =
                after.split_at(if has_fill { after.char_indices().nth(2)?.0 } else { 0 });
            let options;
            (options, rest) = after.split_once('}')?;
            let options = self.with_counts(options, &mut next, span)?;
            let argument = match name.trim_end() {
                "" => next.next()?,
                name => self.argument(name, span)?,
            };
            let field = self.field(argument, options.trim_end().ends_with('p'))?;
            self.numbered += &format!("{{{field}{fill}{options}}}");
        }
        self.numbered += rest;
        Some(())
    }

    /// `options` with its width and precision numbered, where they are arguments.
    fn with_counts(
        &mut self,
        options: &str,
        next: &mut impl Iterator<Item = usize>,
        span: Span,
    ) -> Option<String> {
        let mut numbered = String::new();
        for piece in options.split_inclusive(['$', '*']) {
            let (before, argument) = if let Some(before) = piece.strip_suffix('*') {
                (before, next.next()?)
            } else if let Some(piece) = piece.strip_suffix('$') {
                let start = piece.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
                // A zero in front of a width is a flag.
                let flag = piece[start..].starts_with('0')
                    && piece.len() - start > 1
                    && !piece[..start].ends_with('.');
                let (before, name) = piece.split_at(start + usize::from(flag));
                (before, self.argument(name, span)?)
            } else {
                return Some(numbered + piece);
            };
            numbered += &format!("{before}{}$", self.field(argument, false)?);
        }
        Some(numbered)
    }

    /// The position of an argument. A name that is not given is taken from the scope.
    fn argument(&mut self, name: &str, span: Span) -> Option<usize> {
        let given = || self.names.iter().position(|known| known.as_deref() == Some(name));
        name.parse().ok().or_else(given).or_else(|| {
            // A keyword names the variable that is spelled with `r#`.
            let raw = || parse_str::<Ident>(&format!("r#{name}")).ok();
            let mut ident = match name {
                "self" => Ident::new(name, span),
                _ => parse_str::<Ident>(name).ok().or_else(raw)?,
            };
            ident.set_span(span);
            self.arguments.push(Expr::Path(ExprPath {
                attrs: Vec::new(),
                qself: None,
                path: ident.into(),
            }));
            self.names.push(Some(name.into()));
            Some(self.names.len() - 1)
        })
    }

    fn field(&mut self, argument: usize, address: bool) -> Option<usize> {
        let field = Field { argument, address };
        if !self.fields.contains(&field) {
            self.fields.push(field);
        }
        self.fields
            .iter()
            .position(|&known| known == field)
            .filter(|_| argument < self.arguments.len())
    }
}

/// Reads a format string.
pub fn literal(input: ParseStream<'_>) -> Result<LitStr> {
    let first: Expr = input.parse()?;
    match bare(&first) {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Ok(text.clone()),
        _ => Err(Error::new_spanned(first, "in device code, the format must be a string literal")),
    }
}
