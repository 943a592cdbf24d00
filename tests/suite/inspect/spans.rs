//! The `tracing` spans. Each test runs alone in a process, since `tracing` keeps global state.

use std::{
    fmt::Debug,
    sync::{Arc, Mutex},
};

use tracing::{Event, Subscriber, field::Field, span};
use tracing_subscriber::{Layer, layer::Context, prelude::*};

use super::*;
use crate::remote::Remote;

/// Keeps each span and event as one string: its name, then its fields.
#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<String>>>);

impl<S: Subscriber> Layer<S> for Collector {
    fn on_new_span(&self, span: &span::Attributes<'_>, _: &span::Id, _: Context<'_, S>) {
        let mut text = span.metadata().name().to_string();
        span.record(&mut |field: &Field, value: &dyn Debug| text += &format!(" {field}={value:?}"));
        self.0.lock().unwrap().push(text);
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut text = "event".to_string();
        event
            .record(&mut |field: &Field, value: &dyn Debug| text += &format!(" {field}={value:?}"));
        self.0.lock().unwrap().push(text);
    }
}

fn collect(body: impl FnOnce() -> Result<()>) -> Result<Vec<String>> {
    let collector = Collector::default();
    tracing::subscriber::with_default(
        tracing_subscriber::registry().with(collector.clone()),
        body,
    )?;
    Ok(std::mem::take(&mut collector.0.lock().unwrap()))
}

#[test]
fn a_first_dispatch_shows_each_step_and_a_second_only_its_launch() -> Result<()> {
    if !is_child() {
        let name = "inspect::spans::a_first_dispatch_shows_each_step_and_a_second_only_its_launch";
        rerun(name, &[("TRILBY_CACHE_DIR", "off".as_ref())]);
        return Ok(());
    }
    for backend in crate::harness::compiled() {
        let a = Accelerator::builder().backend(backend).background(false).build()?;
        let (table, mut out) = (a.zeros(2)?, a.zeros(1)?);
        let mut dispatch =
            || collect(|| a.dispatch_kernel(NDRange::new(1), products::with(&table, &mut out)));
        let (first, second) = (dispatch()?, dispatch()?);

        let passes = |names: &str| -> Vec<_> {
            names.split(' ').map(|name| format!("pass name={name:?}")).collect()
        };
        let step = |name| vec![format!("{name} kernel=\"products\"")];
        let own = match backend {
            Backend::Cpu if cfg!(feature = "mlir") => {
                "spmd item_loop faults to_mlir mlir_to_llvm llvm"
            }
            Backend::Cpu => "spmd item_loop faults pointers cranelift",
            _ if crate::harness::gpu_generators()[0] == trilby::CodeGenerator::Ptx => {
                "grid faults pointers to_ptx driver"
            }
            _ => "grid faults pointers to_mlir mlir_to_llvm llvm driver",
        };
        let common = passes("inline copies polls flatten simplify_cfg mem2reg fold cse dce");
        let compile = vec![step("compile")[0].clone() + " reason=\"a variant for these sizes\""];
        let mut rest = first.iter();
        for span in [step("reflect"), common, compile, passes(own), step("launch")].concat() {
            assert!(rest.any(|seen| *seen == span), "no {span} in its place in {first:#?}");
        }
        assert_eq!(second, step("launch"));

        if backend != Backend::Cpu {
            let shown = format!("ptx={:?}", one_product()?.code(Level::Ptx)?);
            assert!(first.iter().any(|event| event.contains(&shown)), "the driver got other PTX");
        }
    }
    Ok(())
}

#[test]
fn the_cpus_first_code_has_no_lanes_and_no_llvm() -> Result<()> {
    if !is_child() {
        rerun("inspect::spans::the_cpus_first_code_has_no_lanes_and_no_llvm", &[]);
        return Ok(());
    }
    let a = Accelerator::builder().backend(Backend::Cpu).background(true).build()?;
    let (table, mut out) = (a.zeros(2)?, a.zeros(1)?);
    let spans = collect(|| a.dispatch_kernel(NDRange::new(1), products::with(&table, &mut out)))?;
    let ran =
        ["cranelift", "spmd", "llvm"].map(|name| spans.contains(&format!("pass name={name:?}")));
    assert_eq!(ran, [true, false, false], "{spans:#?}");
    Ok(())
}

#[test]
fn a_copy_gives_its_reason() -> Result<()> {
    #[kernel]
    fn peek(from: &[f32], to: &mut [f32]) {
        to[0] = from[0];
    }
    if !is_child() {
        rerun("inspect::spans::a_copy_gives_its_reason", &[]);
        return Ok(());
    }
    let a = Remote::accelerator(|kernel| kernel == "products")?;
    let (mut table, mut out) = (a.buffer(&[1.0f32; 16])?, a.buffer(&[1.0f32; 8])?);
    let mut spans = collect(|| {
        a.dispatch_kernel(NDRange::new(8), products::with(&table, &mut out))?;
        out.get(0)?;
        out.slice_mut(1..3).write()?.fill(0.0);
        a.dispatch_kernel(NDRange::new(1), peek::with(&out, &mut table))
    })?;
    spans.retain(|span| span.starts_with("copy"));
    let expected = [
        r#"copy to="device" bytes=64 reason="a kernel reads it""#,
        r#"copy to="device" bytes=32 reason="a kernel may change part of it""#,
        r#"copy to="host" bytes=4 reason="the host reads it""#,
        r#"copy to="host" bytes=8 reason="the host may change part of it""#,
        r#"copy to="host" bytes=20 reason="a kernel reads it""#,
    ];
    assert_eq!(spans, expected);
    Ok(())
}

#[test]
fn the_trace_says_why_neighbours_did_or_did_not_fuse() -> Result<()> {
    use crate::compute::{affine, bump, gather};
    #[kernel(fast_math)]
    fn loose(data: &[u32]) {
        _ = data;
    }
    #[kernel]
    fn talk() {
        print!("");
    }
    if !is_child() {
        rerun("inspect::spans::the_trace_says_why_neighbours_did_or_did_not_fuse", &[]);
        return Ok(());
    }
    let a = Accelerator::new(Backend::Cpu)?;
    let [mut x, mut y, mut z] = [(); 3].map(|()| a.zeros(8).unwrap());
    let range = NDRange::new(4);
    let body = |cc: &ComputeContext| {
        cc.dispatch_kernel(range, bump::with(1, &mut x))?;
        cc.dispatch_kernel(range, affine::with(1, 0, &x, &mut y))?;
        cc.dispatch_kernel(range, gather::with(&x, &y, &mut z))?;
        cc.dispatch_kernel(range, bump::with(1, z.slice_mut(1..)))?;
        cc.dispatch_kernel(range, gather::with(&x, &x, &mut y))?;
        cc.dispatch_kernel(NDRange::new(1), bump::with(1, &mut y))?;
        cc.dispatch_kernel(NDRange::new(1), loose::with(&y))?;
        cc.dispatch_kernel(NDRange::new(1), talk::with())
    };
    let mut events = collect(|| a.compute(body))?;
    events.retain(|event| event.starts_with("event first="));
    expect_test::expect![[r#"
        event first=bump second=affine fused=true reason=each work-item keeps to its own elements of what they share
        event first=affine second=gather fused=false reason=different work-items may reach one element through `to` of `affine` and `table` of `gather`
        event first=gather second=bump fused=false reason=`to` of `gather` and `data` of `bump` are different views of the same bytes
        event first=bump second=gather fused=false reason=`gather` may fault, which must not poison `data` of `bump`
        event first=gather second=bump fused=false reason=their global sizes differ
        event first=bump second=loose fused=false reason=`loose` has `fast_math`, so its bits could change
        event first=loose second=talk fused=false reason=a kernel that prints runs at once"#]].assert_eq(&events.join("\n").replace('"', ""));
    Ok(())
}
