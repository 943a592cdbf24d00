//! Chains of iterators whose closures count their calls, which the standard library's specialisations decide.

use crate::{Writer, entry};

const SOURCES: &[&str] = &[
    "(0..n)",
    "(1..=n)",
    "(0u32..)",
    "data[..n as usize].iter().copied()",
    "data.into_iter()",
    "(0..n as u128).map(|v| v as u32)",
    "data.chunks(2).map(|c| c[0])",
];
const ADAPTORS: &[&str] = &[
    ".rev()",
    ".skip(2)",
    ".take(3)",
    ".step_by(2)",
    ".filter(|v| v % 3 != 1)",
    ".enumerate().map(|(i, v)| i as u32 + v)",
];

pub fn scene(w: &mut Writer) -> String {
    let mut chain = format!(
        "{}.zip({}).map(|(a, b)| a * 5 + b)",
        side(w, "first", true),
        side(w, "second", false)
    );
    if w.one_in(3) {
        let adaptor = w.pick(ADAPTORS);
        // The manual lists this among the chains that are refused.
        w.may_be_refused |= adaptor == ".rev()" && chain.contains(".skip(");
        chain += adaptor;
    }
    if w.one_in(5) {
        chain += ".zip(0..m).map(|(a, b)| a + b)";
    }
    let consumer = w.pick(&[
        "for v in CHAIN { total += v }",
        "CHAIN.for_each(|v| total += v);",
        "total = CHAIN.sum();",
        "total = CHAIN.count() as u32;",
        "total = CHAIN.max().unwrap_or(0);",
        "total = CHAIN.any(|v| v > 40) as u32;",
        "let mut all = CHAIN; while let Some(v) = all.next() { total += v }",
    ]);
    entry(format!(
        "let (n, m, data) = (x % 7, x % 5, [3, 1, 4, 1, 5, 9]); let (mut first, mut second, mut total) = (0, 0, 0); {} \
         total * 1024 + first * 32 + second",
        consumer.replace("CHAIN", &chain)
    ))
}

/// A chain that counts in `counter`.
fn side(w: &mut Writer, counter: &str, may_be_endless: bool) -> String {
    let source = w.pick(SOURCES);
    let mut chain = match may_be_endless {
        true => source.to_string(),
        false => source.replace("0u32..", "0..n").replace("..n", "..m").replace("=n", "=m"),
    };
    let mut steps = vec![format!(".map(|v| {{ {counter} += 1; v }})")];
    steps.extend((0..w.rng.u8(..3)).map(|_| w.pick(ADAPTORS).to_string()));
    w.rng.shuffle(&mut steps);
    chain.extend(steps);
    chain
}
