//! Expressions that compute: literals, names, operators and aggregates.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{spanned::Spanned, *};

use super::{
    Both, Translator, check_attributes, closure::variable, member_name, optional, place::base_of,
    pointer, sugar, unsupported, unzip,
};

impl Translator {
    pub(super) fn exprs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Vec<Both>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn expr(&mut self, expr: &Expr) -> Result<Both> {
        self.with_pointers(&pointer::coerced(expr), |this| this.by_kind(expr))
    }

    fn by_kind(&mut self, expr: &Expr) -> Result<Both> {
        check_attributes(&sugar::attributes(expr))?;
        let span = expr.span();
        if let Some(literal) = literal(expr)? {
            let (witness, slot) = self.ask(span, "ty");
            let (copy, kind) = (quote!(#witness.see(#expr)), quote!(Literal(#literal, #slot)));
            return Ok(self.node(span, copy, kind));
        }
        let (copy, kind) = match expr {
            Expr::Paren(ExprParen { expr, .. }) | Expr::Group(ExprGroup { expr, .. }) => {
                return self.expr(expr);
            }
            Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => (quote!(#text), quote!(Text(#text))),
            Expr::Path(path) if !self.is_users && path.path.is_ident("None") => {
                self.standard_variant(&path.path, None)?
            }
            Expr::Path(path) if self.is_function_value(path) => {
                return Ok(self.function_value(path));
            }
            Expr::Path(path)
                if ["Some", "Ok", "Err"].iter().any(|it| path.path.is_ident(it))
                    && self.may_name_constructor(path) =>
            {
                let Both { copy, data } = self.arguments([expr])?.remove(0);
                // The tuple keeps rustc from coercing it to an expected `fn` before it is witnessed.
                return Ok(Both { copy: quote!(((#copy,).0)), data });
            }
            Expr::Path(_) => self.path(expr),
            Expr::Lit(ExprLit { lit: Lit::ByteStr(bytes), .. }) => self.constant(bytes),
            Expr::Const(block) => self.constant(block),
            Expr::Infer(_) => (quote!(_), quote!(Discard)),
            _ if base_of(expr).is_some() => self.whole_place(expr, false)?,
            Expr::Unary(unary) => self.unary(unary)?,
            Expr::Binary(binary) => self.binary(binary)?,
            Expr::Assign(ExprAssign { left, right, .. }) => {
                let (Both { copy: l, data: left }, Both { copy: r, data: right }) =
                    (self.assignee(left)?, self.expr(right)?);
                (quote!((#l = #r)), quote!(Assign(&#left, &#right)))
            }
            Expr::Cast(cast) => self.cast(cast)?,
            Expr::Reference(ExprReference { mutability, expr, .. }) => {
                let unique = mutability.is_some();
                let Both { copy, data } =
                    if unique { self.changed(expr)? } else { self.expr(expr)? };
                (quote!((&#mutability #copy)), quote!(Borrow(&#data, #unique)))
            }
            Expr::Range(ExprRange { start, limits, end, .. }) => {
                let (s, start) =
                    optional(start.as_deref().map(|start| self.expr(start)).transpose()?);
                let (e, end) = optional(end.as_deref().map(|end| self.expr(end)).transpose()?);
                let inclusive = matches!(limits, RangeLimits::Closed(_));
                let (witness, slot) = self.ask(span, "shape");
                (
                    quote!(#witness.see(#s #limits #e)),
                    quote!(Range(#start, #end, #inclusive, #slot)),
                )
            }
            Expr::Array(array) if array.elems.is_empty() => self.constant(array),
            Expr::Array(ExprArray { elems, .. })
                if !matches!(sugar::bare(&elems[0]), Expr::Cast(_)) =>
            {
                return self.sequence(expr, elems, Self::element_of_array);
            }
            Expr::Tuple(ExprTuple { elems, .. }) | Expr::Array(ExprArray { elems, .. }) => {
                return self.sequence(expr, elems, Self::element);
            }
            Expr::Repeat(ExprRepeat { expr, len, .. }) => {
                let (Both { copy, data }, (witness, slot)) =
                    (self.element(expr)?, self.ask(span, "length"));
                (quote!(#witness.repeat([(); #len], #copy)), quote!(Repeat(&#data, #slot)))
            }
            Expr::Struct(literal) => {
                let (copy, kind) = self.struct_literal(literal)?;
                return Ok(self.taught(span, self.node(span, copy, kind)));
            }
            Expr::Call(call) => {
                let both = self.call(call).map(|(copy, kind)| self.node(span, copy, kind))?;
                return Ok(if sugar::may_construct(call) { self.taught(span, both) } else { both });
            }
            Expr::MethodCall(call) => {
                let (copy, kind) = self.method_call(call)?;
                return Ok(self.node(call.method.span(), copy, kind));
            }
            Expr::Closure(closure) => self.closure(closure)?,
            Expr::Macro(ExprMacro { mac, .. }) => return self.macro_call(mac),
            Expr::Try(ExprTry { expr, question_token, .. }) => {
                let (copy, kind) = self.question_mark(expr, question_token)?;
                return Ok(self.node(question_token.span, copy, kind));
            }
            Expr::Block(ExprBlock { label: None, block, .. }) => {
                // Bare, it would end a statement that it begins.
                let Both { copy, data } = self.block(block)?;
                return Ok(Both { copy: quote!((#copy)), data });
            }
            Expr::Unsafe(ExprUnsafe { block, .. }) => {
                let outer = std::mem::replace(&mut self.in_unsafe, true);
                let Both { copy, data } = self.block(block)?;
                self.in_unsafe = outer;
                return Ok(Both { copy: quote!((unsafe { #copy })), data });
            }
            Expr::Async(_) | Expr::Await(_) => return unsupported(expr, "`async`"),
            Expr::RawAddr(_) => return unsupported(expr, "raw pointers; take a reference"),
            Expr::Lit(_) => return unsupported(expr, "this kind of literal"),
            _ => self.control(expr)?,
        };
        Ok(self.node(span, copy, kind))
    }

    /// The tuple or array `whole`, with what `part` makes of each of its `parts`.
    fn sequence<'e>(
        &mut self,
        whole: &Expr,
        parts: impl IntoIterator<Item = &'e Expr>,
        part: fn(&mut Self, &Expr) -> Result<Both>,
    ) -> Result<Both> {
        let (copies, data) =
            unzip(parts.into_iter().map(|expr| part(self, expr)).collect::<Result<_>>()?);
        let (copy, kind) = match whole {
            Expr::Tuple(_) => (quote!((#(#copies,)*)), quote!(Tuple(&[#(#data),*]))),
            _ => (quote!([#(#copies),*]), quote!(Array(&[#(#data),*]))),
        };
        Ok(self.node(whole.span(), copy, kind))
    }

    /// A part of a tuple or an array, which rustc coerces if it knows the type of the whole.
    fn element(&mut self, expr: &Expr) -> Result<Both> {
        let both = self.expr(expr)?;
        if !sugar::may_be_reference(expr) {
            return Ok(both);
        }
        let (span, Both { copy, data }) = (expr.span(), both);
        let (witness, slot) = self.ask(span, "shape");
        Ok(self.node(span, quote!(#witness.see(#copy)), quote!(Coerced(&#data, #slot))))
    }

    /// The same where rustc may expect the type of the first element, which is no other function's. So the copy of a function
    /// must take no expected type, unless a declaration gives that too.
    fn element_of_array(&mut self, expr: &Expr) -> Result<Both> {
        match sugar::bare(expr) {
            Expr::Path(path) if self.is_function_value(path) => self.expr(expr),
            Expr::Closure(closure) if self.coercions(closure) == 1 => {
                self.expr(expr).map(|Both { copy, data }| Both { copy: quote!(((#copy,).0)), data })
            }
            _ => self.element(expr),
        }
    }

    /// What is on the left of `=`.
    fn assignee(&mut self, expr: &Expr) -> Result<Both> {
        match sugar::bare(expr) {
            whole @ (Expr::Tuple(ExprTuple { elems, .. })
            | Expr::Array(ExprArray { elems, .. })) => self.sequence(whole, elems, Self::assignee),
            _ => self.changed(expr),
        }
    }

    fn path(&mut self, path: &Expr) -> (TokenStream, TokenStream) {
        match variable(path).and_then(|name| Some((self.local(&name)?, name))) {
            Some((number, name)) => {
                // The copy of a closure moves nothing, so that it is only `FnOnce` if a bound says so. A probe
                // cannot wait for rustc to infer that.
                let copy = if self.in_closure { quote!((*&#name)) } else { quote!(#name) };
                (self.watch(path, copy), quote!(Local(#number)))
            }
            None => self.item(path),
        }
    }

    /// A path that is no variable. All uses of a constant's name share a slot, since each slot is compiled.
    fn item(&mut self, path: &Expr) -> (TokenStream, TokenStream) {
        // A constant cannot read a `static mut`, whose value the device would not see change.
        let value = match self.in_unsafe {
            true => quote_spanned!(path.span()=> const { #path }),
            false => quote!(#path),
        };
        let name = variable(path).filter(|name| !name.to_string().contains(char::is_lowercase));
        let Some(name) = name else {
            if !(self.is_users && self.type_params.is_empty() && sugar::may_be_variant(path)) {
                return self.constant(&value);
            }
            let witness = self.witness(path.span());
            let slot =
                self.record(quote_spanned!(path.span()=> (&&&(#witness,).0).__named_constant()));
            return (quote!(#witness.evaluate(|| #value)), quote!(Constant(#slot)));
        };
        if let Some(both) = self.const_parameter(&name) {
            return both;
        }
        if let Some((_, witness, slot)) = self.constants.iter().find(|(known, ..)| *known == name) {
            return (quote!(#witness.again(#value)), quote!(Constant(#slot)));
        }
        let (witness, slot) = self.ask_constant(path.span());
        self.constants.push((name, witness.clone(), slot));
        (quote!(#witness.evaluate(|| #value)), quote!(Constant(#slot)))
    }

    /// A use of `name`, if that is a const parameter whose value a type can hold.
    fn const_parameter(&mut self, name: &Ident) -> Option<(TokenStream, TokenStream)> {
        let (_, ty) = self.const_params.iter().find(|(known, _)| known == name)?;
        let value = quote!(__t::const_parameters::#ty::<{ #name }>);
        let known = self.constants.iter().find(|(known, ..)| known == name).cloned();
        let (_, witness, slot) = known.unwrap_or_else(|| {
            let new = (name.clone(), self.witness(name.span()), self.record(value.clone()));
            self.constants.push_mut(new).clone()
        });
        Some((quote!(#witness.parameter(#value)), quote!(Constant(#slot))))
    }

    /// Something that the host evaluates. The witness gets the type of a closure that gives it.
    fn constant(&mut self, value: &impl ToTokens) -> (TokenStream, TokenStream) {
        let (copy, slot) = self.evaluated(value);
        (copy, quote!(Constant(#slot)))
    }

    pub(super) fn evaluated(&mut self, value: &impl ToTokens) -> (TokenStream, usize) {
        let (witness, slot) = self.ask_constant(value.span());
        (quote!(#witness.evaluate(|| #value)), slot)
    }

    /// A literal at the end of the operand takes its type from the cast, but not through a witness. So
    /// a bare one is cast too, and the operand is given the type that rustc finds for that.
    fn cast(&mut self, ExprCast { expr, ty, .. }: &ExprCast) -> Result<(TokenStream, TokenStream)> {
        let (witness, slot) = self.ask(ty.span(), "ty");
        let Both { copy, data } = self.expr(expr)?;
        let copy = match sugar::last_literal(expr) {
            // A closure's parameters take their types from the cast.
            None if pointer::declared(expr, ty).iter().any(|it| matches!(it, Expr::Closure(_))) => {
                quote!(#witness.see(__t::Witness::<#ty>::new().see(#copy)))
            }
            None => quote!(#witness.see(#copy as #ty)),
            Some(literal) => {
                let (operand, label) =
                    (self.witness(expr.span()), Lifetime::new("'literal", Span::mixed_site()));
                let zero = if let Lit::Float(_) = literal { quote!(0.0) } else { quote!(0) };
                let bare =
                    quote!(#label: { if __t::never() { break #label #operand.never(); } #zero });
                quote!(({ #witness.see((#bare) as #ty); #witness.see(#operand.see(#copy) as #ty) }))
            }
        };
        Ok((copy, quote!(Cast(&#data, #slot))))
    }

    fn unary(&mut self, unary: &ExprUnary) -> Result<(TokenStream, TokenStream)> {
        let op = unary.op;
        let name = match op {
            UnOp::Neg(_) => quote!(Neg),
            UnOp::Not(_) => quote!(Not),
            _ => return unsupported(op, "this operator"),
        };
        let Both { copy, data } = self.expr(&unary.expr)?;
        let witness = self.witness(op.span());
        let slot = self.overload(&name, &witness, &quote!(__t::Witness::<()>::new()));
        // The tuple keeps rustc from expecting the operand to have the result's type.
        Ok((
            quote!((#op (#witness.see(#copy),).0)),
            quote!(Unary(__s::UnaryOp::#name, &#data, #slot)),
        ))
    }

    fn binary(&mut self, binary: &ExprBinary) -> Result<(TokenStream, TokenStream)> {
        let op = binary.op;
        let left = if is_update(op) { self.changed(&binary.left) } else { self.expr(&binary.left) };
        let (Both { copy: l, data: left }, Both { copy: r, data: right }) =
            (left?, self.expr(&binary.right)?);
        let (kind, name, overload) = match op {
            BinOp::And(_) => return Ok((quote!((#l && #r)), quote!(And(&#left, &#right)))),
            BinOp::Or(_) => return Ok((quote!((#l || #r)), quote!(Or(&#left, &#right)))),
            _ => classify(op)?,
        };
        let [wl, wr] = [(); 2].map(|()| self.witness(op.span()));
        let [name, overload] = [name, &overload].map(|name| Ident::new(name, Span::call_site()));
        let slot = self.overload(&overload, &wl, &wr);
        Ok(match kind {
            Class::Arithmetic => (
                quote!((#wl.see(#l) #op #wr.see(#r))),
                quote!(Binary(__s::BinaryOp::#name, &#left, &#right, #slot)),
            ),
            Class::Update => (
                quote!((*#wl.see_mut(&mut #l) #op #wr.see(#r))),
                quote!(Update(__s::BinaryOp::#name, &#left, &#right, #slot)),
            ),
            Class::Comparison => (
                quote!((*#wl.see_ref(&#l) #op *#wr.see_ref(&#r))),
                quote!(Compare(__s::CompareOp::#name, &#left, &#right, #slot)),
            ),
        })
    }

    /// Asks rustc whether the operands' types have a `#[device] impl` of the operator's trait.
    fn overload(&mut self, name: &impl ToTokens, left: &Ident, right: &impl ToTokens) -> usize {
        self.record(quote!((&&#left.operands::<__t::operators::#name, _>(#right)).__overload(0)))
    }

    fn struct_literal(&mut self, literal: &ExprStruct) -> Result<(TokenStream, TokenStream)> {
        literal.fields.iter().try_for_each(|field| check_attributes(&field.attrs))?;
        let (copies, data) = unzip(self.exprs(literal.fields.iter().map(|field| &field.expr))?);
        let members: Vec<_> = literal.fields.iter().map(|field| &field.member).collect();
        let names = members.iter().map(|member| member_name(member));
        let (r, rest) = optional(literal.rest.as_deref().map(|rest| self.expr(rest)).transpose()?);
        let (path, dots, (witness, slot)) =
            (&literal.path, &literal.dot2_token, self.ask_type(literal.path.span()));
        let (test, constructor) = self.braced_constructor(path, &witness);
        let value =
            quote_spanned!(path.span()=> #witness.see(#path { #(#members: #copies,)* #dots #r }));
        let built = Ident::new("__built", Span::mixed_site());
        Ok((
            if test.is_empty() {
                value
            } else {
                quote!((match #value { #built => { #test #built } }))
            },
            quote!(Construct(#slot, #constructor, &[#((#names, #data)),*], #rest)),
        ))
    }
}

/// Whether it is `+=` or one of its like.
pub(super) fn is_update(op: BinOp) -> bool {
    matches!(classify(op), Ok((Class::Update, ..)))
}

enum Class {
    Arithmetic,
    Update,
    Comparison,
}

/// An operator's class, its op in the IR, and its trait.
fn classify(op: BinOp) -> Result<(Class, &'static str, String)> {
    #[rustfmt::skip]
    let arithmetic = [
        ("+", "Add", "Add"), ("-", "Sub", "Sub"), ("*", "Mul", "Mul"), ("/", "Div", "Div"),
        ("%", "Rem", "Rem"), ("&", "And", "BitAnd"), ("|", "Or", "BitOr"), ("^", "Xor", "BitXor"),
        ("<<", "Shl", "Shl"), (">>", "Shr", "Shr"),
    ];
    let comparisons =
        [("==", "Eq"), ("!=", "Ne"), ("<", "Lt"), ("<=", "Le"), (">", "Gt"), (">=", "Ge")];
    let text = op.to_token_stream().to_string();
    if let Some((_, name)) = comparisons.into_iter().find(|(symbol, _)| *symbol == text) {
        let overload = if matches!(name, "Eq" | "Ne") { "PartialEq" } else { "PartialOrd" };
        return Ok((Class::Comparison, name, overload.into()));
    }
    match arithmetic.into_iter().find(|(symbol, ..)| *symbol == text.trim_end_matches('=')) {
        Some((symbol, name, overload)) if symbol == text => {
            Ok((Class::Arithmetic, name, overload.into()))
        }
        Some((_, name, overload)) => Ok((Class::Update, name, format!("{overload}Assign"))),
        None => unsupported(op, "this operator"),
    }
}

/// The data of a number, `bool` or `char`. The sign belongs to the literal, or `-128i8` would fail.
pub(super) fn literal(expr: &Expr) -> Result<Option<TokenStream>> {
    let (lit, negative) = match expr {
        Expr::Lit(ExprLit { lit, .. }) => (lit, false),
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => match sugar::bare(expr) {
            Expr::Lit(ExprLit { lit: lit @ (Lit::Int(_) | Lit::Float(_)), .. }) => (lit, true),
            _ => return Ok(None),
        },
        _ => return Ok(None),
    };
    let number = |digits: &str, kind: TokenStream| {
        let (digits, negative) =
            digits.strip_prefix('-').map_or((digits, negative), |rest| (rest, !negative));
        quote!(__s::Literal::#kind(#digits, #negative))
    };
    Ok(Some(match lit {
        Lit::Int(int) => number(int.base10_digits(), quote!(Integer)),
        Lit::Float(float) => number(float.base10_digits(), quote!(Float)),
        Lit::Bool(truth) => number(&u8::from(truth.value).to_string(), quote!(Integer)),
        Lit::Byte(byte) => number(&byte.value().to_string(), quote!(Integer)),
        Lit::Char(character) => number(&u32::from(character.value()).to_string(), quote!(Integer)),
        _ => return Ok(None),
    }))
}
