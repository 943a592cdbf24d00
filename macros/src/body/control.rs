//! Blocks, statements, branches and loops.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{ext::IdentExt, spanned::Spanned, *};

use super::{
    Both, Translator, check_attributes, nested, optional,
    pattern::{Checks, Context},
    pointer, sugar, unsupported, unzip,
};

impl Translator {
    /// The copy has its braces.
    pub(super) fn block(&mut self, block: &Block) -> Result<Both> {
        let (outer_bindings, earlier_uses) = (self.scope.len(), self.uses.len());
        let callees = nested::unmarked_callees(block);
        let has_items = block.stmts.iter().any(|statement| matches!(statement, Stmt::Item(_)));
        let outer_constants = has_items
            .then(|| (std::mem::take(&mut self.constants), std::mem::take(&mut self.const_params)));
        self.scoped(|this| {
            let (mut copies, mut statements, mut tail) = (Vec::new(), Vec::new(), None);
            for (position, statement) in block.stmts.iter().enumerate() {
                let is_last = position + 1 == block.stmts.len();
                let (both, is_tail) = match statement {
                    Stmt::Item(item) => {
                        this.check_item(item)?;
                        let needs_mark =
                            matches!(item, Item::Fn(it) if callees.contains(&&it.sig.ident));
                        let mark = needs_mark.then(|| quote!(#[::trilby::device]));
                        copies.push(quote!(#mark #item));
                        continue;
                    }
                    Stmt::Local(local) => {
                        let Both { copy, data } =
                            this.declaration(local, &block.stmts[position + 1..])?;
                        copies.push(copy);
                        statements.push(data);
                        continue;
                    }
                    Stmt::Expr(expr, None) if is_last => (this.expr(expr)?, true),
                    Stmt::Expr(expr, _) => (this.expr(expr)?, false),
                    Stmt::Macro(StmtMacro { attrs, mac, semi_token }) => {
                        check_attributes(attrs)?;
                        (this.macro_call(mac)?, is_last && semi_token.is_none())
                    }
                };
                if is_tail {
                    tail = Some(both);
                } else {
                    let Both { copy, data } = both;
                    // A block-like statement must be `()`, which can decide a type inside it.
                    let unit = matches!(statement, Stmt::Expr(_, None)).then(|| quote!(let () =));
                    copies.push(quote!(#unit (#copy);));
                    statements.push(quote!(__s::Statement::Expr(#data)));
                }
            }
            if block.stmts.iter().any(brings_names) {
                // An import may hide a variable. A function cannot be assigned to, and a binding cannot hide a
                // static.
                let mut outer = this.uses[earlier_uses..].to_vec();
                this.scope.truncate(outer_bindings);
                outer.retain(|name| this.is_surely_local(name));
                copies.insert(0, quote!(#({ #outer = __t::never(); let #outer @ _ = (); })*));
                copies.insert(0, this.confirm_bounds());
            }
            if let Some(outer) = outer_constants {
                (this.constants, this.const_params) = outer;
            }
            let (last, tail) = optional(tail);
            let last = last.map(|last| quote!((#last)));
            let kind = quote!(Block(&[#(#statements),*], #tail));
            Ok(this.node(block.brace_token.span.open(), quote!({ #(#copies)* #last }), kind))
        })
    }

    /// An item that hid a variable would make the data disagree with the copy.
    fn check_item(&mut self, item: &Item) -> Result<()> {
        let name = match item {
            Item::Const(ItemConst { ident, .. }) | Item::Static(ItemStatic { ident, .. }) => ident,
            Item::Fn(function) => &function.sig.ident,
            Item::Struct(definition) => &definition.ident,
            _ => return Ok(()),
        };
        self.local(name)
            .map_or(Ok(()), |_| unsupported(name, "an item that hides a variable; rename it"))
    }

    /// `later` are the statements after it.
    fn declaration(&mut self, local: &Local, later: &[Stmt]) -> Result<Both> {
        check_attributes(&local.attrs)?;
        let (pattern, ty) = match &local.pat {
            Pat::Type(PatType { pat, ty, .. }) => (&**pat, Some(&**ty)),
            other => (other, None),
        };
        let annotation = ty.map(|ty| quote!(: #ty));
        let Some(init) = &local.init else {
            let ((witness, slot), (Both { copy, data }, checks)) = (
                self.ask(pattern.span(), "shape"),
                self.pattern(pattern, Context::Irrefutable, None)?,
            );
            let value = checks.on(&quote!(#witness.never()));
            return Ok(Both {
                copy: quote!(let #copy #annotation = #value;),
                data: quote!(__s::Statement::Declare(#data, #slot)),
            });
        };
        let Both { copy: mut value, data: init_data } = match (pattern, sugar::bare(&init.expr)) {
            (Pat::Ident(name), Expr::Path(_)) if nested::is_called(&name.ident, later) => {
                self.arguments([&*init.expr])?.remove(0)
            }
            _ => {
                let results = ty.map(|ty| pointer::declared(&init.expr, ty)).unwrap_or_default();
                self.with_pointers(&results, |this| this.expr(&init.expr))?
            }
        };
        let (fallback, otherwise) =
            optional(init.diverge.as_ref().map(|(_, expr)| self.expr(expr)).transpose()?);
        let mut shape = quote!(__s::None);
        let is_number = |ty: &Type| matches!(ty, Type::Path(path) if path.path.get_ident().is_some_and(crate::numbers::is_primitive));
        if ty.is_some_and(|ty| !is_number(ty)) {
            let ((witness, slot), coerced) =
                (self.ask(pattern.span(), "shape"), Ident::new("coerced", Span::mixed_site()));
            value = quote!({ let #coerced #annotation = #value; #witness.see(#coerced) });
            shape = quote!(__s::Some(#slot));
        }
        let context = if fallback.is_some() { Context::Refutable } else { Context::Irrefutable };
        let (Both { copy, data }, checks) = self.pattern(pattern, context, Some(&init.expr))?;
        let value = checks.on(&value);
        let fallback = fallback.or_else(|| (!checks.0.is_empty()).then(|| quote!(__t::diverge())));
        let fallback = fallback.map(|fallback| quote!(else { #fallback }));
        Ok(Both {
            copy: quote!(let #copy #annotation = #value #fallback;),
            data: quote!(__s::Statement::Let(#data, #init_data, #shape, #otherwise)),
        })
    }

    pub(super) fn control(&mut self, expr: &Expr) -> Result<(TokenStream, TokenStream)> {
        Ok(match expr {
            Expr::If(ExprIf { cond, then_branch, else_branch, .. }) => {
                let (Both { copy: c, data: condition }, Both { copy: t, data: then }) =
                    self.scoped(|this| Ok((this.condition(cond)?, this.block(then_branch)?)))?;
                let (e, otherwise) =
                    optional(else_branch.as_ref().map(|(_, expr)| self.expr(expr)).transpose()?);
                let e = e.map(|e| quote!(else { #e }));
                (quote!((if #c #t #e)), quote!(If(&#condition, &#then, #otherwise)))
            }
            Expr::Match(ExprMatch { expr, arms, .. }) => {
                let Both { copy, data } = self.expr(expr)?;
                let mut checks = Checks::default();
                let arms =
                    arms.iter().map(|arm| self.scoped(|this| this.arm(arm, expr, &mut checks)));
                let (copies, arms) = unzip(arms.collect::<Result<_>>()?);
                // Behind the checks' reference, rustc would ask for the variants that cannot exist.
                let rest = (!checks.0.is_empty()).then(|| quote!(_ => __t::diverge()));
                let copy = checks.on(&copy);
                (quote!((match #copy { #(#copies)* #rest })), quote!(Match(&#data, &[#(#arms),*])))
            }
            Expr::Block(ExprBlock { label, block, .. }) => {
                let (number, Both { copy, data }) =
                    self.labelled(label, false, |this| this.block(block))?;
                (quote!((#label #copy)), quote!(Labelled(#number, &#data)))
            }
            Expr::Loop(ExprLoop { label, body, .. }) => {
                let (number, Both { copy, data }) =
                    self.labelled(label, true, |this| this.block(body))?;
                (quote!((#label loop #copy)), quote!(Loop(#number, __s::None, &#data)))
            }
            Expr::While(ExprWhile { label, cond, body, .. }) => {
                let (number, (Both { copy: c, data: condition }, Both { copy, data })) = self
                    .labelled(label, true, |this| Ok((this.condition(cond)?, this.block(body)?)))?;
                (
                    quote!((#label while #c #copy)),
                    quote!(Loop(#number, __s::Some(&#condition), &#data)),
                )
            }
            Expr::ForLoop(ExprForLoop { label, pat, expr, body, .. }) => {
                let Both { copy: mut i, data: items } = self.expr(expr)?;
                let mut shape = quote!(__s::None);
                if !matches!(sugar::bare(expr), Expr::Range(_)) {
                    let (witness, slot) = self.ask(expr.span(), "shape");
                    let lesson = self.lesson(&witness);
                    (i, shape) = (quote!(#witness.see(#i)), quote!(__s::Some((#slot, #lesson))));
                }
                let item = Ident::new("__item", Span::mixed_site());
                let (number, (mut patterns, Both { copy, data })) =
                    self.labelled(label, true, |this| {
                        Ok((this.parameters([(&**pat, quote!(#item))])?, this.block(body)?))
                    })?;
                let Both { copy: binding, data: pattern } = patterns.remove(0);
                (
                    quote!((#label for #item in (#i) { #binding #copy })),
                    quote!(For(#number, &#pattern, &#items, &#data, #shape)),
                )
            }
            Expr::Break(ExprBreak { label, expr: value, .. }) => {
                let number = self.target(label.as_ref(), expr)?;
                let (copy, data) =
                    optional(value.as_deref().map(|value| self.expr(value)).transpose()?);
                (quote!((break #label #copy)), quote!(Break(#number, #data)))
            }
            Expr::Continue(ExprContinue { label, .. }) => {
                let number = self.target(label.as_ref(), expr)?;
                (quote!((continue #label)), quote!(Continue(#number)))
            }
            Expr::Return(ExprReturn { expr, .. }) => {
                let (copy, data) =
                    optional(expr.as_deref().map(|value| self.expr(value)).transpose()?);
                (quote!((return #copy)), quote!(Return(#data)))
            }
            other => return unsupported(other, "this kind of expression"),
        })
    }

    /// The condition of an `if`, a `while` or a guard, where `let` may bind.
    fn condition(&mut self, condition: &Expr) -> Result<Both> {
        let (copy, kind) = match condition {
            Expr::Let(ExprLet { pat, expr, .. }) => {
                let Both { copy: value, data: scrutinee } = self.expr(expr)?;
                let (Both { copy, data }, checks) =
                    self.pattern(pat, Context::Refutable, Some(expr))?;
                let value = checks.on(&value);
                (quote!(let #copy = #value), quote!(Let(&#data, &#scrutinee)))
            }
            Expr::Binary(ExprBinary { left, op: BinOp::And(and), right, .. })
                if sugar::binds(condition) =>
            {
                let (Both { copy: l, data: left }, Both { copy: r, data: right }) =
                    (self.condition(left)?, self.condition(right)?);
                (quote!(#l #and #r), quote!(And(&#left, &#right)))
            }
            other => {
                let Both { copy, data } = self.expr(other)?;
                return Ok(Both { copy: quote!((#copy)), data });
            }
        };
        Ok(self.node(condition.span(), copy, kind))
    }

    fn arm(&mut self, arm: &Arm, value: &Expr, checks: &mut Checks) -> Result<Both> {
        check_attributes(&arm.attrs)?;
        let (Both { copy: p, data: pattern }, Checks(own)) =
            self.pattern(&arm.pat, Context::Refutable, Some(value))?;
        checks.0.extend(own);
        let (g, guard) =
            optional(arm.guard.as_ref().map(|(_, guard)| self.condition(guard)).transpose()?);
        let (g, Both { copy, data }) = (g.map(|g| quote!(if #g)), self.expr(&arm.body)?);
        Ok(Both {
            copy: quote!(#p #g => { (#copy) }),
            data: quote!(__s::Arm(#pattern, #guard, #data)),
        })
    }

    fn labelled<T>(
        &mut self,
        label: &Option<Label>,
        is_loop: bool,
        inside: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(usize, T)> {
        let (name, number) = (label.as_ref().map(|label| label.name.ident.unraw()), self.number());
        if name.is_some() && self.labels.iter().any(|(outer, ..)| *outer == name) {
            return unsupported(label, "a label that hides another; rename it");
        }
        self.labels.push((name, number, is_loop));
        let result = self.scoped(inside);
        self.labels.pop();
        Ok((number, result?))
    }

    fn target(&self, label: Option<&Lifetime>, jump: &Expr) -> Result<usize> {
        let is_target = |(name, _, is_loop): &&(Option<Ident>, usize, bool)| match label {
            Some(label) => *name == Some(label.ident.unraw()),
            None => *is_loop,
        };
        let found = self.labels.iter().rfind(is_target).map(|(_, number, _)| *number);
        found.ok_or_else(|| Error::new_spanned(jump, "there is no such loop around this"))
    }
}

/// Whether `statement` may bring a static, a function or a trait's methods into its block's scope, other than
/// those that `check_item` sees.
fn brings_names(statement: &Stmt) -> bool {
    matches!(statement, Stmt::Item(Item::Use(_) | Item::ForeignMod(_) | Item::Trait(_)))
}
