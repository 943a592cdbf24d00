//! The options of `#[device(…)]`, which give a function another body on some targets.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{parse::Parser, *};

use crate::describe::arguments;

#[derive(Default)]
pub struct Overrides {
    /// Each target's name, and the function that runs there.
    targets: Vec<(Ident, Path)>,
    /// The function that runs on every other device.
    body: Option<Path>,
    /// Whether the host must not call it.
    only: bool,
}

impl Overrides {
    pub fn parse(options: TokenStream) -> Result<Self> {
        let mut overrides = Self::default();
        let option = meta::parser(|option| {
            let name = option.path.require_ident()?.clone();
            match &*name.to_string() {
                "cpu" | "cuda" => overrides.targets.push((name, option.value()?.parse()?)),
                "body" => overrides.body = Some(option.value()?.parse()?),
                "only" => overrides.only = true,
                _ => {
                    return Err(option
                        .error("the options are `body = f`, `cpu = f`, `cuda = f` and `only`"));
                }
            }
            Ok(())
        });
        option.parse2(options)?;
        Ok(overrides)
    }

    /// The function as the host has it.
    pub fn on_host(&self, function: &ItemFn) -> ItemFn {
        let mut host = function.clone();
        if self.only {
            let message = format!("`{}` works only on a device", function.sig.ident);
            host.block.stmts.insert(0, parse_quote!(::trilby::__private::host_refuses(#message);));
        }
        host
    }

    /// The function as devices have it.
    pub fn on_device(&self, function: &ItemFn) -> ItemFn {
        let mut device = function.clone();
        if self.targets.is_empty() && self.body.is_none() {
            return device;
        }
        let (mut names, mut patterns) = (Vec::new(), Vec::new());
        for input in &mut device.sig.inputs {
            let FnArg::Typed(typed) = input else { continue };
            let name = format_ident!("argument{}", names.len(), span = Span::mixed_site());
            patterns.push(std::mem::replace(&mut *typed.pat, parse_quote!(#name)));
            names.push(name);
        }
        let (generics, own) = (arguments(&function.sig.generics), &function.block);
        let call = |other: &Path| quote!(#other::<#(#generics),*>(#(#names),*));
        let tests = self.targets.iter().map(|(target, other)| {
            let call = call(other);
            quote!(if ::trilby::__private::Machine::#target() { return #call; })
        });
        let rest =
            self.body.as_ref().map_or_else(|| quote!(#(let #patterns = #names;)* #own), call);
        device.block = parse_quote!({ #(#tests)* #rest });
        device
    }
}
