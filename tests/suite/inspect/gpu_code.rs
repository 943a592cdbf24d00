//! The levels from MLIR to SASS, and their line tables.

use std::{fs, process::Command};

use trilby::{Inspection, Level, Model, Result, prelude::*};

use super::*;
use crate::harness::gpu;

fn on_hopper(model: Model) -> Inspection {
    model.inspect().architecture("sm_90").local(64)
}

/// The SASS, or `None` after checking the error if the tools are not installed.
fn sass(inspection: &Inspection) -> Option<String> {
    let sass = inspection.code(Level::Sass);
    if installed("ptxas") && installed("nvdisasm") {
        return Some(sass.unwrap());
    }
    assert_error(sass, &["is not on the PATH"]);
    None
}

fn installed(tool: &str) -> bool {
    let is_installed = Command::new(tool).arg("--version").output().is_ok();
    assert!(is_installed || std::env::var_os("REQUIRE_PTXAS").is_none(), "`{tool}` is missing");
    if !is_installed {
        crate::harness::skip(&format!("with `{tool}`"), "it is not on the PATH");
    }
    is_installed
}

/// LLVM pairs the products and sums of a thread's work-items, and the harness checks what becomes of them.
#[test]
fn paired_products_stay_apart_from_their_sums() {
    #[kernel]
    fn decay(kc: &KernelContext, a: &[f32], y: &[f32], out: &mut [f32]) {
        let (i, mut sum) = (kc.global_id().x, 0.0);
        for k in 0..a.len() {
            sum = sum * 0.9 + a[k] * y[i];
        }
        out[i] = sum;
    }
    for architecture in ["sm_100", "sm_103", "sm_110", "sm_120", "sm_121"] {
        let ptx = crate::harness::ptx_for(architecture, |a| {
            let (weights, y, mut out) = (a.zeros(100)?, a.zeros(1 << 22)?, a.zeros(1 << 22)?);
            a.dispatch_kernel(NDRange::new(1 << 22), decay::with(&weights, &y, &mut out))
        });
        let pairs = architecture == "sm_100"
            && crate::harness::gpu_generators()[0] == trilby::CodeGenerator::Llvm;
        assert!(!pairs || ptx.contains("add.rn.f32x2"), "{ptx}");
        assert!(!ptx.contains("mul.rn.f32x2"), "{ptx}");
    }
}

#[test]
fn each_level_is_in_its_own_language() -> Result<()> {
    let kernel = on_hopper(products::model()?);
    let mlir = kernel.code(Level::Mlir)?;
    assert!(mlir.contains("gpu.func @trilby_products") && mlir.contains("arith.mulf"), "{mlir}");

    let (before, after) = (kernel.code(Level::UnoptimisedLlvm)?, kernel.code(Level::Llvm)?);
    for (level, module) in [(Level::UnoptimisedLlvm, &before), (Level::Llvm, &after)] {
        assert!(
            module.contains("target triple = \"nvptx64") && module.contains("fmul"),
            "{module}"
        );
        let entry = kernel.clone().entry_only().code(level)?;
        assert!(entry.contains("define ptx_kernel void @trilby_products("), "{entry}");
        assert!(!entry.contains("target triple") && entry.ends_with("}\n"), "{entry}");
    }
    // LLVM turns the multiplication by 2 into a shift.
    assert!(!before.contains(" shl ") && after.contains(" shl "), "{before}\n{after}");

    let ptx = kernel.code(Level::Ptx)?;
    assert!(ptx.contains(".target sm_90") && ptx.contains("mul.rn.f32"), "{ptx}");
    assert!(sass(&kernel).is_none_or(|sass| sass.contains("sm_90") && sass.contains("FMUL")));
    Ok(())
}

#[test]
fn the_options_reach_the_code() -> Result<()> {
    let kernel = reverse::model::<256>()?.inspect().local([32, 4]);
    let ptx = kernel.clone().architecture("sm_75").code(Level::Ptx)?;
    assert!(ptx.contains(".target sm_75") && ptx.contains("ntid 32, 4, 1"), "{ptx}");
    if gpu().is_none() {
        assert!(kernel.code(Level::Ptx)?.contains(".target sm_80"));
    }
    Ok(())
}

#[test]
fn missing_tools_are_named() -> Result<()> {
    if !is_child() {
        let empty = tempfile::tempdir().unwrap();
        rerun("inspect::gpu_code::missing_tools_are_named", &[("PATH", empty.path().as_os_str())]);
        return Ok(());
    }
    let kernel = on_hopper(reverse::model::<64>()?);
    assert_error(kernel.code(Level::Sass), &["`ptxas` is not on the PATH", "CUDA toolkit"]);
    let report = kernel.report()?;
    assert_eq!((report.resources, report.group_memory), (None, 256));
    assert!(report.to_string().contains("unknown: `ptxas`"), "{report}");
    Ok(())
}

#[test]
fn the_report_has_the_assemblers_figures() -> Result<()> {
    /// Keeps 80 values alive across a barrier, and a group of 1024 has 64 registers for each.
    #[kernel]
    fn greedy(kc: &KernelContext, data: &mut [[f32; 40]], more: &mut [[f32; 40]]) {
        let i = kc.global_id().x;
        let (a, b) = (data[i], more[i]);
        kc.barrier();
        data[i] = b;
        more[i] = a;
    }
    let figures = |local| on_hopper(greedy::model()?).local(local).report().map(|r| r.resources);
    let (roomy, tight) = (figures(64)?, figures(1024)?);
    assert_eq!(roomy.is_some(), installed("ptxas"));
    if let (Some(roomy), Some(tight)) = (roomy, tight) {
        assert!(roomy.registers > 80 && roomy.spill_store_bytes == 0, "{roomy:?}");
        assert!(tight.registers <= 64 && tight.stack_bytes >= 64, "{tight:?}");
        assert!(tight.spill_store_bytes >= 64 && tight.spill_load_bytes >= 64, "{tight:?}");
    }
    // The larger one is too large to declare in PTX, so a launch gives it.
    assert_eq!(on_hopper(reverse::model::<1024>()?).report()?.group_memory, 4 << 10);
    assert_eq!(on_hopper(reverse::model::<16384>()?).report()?.group_memory, 64 << 10);
    Ok(())
}

#[test]
fn a_load_names_its_line_and_the_calls_that_led_there() -> Result<()> {
    let kernel = on_hopper(products::model()?);
    let ptx = kernel.code(Level::Ptx)?;
    assert!(ptx.contains(&format!(".file\t1 \"{}\"", file_of_kernels())), "{ptx}");
    let before_load = &ptx[..ptx.find("ld.global.nc").unwrap()];
    let place = before_load.lines().rfind(|line| line.contains(".loc\t")).unwrap();
    assert!(place.contains(&format!(".loc\t1 {PICK_LINE} ")), "{ptx}");
    assert!(place.contains(&format!("inlined_at 1 {PAIR_LINE} ")), "{ptx}");
    let label = place.split("function_name ").nth(1).unwrap().split(',').next().unwrap();
    assert!(ptx.contains(&format!("{label}:\n\t.b8 112,105,99,107,0 // pick")), "{ptx}");

    if let Some(sass) = sass(&kernel) {
        let file = file_of_kernels();
        for (inner, outer) in [(PICK_LINE, PAIR_LINE), (PAIR_LINE, PRODUCTS_LINE)] {
            let link = format!("line {inner} inlined at \"{file}\", line {outer}\n");
            assert!(sass.contains(&link), "{sass}");
        }
    }
    Ok(())
}

fn file_of_kernels() -> String {
    file!().replace("gpu_code", "mod")
}

#[test]
fn any_path_fits_in_a_line_table() -> Result<()> {
    let text = products::model()?.to_string();
    let paths = [
        (r#""src/\"quoted\" #7.rs""#, "src/%22quoted%22 #7.rs"),
        (r#""C:\\src\\main.rs""#, "C:/src/main.rs"),
        (r#""größe/核\n\u0000.rs""#, "gr%C3%B6%C3%9Fe/%E6%A0%B8%0A%00.rs"),
    ];
    for (path, spelled) in paths {
        let renamed =
            text.replace(&format!("{:?}", file_of_kernels()), path).replace("@pick", "@wähle");
        let kernel = on_hopper(renamed.parse()?);
        let ptx = kernel.code(Level::Ptx)?;
        assert!(ptx.is_ascii() && ptx.contains(&format!(".file\t1 \"{spelled}\"")), "{ptx}");
        assert!(sass(&kernel).is_none_or(|sass| sass.contains(spelled)));
    }
    Ok(())
}

#[test]
fn line_tables_leave_the_machine_code_alone() -> Result<()> {
    #[device]
    fn curve(x: f64) -> f64 {
        x.sin() * x.exp()
    }
    let instructions = |sass: &str| -> Vec<String> {
        sass.lines().filter(|line| line.trim().starts_with("/*")).map(String::from).collect()
    };
    for model in [products::model()?, reverse::model::<64>()?, curve::model()?] {
        let kernel = on_hopper(model);
        let Some(with_tables) = sass(&kernel) else { continue };
        let ptx = kernel.code(Level::Ptx)?;
        let code = ptx[..ptx.find("\t.file").unwrap()].split_inclusive('\n');
        let bare: String = code.filter(|line| !line.starts_with("\t.loc\t")).collect();
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("bare.ptx"), bare).unwrap();
        let run = |tool, arguments: &[&str]| {
            Command::new(tool).args(arguments).current_dir(&folder).output().unwrap().stdout
        };
        run("ptxas", &["-arch=sm_90", "bare.ptx", "-o", "bare.cubin"]);
        let without =
            instructions(&String::from_utf8(run("nvdisasm", &["-c", "bare.cubin"])).unwrap());
        assert!(without.len() > 20);
        assert_eq!(instructions(&with_tables), without);
    }
    Ok(())
}
