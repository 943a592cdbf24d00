//! The `tracing` spans. Each test runs alone in a process, since `tracing` keeps global state.

use std::{
    fmt::Debug,
    ops::Range,
    sync::{Arc, Mutex},
};

use tracing::{Event, Subscriber, field::Field, span};
use tracing_subscriber::{Layer, layer::Context, prelude::*};
use trilby::backend::KernelCall;
use trilby_backend_api::{Argument, DeviceMemory};

use super::*;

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
        rerun("spans::a_first_dispatch_shows_each_step_and_a_second_only_its_launch", &[]);
        return Ok(());
    }
    for backend in crate::harness::compiled() {
        let a = Accelerator::new(backend)?;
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
                "lanes item_loop faults to_mlir mlir_to_llvm llvm"
            }
            Backend::Cpu => "lanes item_loop faults pointers cranelift",
            _ => "grid faults pointers to_mlir mlir_to_llvm llvm driver",
        };
        let common = passes("inline copies polls flatten control promote fold common dead_code");
        let mut rest = first.iter();
        for span in [step("reflect"), common, step("compile"), passes(own), step("launch")].concat()
        {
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

/// A backend that runs `products` on a pretended device, and other kernels on the CPU.
struct Remote(Box<dyn backend::Backend>);

struct Mirror(Mutex<Vec<u8>>);

impl backend::Backend for Remote {
    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        if call.name() != "products" {
            return self.0.dispatch_kernel(range, call);
        }
        for (argument, access) in call.accesses() {
            if let Argument::Buffer { view, .. } = argument {
                view.on_device(0, 0, access.writes, |host| {
                    Ok(Arc::new(Mirror(vec![0; host.len()].into())))
                })?;
            }
        }
        Ok(())
    }
}

impl DeviceMemory for Mirror {
    fn device(&self) -> usize {
        0
    }

    fn address(&self) -> u64 {
        0
    }

    fn upload(&self, _: usize, offset: usize, bytes: &[u8]) -> Result<()> {
        self.0.lock().unwrap()[offset..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn download(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(&self.0.lock().unwrap()[offset..][..bytes.len()]);
        Ok(())
    }

    fn fill(&self, queue: usize, bytes: Range<usize>, pattern: &[u8]) -> Result<()> {
        self.upload(queue, bytes.start, &pattern.repeat(bytes.len() / pattern.len()))
    }

    fn settle(&self, _: Range<usize>, _: bool) -> Result<()> {
        Ok(())
    }
}

#[test]
fn a_copy_gives_its_reason() -> Result<()> {
    #[kernel]
    fn peek(from: &[f32], to: &mut [f32]) {
        to[0] = from[0];
    }
    if !is_child() {
        rerun("spans::a_copy_gives_its_reason", &[]);
        return Ok(());
    }
    let a = Accelerator::with_backend(Remote(Backend::Cpu.open()?));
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
