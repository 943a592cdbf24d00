//! Closures that borrow or move parts of a variable which is assigned to while they live. rustc refuses those
//! in which the assignment conflicts.

use crate::{Writer, entry};

const USES: &[&str] = &[
    "s.n += 1;",
    "s.a.0 ^= 5;",
    "s.c.0 += 2;",
    "s.a.bump();",
    "s.pair.0.0 += 3;",
    "total += eat(s.a);",
    "total += s.c.0 + s.a.0;",
    "let c = s.c; total += c.0;",
    "let (first, _) = s.pair; total += first.0;",
    "let (_, second) = s.pair; total += second;",
    "let State { ref mut n, .. } = s; *n += 4;",
    "if let Some(a) = s.some { total += a.0; }",
    "if let Some(a) = &mut s.some { a.0 += 1; }",
    "total += *s.r;",
    "s.r = &7;",
    "let whole = s; total += whole.n + whole.a.0 + whole.c.0;",
    "let inner = move || s.a.0; total += inner();",
    "let inner = || eat(s.a); total += inner();",
    "total += s.a.into_number();",
];
const CHANGES: &[&str] = &[
    "s.n = 50;",
    "s.a = Moved(60);",
    "s.c = Copied(70);",
    "s.pair.1 = 80;",
    "s.pair.0 = Moved(90);",
    "s.some = None;",
    "s.r = &11;",
    "s = state(100);",
    "",
];

pub fn scene(w: &mut Writer) -> String {
    let uses = String::from_iter((0..w.rng.u8(1..4)).map(|_| w.pick(USES)));
    let (change, kind) = (w.pick(CHANGES), w.pick(&["", "", "", "move"]));
    let after = w.pick(&["s.n", "s.a.0", "s.c.0", "s.pair.1", "*s.r", "0"]);
    // Reflection takes a matched part as a whole.
    w.may_be_refused |=
        uses.contains("= s.pair") || uses.contains("State {") || uses.contains("= s.some");
    format!(
        "#[derive(DeviceType)] struct Moved(u32);\n#[derive(Clone, Copy, DeviceType)] struct Copied(u32);\n\
         #[device] impl Moved {{ fn bump(&mut self) {{ self.0 += 9 }} fn into_number(self) -> u32 {{ self.0 }} }}\n\
         #[derive(DeviceType)] struct State {{ n: u32, a: Moved, c: Copied, pair: (Moved, u32), some: Option<Moved>, r: &'static u32 }}\n\
         #[device] fn state(x: u32) -> State {{ State {{ n: x, a: Moved(x + 1), c: Copied(x + 2), pair: (Moved(x + 3), x + 4), some: Some(Moved(x + 5)), r: &6 }} }}\n\
         #[device] fn eat(a: Moved) -> u32 {{ a.0 }}\n{}",
        entry(format!(
            "let mut s = state(x); let mut run = {kind} || {{ let mut total = 0; {uses} total }}; {change} run() * 31 + {after}"
        ))
    )
}

/// A closure with a state of its own, which a call changes in place or in a copy, as the bound says.
pub fn calls(w: &mut Writer) -> String {
    let bound = w.pick(&[
        "FnOnce(u32) -> u32 + Copy",
        "FnOnce(u32) -> u32 + Copy",
        "FnMut(u32) -> u32 + Copy",
        "FnMut(u32) -> u32",
        "FnOnce(u32) -> u32",
    ]);
    let body = w.pick(&[
        "c(1)",
        "c(1) * 31 + c(2)",
        "c({ let d = c; 1 })",
        "let v = c(1); c(v)",
        "let mut s = 0; for i in 0..3 { s += c(i) } s",
        "let r = &mut c; r(1) * 31 + r(2)",
        "let mut pair = (c, 1); (pair.0)(1) * 31 + (pair.0)(2)",
        "let mut d = || c(1); d() * 31 + d()",
        "let mut d = move || c(1); d() * 31 + d()",
        "Some(1).map_or(0, c) * 31 + c(2)",
    ]);
    let closure = format!("{} |v: u32| {{ y += v; y }}", w.pick(&["move", "move", ""]));
    let usage = w.pick(&[
        "through(CLOSURE) * 7 + y",
        "let mut c = CLOSURE; through(c) * 7 + c(1)",
        "let mut c = CLOSURE; through(&mut c) * 7 + c(1)",
        "let mut c = same(CLOSURE); c(1) * 7 + c(2)",
    ]);
    format!(
        "#[device] fn through<F: {bound}>(mut c: F) -> u32 {{ {body} }}\n#[device] fn same<F: {bound}>(c: F) -> F {{ c }}\n{}",
        entry(format!("let mut y = x; {}", usage.replace("CLOSURE", &closure)))
    )
}
