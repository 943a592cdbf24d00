//! `Index` and `IndexMut` that give different elements: of references to a type, and of references as elements.

use crate::{Writer, entry};

pub fn scene(w: &mut Writer) -> String {
    let body = if w.one_in(2) { on_references(w) } else { reborrows(w) };
    format!("use core::ops::{{Index, IndexMut}};\n{body}")
}

fn on_references(w: &mut Writer) -> String {
    let mut text = "#[derive(DeviceType)] struct Row([u32; 6]);\n".to_string();
    for (position, ty) in ["Row", "&Row", "&mut Row", "&&Row"].into_iter().enumerate() {
        if position > 0 && w.one_in(2) {
            continue;
        }
        text += &format!(
            "{} impl Index<usize> for {ty} {{ type Output = u32; fn index(&self, _: usize) -> &u32 {{ &self.0[{position}] }} }}\n",
            w.mark()
        );
        if position % 2 == 0 {
            text += &format!(
                "{} impl IndexMut<usize> for {ty} {{ fn index_mut(&mut self, _: usize) -> &mut u32 {{ &mut self.0[{}] }} }}\n",
                w.mark(),
                4 + position / 2
            );
        }
    }
    let base = w.pick(&["row", "&row", "&mut row", "&&row", "&&&row", "&mut &mut row"]);
    let usage = w.pick(&["r[0]", "r[x as usize]", "{ r[0] += 7; 0 }", "*&r[0]", "behind(&r)"]);
    // A reference does not carry its `impl` into generic code.
    w.may_be_refused |= usage.starts_with("behind") && base != "row";
    let digest = if base == "row" { "r" } else { "row" };
    text + "#[device] fn behind<T: Index<usize, Output = u32>>(t: &T) -> u32 { t[0] }\n"
        + &entry(format!(
            "let mut row = Row([x, 20, 30, 40, 50, 60]); let mut r = {base}; let y = {usage}; y + {digest}.0[4] * 64 + {digest}.0[5] * 4096"
        ))
}

fn reborrows(w: &mut Writer) -> String {
    let (element, place) = w.pick(&[
        ("&mut N", "fork[0]"),
        ("(&mut N,)", "fork[0].0"),
        ("[&mut N]", "fork[0][0]"),
        ("&mut &mut N", "*fork[0]"),
    ]);
    let usage = match w.one_in(4) {
        true => {
            let unknown = w.pick(&[
                "let mut r = &mut y; r = PLACE; *r += 1;",
                "bump(if x > 2 { PLACE } else { &mut y });",
                "y = *if x > 2 { PLACE } else { &5 };",
                "bump(PLACE as &mut u32);",
                "(|r: &mut u32| *r += 1)(PLACE);",
                "let (r,): (&mut u32,) = (PLACE,); *r += 1;",
            ]);
            w.refusable(unknown)
        }
        false => w.pick(&[
            "bump(PLACE);",
            "bump({ PLACE });",
            "y = read(PLACE);",
            "y = *PLACE;",
            "*PLACE += 3;",
            "let r: &mut u32 = PLACE; *r += 1;",
            "let r: &u32 = PLACE; y = *r;",
            "core::mem::swap(PLACE, &mut y);",
        ]),
    };
    let [a, b] = ["a", "b"].map(|name| element.replace('N', name));
    format!(
        "#[derive(DeviceType)] struct Fork<T>(T, T);\n\
         #[device] impl<T> Index<usize> for Fork<T> {{ type Output = T; fn index(&self, _: usize) -> &T {{ &self.0 }} }}\n\
         {} impl<T> IndexMut<usize> for Fork<T> {{ fn index_mut(&mut self, _: usize) -> &mut T {{ &mut self.1 }} }}\n\
         #[device] fn bump(r: &mut u32) {{ *r += 9 }}\n#[device] fn read(r: &u32) -> u32 {{ *r }}\n{}",
        w.mark(),
        entry(format!(
            "let (mut a, mut b, mut y) = (x & 7, 20, 30); match Fork({a}, {b}) {{ mut fork => {{ {} }} }} a + b * 64 + y * 4096",
            usage.replace("PLACE", place)
        ))
    )
}
