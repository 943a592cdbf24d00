//! Refuses code that nests so deep that reading or describing it would overflow the compiler's stack.

use proc_macro2::{Span, TokenStream, TokenTree};
use syn::{Error, Expr, Item, Result, visit::Visit};

use crate::grouping;

/// As for the IR.
const MAX_DEPTH: usize = 256;

/// The item, unless its brackets or its expressions nest too deep.
pub fn parse(item: TokenStream) -> Result<Item> {
    let mut pending = vec![(item.clone(), 0)];
    while let Some((tokens, depth)) = pending.pop() {
        for token in tokens {
            match token {
                TokenTree::Group(group) if depth == MAX_DEPTH => {
                    return Err(too_deep(group.span()));
                }
                TokenTree::Group(group) => pending.push((group.stream(), depth + 1)),
                _ => {}
            }
        }
    }
    let item = grouping::ungrouped(syn::parse2(grouping::with_patterns_grouped(item))?);
    let mut gauge = Gauge { depth: 0, is_exceeded: false };
    gauge.visit_item(&item);
    if gauge.is_exceeded { Err(too_deep(Span::call_site())) } else { Ok(item) }
}

fn too_deep(span: Span) -> Error {
    let advice = "give parts of a long chain names with `let`, or turn `else if` into `match`";
    Error::new(span, format!("device code nests at most {MAX_DEPTH} deep; {advice}"))
}

/// Chains of operators, methods and `else if` nest without brackets.
struct Gauge {
    depth: usize,
    is_exceeded: bool,
}

impl Visit<'_> for Gauge {
    fn visit_expr(&mut self, expr: &Expr) {
        self.is_exceeded |= self.depth == MAX_DEPTH;
        if !self.is_exceeded {
            self.depth += 1;
            syn::visit::visit_expr(self, expr);
            self.depth -= 1;
        }
    }
}
