// The tests of the cases' `iterators.rs` that need internals, or one built-in backend.

use trilby::Stage;

#[test]
fn a_chain_is_one_loop_with_no_check_and_no_memory() -> trilby::Result<()> {
    #[kernel]
    fn dot(a: &[f32], b: &[f32], out: &mut [f32]) {
        out[0] = a.iter().zip(b).map(|(x, y)| x * y).sum();
    }
    let text = format!("{:#}", dot::model()?.lower_to(Stage::MappedPointers)?);
    let count = |op: &str| text.matches(&format!(" {op} ")).count();
    assert_eq!(["branch", "read", "check", "variable"].map(count), [2, 2, 1, 0], "{text}");
    Ok(())
}

#[test]
fn steps_and_arrays_by_value_are_plain_loops_too() -> trilby::Result<()> {
    #[kernel]
    fn stepped(a: &[f32], out: &mut [f32]) {
        out[0] = a.iter().step_by(3).sum();
    }
    #[kernel]
    fn by_value(a: [f32; 100], out: &mut [f32]) {
        out[0] = a.into_iter().sum();
    }
    for (model, expected) in [(stepped::model()?, [1, 0, 0]), (by_value::model()?, [1, 0, 0])] {
        let text = format!("{:#}", model.lower_to(Stage::MappedPointers)?);
        let count = |op: &str| text.matches(op).count();
        assert_eq!([" check ", " min ", "variable !"].map(count), expected, "{text}");
    }
    Ok(())
}
