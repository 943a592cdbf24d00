//! Refuses a closure that an `if` or a `match` chooses. It would be a `fn` pointer, which its copy cannot be.

use syn::*;

use super::{sugar, unsupported};

pub(super) fn check_closures(expr: &Expr) -> Result<()> {
    match results(expr)[..] {
        ref all @ [_, _, ..]
            if all.iter().any(|it| matches!(it, Expr::Closure(_)))
                && all.iter().all(|it| matches!(it, Expr::Closure(_) | Expr::Path(_))) =>
        {
            unsupported(
                expr,
                "a closure that is chosen at run time; make each a `#[device]` function, or put the `match` or `if` round the calls",
            )
        }
        _ => Ok(()),
    }
}

/// The expressions that the branches of `expr` consist of.
fn results(expr: &Expr) -> Vec<&Expr> {
    fn of_block(block: &Block) -> Vec<&Expr> {
        if let [Stmt::Expr(tail, None)] = &block.stmts[..] { results(tail) } else { Vec::new() }
    }
    match sugar::bare(expr) {
        Expr::Cast(it) => results(&it.expr),
        Expr::Block(it) => of_block(&it.block),
        Expr::Match(it) => it.arms.iter().flat_map(|arm| results(&arm.body)).collect(),
        Expr::If(ExprIf { then_branch, else_branch: Some((_, otherwise)), .. }) => {
            [of_block(then_branch), results(otherwise)].concat()
        }
        other => vec![other],
    }
}
