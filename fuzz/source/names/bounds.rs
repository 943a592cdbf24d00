//! Methods that a type parameter has both from a bound and from a blanket `impl`.

use crate::{Writer, entry};

const RECEIVERS: [&str; 3] = ["self", "&self", "&mut self"];

pub fn scene(w: &mut Writer) -> String {
    let name = w.pick(&["rank", "rank", "rank", "count", "abs", "clone"]);
    let one_trait = |w: &mut Writer, mark: &str, header: &str| {
        let (name, receiver, salt) = (w.spelling(name), w.pick(&RECEIVERS), w.salt());
        format!(
            "{mark} pub trait {header}: Sized {{ fn {name}({receiver}) -> u32 {{ {salt} }} }}\n"
        )
    };
    let mark = w.mark();
    let bound = one_trait(w, mark, "Bound") + mark + " impl Bound for u32 {}\n";
    let blanket = one_trait(w, "#[device]", "Blanket");
    let subject = w.pick(&[
        "<T> Blanket for T",
        "<T: Copy> Blanket for T",
        "<T> Blanket for &T",
        "<T> Blanket for &mut T",
    ]);
    let import = "use far::Blanket;";
    let (outer, inner) = w.pick(&[(import, ""), (import, ""), ("", import)]);
    let bounds = w.pick(&["Bound", "Bound + Copy", "Bound + Ord", "Sub", "Copy"]);
    // The siblings of `Clone` and of a marked trait are ambiguous, even where a bound decides for rustc.
    w.may_be_refused |= name == "clone";
    let receiver = w.pick(&["v", "v", "(&v)", "(&mut v)", "(&&v)"]);
    let body = format!("{{ {inner} {receiver}.{}() }}", w.spelling(name));
    let (user, call) = match w.rng.u8(..5) {
        0 => (format!("fn through(mut v: impl {bounds}) -> u32 {body}"), "through(x)"),
        1 => (format!("fn through<T>(mut v: T) -> u32 where T: {bounds} {body}"), "through(x)"),
        2 => (
            format!(
                "impl<T: {bounds}> Holder<T> {{ fn through(self) -> u32 {{ let mut v = self.0; {body} }} }}"
            ),
            "Holder(x).through()",
        ),
        3 => (
            format!(
                "trait User: {bounds} {{ fn through(self) -> u32 {{ let mut v = self; {body} }} }}\n#[device] impl User for u32 {{}}"
            ),
            "x.through()",
        ),
        _ => {
            (format!("fn through<T: {bounds}>(mut v: T) -> u32 {{ (|| {body})() }}"), "through(x)")
        }
    };
    format!(
        "{bound}trait Sub: Bound {{}} impl Sub for u32 {{}}\n#[derive(DeviceType)] struct Holder<T>(T);\n\
         mod far {{ use trilby::device; {blanket}#[device] impl{subject} {{}} }}\n{outer}\n#[device] {user}\n{}",
        entry(call)
    )
}
