//! Methods of traits and inherent ones, marked and not, that share a name with each other or with one of the
//! standard library's.

use crate::{Writer, entry};

/// A type, a value of it made from `x`, and its standard methods.
struct Subject {
    ty: &'static str,
    value: &'static str,
    methods: &'static [Method],
}

/// A name, a parameter's type and value, the result's type, and whether device code has the standard one.
type Method = (&'static str, Option<(&'static str, &'static str)>, &'static str, bool);

const OWN: &[Method] = &[
    ("area", None, "u32", true),
    ("len", None, "usize", true),
    ("clone", None, "Own", true),
    ("into", None, "u32", true),
    ("max", Some(("Own", "Own(3)")), "Own", true),
    ("sqrt", None, "f32", true),
];

#[rustfmt::skip]
const SUBJECTS: &[Subject] = &[
    Subject { ty: "f32", value: "-0.25 - (x & 3) as f32", methods: &[
        ("fract", None, "f32", true), ("abs", None, "f32", true), ("to_bits", None, "u32", true),
        ("min", Some(("f32", "-1.5")), "f32", true), ("midpoint", Some(("f32", "8.0")), "f32", true),
        ("abs_sub", Some(("f32", "-1.5")), "f32", false),
        ("clone", None, "f32", true), ("count_ones", None, "u32", true), ("area", None, "u32", true),
    ] },
    Subject { ty: "u32", value: "x ^ 5", methods: &[
        ("count_ones", None, "u32", true), ("abs", None, "u32", true), ("signum", None, "u32", true),
        ("pow", Some(("u32", "3")), "u32", true), ("min", Some(("u32", "4")), "u32", true),
        ("isqrt", None, "u32", true), ("is_power_of_two", None, "bool", true), ("len", None, "usize", true),
    ] },
    Subject { ty: "i32", value: "3 - x as i32", methods: &[
        ("abs", None, "i32", true), ("is_power_of_two", None, "bool", true),
        ("rem_euclid", Some(("i32", "5")), "i32", true), ("cast_unsigned", None, "u32", true),
    ] },
    Subject { ty: "[u32; 3]", value: "[x, 1, 2]", methods: &[
        ("len", None, "usize", true), ("is_empty", None, "bool", true), ("is_sorted", None, "bool", true),
        ("contains", Some(("&u32", "&2")), "bool", true), ("reverse", None, "()", true), ("area", None, "u32", true),
        ("is_sorted_by_key", Some(("impl Fn(&u32) -> u32", "|e: &u32| *e ^ 3")), "bool", true),
    ] },
    Subject { ty: "Option<u32>", value: "(x > 2).then_some(x)", methods: &[
        ("is_some", None, "bool", true), ("unwrap_or", Some(("u32", "9")), "u32", true),
        ("unwrap_or_default", None, "u32", true), ("len", None, "usize", true),
        ("and", Some(("Option<u32>", "Some(4u32)")), "Option<u32>", true),
    ] },
    Subject { ty: "core::ops::Range<u32>", value: "2..x & 7", methods: &[
        ("contains", Some(("&u32", "&3")), "bool", true), ("count", None, "usize", true), ("is_empty", None, "bool", true),
    ] },
    Subject { ty: "u8", value: "x as u8 | 48", methods: &[
        ("is_ascii_digit", None, "bool", true), ("to_ascii_lowercase", None, "u8", true), ("is_alphabetic", None, "bool", true),
    ] },
    Subject { ty: "Own", value: "Own(x)", methods: OWN },
    Subject { ty: "Own", value: "Own(x)", methods: OWN },
    Subject { ty: "Pair<u32>", value: "Pair(x, 1)", methods: &[("area", None, "u32", true), ("len", None, "usize", true)] },
];

const TYPES: &str = "\
#[device] #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, DeviceType)] struct Own(u32);
#[device] impl From<Own> for u32 { fn from(own: Own) -> u32 { own.0 } }
#[derive(Clone, Copy, DeviceType)] struct Pair<T>(T, T);
";
const RECEIVERS: [&str; 3] = ["self", "&self", "&mut self"];

pub fn scene(w: &mut Writer) -> String {
    let subject = &SUBJECTS[w.rng.usize(..SUBJECTS.len())];
    let (Subject { ty, value, .. }, method) = (subject, w.pick(subject.methods));
    let (name, param, result, is_supported) = method;
    w.may_be_refused |= !is_supported;
    let mut text = TYPES.to_string();
    let traits = w.rng.usize(1..3);
    // Two traits with one method are ambiguous where the macros ask about a library type or a generic one.
    w.may_be_refused |= traits > 1 && *ty != "Own";
    let mut receiver = "";
    for number in (0..traits).rev() {
        receiver = w.pick(&RECEIVERS);
        text += &one_trait(w, number, subject, method, receiver);
    }
    if matches!(*ty, "Own" | "Pair<u32>") && !w.one_in(3) {
        let header = match *ty {
            "Own" => "impl Own",
            _ => w.pick(&["impl<T> Pair<T>", "impl<T: Copy> Pair<T>", "impl Pair<u32>"]),
        };
        let (mark, own) = (w.mark(), w.pick(&RECEIVERS));
        text +=
            &format!("{mark} {header} {{ {} {} }}\n", signature(w, method, own), body(w, result));
    }
    let argument = param.map_or("", |(_, value)| value);
    let passed = format!("{}v, {argument}", receiver.trim_end_matches("self"));
    let call = match w.rng.u8(..10) {
        0 => format!("First::{name}({passed})"),
        // A type of the user's may be spelled `Range`, so its path gets no priority over a trait's.
        1 if ty.contains("Range") => w.refusable(format!("<{ty}>::{name}({passed})")),
        1 => format!("<{ty}>::{name}({passed})"),
        2 => {
            // The check of the bounds asks about each marked trait with the method.
            w.may_be_refused |= traits > 1;
            text += &format!(
                "#[device] fn through<T: First>(mut v: T) -> {result} {{ v.{name}({argument}) }}\n"
            );
            "through(v)".into()
        }
        3 if *ty == "f32" || *ty == "i32" => {
            let literal = if *ty == "f32" { "(-0.75)" } else { "(-7)" };
            format!("{}.{name}({argument})", w.refusable(literal))
        }
        4 if ty.starts_with('[') => {
            format!("{}.{name}({argument})", w.pick(&["v[..]", "(&v[..])", "(&mut v[..])"]))
        }
        _ => {
            let called = w.pick(&["v", "v", "(&v)", "(&mut v)", "(&&v)", "(&&mut v)"]);
            // Such an `impl` skips the `&mut` and applies to a borrow of it, which the macros do not ask about.
            w.may_be_refused |= called == "(&mut v)"
                && receiver == "self"
                && text.contains("impl<T: Copy> First for T");
            format!("{called}.{name}({argument})")
        }
    };
    let digest = match result {
        "f32" => "f32::to_bits(r)",
        "Own" => "r.0",
        "Option<u32>" => "r.unwrap_or(0)",
        "()" => "v[0]",
        _ => "r as u32",
    };
    text + &entry(format!("let mut v: {ty} = {value}; let r: {result} = {call}; {digest}"))
}

/// A trait with the method, and an `impl` of it that may apply to the subject.
fn one_trait(
    w: &mut Writer,
    number: usize,
    subject: &Subject,
    method: Method,
    receiver: &str,
) -> String {
    let (name, mark, ty) = (["First", "Second"][number], w.mark(), subject.ty);
    let sized = if receiver == "self" { ": Sized" } else { "" };
    let header = match w.rng.u8(..8) {
        0 => format!("impl<T> {name} for T"),
        1 => format!("impl<T: Copy> {name} for T"),
        // An inherent method that takes `&self` may hide these.
        2 => format!("impl {name} for {}{}", w.pick(&["&", "&", "&mut "]), w.refusable(ty)),
        6 if ty.starts_with('[') => format!("impl {name} for {}", w.refusable("&[u32]")),
        6 => format!("impl<T> {name} for {}", w.refusable("&T")),
        3..6 if ty.starts_with('[') && sized.is_empty() => format!("impl {name} for [u32]"),
        3..6 if ty.starts_with("Pair") => format!("impl<T> {name} for Pair<T>"),
        _ => format!("impl {name} for {ty}"),
    };
    let (signature, [default, own]) =
        (signature(w, method, receiver), [(); 2].map(|()| body(w, method.2)));
    let (declared, defined) = match w.rng.u8(..3) {
        0 => (default, String::new()),
        1 => (default, format!("{signature} {own}")),
        _ => (";".into(), format!("{signature} {own}")),
    };
    format!(
        "{mark} trait {name}{sized} {{ {signature} {declared} }}\n{mark} {header} {{ {defined} }}\n"
    )
}

fn signature(w: &mut Writer, (name, param, result, _): Method, receiver: &str) -> String {
    let param = param.map_or(String::new(), |(ty, _)| format!(", _: {ty}"));
    format!("fn {}({receiver}{param}) -> {result}", w.spelling(name))
}

fn body(w: &mut Writer, result: &str) -> String {
    match result {
        "bool" => format!("{{ {} }}", w.one_in(2)),
        "Own" => format!("{{ Own({}) }}", w.salt()),
        "Option<u32>" => format!("{{ Some({}) }}", w.salt()),
        "()" => "{}".into(),
        number => format!("{{ {}{number} }}", w.salt()),
    }
}
