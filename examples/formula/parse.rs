//! Reads a formula into a tree. From the loosest binding to the tightest:
//!
//! ```text
//! formula = "if" sum comparison sum "then" formula "else" formula | sum
//! sum     = product { ("+" | "-") product }
//! product = factor { ("*" | "/") factor }
//! factor  = "-" factor | number | name | name "(" formula { "," formula } ")" | "(" formula ")"
//! ```

use std::fmt;

use trilby::ir::{BinaryOp, CompareOp};

/// The parser and the compiler recurse over the tree, which is no deeper than the formula is long.
const MAX_TOKENS: usize = 200;

const SUMS: [(&str, BinaryOp); 2] = [("+", BinaryOp::Add), ("-", BinaryOp::Sub)];
const PRODUCTS: [(&str, BinaryOp); 2] = [("*", BinaryOp::Mul), ("/", BinaryOp::Div)];
const COMPARISONS: [(&str, CompareOp); 6] = {
    use CompareOp::*;
    [("<", Lt), ("<=", Le), (">", Gt), (">=", Ge), ("==", Eq), ("!=", Ne)]
};

/// A mistake in a formula.
#[derive(Debug)]
pub struct Mistake {
    pub column: u32,
    pub problem: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "column {}: {}", self.column, self.problem)
    }
}

impl std::error::Error for Mistake {}

pub struct Expression<'t> {
    pub column: u32,
    pub kind: Kind<'t>,
}

pub enum Kind<'t> {
    Number(f32),
    Variable(&'t str),
    Negation(Box<Expression<'t>>),
    Binary(BinaryOp, Box<[Expression<'t>; 2]>),
    Call(&'t str, Vec<Expression<'t>>),
    /// The two sides of the comparison, and the two branches.
    If(CompareOp, Box<[Expression<'t>; 4]>),
}

pub fn parse(text: &str) -> Result<Expression<'_>, Mistake> {
    let mut parser = Parser { rest: text.trim_start(), text, taken: 0 };
    let formula = parser.formula()?;
    if parser.rest.is_empty() { Ok(formula) } else { Err(parser.expected("an operator")) }
}

struct Parser<'t> {
    text: &'t str,
    /// The text from the next token on.
    rest: &'t str,
    taken: usize,
}

impl<'t> Parser<'t> {
    fn formula(&mut self) -> Result<Expression<'t>, Mistake> {
        let column = self.column();
        if !self.accept("if") {
            return self.sum();
        }
        let left = self.sum()?;
        let comparison = self.one_of(&COMPARISONS).ok_or_else(|| self.expected("a comparison"))?;
        let right = self.sum()?;
        let then = self.expect("then").and_then(|()| self.formula())?;
        let otherwise = self.expect("else").and_then(|()| self.formula())?;
        Ok(Expression { column, kind: Kind::If(comparison, [left, right, then, otherwise].into()) })
    }

    fn sum(&mut self) -> Result<Expression<'t>, Mistake> {
        self.chain(&SUMS, |parser| parser.chain(&PRODUCTS, Self::factor))
    }

    /// Operands with any of these `operators` between them, grouped from the left.
    fn chain(
        &mut self,
        operators: &[(&str, BinaryOp)],
        operand: fn(&mut Self) -> Result<Expression<'t>, Mistake>,
    ) -> Result<Expression<'t>, Mistake> {
        let mut left = operand(self)?;
        while let (column, Some(op)) = (self.column(), self.one_of(operators)) {
            left = Expression { column, kind: Kind::Binary(op, [left, operand(self)?].into()) };
        }
        Ok(left)
    }

    fn factor(&mut self) -> Result<Expression<'t>, Mistake> {
        let (column, token) = (self.column(), self.peek());
        let kind = if self.taken > MAX_TOKENS {
            return Err(Mistake { column, problem: "the formula is too long".into() });
        } else if self.accept("-") {
            Kind::Negation(self.factor()?.into())
        } else if self.accept("(") {
            let inner = self.formula()?;
            return self.expect(")").map(|()| inner);
        } else if token.starts_with(char::is_alphabetic) && !["if", "then", "else"].contains(&token)
        {
            self.accept(token);
            if self.accept("(") {
                Kind::Call(token, self.arguments()?)
            } else {
                Kind::Variable(token)
            }
        } else {
            let number = token.parse().map_err(|_| self.expected("a number, a name or `(`"))?;
            self.accept(token);
            Kind::Number(number)
        };
        Ok(Expression { column, kind })
    }

    fn arguments(&mut self) -> Result<Vec<Expression<'t>>, Mistake> {
        let mut arguments = vec![self.formula()?];
        while self.accept(",") {
            arguments.push(self.formula()?);
        }
        self.expect(")").map(|()| arguments)
    }

    /// The next token, which is empty at the end.
    fn peek(&self) -> &'t str {
        let after_word =
            self.rest.trim_start_matches(|c: char| c.is_alphanumeric() || "._".contains(c));
        let len = match self.rest.len() - after_word.len() {
            0 if ["<=", ">=", "==", "!="].iter().any(|pair| self.rest.starts_with(pair)) => 2,
            0 => self.rest.chars().next().map_or(0, char::len_utf8),
            word => word,
        };
        &self.rest[..len]
    }

    fn accept(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        if is_next {
            (self.rest, self.taken) = (self.rest[token.len()..].trim_start(), self.taken + 1);
        }
        is_next
    }

    fn one_of<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        table.iter().find(|(token, _)| self.accept(token)).map(|&(_, meaning)| meaning)
    }

    fn expect(&mut self, token: &str) -> Result<(), Mistake> {
        if self.accept(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn expected(&self, what: &str) -> Mistake {
        let problem = match self.peek() {
            "" => format!("expected {what}, and the formula ends"),
            token => format!("expected {what}, found `{token}`"),
        };
        Mistake { column: self.column(), problem }
    }

    fn column(&self) -> u32 {
        self.text[..self.text.len() - self.rest.len()].chars().count() as u32 + 1
    }
}
