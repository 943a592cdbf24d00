//! Functions, modules, fields, labels and imports that are spelled like others.

use crate::{Writer, entry};

pub fn scene(w: &mut Writer) -> String {
    let (mark, salt, other) = (w.mark(), w.salt(), w.salt());
    match w.rng.u8(..10) {
        0 => {
            let (module, name, passed) = w.pick(&[
                ("cmp", "min", "x, 3"),
                ("cmp", "max", "x, 3"),
                ("mem", "replace", "x, 3"),
                ("array", "sum", "x, 3"),
                ("u32", "pow", "x, 3"),
                ("u32", "min", "x, 3"),
                ("u32", "abs", "x, 3"),
                ("u32", "blend", "x, 3"),
                ("Util", "blend", "x, 3"),
            ]);
            format!(
                "mod {module} {{ use trilby::device; {mark} pub fn {name}(a: u32, b: u32) -> u32 {{ a ^ b ^ {salt} }} }}\n{}",
                entry(format!("{module}::{name}({passed})"))
            )
        }
        1 => {
            let name = w.pick(&["min", "max", "swap", "fence", "blend"]);
            let import = w.pick(&["use near::*;", "use far::NAME;", "use far::other as NAME;"]);
            // Two globs give the name, and only one of them a function.
            w.may_be_refused |= import.contains('*') && name != "blend";
            let module = |module: &str, mark: &str, salt: u32| {
                format!(
                    "mod {module} {{ use trilby::device; {mark} pub fn {name}(a: u32, b: u32) -> u32 {{ a + b * {salt} }} \
                     {mark} pub fn other(a: u32, b: u32) -> u32 {{ a - b * {salt} }} }}\n"
                )
            };
            let import = import.replace("NAME", name);
            let (outer, inner) =
                w.pick(&[(&*import, ""), ("", &import), ("use near::*;", &import)]);
            w.may_be_refused |= outer.contains('*') && name != "blend" && inner.is_empty();
            module("near", "#[device]", salt)
                + &module("far", mark, other)
                + outer
                + &entry(format!("{inner} {name}(x, 2)"))
        }
        2 => {
            let hiding = w.pick(&[
                "use far::scale;",
                "use far::*;",
                "fn scale(v: u32) -> u32 { v + 9 }",
                "",
            ]);
            w.may_be_refused |= !hiding.is_empty();
            format!(
                "mod far {{ use trilby::device; {mark} pub fn scale(v: u32) -> u32 {{ v ^ {salt} }} }}\n{}",
                entry(format!(
                    "let scale = |v: u32| v * {other}; let y = {{ {hiding} scale(x) }}; scale(y)"
                ))
            )
        }
        3 => {
            let (name, passed) = w.pick(&[("default", ""), ("from", "x"), ("new", "x")]);
            let ty = w.pick(&["Gain", "Box", "Vec", "Arc"]);
            let param = if passed.is_empty() { "" } else { "_: u32" };
            let call = match w.one_in(3) && !passed.is_empty() {
                true => format!("[x].map({ty}::{name})[0].0"),
                false => format!("{ty}::{name}({passed}).0"),
            };
            format!(
                "#[derive(Clone, Copy, Default, DeviceType)] struct {ty}(u32);\n\
                 #[device] impl From<u32> for {ty} {{ fn from(v: u32) -> Self {{ Self(v + {other}) }} }}\n\
                 {mark} impl {ty} {{ fn {name}({param}) -> Self {{ Self({salt}) }} }}\n{}",
                entry(call)
            )
        }
        4 => {
            let visibility = w.pick(&["", "pub", "pub(super)", "pub(crate)", "pub(self)"]);
            let (read, is_inside) = ("Outer::new(x).len", w.one_in(3));
            w.may_be_refused |= matches!(visibility, "" | "pub(self)") && !is_inside;
            format!(
                "mod m {{ use trilby::prelude::*; #[derive(Clone, DeviceType)] pub struct Inner {{ pub len: u32 }}\n\
                 #[derive(Clone, DeviceType)] pub struct Outer {{ {visibility} len: u32, inner: Inner }}\n\
                 #[device] impl Outer {{ pub fn new(x: u32) -> Self {{ Self {{ len: {salt}, inner: Inner {{ len: x }} }} }} }}\n\
                 impl core::ops::Deref for Outer {{ type Target = Inner; fn deref(&self) -> &Inner {{ &self.inner }} }}\n\
                 #[device] pub fn inside(x: u32) -> u32 {{ {read} }} }}\nuse m::Outer;\n{}",
                entry(if is_inside { "m::inside(x)" } else { read })
            )
        }
        5 => {
            let (name, std) = w.pick(&[
                ("abs", "f32::abs(self)"),
                ("floor", "Self::floor(self)"),
                ("sqrt", "self.sqrt()"),
            ]);
            let call = w.pick(&[
                "v.NAME()",
                "f32::NAME(v)",
                "Real::NAME(v)",
                "through(v)",
                "[v].map(f32::NAME)[0]",
                "[v].map(Real::NAME)[0]",
            ]);
            format!(
                "{mark} trait Real {{ fn {name}(self) -> Self; }}\n\
                 {mark} impl Real for f32 {{ fn {name}(self) -> f32 {{ {std} + {salt}.0 }} }}\n\
                 #[device] fn through<T: Real>(v: T) -> T {{ v.{name}() }}\n{}",
                entry(format!(
                    "let v = (x & 15) as f32 + 0.5; {}.to_bits()",
                    call.replace("NAME", name)
                ))
            )
        }
        6 => {
            let (imported, method) =
                w.pick(&[("Add as Add", "add"), ("Sub as Add", "sub"), ("Add as Plus", "add")]);
            let name = &imported[7..];
            w.may_be_refused |= imported != "Add as Add";
            let op = if method == "add" { "+" } else { "-" };
            format!(
                "use core::ops::{imported};\n#[derive(Clone, Copy, DeviceType)] struct N(u32);\n\
                 {mark} impl {name} for N {{ type Output = N; fn {method}(self, o: N) -> N {{ N(self.0 ^ o.0 ^ {salt}) }} }}\n{}",
                entry(format!("(N(x) {op} N(3)).0"))
            )
        }
        7 => {
            let (name, is_hidden) = (w.pick(&["k", "K"]), !w.one_in(3));
            let item = w.pick(&["static NAME: u32 = 50;", "const NAME: u32 = 50;"]);
            let item = item.replace("NAME", if is_hidden { w.refusable(name) } else { "other" });
            let import = w.pick(&["far::*", "far::NAME", "far::{self, *}"]).replace("NAME", name);
            let usage =
                w.pick(&["NAME", "(|| NAME)()", "{ NAME + 1 }"]).replace("NAME", &w.spelling(name));
            format!(
                "mod far {{ pub {item} }}\n{}",
                entry(format!("let {name} = x; {{ use {import}; {usage} }}"))
            )
        }
        8 => {
            let names = ["a", w.pick(&["a", "b", "b"]), w.pick(&["a", "b"])];
            w.may_be_refused |= names[0] == names[1];
            let [outer, inner, target] = names.map(|name| w.pick(&["'", "'r#"]).to_string() + name);
            let function = entry(format!(
                "let mut n = x; $outer: for _ in 0..3 {{ {inner}: for _ in 0..3 {{ n += 1; continue $target; }} }} n"
            ));
            match w.one_in(2) {
                true => function.replace("$outer", &outer).replace("$target", &target),
                false => format!(
                    "macro_rules! make {{ ($outer:lifetime, $target:lifetime) => {{ {function} }} }}\nmake!({outer}, {target});"
                ),
            }
        }
        _ => {
            let path = w.pick(&["Add", "self::Add"]);
            w.may_be_refused |= path == "Add";
            let standard = w.mark();
            format!(
                "#[derive(Clone, Copy, DeviceType)] struct N(u32);\n#[device] trait Add {{ fn add(self, o: N) -> N; }}\n\
                 #[device] impl {path} for N {{ fn add(self, o: N) -> N {{ N(self.0 + o.0 + {salt}) }} }}\n\
                 {standard} impl core::ops::Add for N {{ type Output = N; fn add(self, o: N) -> N {{ N(self.0 ^ o.0) }} }}\n{}",
                entry("(N(x) + N(3)).0 * 7 + N(x).add(N(1)).0")
            )
        }
    }
}
