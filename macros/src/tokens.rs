//! Source text as trees of tokens. rustc's own parser would report errors in files that are no part of the build.

use rustc_lexer::TokenKind;

pub enum Token<'t> {
    /// A name or a keyword, without any `r#`.
    Word(&'t str),
    Mark(char),
    /// A literal, as it is spelled, or a lifetime.
    Literal(&'t str),
    /// The opening bracket, and what is inside.
    Group(char, Vec<Token<'t>>),
}

/// Brackets that do not pair are closed at the end, or dropped.
pub fn read(text: &str) -> Vec<Token<'_>> {
    let (mut current, mut around) = (Vec::new(), Vec::new());
    let mut rest = text;
    for token in rustc_lexer::tokenize(text) {
        let spelled;
        (spelled, rest) = rest.split_at(token.len);
        match (token.kind, spelled.chars().next().unwrap_or(' ')) {
            (
                TokenKind::Whitespace | TokenKind::LineComment | TokenKind::BlockComment { .. },
                _,
            ) => {}
            (TokenKind::Ident | TokenKind::RawIdent, _) => {
                current.push(Token::Word(spelled.trim_start_matches("r#")));
            }
            (TokenKind::Literal { .. } | TokenKind::Lifetime { .. }, _) => {
                current.push(Token::Literal(spelled));
            }
            (_, open @ ('(' | '[' | '{')) => around.push((open, std::mem::take(&mut current))),
            (_, ')' | ']' | '}') => close(&mut current, &mut around),
            (_, mark) => current.push(Token::Mark(mark)),
        }
    }
    while !around.is_empty() {
        close(&mut current, &mut around);
    }
    current
}

fn close<'t>(current: &mut Vec<Token<'t>>, around: &mut Vec<(char, Vec<Token<'t>>)>) {
    if let Some((open, outer)) = around.pop() {
        let inside = std::mem::replace(current, outer);
        current.push(Token::Group(open, inside));
    }
}

/// All the words in `tokens`, at any depth.
pub fn words<'t>(tokens: &[Token<'t>]) -> Vec<&'t str> {
    let each = tokens.iter().flat_map(|token| match token {
        Token::Word(word) => vec![*word],
        Token::Group(_, inside) => words(inside),
        Token::Mark(_) | Token::Literal(_) => Vec::new(),
    });
    each.collect()
}

/// Those of `tokens` that are outside all `<` and `>`, with their positions.
pub fn outside_angles<'a, 't>(
    tokens: &'a [Token<'t>],
) -> impl Iterator<Item = (usize, &'a Token<'t>)> {
    let mut depth = 0usize;
    tokens.iter().enumerate().filter(move |&(position, token)| {
        match (token, &tokens[..position]) {
            (Token::Mark('<'), _) => depth += 1,
            (Token::Mark('>'), [.., Token::Mark('-')]) => {}
            (Token::Mark('>'), _) => depth = depth.saturating_sub(1),
            _ => return depth == 0,
        }
        false
    })
}
