//! The macros that print, assert and panic.
//!
//! A message's arguments are evaluated on the device. Its text comes from a closure that the host
//! runs later, which restores their values and hands them to the real `format!`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{parse::ParseStream, spanned::Spanned, *};

use super::{Both, Translator, bare, call::last_name, sugar::is_constant};
use crate::{
    format::{Field, Format},
    grouping, on_host,
    printf::Printf,
};

impl Translator {
    /// The macro, if it is one of these.
    pub(super) fn message_macro(&mut self, call: &Macro) -> Result<Option<Both>> {
        let (name, span) = (last_name(&call.path), call.path.span());
        let format = || call.parse_body_with(Format::parse);
        let panic = |alone: &str, before: &str| match call.tokens.is_empty() {
            true => Ok(format()?.between(alone, "")),
            false => format().map(|format| format.between(before, "")),
        };
        let (stream, format) = match &*name {
            "print" => ("Out", format()?),
            "println" => ("Out", format()?.between("", "\n")),
            "eprint" => ("Err", format()?),
            "eprintln" => ("Err", format()?.between("", "\n")),
            "panic" => ("Panic", panic("explicit panic", "")?),
            "unreachable" | "todo" | "unimplemented" => {
                let text = match &*name {
                    "unreachable" => "internal error: entered unreachable code",
                    "todo" => "not yet implemented",
                    _ => "not implemented",
                };
                ("Panic", panic(text, &format!("{text}: "))?)
            }
            "printf" => return self.printf(&call.parse_body_with(Printf::parse)?, span).map(Some),
            "dbg" => {
                let eprintln = quote_spanned!(span=> ::std::eprintln);
                return self.expr(&on_host::dbg(call.tokens.clone(), span, &eprintln)?).map(Some);
            }
            _ => return self.assertion(call, &name, span),
        };
        if let Some(text) = format.as_plain().filter(|_| stream == "Panic") {
            return Ok(Some(self.node(span, quote!(__t::diverge()), quote!(Panic(#text)))));
        }
        let Format { template, numbered, arguments, fields, .. } = &format;
        // Only `{:p}` tells a reference from its referent, which may have no size.
        let stars = fields.iter().map(|field| field.address.then(|| quote!(*)));
        let text = |shown: &[TokenStream]| quote!(::std::format!(#numbered, #(#stars #shown),*));
        self.message(span, (stream, template), arguments, fields, text).map(Some)
    }

    fn printf(&mut self, printf: &Printf, span: Span) -> Result<Both> {
        let field = |argument| Field { argument, address: printf.is_pointer(argument) };
        let fields: Vec<Field> = (0..printf.arguments.len()).map(field).collect();
        let text = |shown: &[TokenStream]| printf.text(shown);
        self.message(span, ("Out", &printf.template), &printf.arguments, &fields, text)
    }

    fn assertion(&mut self, call: &Macro, name: &str, span: Span) -> Result<Option<Both>> {
        let plain = name.strip_prefix("debug_").unwrap_or(name);
        let (count, op) = match plain {
            "assert" => (1, quote!()),
            "assert_eq" => (2, quote_spanned!(span=> ==)),
            "assert_ne" => (2, quote_spanned!(span=> !=)),
            _ => return Ok(None),
        };
        let (operands, rest) = call.parse_body_with(|input: ParseStream<'_>| {
            let operand =
                |_| grouping::expr(input).inspect(|_| _ = input.parse::<Option<Token![,]>>());
            Ok((
                (0..count).map(operand).collect::<Result<Vec<_>>>()?,
                input.parse::<TokenStream>()?,
            ))
        })?;
        let checked = match &operands[..] {
            [condition] if rest.is_empty() => {
                let text = format!("assertion failed: {}", on_host::spelling(condition));
                let text = text.replace('{', "{{").replace('}', "}}");
                quote_spanned!(span=> if (#condition) {} else { ::core::panic!(#text) })
            }
            [condition] => quote_spanned!(span=> if (#condition) {} else { ::core::panic!(#rest) }),
            _ => {
                let [left, right] = ["left", "right"]
                    .map(|name| Ident::new(name, Span::mixed_site().located_at(span)));
                let Format { numbered, arguments, fields, .. } =
                    parse::Parser::parse2(Format::parse, rest.clone())?;
                // The user's arguments are named, so that each is evaluated once and in its turn.
                let names: Vec<_> = (0..arguments.len())
                    .map(|n| format_ident!("argument{n}", span = left.span()))
                    .collect();
                let (shown, n) = (fields.iter().map(|field| &names[field.argument]), fields.len());
                let colon = if rest.is_empty() { "" } else { ": " };
                let text = format!(
                    "assertion `left {op} right` failed{colon}{numbered}\n  left: {{{n}:?}}\n right: {{{}:?}}",
                    n + 1
                );
                quote_spanned!(span=> match (#(&(#operands)),*) {
                    (#left, #right) => if *#left #op *#right {} else {
                        #(let #names = &(#arguments);)*
                        ::core::panic!(#text, #(*#shown,)* *#left, *#right)
                    }
                })
            }
        };
        let checked = match plain == name {
            true => checked,
            false => {
                quote_spanned!(span=> if const { ::core::cfg!(debug_assertions) } { #checked })
            }
        };
        self.expr(&parse2(checked)?).map(Some)
    }

    /// `text` makes an expression for the text from a reference to each field.
    fn message(
        &mut self,
        span: Span,
        (stream, template): (&str, &str),
        arguments: &[Expr],
        fields: &[Field],
        text: impl FnOnce(&[TokenStream]) -> TokenStream,
    ) -> Result<Both> {
        let words = Ident::new("words", Span::mixed_site());
        let (mut copies, mut data, mut witnesses) = (Vec::new(), Vec::new(), Vec::new());
        for argument in arguments {
            witnesses.push(if is_known_to_host(argument) {
                if let Expr::Macro(call) = bare(argument) {
                    copies.push(self.confirm_macro(&call.mac));
                }
                None
            } else {
                let (both, witness) = (self.expr(argument)?, self.witness(argument.span()));
                let copy = both.copy;
                copies.push(quote!(#witness.see_ref(&#copy);));
                data.push(both.data);
                Some((witness, data.len() - 1))
            });
        }
        let (mut restored, mut shown, mut sent) = (Vec::new(), Vec::new(), Vec::new());
        for &Field { argument, address } in fields {
            let expr = &arguments[argument];
            let Some((witness, position)) = &witnesses[argument] else {
                shown.push(quote!(&#expr));
                continue;
            };
            let span = Span::mixed_site().located_at(expr.span());
            let name = format_ident!("field{}", restored.len(), span = span);
            let (value, field) = match address {
                true => (quote!(#words.address()), quote!(Address(#position))),
                false => {
                    let slot = self.record(quote_spanned!(span=> (#witness,).0.ty()));
                    (
                        quote_spanned!(span=> #witness.restore(#words)),
                        quote!(Value(#position, #slot)),
                    )
                }
            };
            restored.push(quote!(let #name = #value;));
            shown.push(quote!(&*#name));
            sent.push(quote!(__s::Field::#field));
        }
        let text = text(&shown);
        let slot = self.record(quote!(__t::formatter(move |#words| { #(#restored)* #text })));
        let end = (stream == "Panic").then(|| quote!(__t::diverge()));
        let stream = Ident::new(stream, Span::call_site());
        let message = quote!(Message(&__s::Message {
            stream: __t::Stream::#stream,
            template: #template,
            arguments: &[#(#data),*],
            fields: &[#(#sent),*],
            formatter: #slot,
        }));
        Ok(self.node(span, quote!(({ #(#copies)* #end })), message))
    }
}

/// Whether the host can evaluate `argument` by itself, so that the device need not send it.
fn is_known_to_host(argument: &Expr) -> bool {
    match bare(argument) {
        Expr::Lit(_) => true,
        // A macro inside it may mean another outside the function.
        Expr::Macro(call) => is_constant(&call.mac) && !call.mac.tokens.to_string().contains('!'),
        _ => false,
    }
}
