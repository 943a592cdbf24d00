//! The text form and the verifier.

use expect_test::{Expect, expect};
use trilby_ir::Module;

const VERSION_1: &str = include_str!("version-1.trilby");

fn read(text: &str) -> Result<Module, String> {
    Module::read(text).map_err(|error| error.to_string())
}

/// Checks the error of a kernel with this body, whose lines are separated by `|`.
fn check(stage: &str, body: &str, expected: Expect) {
    let text = format!(
        "trilby_ir 1\nstage {stage}\nkernel @k(%a: u32, %c: bool) {{\n{}\n}}",
        body.replace('|', "\n")
    );
    expected.assert_eq(&read(&text).expect_err("it is invalid"));
}

#[test]
fn a_stored_file_opens_whole() {
    for stored in [
        VERSION_1,
        include_str!("version-1-host.trilby"),
        include_str!("version-1-tensors.trilby"),
        include_str!("version-1-vectors.trilby"),
    ] {
        assert_eq!(read(stored).unwrap().to_string(), stored);
    }
}

#[test]
fn an_exchange_names_its_failure_ordering_unless_that_follows_from_the_other() {
    use trilby_ir::{AtomicOp::CompareExchange, OpKind, Ordering::*};
    for (orderings, failure, success) in [
        ("acq_rel", Acquire, AcqRel),
        ("release", Relaxed, Release),
        ("acquire else relaxed", Relaxed, Acquire),
    ] {
        let line = format!("atomic compare_exchange {orderings} %p, %a, %a : u32");
        let text = format!(
            "trilby_ir 1\nstage op_tree\nkernel @k(%a: u32) {{\n%p = shared u32 : &u32\n%old = {line}\nreturn\n}}"
        );
        let module = read(&text).unwrap();
        let kernel = module.entry();
        assert_eq!(
            kernel[kernel.all_ops()[1]].kind,
            OpKind::Atomic(CompareExchange(failure), success)
        );
        assert!(module.to_string().contains(&line));
    }
}

#[test]
fn line_endings_marks_tabs_and_comments_do_not_matter() {
    let edited = format!(
        "\u{feff}// A comment.\n\n{}",
        VERSION_1.trim_end().replace('\n', " // why\r\n").replace("    ", "\t")
    );
    assert_eq!(read(&edited), read(VERSION_1));
}

#[test]
fn a_string_takes_the_escapes_of_json() {
    let with = |string: &str| read(&VERSION_1.replace(r#""a\nb""#, string));
    let printed = with(r#""\"\\\/\b\f\n\r\t\u001F\u00e9\ud83c\udfa9""#).unwrap().to_string();
    assert!(printed.contains(r#" "\"\\/\b\f\n\r\t\u001fé🎩" "#), "{printed}");
    for wrong in [r#""\x41""#, r#""\u12""#, r#""\ud83c""#, "bare"] {
        assert!(with(wrong).unwrap_err().contains("expected a string in double quotes"), "{wrong}");
    }
}

#[test]
fn an_error_has_its_place_in_the_text_whatever_the_ops_location() {
    let invalid = VERSION_1.replace("eq %x, %0 : bool", "eq %x, %0 : u8").replace('\n', "\r\n");
    expect![
        "line 8, column 5: in `sign` at stage op_tree: `eq` cannot take (i128, i128) and give (u8)"
    ]
    .assert_eq(&read(&invalid).unwrap_err());
    assert_eq!(read("\u{feff}trilby_ir 2"), read("trilby_ir 2"));
}

#[test]
fn syntax_errors_say_where() {
    expect!["line 1, column 11: this release reads format version 1, not 2"]
        .assert_eq(&read("trilby_ir 2\n").unwrap_err());
    check("ssa", "%b = frob %a : u32", expect!["line 4, column 6: expected an op, found `frob`"]);
    check(
        "ssa",
        "%b = const 256 : u8|return",
        expect!["line 4, column 12: expected a `u8`, found `256`"],
    );
    check("ssa", "%a = not %a : u32|return", expect!["line 4, column 1: `%a` is defined twice"]);
    check("ssa", "jump ^7", expect!["line 4, column 6: `^7` is never defined"]);
    check(
        "ssa",
        &format!("%b = undefined : {}u8", "&".repeat(999)),
        expect!["line 4, column 275: a type may nest at most 256 deep"],
    );
}

#[test]
fn the_verifier_knows_types_scopes_and_stages() {
    check(
        "ssa",
        "%b = add %a, %c : u32|return",
        expect![
            "line 4, column 1: in `k` at stage ssa: `add` cannot take (u32, bool) and give (u32)"
        ],
    );
    check(
        "ssa",
        "%b = not %a : u32",
        expect!["line 3, column 1: in `k` at stage ssa: a basic block needs a terminator"],
    );
    check(
        "ssa",
        "branch %c, ^1, ^2|^1:|%b = not %a : u32|jump ^2|^2:|%d = not %b : u32|return",
        expect![
            "line 9, column 1: in `k` at stage ssa: `not` uses a value whose definition does not dominate it"
        ],
    );
    check(
        "ssa",
        "jump ^1(%c)|^1(%b: u32):|return",
        expect![
            "line 4, column 1: in `k` at stage ssa: a target's arguments must match its block's parameters"
        ],
    );
    check(
        "op_tree",
        "if %c {|%b = not %a : u32|}|%d = not %b : u32|return",
        expect![
            "line 7, column 1: in `k` at stage op_tree: `not` uses a value whose definition does not dominate it"
        ],
    );
    check(
        "op_tree",
        "scope as ^1 {|continue ^1|}|return",
        expect![
            "line 5, column 1: in `k` at stage op_tree: the label must name a loop around the op, or a scope for `break`"
        ],
    );
    check(
        "lowered",
        "loop as ^1 {|}|return",
        expect!["line 4, column 1: in `k` at stage lowered: this stage has no `loop` op"],
    );
    check(
        "lowered",
        "jump ^1(%a)|^1(%b: u32):|return",
        expect!["line 3, column 1: in `k` at stage lowered: block parameters begin with SSA"],
    );
    check(
        "mapped_pointers",
        "%b = div %a, %a : u32|return",
        expect![
            "line 4, column 1: in `k` at stage mapped_pointers: `div` cannot take (u32, u32) and give (u32)"
        ],
    );
    check(
        "mapped_pointers",
        "%b = variable u32 : &u32|return",
        expect!["line 4, column 1: in `k` at stage mapped_pointers: no value can be a `&u32` here"],
    );
}

#[test]
fn vectors_need_mapped_pointers_and_lanes_that_match() {
    let two = "%v = splat %a : u32x2";
    check(
        "ssa",
        &format!("{two}|return"),
        expect!["line 4, column 1: in `k` at stage ssa: this stage has no `splat` op"],
    );
    let mapped =
        |ops: &str, expected| check("mapped_pointers", &format!("{two}|{ops}|return"), expected);
    mapped(
        "%w = lanes [1, 2, 3] : u32x3",
        expect![
            "line 5, column 1: in `k` at stage mapped_pointers: a vector's lanes number a power of two, from 2 to 256"
        ],
    );
    mapped(
        "%w = lanes [1, 2, 3] : u32x4",
        expect![
            "line 5, column 1: in `k` at stage mapped_pointers: `lanes` cannot take () and give (u32x4)"
        ],
    );
    mapped(
        "%w = lanes [1, 256] : u8x2",
        expect!["line 5, column 16: expected a `u8`, found `256`"],
    );
    mapped(
        "%w = permute [0, 4] %v, %v : u32x2",
        expect![
            "line 5, column 1: in `k` at stage mapped_pointers: `permute` cannot take (u32x2, u32x2) and give (u32x2)"
        ],
    );
    mapped(
        "%w = add %v, %a : u32x2",
        expect![
            "line 5, column 1: in `k` at stage mapped_pointers: `add` cannot take (u32x2, u32) and give (u32x2)"
        ],
    );
    mapped(
        "%w = lt %v, %v : boolx4",
        expect![
            "line 5, column 1: in `k` at stage mapped_pointers: `lt` cannot take (u32x2, u32x2) and give (boolx4)"
        ],
    );
    mapped(
        "%w = div %v, %v : u32x2",
        expect![
            "line 5, column 1: in `k` at stage mapped_pointers: `div` cannot take (u32x2, u32x2) and give (u32x2)"
        ],
    );
    mapped(
        "%p = variable u32x2 : ptr<private>|write align 4 %p, %v, %v",
        expect![
            "line 6, column 1: in `k` at stage mapped_pointers: `write` cannot take (ptr<private>, u32x2, u32x2) and give ()"
        ],
    );
}
