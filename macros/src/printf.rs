//! `printf!`: cuts a C format into text and conversions, and gives each argument the bound that its
//! conversion asks for, so that rustc refuses one that does not fit.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{parse::ParseStream, spanned::Spanned, *};

use crate::format;

pub struct Printf {
    pub template: String,
    pub arguments: Vec<Expr>,
    /// For each argument, the function of `printf` that takes it.
    classes: Vec<&'static str>,
    /// Text, then the conversion that follows it with the number of its arguments.
    pieces: Vec<(String, String, usize)>,
    tail: String,
}

impl Printf {
    pub fn parse(input: ParseStream<'_>) -> Result<Self> {
        let literal = format::literal(input)?;
        let (arguments, classes, pieces, tail) = Default::default();
        let mut printf = Self { template: literal.value(), arguments, classes, pieces, tail };
        while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
            printf.arguments.push(crate::grouping::expr(input)?);
        }
        printf.cut().map_err(|problem| Error::new(literal.span(), problem))?;
        let (wanted, given) = (printf.classes.len(), printf.arguments.len());
        if wanted != given {
            let plural = if wanted == 1 { "" } else { "s" };
            let problem = format!("the format takes {wanted} argument{plural}, not {given}");
            return Err(Error::new(literal.span(), problem));
        }
        Ok(printf)
    }

    fn cut(&mut self) -> std::result::Result<(), String> {
        let template = self.template.clone();
        let mut rest = &*template;
        while let Some((text, after)) = rest.split_once('%') {
            self.tail += text;
            if let Some(after) = after.strip_prefix('%') {
                self.tail.push('%');
                rest = after;
                continue;
            }
            let after_flags = after.trim_start_matches(['-', '+', ' ', '#', '0']);
            let after_width = skip_count(after_flags);
            let after_precision = after_width.strip_prefix('.').map_or(after_width, skip_count);
            let after_length = after_precision.trim_start_matches(['h', 'l', 'z', 'j', 't']);
            let options = &after[..after.len() - after_precision.len()];
            let length = &after_precision[..after_precision.len() - after_length.len()];
            let letter =
                after_length.chars().next().ok_or("the format ends inside a conversion")?;
            rest = &after_length[letter.len_utf8()..];
            let (class, length) = match (letter, length) {
                ('d' | 'i' | 'u' | 'o' | 'x' | 'X', "" | "h" | "hh") => ("int", length),
                ('d' | 'i' | 'u' | 'o' | 'x' | 'X', "l" | "ll" | "z" | "j" | "t") => ("long", "ll"),
                ('f' | 'F' | 'e' | 'E' | 'g' | 'G' | 'a' | 'A', "" | "l") => ("double", ""),
                ('c', "") => ("character", ""),
                ('s', "") => ("string", ""),
                ('p', "") => ("pointer", ""),
                _ => return Err(format!("`printf!` has no conversion `%{length}{letter}`")),
            };
            let stars = options.matches('*').count();
            self.classes.extend(std::iter::repeat_n("int", stars).chain([class]));
            let conversion = format!("%{options}{length}{letter}");
            self.pieces.push((std::mem::take(&mut self.tail), conversion, stars + 1));
        }
        self.tail += rest;
        Ok(())
    }

    /// Whether the argument at `position` is shown as an address.
    pub fn is_pointer(&self, position: usize) -> bool {
        self.classes[position] == "pointer"
    }

    /// An expression for the text, given a reference to each argument.
    pub fn text(&self, references: &[TokenStream]) -> TokenStream {
        let all = self.classes.iter().zip(&self.arguments).zip(references);
        let mut passed = all.map(|((class, argument), reference)| {
            let class = Ident::new(class, argument.span());
            quote_spanned!(argument.span()=> ::trilby::__private::printf::#class(#reference))
        });
        let pieces = self.pieces.iter().map(|(text, conversion, count)| {
            let arguments = passed.by_ref().take(*count).collect::<Vec<_>>();
            quote!((#text, #conversion, &[#(#arguments),*]))
        });
        let (pieces, tail) = (pieces.collect::<Vec<_>>(), &self.tail);
        quote!(::trilby::__private::printf::format(&[#(#pieces),*], #tail))
    }

    /// The macro as the host runs it.
    pub fn on_host(&self) -> TokenStream {
        let borrowed = |argument: &Expr| quote_spanned!(argument.span()=> &(#argument));
        let text = self.text(&self.arguments.iter().map(borrowed).collect::<Vec<_>>());
        quote!(::trilby::__private::host_print(::trilby::__private::Stream::Out, #text))
    }
}

/// What follows a width or a precision.
fn skip_count(text: &str) -> &str {
    text.strip_prefix('*').unwrap_or_else(|| text.trim_start_matches(|c: char| c.is_ascii_digit()))
}
