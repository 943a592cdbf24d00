//! `#[cfg]` inside an item. Only rustc can tell whether a condition holds, so the item is given back twice, once for
//! each answer and under its own `#[cfg]`. The one that is kept comes to its attribute again.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{punctuated::Punctuated, visit_mut::VisitMut, *};

/// The two forms of `item`, each after `mark`, if it has a condition in a function, or on a field or a variant.
pub fn split(item: &Item, mark: &TokenStream) -> Option<TokenStream> {
    let [(holds, condition), (fails, _)] = [true, false].map(|holds| {
        let (mut item, mut resolver) = (item.clone(), Resolver { condition: None, holds });
        resolver.visit_item_mut(&mut item);
        (item, resolver.condition)
    });
    let condition = condition?;
    Some(quote!(#[cfg(#condition)] #mark #holds #[cfg(not(#condition))] #mark #fails))
}

/// Settles the first condition that it meets, and each that is spelled alike.
struct Resolver {
    condition: Option<TokenStream>,
    holds: bool,
}

impl Resolver {
    /// Takes the condition out of `attributes`, and tells whether what they are on stays.
    fn keeps(&mut self, attributes: &mut Vec<Attribute>) -> bool {
        let settled = attributes.extract_if(.., |attribute| match &attribute.meta {
            Meta::List(MetaList { path, tokens, .. }) if path.is_ident("cfg") => {
                self.condition.get_or_insert_with(|| quote!(all(#tokens))).to_string()
                    == quote!(all(#tokens)).to_string()
            }
            _ => false,
        });
        settled.count() == 0 || self.holds
    }

    fn retain<T, P: Default>(
        &mut self,
        list: &mut Punctuated<T, P>,
        attributes: fn(&mut T) -> Option<&mut Vec<Attribute>>,
    ) {
        let pairs = std::mem::take(list).into_pairs();
        *list = pairs
            .filter_map(|mut pair| {
                attributes(pair.value_mut()).is_none_or(|it| self.keeps(it)).then_some(pair)
            })
            .collect();
    }
}

impl VisitMut for Resolver {
    fn visit_block_mut(&mut self, block: &mut Block) {
        block.stmts.retain_mut(|statement| match statement {
            Stmt::Local(Local { attrs, .. }) | Stmt::Macro(StmtMacro { attrs, .. }) => {
                self.keeps(attrs)
            }
            Stmt::Item(
                Item::Fn(ItemFn { attrs, .. })
                | Item::Const(ItemConst { attrs, .. })
                | Item::Macro(ItemMacro { attrs, .. }),
            ) => self.keeps(attrs),
            Stmt::Expr(expr, _) => {
                attributes_mut(expr).is_none_or(|attributes| self.keeps(attributes))
            }
            Stmt::Item(_) => true,
        });
        visit_mut::visit_block_mut(self, block);
    }

    fn visit_signature_mut(&mut self, signature: &mut Signature) {
        self.retain(&mut signature.inputs, |input| {
            if let FnArg::Typed(it) = input { Some(&mut it.attrs) } else { None }
        });
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Match(ExprMatch { arms, .. }) => {
                arms.retain_mut(|arm| self.keeps(&mut arm.attrs))
            }
            Expr::Struct(ExprStruct { fields, .. }) => {
                self.retain(fields, |field| Some(&mut field.attrs))
            }
            Expr::Array(ExprArray { elems: list, .. })
            | Expr::Tuple(ExprTuple { elems: list, .. })
            | Expr::Call(ExprCall { args: list, .. })
            | Expr::MethodCall(ExprMethodCall { args: list, .. }) => {
                self.retain(list, attributes_mut)
            }
            _ => {}
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_item_enum_mut(&mut self, item: &mut ItemEnum) {
        self.retain(&mut item.variants, |variant| Some(&mut variant.attrs));
        visit_mut::visit_item_enum_mut(self, item);
    }

    fn visit_fields_mut(&mut self, fields: &mut Fields) {
        if let Fields::Named(FieldsNamed { named: list, .. })
        | Fields::Unnamed(FieldsUnnamed { unnamed: list, .. }) = fields
        {
            self.retain(list, |field| Some(&mut field.attrs));
        }
    }

    fn visit_pat_struct_mut(&mut self, pattern: &mut PatStruct) {
        self.retain(&mut pattern.fields, |field| Some(&mut field.attrs));
        visit_mut::visit_pat_struct_mut(self, pattern);
    }
}

/// The attributes in front of `expr`.
fn attributes_mut(expr: &mut Expr) -> Option<&mut Vec<Attribute>> {
    macro_rules! of {
        ($($variant:ident)*) => {
            match expr {
                $(Expr::$variant(inner) => Some(&mut inner.attrs),)*
                _ => None,
            }
        };
    }
    of!(Array Block Break Call Closure Const Continue Field ForLoop Group If Index Lit Loop Macro Match MethodCall Paren
        Path Reference Repeat Return Struct Try Tuple Unary Unsafe While)
}
