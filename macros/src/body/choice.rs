//! Refuses a function that an `if` or a `match` chooses. It would be a pointer, and a device has no indirect calls.

use syn::*;

use super::{Translator, sugar, unsupported};

impl Translator {
    /// `callee` is called, or has the type of a `fn` pointer. So a path in it that is no variable is a function.
    pub(super) fn check_callee(&self, callee: &Expr) -> Result<()> {
        let is_variable = |name: &Ident| name == "self" || self.is_surely_local(name);
        check(callee, |result| match result {
            Expr::Path(it) => !it.path.get_ident().is_some_and(is_variable),
            other => matches!(other, Expr::Closure(_)),
        })
    }
}

/// Of any other `expr`, only closures are known to be functions.
pub(super) fn check_closures(expr: &Expr) -> Result<()> {
    check(expr, |result| matches!(result, Expr::Closure(_)))
}

fn check(expr: &Expr, is_function: impl Fn(&Expr) -> bool) -> Result<()> {
    if results(expr).into_iter().filter(|result| is_function(result)).count() < 2 {
        return Ok(());
    }
    let what = "a function that is chosen at run time; put the `match` or `if` round the calls, on an enum if the \
                choice is stored";
    unsupported(expr, what)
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
