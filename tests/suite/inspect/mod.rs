//! A kernel's code at each level, and its report. None of this needs a GPU or the sources.

mod dump;
#[cfg(feature = "mlir")]
mod gpu_code;
mod spans;

use trilby::{Level, Model, Result, Stage, prelude::*};

use crate::child::{is_child, rerun};
use crate::harness::assert_error;

const PICK_LINE: u32 = line!() + 3;
#[device]
fn pick(table: &[f32], i: usize) -> f32 {
    table[i]
}

const PAIR_LINE: u32 = line!() + 3;
#[device]
fn pair(table: &[f32], i: usize) -> f32 {
    pick(table, i) * pick(table, i + 1)
}

const PRODUCTS_LINE: u32 = line!() + 4;
#[kernel]
fn products(kc: &KernelContext, table: &[f32], out: &mut [f32]) {
    let i = kc.global_id().x;
    out[i] = pair(table, i * 2);
}

#[kernel]
fn reverse<const N: usize>(kc: &KernelContext, data: &mut [u32]) {
    let (tile, i) = (kc.shared::<[u32; N]>(), kc.local_id().x);
    tile[i] = data[kc.global_id().x];
    kc.barrier();
    data[kc.global_id().x] = tile[kc.group_size().x - 1 - i];
}

/// The dispatch of `products` over a table of two.
fn one_product() -> Result<trilby::Inspection> {
    let a = Accelerator::new(Backend::Cpu)?;
    a.inspect(NDRange::new(1), products::with(&a.zeros(2)?, &mut a.zeros(1)?))
}

#[test]
fn the_stages_are_the_models_own() -> Result<()> {
    let stages = [
        (Level::OpTree, Stage::OpTree),
        (Level::Lowered, Stage::Lowered),
        (Level::Ssa, Stage::Ssa),
        (Level::MappedPointers, Stage::MappedPointers),
    ];
    for model in [products::model()?, reverse::model::<64>()?, pair::model()?] {
        for (level, stage) in stages {
            assert_eq!(model.code(level)?.parse::<Model>()?, model.lower_to(stage)?);
            assert_eq!(level.to_string().parse::<Level>()?, level);
        }
    }
    Ok(())
}

#[test]
fn the_call_graph_has_an_edge_for_each_call() -> Result<()> {
    let dot = products::model()?.code(Level::CallGraph)?;
    let expected = format!(
        r#"digraph {{
    0 [ label = "pick" ]
    1 [ label = "pair" ]
    2 [ label = "products" ]
    1 -> 0 [ label = "line {PAIR_LINE}" ]
    1 -> 0 [ label = "line {PAIR_LINE}" ]
    2 -> 1 [ label = "line {PRODUCTS_LINE}" ]
}}
"#
    );
    assert_eq!(dot, expected);
    Ok(())
}

#[test]
fn a_dispatch_shows_its_own_variant() -> Result<()> {
    let (general, own) =
        (products::model()?.code(Level::HostAssembly)?, one_product()?.code(Level::HostAssembly)?);
    assert!(own.contains("mul") && own.lines().count() < general.lines().count(), "{own}");
    assert_eq!(one_product()?.report()?.bounds_checks, []);
    Ok(())
}

#[test]
fn the_report_counts_checks_by_line() -> Result<()> {
    let lines = |model: Model| -> Result<Vec<_>> {
        let report = model.inspect().local(64).report()?;
        assert!(report.bounds_checks.iter().all(|line| line.file == file!()));
        Ok(report.bounds_checks.iter().map(|line| (line.line, line.checks)).collect())
    };
    assert_eq!(lines(products::model()?)?, [(PICK_LINE, 2), (PRODUCTS_LINE, 1)]);

    const LINE: u32 = line!() + 6;
    #[kernel]
    fn mostly_known(kc: &KernelContext, divisor: u32, out: &mut [u32]) {
        let known = [divisor, 7];
        // The local id along y is 0 in a group of one row, which only the launch entry knows.
        let value = known[kc.local_id().y] / known[0];
        out[kc.global_id().x] = value;
        out[kc.global_id().x] += 1;
    }
    assert_eq!(lines(mostly_known::model()?)?, [(LINE, 1)]);

    let text = reverse::model::<64>()?.inspect().local(64).code(Level::Report)?;
    assert!(text.contains("group memory   256 bytes\nbounds checks  1\n"), "{text}");
    Ok(())
}

#[test]
fn device_functions_of_every_shape_keep_their_code() -> Result<()> {
    #[derive(Clone, Copy, DeviceType)]
    struct Window<'a> {
        data: &'a [f32],
        scale: f32,
    }
    #[device]
    fn generic<T: Float, const N: usize>(x: [T; N]) -> T {
        x[0] / x[N - 1]
    }
    #[device]
    fn in_place(x: &mut f32, by: f32) {
        *x /= by;
    }
    #[device]
    fn aggregate((a, b): (f32, f32)) -> Option<[f32; 2]> {
        if b == 0.0 { None } else { Some([a / b, b]) }
    }
    #[device]
    fn borrowed(window: &Window<'_>, i: usize) -> f32 {
        window.data[i] / window.scale
    }
    #[device]
    fn reference<'a>(rows: &[&'a [f32]], x: f32, y: f32) -> &'a [f32] {
        rows[(x / y) as usize]
    }
    #[device]
    unsafe fn with_context(kc: &KernelContext, x: f32) -> f32 {
        kc.shuffle_xor(x, 1) / x
    }
    #[device]
    fn hopeless(x: f32, y: f32) -> ! {
        assert!(x / y > 0.0);
        unreachable!()
    }
    let models = [
        hopeless::model()?,
        generic::model::<f32, 3>()?,
        in_place::model()?,
        aggregate::model()?,
        borrowed::model()?,
        reference::model()?,
        with_context::model()?,
    ];
    let mut levels = vec![Level::Ssa, Level::MappedPointers, Level::HostAssembly];
    if cfg!(feature = "mlir") {
        levels.extend([Level::Mlir, Level::UnoptimisedLlvm, Level::Llvm]);
    }
    levels.push(Level::Ptx);
    for model in models {
        for &level in &levels {
            let code = model.inspect().local(32).code(level)?;
            assert!(code.contains("div"), "`{}` as {level}:\n{code}", model.name());
        }
    }
    assert!(generic::model::<f64, 2>()?.to_string().contains("[f64; 2]"));
    Ok(())
}

#[test]
fn what_cannot_be_shown_says_why() -> Result<()> {
    #[device]
    fn sum(range: std::ops::RangeToInclusive<u32>) -> u32 {
        range.end
    }
    assert_error(sum::model(), &[file!(), "RangeToInclusive<u32>", "`DeviceType`"]);
    assert_error("asm".parse::<Level>(), &["no level \"asm\"", "host_assembly"]);

    let model = reverse::model::<64>()?;
    for level in [Level::HostAssembly, Level::Ptx, Level::Report] {
        assert_error(model.code(level), &["`reverse`", "barriers", ".local("]);
        assert_error(model.inspect().local([64, 64]).code(level), &["1 to 1024"]);
        assert_error(model.lower_to(Stage::Ssa)?.code(level), &["its op tree"]);
    }
    assert_error(model.lower_to(Stage::Ssa)?.code(Level::Lowered), &["cannot go back"]);
    let unknown = model.inspect().local(64).architecture("gfx90a");
    assert_error(unknown.code(Level::Ptx), &["no architecture \"gfx90a\"", "sm_90"]);
    Ok(())
}

#[cfg(not(feature = "mlir"))]
#[test]
fn gpu_levels_name_the_missing_feature() -> Result<()> {
    for level in [Level::Mlir, Level::UnoptimisedLlvm, Level::Llvm] {
        assert_error(products::model()?.code(level), &["feature `mlir`"]);
    }
    let report = products::model()?.inspect().report()?;
    assert!(!report.to_string().contains("`mlir`"), "a report needs only PTX:\n{report}");
    Ok(())
}
