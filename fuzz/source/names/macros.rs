//! Functions that macros write, and macros that have standard names.

use crate::{Writer, entry};

pub fn scene(w: &mut Writer) -> String {
    match w.rng.u8(..6) {
        0..3 => fragments(w),
        3 | 4 => hygiene(w),
        _ => shadowed(w),
    }
}

/// A fragment in a place where its grouping matters.
fn fragments(w: &mut Writer) -> String {
    let fragment = w.pick(&[
        "1 + 2",
        "7 - 3",
        "1 << 2",
        "6 | 1",
        "9 / 2",
        "!0u32 >> 30",
        "5u8 as u32",
        "if true { 2 } else { 3 }",
    ]);
    let body = w.pick(&[
        "x * $k",
        "x - $k",
        "$k * x",
        "x ^ !$k",
        "x + ($k as u8 as u32 * 2)",
        "const K: u32 = 2 * $k; K + x",
        "x + const { 20 - $k }",
        "[x; 2 * $k as usize].len() as u32",
        "let all: [u32; (3 * $k) as usize] = core::array::from_fn(|i| i as u32); all.iter().sum::<u32>()",
        "matches!(x * $k, 3 | 6 | 12) as u32",
        "matches!(x, y if y * $k > 8) as u32",
        "assert!(x * $k != 6); x",
        "assert_ne!(x * $k, 12); x",
        "Row([x; (2 * $k) as usize]).0.len() as u32",
        "times::<{ 2 * $k }>(x)",
        "match x { n @ $p => n + 10, _ => 0 }",
        "match &x { &$p => 1, _ => 0 }",
        "let mut s = 0; for i in 0..2 * $k { s += i } s",
    ]);
    let pattern = w.pick(&["1 | 2", "2..=5", "3"]);
    format!(
        "#[device] fn times<const N: u32>(x: u32) -> u32 {{ x * N }}\n\
         macro_rules! make {{ ($k:expr, $p:pat) => {{\n\
         #[derive(Clone, DeviceType)] struct Row([u32; (2 * $k) as usize]);\n{} }} }}\nmake!({fragment}, {pattern});",
        entry(body)
    )
}

/// A name of the macro's own, spelled like one of its caller's.
fn hygiene(w: &mut Writer) -> String {
    let (salt, other) = (w.salt(), w.salt());
    let (inside, given) = w.pick(&[
        ("let scale = |v: u32| v ^ SALT; scale($e)", "scale(x)"),
        ("let x = SALT; x + $e", "x * 2"),
        ("let K = SALT; K + $e", "K + x"),
        ("let mut x = SALT; let mut bump = || x += $e; bump(); x", "x + 1"),
        ("match ($x, SALT) { ($x, x @ 0) | (x, $x) => x * 3 + $e }", "x"),
        ("let scale = |v: u32| v ^ SALT; scale($e)", "[x].map(scale)[0]"),
        ("'a: loop { break 'a $e + SALT }", "'a: { break 'a x }"),
    ]);
    w.may_be_refused |= given.contains("map") || given.contains('\'');
    let constant = if given.contains('K') { "const K: u32 = 5;" } else { "" };
    format!(
        "#[device] fn scale(v: u32) -> u32 {{ v / {other} }}\n{constant}\n\
         macro_rules! make {{ (|$x:ident| $e:expr) => {{ #[device] pub fn f($x: u32) -> u32 {{ {} }} }} }}\nmake!(|x| {given});",
        inside.replace("SALT", &salt.to_string())
    )
}

fn shadowed(w: &mut Writer) -> String {
    let (name, expansion, usage) = w.pick(&[
        ("matches", "($a:expr, $b:literal) => { $a & $b == $b }", "NAME!(x, 3) as u32"),
        ("assert", "($a:expr) => { () }", "NAME!(x < 3); x"),
        ("assert_eq", "($a:expr, $b:expr) => { $a = $b }", "let mut y = x; NAME!(y, 3); y"),
        ("panic", "() => { 5 }", "if x > 3 { NAME!() } else { x }"),
        ("unreachable", "() => { return 8 }", "if x > 3 { NAME!() } else { x }"),
        ("dbg", "($a:expr) => { $a + 1 }", "NAME!(x)"),
        ("println", "($t:literal, $a:expr) => { $a += 1 }", "let mut y = x; NAME!(\"{}\", y); y"),
        ("cfg", "($a:ident) => { $a > 2 }", "NAME!(x) as u32"),
    ]);
    let (definition, own) = (
        format!("macro_rules! {name} {{ {expansion} }}"),
        format!("macro_rules! own {{ {expansion} }}"),
    );
    let module = format!("mod m {{ {own} pub(crate) use own as {name}; }}");
    let (outer, inner, path) = match w.rng.u8(..5) {
        0 => (definition, String::new(), name.into()),
        1 => (String::new(), definition, name.into()),
        2 => (format!("{module} use m::{name};"), String::new(), name.into()),
        3 => (module, String::new(), format!("m::{name}")),
        _ => (definition, String::new(), format!("::std::{name}")),
    };
    w.may_be_refused |= !path.starts_with("::");
    // What prints is left to the shadowed form.
    let path = if path.starts_with("::") && matches!(name, "dbg" | "println") {
        w.refusable(name.into())
    } else {
        path
    };
    outer + "\n" + &entry(inner + &usage.replace("NAME", &path))
}
