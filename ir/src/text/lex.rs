//! Cuts text into tokens, and offers the parser a cursor over them.

use logos::Logos;

use super::ParseError;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\u{feff}]+")]
#[logos(skip r"//[^\n]*")]
#[logos(subpattern name = r"[A-Za-z0-9_[^\x00-\x7f\s\u{feff}]]([A-Za-z0-9_.[^\x00-\x7f\s]])*")]
pub(super) enum Kind {
    /// A keyword, a field's name or a number.
    #[regex(r"-?(?&name)(-[0-9]+)?")]
    Word,
    #[regex(r"%(?&name)")]
    Value,
    #[regex(r"\^(?&name)")]
    Block,
    #[regex(r"@(?&name)")]
    Function,
    #[regex(r"!(?&name)")]
    Struct,
    #[regex(r"#(?&name)")]
    File,
    #[regex(r#""([^"\\\n]|\\.)*""#)]
    String,
    #[regex(r"->|[(){}\[\]<>,:;=&]")]
    Punctuation,
    #[token("\n")]
    Newline,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'t> {
    pub kind: Kind,
    pub text: &'t str,
    pub line: u32,
    pub column: u32,
}

pub(super) type Parsed<T> = Result<T, ParseError>;

impl Token<'_> {
    pub fn error(&self, problem: impl Into<String>) -> ParseError {
        ParseError { line: self.line, column: self.column, problem: problem.into() }
    }

    pub fn unexpected(&self, expected: &str) -> ParseError {
        self.error(match self.kind {
            Kind::Newline => format!("expected {expected}, but the line ends"),
            Kind::End => format!("expected {expected}, but the text ends"),
            _ => format!("expected {expected}, found `{}`", self.text),
        })
    }
}

pub(super) struct Cursor<'t> {
    /// Ends with a token of kind `End`, which is never passed.
    tokens: Vec<Token<'t>>,
    position: usize,
}

impl<'t> Cursor<'t> {
    pub fn new(text: &'t str) -> Parsed<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let (mut line, mut column, mut counted) = (1, 1, 0);
        let mut tokens = Vec::new();
        let end = (Ok(Kind::End), text.len()..text.len());
        for (kind, span) in Kind::lexer(text).spanned().chain([end]) {
            column += text[counted..span.start].chars().count() as u32;
            counted = span.start;
            let token = Token { kind: Kind::End, text: &text[span.clone()], line, column };
            let kind = kind.map_err(|()| token.error(format!("cannot read {:?}", token.text)))?;
            tokens.push(Token { kind, ..token });
            if kind == Kind::Newline {
                (line, column, counted) = (line + 1, 1, span.end);
            }
        }
        Ok(Self { tokens, position: 0 })
    }

    pub fn peek(&self) -> Token<'t> {
        self.tokens[self.position]
    }

    pub fn next(&mut self) -> Token<'t> {
        let token = self.peek();
        self.position += usize::from(token.kind != Kind::End);
        token
    }

    /// Each pair of neighbouring tokens that begins a line.
    pub fn line_starts(&self) -> impl Iterator<Item = (Token<'t>, Token<'t>)> {
        let starts = self.tokens.windows(3).filter(|three| three[0].kind == Kind::Newline);
        starts.map(|three| (three[1], three[2]))
    }

    /// Passes the next token if it is `text`.
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.peek().text == text;
        self.position += usize::from(found);
        found
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.peek().unexpected(&format!("`{text}`"))) }
    }

    pub fn take(&mut self, kind: Kind, what: &str) -> Parsed<Token<'t>> {
        self.read(what, |token| (token.kind == kind).then_some(token))
    }

    /// Passes the next token, which `convert` must accept.
    pub fn read<T>(
        &mut self,
        what: &str,
        convert: impl FnOnce(Token<'t>) -> Option<T>,
    ) -> Parsed<T> {
        let token = self.next();
        convert(token).ok_or_else(|| token.unexpected(what))
    }

    pub fn number<T: std::str::FromStr>(&mut self) -> Parsed<T> {
        self.read("a whole number", |token| token.text.parse().ok())
    }

    pub fn string(&mut self) -> Parsed<String> {
        self.read("a string in double quotes", |token| {
            escape8259::unescape(token.text.strip_prefix('"')?.strip_suffix('"')?).ok()
        })
    }

    pub fn skip_blank_lines(&mut self) {
        while self.eat("\n") {}
    }

    pub fn end_line(&mut self) -> Parsed<()> {
        if !matches!(self.peek().kind, Kind::Newline | Kind::End) {
            return Err(self.peek().unexpected("the end of the line"));
        }
        self.skip_blank_lines();
        Ok(())
    }
}
