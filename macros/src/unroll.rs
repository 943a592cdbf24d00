//! `#[unroll]` and `#[unroll(n)]` on a loop, which rustc does not know. Each becomes a call at the
//! start of the loop's body, which does nothing on the host.

use syn::{visit_mut::VisitMut, *};

pub fn expand(mut item: Item) -> Result<Item> {
    let mut expander = Expander(Ok(()));
    expander.visit_item_mut(&mut item);
    expander.0.map(|()| item)
}

struct Expander(Result<()>);

impl VisitMut for Expander {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let (Expr::ForLoop(ExprForLoop { attrs, body, .. })
        | Expr::While(ExprWhile { attrs, body, .. })
        | Expr::Loop(ExprLoop { attrs, body, .. })) = expr
        else {
            return;
        };
        for attribute in attrs.extract_if(.., |attribute| attribute.path().is_ident("unroll")) {
            let times = match attribute.meta {
                Meta::Path(_) => Ok(parse_quote!(0)),
                _ => attribute.parse_args_with(crate::grouping::expr),
            };
            match times {
                Ok(times) => body.stmts.insert(
                    0,
                    parse_quote!(::trilby::__private::Machine::unroll(const { #times });),
                ),
                Err(error) => self.0 = Err(error),
            }
        }
    }
}
