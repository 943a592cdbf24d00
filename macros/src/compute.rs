//! `#[compute]`: adds a type of the function's name, with `with` and `model`. For the model it is a
//! device function that may also use the host's types.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{spanned::Spanned, visit_mut::VisitMut, *};

use crate::{
    describe::{Shape, argument_name, arguments, bare_type, quiet},
    device, on_host, opaque,
};

pub fn expand(options: TokenStream, function: ItemFn) -> Result<TokenStream> {
    if !options.is_empty() {
        return Err(Error::new_spanned(options, "a compute function takes no options"));
    }
    let ItemFn { vis: visibility, sig: signature, .. } = &function;
    let shape = Shape::new(signature)?;
    if !shape.types.first().is_some_and(is_context) || signature.receiver().is_some() {
        let message =
            "a compute function is a free function whose first parameter is a `&ComputeContext`";
        return Err(Error::new(signature.paren_token.span.join(), message));
    }
    if let ReturnType::Default = signature.output {
        return Err(Error::new_spanned(
            &signature.ident,
            "a compute function returns a `trilby::Result`",
        ));
    }
    let sibling = device::free_function(&function, "Compute")?;

    let private = quote!(::trilby::__private);
    let context = Ident::new("context", Span::mixed_site());
    let mut generics = shape.signature.generics.clone();
    let (mut names, mut types, mut wrapped, mut bounds) = (vec![], vec![], vec![], vec![]);
    for (position, (pattern, ty)) in shape.patterns.iter().zip(&shape.types).enumerate().skip(1) {
        let (name, mut ty) = (argument_name(pattern, position), ty.clone());
        Borrowed.visit_type_mut(&mut ty);
        let (wrapper, bound) = match bare_type(&ty) {
            Type::Reference(TypeReference { mutability, elem, .. }) => (
                format_ident!("By{}", if mutability.is_some() { "Unique" } else { "Reference" }),
                quote_spanned!(ty.span()=> #elem: ::trilby::__private::host::Lend),
            ),
            _ => (format_ident!("ByValue"), quote_spanned!(ty.span()=> #ty: ::trilby::DeviceType)),
        };
        wrapped.push(quote!(#private::host::#wrapper(#name)));
        bounds.push(parse2::<WherePredicate>(bound)?);
        names.push(name);
        types.push(ty);
    }
    let all = wrapped.iter().rev().fold(quote!(()), |rest, first| quote!((#first, #rest)));
    let returns = &shape.returns;
    let value = quote_spanned!(returns.span()=> <#returns as ::trilby::__private::Outcome>::Value);
    opaque::add_call_lifetime(&mut generics);
    generics.make_where_clause().predicates.extend(bounds);

    let (name, unsafety, quiet) = (&signature.ident, &signature.unsafety, quiet());
    let (bounds, given, named) =
        (&generics.where_clause, arguments(&generics), arguments(&signature.generics));
    let nothing = std::iter::repeat_n(quote!(#private::never()), 2 + shape.types.len());
    let source = quote!(const { #private::KernelSource::new(
        #private::Callee::called_by(|| #unsafety { Self::needs_device_attribute::<#(#given),*>(#(#nothing),*) }),
        &[<&::trilby::ComputeContext as ::trilby::DeviceType>::ty, #(<#types as ::trilby::DeviceType>::ty),*],
    ) });
    let call = quote!(::trilby::Computation<'__call, #value>);
    let on_host = on_host::redirected(function.clone());
    Ok(quote! {
        #on_host
        #sibling

        #quiet
        impl #name {
            /// A call of the function with these arguments, to give to `dispatch_compute`.
            #visibility #unsafety fn with #generics(#(#names: #types),*) -> #call #bounds {
                #private::computation(#source, #all, |#context, #all| #unsafety {
                    #name::<#(#named),*>(#context, #(#names),*)
                })
            }

            #[doc(hidden)]
            #[inline]
            #visibility #unsafety fn with_needs_device_attribute #generics(#(_: #types),*) -> #private::Sibling<impl #private::Describe, #call> #bounds {
                #private::Sibling::new(|| #private::host::defer(#source, const { &[#(#private::LazyShape::of::<#types>()),*] }))
            }
        }
    })
}

fn is_context(ty: &Type) -> bool {
    let Type::Reference(TypeReference { mutability: None, elem, .. }) = bare_type(ty) else {
        return false;
    };
    matches!(bare_type(elem), Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == "ComputeContext"))
}

/// Gives each elided lifetime that of the call.
struct Borrowed;

impl VisitMut for Borrowed {
    fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
        reference.lifetime.get_or_insert_with(|| parse_quote!('__call));
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = parse_quote!('__call);
        }
    }
}
