//! Variants that are renamed, constants that are spelled like them, and discriminants out of order.

use crate::{Writer, entry};

pub fn scene(w: &mut Writer) -> String {
    let names = w.pick(&[
        ["A", "B", "C"],
        ["Up", "Down", "Left"],
        ["None", "Some", "Ok"],
        ["X1", "Y1", "ZZ"],
    ]);
    let (declared, bound, read) = w.pick(&[
        ("", "", "0"),
        ("(T)", "(v)", "v"),
        ("(T, u8)", "(v, ..)", "v"),
        (" { v: T }", " { v }", "v"),
    ]);
    let made = bound.replace("..", "0").replace("(v", "(x").replace(" v ", " v: x ");
    let is_generic = !declared.is_empty() && w.one_in(3);
    let (params, ty) = if is_generic { ("<T>", "E<u32>") } else { ("", "E") };
    let declared = if is_generic { declared.into() } else { declared.replace('T', "u32") };

    let mut numbers = w.pick(&[[-3i8, 0, 7], [0, 1, 2], [100, 101, -128]]);
    w.rng.shuffle(&mut numbers);
    let variants =
        names.iter().zip(numbers).map(|(name, number)| format!("{name}{declared} = {number},"));
    let is_compared = w.one_in(3);
    let (mark, derives) =
        if is_compared { (w.mark(), "PartialEq, Eq, PartialOrd, Ord, ") } else { ("", "") };
    let mut text = format!(
        "{mark} #[derive(Clone, Copy, {derives}DeviceType)] #[repr(i8)] pub enum E{params} {{ {} }}\n",
        String::from_iter(variants)
    );
    if !is_compared && w.one_in(2) {
        let mark = w.pick(&["#[device]", ""]);
        text += &format!(
            "{mark} impl PartialEq for {ty} {{ fn eq(&self, _: &Self) -> bool {{ true }} }}\n"
        );
    }

    // How the program spells each variant.
    let mut aliases = names;
    let prefix = match w.rng.u8(..5) {
        0 => "E::",
        1 => {
            text += &format!("type Alias = {ty};\n");
            "Alias::"
        }
        2 if declared.is_empty() && is_compared => {
            w.rng.shuffle(&mut aliases);
            text.extend(
                names
                    .iter()
                    .zip(aliases)
                    .map(|(name, alias)| format!("const {alias}: E = E::{name};\n")),
            );
            ""
        }
        place => {
            w.rng.shuffle(&mut aliases);
            let list = String::from_iter(
                names.iter().zip(aliases).map(|(name, alias)| format!("{name} as {alias},")),
            );
            text += &match place {
                3 => format!("mod Sides {{ pub use super::E::{{{list}}}; }}\n"),
                _ => format!("use E::{{{list}}};\n"),
            };
            if place == 3 { "Sides::" } else { "" }
        }
    };
    let [a, b, c] = names.map(|name| format!("{prefix}{name}"));
    let values = match w.one_in(2) {
        true => format!("[{a}{made}, {b}{made}, {c}{made}]"),
        false => format!("[{}]", String::from_iter(names.map(|name| format!("E::{name}{made},")))),
    };
    let test = match w.rng.u8(..5) {
        0 if is_compared => "(e < all[1]) as u32 + 2 * (e.max(all[0]) == all[2]) as u32".into(),
        1 => {
            format!("match (&e, x) {{ ({a}{bound}, 1..) | ({c}{bound}, 0) => {read} + 1, _ => 9 }}")
        }
        2 => format!("let {b}{bound} = e else {{ return 77 }}; {read}"),
        3 if declared.is_empty() => "e as u32".into(),
        _ => format!(
            "match e {{ {a}{bound} => {read} + 1, {b}{bound} => {read} ^ 20, {c}{bound} => {read} * 3 }}"
        ),
    };
    text + &entry(format!("let all: [{ty}; 3] = {values}; let e = all[x as usize % 3]; {test}"))
}
