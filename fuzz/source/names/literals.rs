//! Literals whose type depends on how many `impl`s there are, of which some lack the mark.

use crate::{Writer, entry};

pub fn scene(w: &mut Writer) -> String {
    let (literal, mut types) =
        w.pick(&[("1", ["i32", "u8", "usize"]), ("1.0", ["f64", "f32", "u8"])]);
    w.rng.shuffle(&mut types);
    let (of_type, of_value) =
        w.pick(&[("N", "N"), ("N", "N"), ("[N; 1]", "[N]"), ("(bool, N)", "(true, N)")]);
    let (item, usage) = w.pick(&[
        ("core::ops::Mul<TYPE> for S { type Output = u32; fn mul(self, _: TYPE) -> u32 { SALT } }", "S(x) * v"),
        ("core::ops::Mul<S> for TYPE { type Output = u32; fn mul(self, _: S) -> u32 { SALT } }", "v * S(x)"),
        ("PartialEq<TYPE> for S { fn eq(&self, _: &TYPE) -> bool { SALT % 2 == 0 } }", "(S(x) == v) as u32"),
        ("From<TYPE> for S { fn from(_: TYPE) -> S { S(SALT) } }", "S::from(v).0"),
        ("From<TYPE> for S { fn from(_: TYPE) -> S { S(SALT) } }", "let s: S = v.into(); s.0"),
        ("From<TYPE> for S { fn from(_: TYPE) -> S { S(SALT) } }", "[v].map(S::from)[0].0"),
        ("core::ops::Index<TYPE> for &S { type Output = u32; fn index(&self, _: TYPE) -> &u32 { &SALT } }", "(&S(x))[v]"),
    ]);
    let mut text = "#[derive(DeviceType)] struct S(u32);\n".to_string();
    for ty in &types[..w.rng.usize(1..4)] {
        let item =
            item.replace("TYPE", &of_type.replace('N', ty)).replace("SALT", &w.salt().to_string());
        text += &format!("{} impl {item}\n", w.mark());
    }
    text + &entry(format!("let v = {}; {usage}", of_value.replace('N', literal)))
}
