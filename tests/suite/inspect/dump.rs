//! `TRILBY_DUMP` and `TRILBY_DUMP_DIR`. Each test runs itself again with them set.

use std::{collections::BTreeMap, fs, io};

use super::*;
use crate::harness::{NATIVE, backends};

fn dispatch_products(backend: Backend) -> Result<()> {
    let a = Accelerator::builder().backend(backend).writer(io::sink()).build()?;
    let (table, mut out) = (a.buffer(&[2.0f32, 3.0])?, a.zeros(1)?);
    a.dispatch_kernel(NDRange::new(1), products::with(&table, &mut out))?;
    a.dispatch_kernel(NDRange::new(1), products::with(&table, &mut out))?;
    assert_eq!(out.to_vec()?, [6.0]);
    Ok(())
}

#[test]
fn every_backend_prints_what_the_call_gives() -> Result<()> {
    if is_child() {
        return backends().into_iter().try_for_each(dispatch_products);
    }
    let mut levels = vec![Level::Ssa, Level::CallGraph, Level::HostAssembly];
    if cfg!(feature = "mlir") {
        levels.push(Level::Llvm);
    }
    levels.push(Level::Ptx);
    let names = levels.iter().map(Level::to_string).collect::<Vec<_>>().join(", ");
    let variables = [("TRILBY_DUMP", names.as_ref())];
    let printed = rerun("inspect::dump::every_backend_prints_what_the_call_gives", &variables);
    assert_eq!(printed.matches("// ===== products-").count(), backends().len() * levels.len());
    for level in levels {
        let section = format!(": {level} =====\n{}\n", one_product()?.code(level)?);
        assert_eq!(printed.matches(&section).count(), backends().len(), "{section}\n{printed}");
    }
    Ok(())
}

#[test]
fn no_file_overwrites_another() -> Result<()> {
    mod twin {
        use trilby::prelude::*;

        #[kernel]
        pub fn größe(data: &mut [u32]) {
            data[0] = 1;
        }
    }
    #[kernel]
    fn größe(data: &mut [u32]) {
        data[0] = 2;
    }
    let a = Accelerator::new(Backend::Cpu)?;
    let (mut data, all) = (a.zeros(64)?, NDRange::new(64));
    /// Takes a dispatch, and how the name of its file begins and ends.
    type Visit<'a> = dyn FnMut(NDRange, trilby::Call<'_>, [&str; 2]) -> Result<()> + 'a;
    let mut each_dispatch = |visit: &mut Visit<'_>| {
        visit(NDRange::new(1), größe::with(&mut data), ["größe", ""])?;
        visit(NDRange::new(1), twin::größe::with(&mut data), ["größe", ""])?;
        visit(all.local(32), reverse::with::<64>(&mut data), ["reverse", "-32x1x1"])?;
        visit(all.local(64), reverse::with::<64>(&mut data), ["reverse", "-64x1x1"])?;
        visit(all.local(64), reverse::with::<128>(&mut data), ["reverse", "-64x1x1"])?;
        visit(all.local(64), reverse::with::<128>(data.slice_mut(1..)), ["reverse", "-64x1x1-2"])
    };
    if is_child() {
        assert_error(
            each_dispatch(&mut |range, call, _| a.dispatch_kernel(range, call)),
            &["out of bounds"],
        );
        return Ok(());
    }
    let (level, extension) = (Level::Ptx, ".ptx");
    let (temporary, names) = (tempfile::tempdir().unwrap(), format!("{level},call_graph"));
    let folder = temporary.path().join("new/folder");
    let variables = [("TRILBY_DUMP", names.as_ref()), ("TRILBY_DUMP_DIR", folder.as_os_str())];
    assert!(!rerun("inspect::dump::no_file_overwrites_another", &variables).contains("====="));

    let read = |file: io::Result<fs::DirEntry>| {
        let file = file.unwrap();
        (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap())
    };
    let files: BTreeMap<_, _> = fs::read_dir(folder).unwrap().map(read).collect();
    assert_eq!(files.len(), 12, "{:?}", files.keys());
    each_dispatch(&mut |range, call, [prefix, suffix]| {
        let code = a.inspect(range, call)?.code(level)?;
        let (name, _) = files.iter().find(|(_, text)| **text == code).expect("a file has the code");
        assert!(name.starts_with(prefix) && name.ends_with(&format!("{suffix}{extension}")));
        Ok(())
    })
}

#[test]
fn bad_settings_are_errors() {
    if is_child() {
        return eprintln!("{}", dispatch_products(NATIVE).unwrap_err());
    }
    let error = |variables: &[_]| rerun("inspect::dump::bad_settings_are_errors", variables);
    let unknown = error(&[("TRILBY_DUMP", "ssa,pxt".as_ref())]);
    assert!(unknown.contains("TRILBY_DUMP: there is no level \"pxt\"; choose from op_tree"));

    let file = tempfile::NamedTempFile::new().unwrap();
    let blocked =
        error(&[("TRILBY_DUMP", "ssa".as_ref()), ("TRILBY_DUMP_DIR", file.path().as_ref())]);
    assert!(blocked.contains(&format!("TRILBY_DUMP_DIR: cannot create {:?}", file.path())));

    let impossible = error(&[("TRILBY_DUMP", "sass".as_ref()), ("PATH", file.path().as_ref())]);
    assert!(impossible.contains("TRILBY_DUMP: ") && impossible.contains("`ptxas`"), "{impossible}");
}

#[test]
fn a_compute_function_shows_itself_its_graph_and_what_is_fused() -> Result<()> {
    use crate::compute::bump;
    #[compute]
    fn twice(cc: &ComputeContext, data: &mut Buffer<u32>) -> Result<()> {
        cc.dispatch_kernel(NDRange::new(1), bump::with(1, data))?;
        cc.dispatch_kernel(NDRange::new(1), bump::with(2, data))
    }
    if is_child() {
        let run = |a: &Accelerator| a.dispatch_compute(twice::with(&mut a.zeros(1)?));
        let outcome = Accelerator::from_env().and_then(|a| run(&a).and_then(|()| run(&a)));
        outcome.unwrap_or_else(|error| eprintln!("{error}"));
        return Ok(());
    }
    let with = |backend: &str, variable, value: &str| {
        let variables =
            [("TRILBY_DUMP", "op_tree,ssa,graph"), ("TRILBY_BACKEND", backend), (variable, value)];
        let name = "inspect::dump::a_compute_function_shows_itself_its_graph_and_what_is_fused";
        rerun(name, &variables.map(|(variable, value)| (variable, value.as_ref())))
    };
    let sections = |printed: String| -> Vec<String> {
        let headings = printed.lines().filter_map(|line| line.strip_prefix("// ===== "));
        headings.map(|heading| heading.split('-').next().unwrap().into()).collect()
    };
    let fused = with("cpu", "TRILBY_FUSION", "on");
    assert!(fused.contains("\"bump + bump [1]\""), "{fused}");
    assert_eq!(sections(fused), ["twice", "twice", "graph", "fused_bump", "fused_bump"]);
    let plain = ["twice", "twice", "graph", "bump", "bump"];
    assert_eq!(sections(with("cpu", "TRILBY_FUSION", "off")), plain);
    assert_eq!(sections(with("debug:native", "TRILBY_COMPUTE", "compiled")), plain);
    for (backend, variable) in
        [("cpu", "TRILBY_FUSION"), ("cpu", "TRILBY_REPLAY"), ("debug:native", "TRILBY_COMPUTE")]
    {
        let printed = with(backend, variable, "2");
        assert!(printed.contains(&format!("{variable}: there is no choice \"2\"")), "{printed}");
    }
    Ok(())
}
