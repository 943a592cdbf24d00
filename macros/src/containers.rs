//! The inherent methods of the library types that are not numbers, as far as the macros must know them.

use proc_macro2::TokenStream;
use quote::quote;
use syn::*;

use crate::describe::bare_type;

pub struct Container {
    /// The last name of its path.
    name: &'static str,
    /// One instance, which has the inherent methods of them all.
    model: fn() -> TokenStream,
    /// The methods with siblings that a path may name beside a marked trait's. [`check_known`] keeps it whole.
    known: &'static str,
    /// Its generic methods. A path to one does not compile without its arguments.
    generic: &'static str,
}

const SLICE: Container = Container {
    name: "[T]",
    model: || quote!([u8]),
    known: "len is_empty first last get get_mut get_unchecked get_unchecked_mut iter iter_mut chunks \
        chunks_mut chunks_exact chunks_exact_mut split_at split_at_mut swap reverse fill copy_from_slice \
        contains as_ptr rchunks rchunks_mut rchunks_exact rchunks_exact_mut windows first_mut last_mut \
        get_disjoint_mut get_disjoint_unchecked_mut rotate_right rotate_left fill_with clone_from_slice \
        swap_with_slice copy_within starts_with ends_with strip_prefix strip_suffix binary_search \
        binary_search_by_key binary_search_by partition_point is_sorted is_sorted_by is_sorted_by_key sort \
        sort_by sort_by_key sort_unstable sort_unstable_by sort_unstable_by_key select_nth_unstable \
        select_nth_unstable_by select_nth_unstable_by_key split_at_checked split_at_unchecked split_first \
        split_last split rsplit splitn rsplitn split_inclusive chunk_by split_at_mut_checked \
        split_at_mut_unchecked split_first_mut split_last_mut chunk_by_mut split_mut rsplit_mut \
        split_inclusive_mut splitn_mut rsplitn_mut as_chunks_unchecked as_chunks_unchecked_mut as_array as_mut_array \
        first_chunk first_chunk_mut last_chunk last_chunk_mut split_first_chunk split_first_chunk_mut \
        split_last_chunk split_last_chunk_mut as_chunks as_chunks_mut as_rchunks as_rchunks_mut array_windows",
    generic: "get get_mut get_unchecked get_unchecked_mut first_chunk first_chunk_mut split_first_chunk \
        split_first_chunk_mut split_last_chunk split_last_chunk_mut last_chunk last_chunk_mut as_array \
        as_mut_array as_chunks as_chunks_mut as_chunks_unchecked as_chunks_unchecked_mut as_rchunks \
        as_rchunks_mut array_windows chunk_by chunk_by_mut split split_mut split_inclusive split_inclusive_mut \
        rsplit rsplit_mut splitn splitn_mut rsplitn rsplitn_mut strip_prefix strip_suffix binary_search_by \
        binary_search_by_key sort_by sort_by_key sort_by_cached_key sort_unstable_by sort_unstable_by_key \
        select_nth_unstable_by select_nth_unstable_by_key fill_with copy_within align_to align_to_mut \
        is_sorted_by is_sorted_by_key partition_point split_off split_off_mut get_disjoint_mut \
        get_disjoint_unchecked_mut into_vec concat join connect",
};
const ARRAY: Container = Container {
    name: "[T; N]",
    model: || quote!([u8; 1]),
    known: "map as_slice as_mut_slice each_ref each_mut",
    generic: "map",
};

const ALL: &[Container] = &[
    SLICE,
    ARRAY,
    Container {
        name: "Option",
        model: || quote!(::core::option::Option<u8>),
        known: "is_some is_none is_some_and is_none_or unwrap expect unwrap_or unwrap_or_else map map_or and_then \
            or copied unwrap_unchecked iter iter_mut as_ref as_mut unwrap_or_default map_or_else inspect ok_or \
            ok_or_else and filter or_else xor zip take replace insert get_or_insert get_or_insert_default \
            get_or_insert_with take_if as_slice as_mut_slice",
        generic: "is_some_and is_none_or unwrap_or_else map map_or and_then inspect map_or_else ok_or \
            ok_or_else and filter or_else get_or_insert_with take_if zip",
    },
    Container {
        name: "Result",
        model: || quote!(::core::result::Result<u8, u8>),
        known: "is_ok is_err unwrap expect unwrap_or map and_then unwrap_unchecked unwrap_err_unchecked iter \
            iter_mut is_ok_and is_err_and ok err as_ref as_mut map_or map_or_else map_err inspect inspect_err \
            and or or_else unwrap_or_else unwrap_or_default unwrap_err expect_err",
        generic: "map and_then is_ok_and is_err_and map_or map_or_else map_err inspect inspect_err and or \
            or_else unwrap_or_else",
    },
    Container { name: "Range", model: || quote!(::core::ops::Range<u8>), known: "", generic: "" },
    Container {
        name: "RangeInclusive",
        model: || quote!(::core::ops::RangeInclusive<u8>),
        known: "",
        generic: "",
    },
    Container {
        name: "Ordering",
        model: || quote!(::core::cmp::Ordering),
        known: "then_with",
        generic: "then_with",
    },
    Container {
        name: "bool",
        model: || quote!(::core::primitive::bool),
        known: "then then_some",
        generic: "then then_some",
    },
    Container {
        name: "str",
        model: || quote!(::core::primitive::str),
        known: "as_bytes len is_empty is_ascii bytes get parse starts_with ends_with strip_prefix strip_suffix contains \
            find rfind split_once rsplit_once trim_matches trim_start_matches trim_end_matches split split_terminator \
            split_inclusive rsplit splitn rsplitn matches match_indices rsplit_terminator rmatches rmatch_indices",
        generic: "get get_mut get_unchecked get_unchecked_mut contains starts_with ends_with find rfind split \
            split_inclusive rsplit split_terminator rsplit_terminator splitn rsplitn split_once rsplit_once \
            matches rmatches match_indices rmatch_indices trim_matches trim_start_matches trim_end_matches \
            trim_left_matches trim_right_matches strip_prefix strip_suffix parse replace replacen",
    },
    Container {
        name: "AtomicU32",
        model: || quote!(::core::sync::atomic::AtomicU32),
        known: "fetch_update",
        generic: "fetch_update try_update update",
    },
    Container { name: "f16", model: || quote!(::trilby::f16), known: "", generic: "" },
    Container { name: "bf16", model: || quote!(::trilby::bf16), known: "", generic: "" },
    Container {
        name: "Complex",
        model: || quote!(::trilby::__private::hiding::Complex),
        known: "",
        generic: "",
    },
];

/// Types that are not told by their spelling, since a user's are often named alike, with the generic methods of each.
const OTHERS: &[(&str, &str)] = &[
    ("::core::slice::Iter<'static, u8>", ""),
    ("::core::slice::IterMut<'static, u8>", ""),
    ("::core::slice::ChunksExact<'static, u8>", ""),
    ("::core::slice::ChunksExactMut<'static, u8>", ""),
    ("::core::slice::RChunksExact<'static, u8>", ""),
    ("::core::slice::RChunksExactMut<'static, u8>", ""),
    ("::core::array::IntoIter<u8, 1>", ""),
    (
        "::core::iter::Peekable<::core::ops::Range<u8>>",
        "next_if next_if_eq next_if_map next_if_map_mut",
    ),
    ("::core::str::Chars<'static>", ""),
    ("::core::str::CharIndices<'static>", ""),
    ("::core::str::Utf8Error", ""),
    ("::core::num::ParseIntError", ""),
    ("::core::time::Duration", ""),
    ("::core::cell::Cell<u8>", "update"),
    ("::core::ops::Bound<&'static u8>", "map"),
    ("::core::ops::ControlFlow<u8, u8>", "map_break map_continue"),
    ("*const u8", POINTER_GENERIC),
    ("*mut u8", POINTER_GENERIC),
];
const POINTER_GENERIC: &str = "cast map_addr byte_offset_from byte_offset_from_unsigned";

/// glam's types that device code has. No two have the same methods.
const GLAM: &str = "BVec2 BVec3 BVec3A BVec4 BVec4A Vec2 Vec3 Vec3A Vec4 DVec2 DVec3 DVec4 IVec2 IVec3 IVec4 \
    UVec2 UVec3 UVec4 Mat2 Mat3 Mat4 DMat2 DMat3 DMat4 Quat DQuat";

/// A type for each set of inherent methods.
pub fn models() -> impl Iterator<Item = (Type, Methods)> {
    let glam = GLAM.split(' ').filter(|_| cfg!(feature = "glam"));
    let others = OTHERS.iter().map(|&(ty, generic)| (ty.to_owned(), generic));
    let others = others.chain(glam.map(|name| (format!("::trilby::glam::{name}"), "map")));
    let others = others.map(|(ty, generic)| {
        (parse_str(&ty).expect("it is a type"), Methods { known: "", generic })
    });
    ALL.iter().map(|it| (it.model(), it.methods())).chain(others)
}

/// Refuses a method of the standard library's `block` that every instance of a container has, and `known` lacks.
pub fn check_known(block: &ItemImpl) -> Result<()> {
    let ty = &block.self_ty;
    let spelling = quote!(#ty).to_string().replace(' ', "");
    let is_general = ["[T]", "[T;N]", "Option<T>", "Result<T,E>", "bool"].contains(&&*spelling);
    let Some(container) = Container::of(ty).filter(|_| is_general) else { return Ok(()) };
    block.items.iter().try_for_each(|item| {
        let name = parse2::<TraitItemFn>(quote!(#item))?.sig.ident;
        if container.methods().has_sibling(&name) || name.to_string().starts_with("__") {
            return Ok(());
        }
        Err(Error::new_spanned(name, "list this in `macros/src/containers.rs`"))
    })
}

/// What a path to an inherent method of a type may name.
#[derive(Clone, Copy)]
pub struct Methods {
    known: &'static str,
    generic: &'static str,
}

impl Methods {
    pub fn has_sibling(self, method: &Ident) -> bool {
        self.known.split(' ').any(|name| method == name)
    }

    pub fn is_generic(self, method: &Ident) -> bool {
        self.generic.split(' ').any(|name| method == name)
    }
}

impl Container {
    /// The one that `ty` is spelled as.
    pub fn of(ty: &Type) -> Option<&'static Self> {
        match bare_type(ty) {
            Type::Slice(_) => Some(&SLICE),
            Type::Array(_) => Some(&ARRAY),
            Type::Path(ty) => Self::named(&ty.path.segments.last()?.ident),
            _ => None,
        }
    }

    pub fn named(name: &Ident) -> Option<&'static Self> {
        ALL.iter().find(|container| name == container.name)
    }

    pub fn model(&self) -> Type {
        Type::Verbatim((self.model)())
    }

    pub fn methods(&self) -> Methods {
        Methods { known: self.known, generic: self.generic }
    }
}
