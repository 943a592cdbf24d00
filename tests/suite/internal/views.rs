// The tests of the cases' `views.rs` that need internals, or one built-in backend.

use trilby::Level;

#[test]
fn a_plain_view_costs_no_checks_and_no_gathers() -> Result<()> {
    let a = Accelerator::new(Backend::Cpu)?;
    let (from, mut to) = (a.zeros(100 * 256)?, a.zeros(64 * 128)?);
    let window = from.view([100, 256]).window([3, 16], [64, 128]);
    let code = a.inspect(over([64, 128]), copy::with(window, to.view_mut([64, 128])))?;
    let lanes = code.code(Level::Lanes)?;
    assert_eq!(code.report()?.bounds_checks, []);
    assert!(
        lanes.contains(": u32x") && !lanes.contains("gather") && !lanes.contains("scatter"),
        "{lanes}"
    );
    Ok(())
}
