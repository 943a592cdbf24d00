//! Names and strings stay text at every level, whatever they would mean there.

#![allow(non_camel_case_types)]

use trilby::{Level, Model, Result, prelude::*};

use crate::harness::{fault, in_groups, output};

#[derive(Clone, Copy, Debug, DeviceType)]
struct u32x4 {
    at: u32,
    r#struct: u32,
    größe: u32,
}

#[device]
fn exit(pred: u32x4) -> u32 {
    pred.at + pred.r#struct + pred.größe
}

#[device]
fn digraph(r#return: u32) -> u32 {
    exit(u32x4 { at: r#return, r#struct: 1, größe: 2 })
}

#[device]
fn 核(tid: u32) -> u32 {
    digraph(tid) * 2
}

/// A kernel with each of these names, which mean something to a later tool or lose all their letters.
macro_rules! kernels {
    ($($name:ident)*) => {
        $(
            #[kernel]
            fn $name(kc: &KernelContext, log: usize, fault_record: &mut [u32]) {
                let (entry, size_x) = (kc.shared::<[u32; 2]>(), kc.local_id().x);
                entry[size_x] = 核(size_x as u32);
                kc.barrier();
                assert!(log == 0, "\"; exit; // 100% {{%r1}} $0 \\ \0 \u{2028}\n.entry {log}");
                fault_record[size_x] = entry[1 - size_x];
            }
        )*

        #[test]
        fn a_kernel_can_have_any_name_and_message() {
            in_groups(|a| {
                let range = NDRange::groups(1, 2);
                $(
                    assert_eq!(output(a, 2, |out| a.dispatch_kernel(range, $name::with(0, out)))?, [8, 6]);
                    let found = fault(a, a.dispatch_kernel(range, $name::with(7, &mut a.zeros(2)?)));
                    assert_eq!(found.kernel(), stringify!($name).trim_start_matches("r#"));
                    assert_eq!(found.message(), "panic: \"; exit; // 100% {%r1} $0 \\ \0 \u{2028}\n.entry 7");
                )*
                Ok(())
            });
        }
    };
}
kernels!(run lost_lanes ядро r#loop);

#[test]
fn a_call_graph_has_the_names_as_they_are() -> Result<()> {
    let dot = ядро::model()?.inspect().code(Level::CallGraph)?;
    for name in ["ядро", "核", "digraph", "exit"] {
        assert!(dot.contains(&format!("[ label = \"{name}\" ]")), "{dot}");
    }
    Ok(())
}

#[test]
fn a_name_in_ir_text_cannot_leave_its_place() -> Result<()> {
    for name in ["“x”", "a\u{202e}b", "🎩", "\u{80}", "_"] {
        let text = format!(
            "trilby_ir 1\nstage op_tree\nfile #0 \"*/ \\\"\\n.entry\"\n\
             kernel @{name}(%{name}: &[u32]) {{ at #0:1:1\n%0 = len %{name} : u64\n\
             %1 = index %{name}, %0 : &u32\nreturn\n}}"
        );
        let model: Model = text.parse()?;
        assert_eq!((model.name(), &model.to_string().parse::<Model>()?), (name, &model));
        for generator in crate::harness::gpu_generators() {
            let ptx =
                model.inspect().architecture("sm_90").gpu_generator(generator).code(Level::Ptx)?;
            let entries = ptx
                .lines()
                .filter(|line| line.trim_start_matches(".visible ").starts_with(".entry"));
            assert!(ptx.is_ascii() && entries.count() == 1, "{ptx}");
        }
    }
    Ok(())
}
