//! What the call graph tells of small op trees. The passes' own tests are in `filetests`.

use expect_test::expect;
use trilby_ir::{Staged, stage::OpTree};
use trilby_lowering::{Access, CallGraph, lower, to_ssa};

fn tree(functions: &str) -> Staged<OpTree> {
    Staged::verify(format!("trilby_ir 1\nstage op_tree\n{functions}").parse().unwrap()).unwrap()
}

#[test]
fn the_call_graph_tells_features_and_accesses_through_helpers() {
    let tree = tree(
        "device @move(%from: &[u8], %to: &[u8]) {
            %i = local_id x : u64
            %source = index %from, %i : &u8
            %target = index %to, %i : &u8
            %byte = load %source : u8
            store %target, %byte
            barrier
            return
        }
        kernel @k(%a: &[u8], %b: &[u8], %c: &[u8], %unused: &[u8]) {
            call @move %a, %b
            call @move %b, %c
            return
        }",
    );
    let graph = CallGraph::new(&tree).unwrap();
    let features = graph.features();
    assert!(
        features.barriers
            && features.group_ids
            && !features.warps
            && features.group_memory.is_none()
    );
    let expected = [(true, false), (true, true), (false, true), (false, false)]
        .map(|(reads, writes)| Access { reads, writes, atomically: false });
    assert_eq!(Access::of_each(&to_ssa(&lower(&tree).unwrap())), expected);
}

#[test]
fn recursion_is_refused() {
    let tree = tree(
        "device @a() {\ncall @b\nreturn\n}\ndevice @b() {\ncall @a\nreturn\n}\nkernel @k() {\ncall @a\nreturn\n}",
    );
    expect!["<text>:8:1: `a` is recursive, which device code cannot be; write it as a loop"]
        .assert_eq(&lower(&tree).unwrap_err().to_string());
}
