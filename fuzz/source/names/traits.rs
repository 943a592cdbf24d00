//! Standard traits that are written by hand, so that they differ from what a derive would give.

use crate::{Writer, entry};

pub fn scene(w: &mut Writer) -> String {
    let (mark, salt) = (w.mark(), w.salt());
    let (header, ty, field) = w.pick(&[("", "S", "u32"), ("", "S", "u32"), ("<T>", "S<u32>", "T")]);
    let definition =
        |derives: &str| format!("#[derive({derives}DeviceType)] struct S{header}({field});\n");
    // A generic type does not carry an `impl` for one of its instances.
    w.may_be_refused |= !header.is_empty();
    match w.rng.u8(..6) {
        0 => {
            let (copy, usage) = (w.pick(&["Copy, ", ""]), w.pick(CLONES));
            let outer = w.pick(&["Clone, Copy, ", "Clone, ", "Copy, Clone, "]);
            format!(
                "{}{mark} impl Clone for {ty} {{ fn clone(&self) -> Self {{ S(self.0 * 3 + {salt}) }} }}\n\
                 #[derive({outer}DeviceType)] struct Holder({ty});\n\
                 #[derive({outer}DeviceType)] enum Maybe<T> {{ Nothing, Just(T) }}\n\
                 #[device] fn twice<T: Clone>(t: &T) -> T {{ t.clone().clone() }}\n{}",
                definition(copy),
                entry(format!("let s = S(x); {usage}"))
            )
        }
        1 => format!(
            "{}{mark} impl Default for {ty} {{ fn default() -> Self {{ S({salt}) }} }}\n\
             #[derive(Default, DeviceType)] struct Holder {{ s: {ty}, n: u32, o: Option<u8> }}\n\
             #[derive(Default, DeviceType)] enum Mode {{ Off, #[default] On }}\n\
             #[device] fn fresh<T: Default + DeviceType>() -> T {{ T::default() }}\n{}",
            definition(""),
            entry(w.pick(DEFAULTS).replace("TYPE", ty))
        ),
        2 => {
            let order = w.pick(&[
                "o.0.cmp(&self.0)",
                "(self.0 % 3).cmp(&(o.0 % 3))",
                "(self.0 & 1).cmp(&(o.0 & 1)).then(o.0.cmp(&self.0))",
            ]);
            let partial = w.mark();
            format!(
                "#[device] {}{mark} impl Ord for {ty} {{ fn cmp(&self, o: &Self) -> core::cmp::Ordering {{ {order} }} }}\n\
                 {partial} impl PartialOrd for {ty} {{ fn partial_cmp(&self, o: &Self) -> Option<core::cmp::Ordering> {{ Some(self.cmp(o)) }} }}\n{}",
                definition("Clone, Copy, PartialEq, Eq, "),
                entry(format!("let (a, b, c) = (S(x), S(4), S(9)); {}", w.pick(ORDERS)))
            )
        }
        3 => {
            let (index, other) = (w.pick(&["usize", "usize", "u64"]), w.mark());
            w.may_be_refused |= index != "usize";
            format!(
                "#[derive(Clone, DeviceType)] struct Grid {{ cells: [u32; 4], writes: u32 }}\n\
                 #[device] impl core::ops::Index<usize> for Grid {{ type Output = u32; fn index(&self, i: usize) -> &u32 {{ &self.cells[i.min(3)] }} }}\n\
                 {other} impl core::ops::Index<u64> for Grid {{ type Output = u32; fn index(&self, _: u64) -> &u32 {{ &self.writes }} }}\n\
                 {mark} impl core::ops::IndexMut<usize> for Grid {{ fn index_mut(&mut self, i: usize) -> &mut u32 {{ self.writes += 1; &mut self.cells[i % 4] }} }}\n{}",
                entry(format!(
                    "let (mut g, i) = (Grid {{ cells: [1, 2, 3, 4], writes: {salt} }}, x as usize & 7); {} g[i as {index}] + g.cells[0] + g.writes",
                    w.pick(&[
                        "g[i] = 7;",
                        "g[i] += 7;",
                        "let r = &mut g[i]; *r = 7;",
                        "let ref mut r = g[i]; *r = 7;",
                        "let r = &g[i];"
                    ])
                ))
            )
        }
        4 => {
            let fields = Vec::from_iter((0..w.rng.u8(1..4)).map(|_| w.pick(FIELDS)));
            let mut fields = [&[(ty, "S(V)")], &fields[..]].concat();
            w.rng.shuffle(&mut fields);
            let types = String::from_iter(fields.iter().map(|(ty, _)| format!("{ty},")));
            let [a, b] = ["x", "3u32"].map(|v| {
                String::from_iter(fields.iter().map(|(_, value)| value.replace('V', v) + ","))
            });
            let (holder, path) =
                w.pick(&[("struct H(TYPES);", "H"), ("enum H { A(u8), B(TYPES) }", "H::B")]);
            format!(
                "{}{mark} impl PartialEq for {ty} {{ fn eq(&self, _: &Self) -> bool {{ assert!(self.0 != 4); true }} }}\n\
                 type Word = u32;\n#[device] #[derive(PartialEq, DeviceType)] {}\n{}",
                definition(""),
                holder.replace("TYPES", &types),
                entry(format!("({path}({a}) == {path}({b})) as u32"))
            )
        }
        _ => {
            let (left, right, usage) = w.pick(&[
                ("TYPE", "&TYPE", "S(x) == &S(4)"),
                ("&TYPE", "TYPE", "&S(x) == S(4)"),
                ("(u32,)", "TYPE", "(x,) == S(4)"),
                ("u32", "TYPE", "x != S(4)"),
                ("TYPE", "u32", "[S(x)] == [4]"),
            ]);
            w.may_be_refused |= usage.starts_with('[');
            let [left, right] = [left, right].map(|side| side.replace("TYPE", ty));
            format!(
                "#[device] {}{mark} impl PartialEq<{right}> for {left} {{ fn eq(&self, _: &{right}) -> bool {{ {} }} }}\n{}",
                definition("PartialEq, "),
                w.one_in(2),
                entry(format!("({usage}) as u32"))
            )
        }
    }
}

/// Types whose spelling decides when a derived `eq` compares them, each with a value made from `V`.
const FIELDS: &[(&str, &str)] = &[
    ("u32", "V"),
    ("r#u8", "V as u8"),
    ("f32", "V as f32"),
    ("bool", "V > 3"),
    ("usize", "V as usize"),
    ("isize", "V as isize"),
    ("Word", "V"),
    ("(u32)", "V"),
    ("(u32,)", "(V,)"),
    ("[u32; 1]", "[V]"),
    ("core::primitive::u32", "V"),
    ("&'static char", "if V > 3 { &'a' } else { &'b' }"),
];
const CLONES: &[&str] = &[
    "s.clone().0",
    "Clone::clone(&s).0",
    "(&&s).clone().0",
    "twice(&s).0",
    "[s].clone()[0].0",
    "(1, s).clone().1.0",
    "Some(s).clone().unwrap().0",
    "Holder(s).clone().0.0",
    "match Maybe::Just(s).clone() { Maybe::Just(s) => s.0, Maybe::Nothing => 0 }",
    "[s].iter().cloned().map(|s| s.0).sum()",
    "let mut all = [S(1), S(2), S(3)]; all.fill(s); all[0].0 + 7 * all[2].0",
];
const DEFAULTS: &[&str] = &[
    "<TYPE>::default().0",
    "let s: TYPE = Default::default(); s.0",
    "Holder { n: x, ..Default::default() }.s.0",
    "<[TYPE; 2]>::default()[1].0",
    "<(u32, TYPE)>::default().1.0",
    "fresh::<TYPE>().0 + Mode::default() as u32",
];
const ORDERS: &[&str] = &[
    "a.max(b).0",
    "a.min(b).0",
    "core::cmp::max(b, a).0",
    "a.clamp(b.min(c), b.max(c)).0",
    "[a, b, c].into_iter().max().unwrap().0",
    "[a, b, c].iter().min().unwrap().0",
    "[(a, 1), (b, 0)].into_iter().max().unwrap().1",
    "a.cmp(&b) as u32",
    "(Some(a) < Some(b)) as u32",
    "[a, b].partial_cmp(&[b, c]).unwrap() as u32",
];
