//! A `macro_rules!` that is defined inside a device function.
//!
//! [`crate::expansion`] needs the macro outside the item, where the function's variables are not in its scope. So a copy
//! stands there, which takes each such name in its rules as one more argument. An argument means the variable at the
//! call, and the original name the one at the definition: the two agree unless the name is bound again in between.

use std::collections::HashSet;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::{ext::IdentExt, visit::Visit, visit_mut::VisitMut, *};

use crate::{body, expansion};

/// The copy of a macro.
pub struct Hoisted {
    /// Each matcher and expansion.
    pub rules: Vec<(TokenStream, TokenStream)>,
    /// What a call must give before its own arguments.
    pub captured: Vec<Ident>,
}

/// The copy of `definition`, which is in `item`. The original stays there, with no call.
pub fn hoist(definition: &ItemMacro, item: &mut Item) -> Result<Hoisted> {
    Quiet.visit_item_mut(item);
    let mut walk = Walk::default();
    walk.visit_item(item);
    let alike = walk.macros.iter().filter(|it| it.tokens == definition.mac.tokens.to_string());
    let (names, mut captured) =
        (alike.flat_map(|it| &it.captured).map(|it| it.unraw().to_string()).collect(), Vec::new());
    let mut rules = expansion::rules(&definition.mac)?;
    for (_, expansion) in &mut rules {
        *expansion = replaced(expansion.clone(), &names, &mut captured);
    }
    let params = Vec::from_iter((0..captured.len()).map(parameter));
    rules.iter_mut().for_each(|(matcher, _)| *matcher = quote!(#($#params:tt)* #matcher));
    Ok(Hoisted { rules, captured })
}

/// Refuses `item` if a name that one of its macros takes from around it is bound again.
pub fn check(item: &Item) -> Result<()> {
    let mut walk = Walk::default();
    walk.visit_item(item);
    walk.rebound.map_or(Ok(()), |name| {
        let message = "in device code, a macro cannot use this name for a variable from around it and for a later one; rename one of them";
        Err(Error::new_spanned(name, message))
    })
}

fn parameter(number: usize) -> Ident {
    format_ident!("__trilby_variable_{number}")
}

/// `tokens` with a parameter in place of each of the `names`, which are added to `captured`. A name that they bind with
/// `let` or `for` is their own from there on.
fn replaced(
    tokens: TokenStream,
    names: &HashSet<String>,
    captured: &mut Vec<Ident>,
) -> TokenStream {
    let (trees, mut names, mut result) =
        (Vec::from_iter(tokens), names.clone(), TokenStream::new());
    let is =
        |position: usize, text: &str| trees.get(position).is_some_and(|it| it.to_string() == text);
    // The names of the last pattern, and whether that is a loop's.
    let (mut own, mut in_loop, mut position) = (Vec::new(), false, 0);
    while let Some(tree) = trees.get(position) {
        let is_after = |text| position > 0 && is(position - 1, text);
        let begins = position == 0 || is_after(";") || is_braces(&trees[position - 1]);
        if begins
            && (is(position, "let") || is(position, "for"))
            && let Some(len) = (position..trees.len())
                .position(|at| ["=", ":", ";", "in"].iter().any(|end| is(at, end)))
        {
            in_loop = is(position, "for");
            own = words(trees[position..][..len].iter().cloned().collect());
            result.extend(trees[position..][..len].iter().cloned());
            position += len;
            continue;
        }
        let is_member = is_after(".") && !(position > 1 && is(position - 2, "."));
        result.extend(match tree {
            TokenTree::Ident(name)
                if !is_member
                    && !is_after("$")
                    && !is_after("'")
                    && names.contains(&name.unraw().to_string()) =>
            {
                let parameter = parameter(captured.len());
                captured.push(name.clone());
                quote!($#parameter)
            }
            TokenTree::Group(group) => {
                let mut names = names.clone();
                if in_loop && is_braces(tree) {
                    own.drain(..).for_each(|name| _ = names.remove(&name));
                }
                let mut copy =
                    Group::new(group.delimiter(), replaced(group.stream(), &names, captured));
                copy.set_span(group.span());
                quote!(#copy)
            }
            other => other.clone().into(),
        });
        if is(position, ";") {
            own.drain(..).for_each(|name| _ = names.remove(&name));
        }
        position += 1;
    }
    result
}

fn is_braces(tree: &TokenTree) -> bool {
    matches!(tree, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

/// The names that `pattern` binds: not those of fields before a colon, nor a macro's parameters.
fn words(pattern: TokenStream) -> Vec<String> {
    let trees = Vec::from_iter(pattern);
    let is_mark = |tree: Option<&TokenTree>, mark| matches!(tree, Some(TokenTree::Punct(it)) if it.as_char() == mark);
    let each = trees.iter().enumerate().flat_map(|(position, tree)| match tree {
        TokenTree::Ident(name)
            if !is_mark(trees[..position].last(), '$')
                && !is_mark(trees.get(position + 1), ':') =>
        {
            vec![name.unraw().to_string()]
        }
        TokenTree::Group(group) => words(group.stream()),
        _ => Vec::new(),
    });
    each.collect()
}

/// A macro that a function defines.
struct Local {
    /// Its rules, as text.
    tokens: String,
    /// Each mention in its rules of a variable that is in scope there.
    captured: Vec<Ident>,
    /// How many variables are.
    depth: usize,
}

#[derive(Default)]
struct Walk {
    /// The variables in scope.
    bound: Vec<String>,
    macros: Vec<Local>,
    /// The positions of those that are in scope.
    visible: Vec<usize>,
    rebound: Option<Ident>,
}

impl Walk {
    fn scoped(&mut self, inside: impl FnOnce(&mut Self)) {
        let (bound, visible) = (self.bound.len(), self.visible.len());
        inside(self);
        self.bound.truncate(bound);
        self.visible.truncate(visible);
    }

    fn mentions(&mut self, tokens: TokenStream) {
        for token in tokens {
            match token {
                TokenTree::Ident(name) => self.visit_ident(&name),
                TokenTree::Group(group) => self.mentions(group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
    }
}

impl Visit<'_> for Walk {
    /// A name that came from a macro's rules still has its place there.
    fn visit_ident(&mut self, name: &Ident) {
        let place = |name: &Ident| (name.span().unwrap().line(), name.span().unwrap().column());
        let is_rebound = |Local { captured, depth, .. }: &Local| {
            captured.iter().any(|it| it == name && place(it) == place(name))
                && self.bound[*depth..].contains(&name.unraw().to_string())
        };
        if self.visible.iter().any(|&it| is_rebound(&self.macros[it])) {
            self.rebound.get_or_insert_with(|| name.clone());
        }
    }

    fn visit_pat_ident(&mut self, binding: &PatIdent) {
        self.bound.push(binding.ident.unraw().to_string());
        visit::visit_pat_ident(self, binding);
    }

    fn visit_receiver(&mut self, _: &Receiver) {
        self.bound.push("self".into());
    }

    fn visit_local(&mut self, local: &syn::Local) {
        local.init.iter().for_each(|init| self.visit_local_init(init));
        self.visit_pat(&local.pat);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Let(ExprLet { pat, expr, .. }) => {
                self.visit_expr(expr);
                self.visit_pat(pat);
            }
            Expr::ForLoop(ExprForLoop { pat, expr, body, .. }) => self.scoped(|this| {
                this.visit_expr(expr);
                this.visit_pat(pat);
                this.visit_block(body);
            }),
            Expr::Closure(_) | Expr::If(_) | Expr::While(_) => {
                self.scoped(|this| visit::visit_expr(this, expr));
            }
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_arm(&mut self, arm: &Arm) {
        self.scoped(|this| visit::visit_arm(this, arm));
    }

    fn visit_block(&mut self, block: &Block) {
        self.scoped(|this| visit::visit_block(this, block));
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        self.scoped(|this| visit::visit_impl_item(this, item));
    }

    fn visit_trait_item(&mut self, item: &TraitItem) {
        self.scoped(|this| visit::visit_trait_item(this, item));
    }

    fn visit_item_fn(&mut self, function: &ItemFn) {
        let around = (std::mem::take(&mut self.bound), std::mem::take(&mut self.visible));
        visit::visit_item_fn(self, function);
        (self.bound, self.visible) = around;
    }

    /// The arguments of a standard macro may bind too.
    fn visit_macro(&mut self, call: &Macro) {
        self.mentions(call.tokens.clone());
        if body::is_standard_macro(call) {
            expansion::visit_arguments(&mut call.clone(), |argument| {
                self.visit_expr(argument);
                false
            });
        }
    }

    fn visit_item_macro(&mut self, definition: &ItemMacro) {
        // `None` is no variable.
        let variables = self.bound.iter().filter(|name| *name != "None");
        let (names, mut captured) = (variables.cloned().collect(), Vec::new());
        for (_, expansion) in expansion::rules(&definition.mac).unwrap_or_default() {
            replaced(expansion, &names, &mut captured);
        }
        self.visible.push(self.macros.len());
        self.macros.push(Local {
            tokens: definition.mac.tokens.to_string(),
            captured,
            depth: self.bound.len(),
        });
    }
}

/// Keeps rustc from warning that a macro has no calls.
struct Quiet;

impl VisitMut for Quiet {
    fn visit_item_macro_mut(&mut self, definition: &mut ItemMacro) {
        if !definition.attrs.iter().any(|it| it.path().is_ident("allow")) {
            definition.attrs.push(parse_quote!(#[allow(unused_macros, unused_macro_rules)]));
        }
    }
}
