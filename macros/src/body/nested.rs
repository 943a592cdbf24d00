//! Finds what a block calls: the functions that it declares, which get a mark, and the variables that hold one.
//! A function that only constants call may be any host code.

use proc_macro2::{TokenStream, TokenTree};
use syn::{visit::Visit, *};

use crate::names::{has_mark, is_one_of};

/// The names of those in `block` that need a mark.
pub(super) fn unmarked_callees(block: &Block) -> Vec<&Ident> {
    let functions = block.stmts.iter().filter_map(|statement| match statement {
        Stmt::Item(Item::Fn(function)) if !has_mark(&function.attrs) => Some(function),
        _ => None,
    });
    let (mut uncalled, mut called) = (Vec::from_iter(functions), Vec::new());
    let mut mentions = Mentions(Vec::new());
    if !uncalled.is_empty() {
        mentions.visit_block(block);
    }
    while let Some(position) = uncalled.iter().position(|it| mentions.0.contains(&it.sig.ident)) {
        let function = uncalled.swap_remove(position);
        mentions.visit_block(&function.block);
        called.push(&function.sig.ident);
    }
    called
}

/// The bare names in device code.
struct Mentions(Vec<Ident>);

impl Mentions {
    fn add_all(&mut self, tokens: TokenStream) {
        for token in tokens {
            match token {
                TokenTree::Ident(name) => self.0.push(name),
                TokenTree::Group(group) => self.add_all(group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
    }
}

impl Visit<'_> for Mentions {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Path(ExprPath { path, .. }) if path.segments.len() == 1 => {
                self.0.push(path.segments[0].ident.clone())
            }
            Expr::Const(_) => {}
            Expr::Repeat(repeat) => self.visit_expr(&repeat.expr),
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_item(&mut self, item: &Item) {
        if let Item::Fn(function) = item
            && has_mark(&function.attrs)
        {
            self.visit_block(&function.block);
        }
    }

    fn visit_type(&mut self, _: &Type) {}

    fn visit_macro(&mut self, call: &Macro) {
        self.add_all(call.tokens.clone());
    }
}

/// Whether `statements` call the variable `name`, or give it to a standard method that calls its last argument.
pub(super) fn is_called(name: &Ident, statements: &[Stmt]) -> bool {
    let mut search = Calls { name, is_found: false };
    statements.iter().for_each(|statement| search.visit_stmt(statement));
    search.is_found
}

struct Calls<'n> {
    name: &'n Ident,
    is_found: bool,
}

impl Visit<'_> for Calls<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        #[rustfmt::skip]
        const CALLING: &[&str] = &[
            "map", "map_or", "and_then", "filter", "filter_map", "flat_map", "fold", "reduce", "for_each", "any", "all",
            "find", "position", "max_by", "min_by", "max_by_key", "min_by_key", "sort_by", "sort_by_key",
        ];
        let callee = match expr {
            Expr::Call(call) => Some(&*call.func),
            Expr::MethodCall(call) if is_one_of(&call.method, CALLING) => call.args.last(),
            _ => None,
        };
        self.is_found |= matches!(callee, Some(Expr::Path(it)) if it.path.is_ident(self.name));
        visit::visit_expr(self, expr);
    }
}
