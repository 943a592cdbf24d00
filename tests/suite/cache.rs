//! The disk cache gives each kernel its own code. No GPU is needed: a backend compiles to PTX.

#![cfg(feature = "mlir")]

use std::{
    fs,
    path::{Path, PathBuf},
    sync::mpsc,
};

use trilby::{Call, backend::KernelCall, prelude::*};
use trilby_ptx::{Architecture, Request};
use trilby_runtime::DiskCache;

use crate::child::{is_child, rerun};

/// The PTX of `call`, as a new process would get it with this cache.
fn ptx(
    cache: Option<&Path>,
    major: u32,
    call: impl FnOnce(&mut Buffer<u32>) -> Call<'_>,
) -> String {
    struct Compiler(Option<DiskCache>, Architecture, mpsc::Sender<String>);
    impl backend::Backend for Compiler {
        fn dispatch_kernel(&self, _: NDRange, call: KernelCall<'_>) -> trilby::Result<()> {
            let kernel = call.kernel();
            let variant = kernel.variant(&self.1.target(), call.group_size(), Some(&call.given()));
            let (entry, sources) = (&kernel.entry(&variant)?, &kernel.functions());
            let request = Request { entry, sources, architecture: self.1 };
            let ptx = trilby_cuda::ptx(trilby::CodeGenerator::Llvm, &request, self.0.as_ref());
            self.2.send(ptx?.text).unwrap();
            Ok(())
        }
    }
    let (sender, receiver) = mpsc::channel();
    let (cache, target) =
        (cache.map(|at| DiskCache::new(at.into())), Architecture::for_capability(major, 0));
    let accelerator = Accelerator::with_backend(Compiler(cache, target.unwrap(), sender));
    let mut data = accelerator.zeros(64).unwrap();
    accelerator.dispatch_kernel(NDRange::new(32), call(&mut data)).unwrap();
    receiver.recv().unwrap()
}

fn entries(cache: &Path) -> Vec<PathBuf> {
    let inside = |folder: &Path| fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
    inside(cache).flat_map(|folder| inside(&folder)).collect()
}

/// Both versions of the kernel have one name, one text and one place. Only their helpers differ.
#[kernel]
fn apply<const EDIT: u32>(kc: &KernelContext, data: &mut [u32]) {
    data[kc.global_id().x] = helper::<EDIT>(data[kc.global_id().x]);
}

#[device]
fn helper<const EDIT: u32>(x: u32) -> u32 {
    x ^ EDIT
}

#[test]
fn whatever_changes_the_code_changes_the_key() {
    mod elsewhere {
        use trilby::prelude::*;

        #[kernel]
        pub fn apply(kc: &KernelContext, data: &mut [u32]) {
            data[kc.global_id().x] += 1;
        }
    }
    let all = |cache| {
        [
            ptx(cache, 9, |data| apply::with::<11111>(data)),
            ptx(cache, 9, |data| apply::with::<22222>(data)),
            ptx(cache, 9, |data| elsewhere::apply::with(data)),
            ptx(cache, 8, |data| apply::with::<11111>(data)),
            ptx(cache, 9, |data| apply::with::<11111>(data.slice_mut(..5))),
        ]
    };
    let (cache, fresh) = (tempfile::tempdir().unwrap(), all(None));
    assert!(fresh[0].contains("11111") && fresh[1].contains("22222"));
    for _cold_then_warm in 0..2 {
        assert_eq!(all(Some(cache.path())), fresh);
        assert_eq!(entries(cache.path()).len(), fresh.len());
    }
    entries(cache.path()).iter().for_each(|path| fs::write(path, "damaged").unwrap());
    assert_eq!(all(Some(cache.path())), fresh);
}

/// The same test in two new processes, whose addresses and hash seeds differ, makes its entries once.
#[test]
fn processes_share_the_cache_that_the_environment_names() {
    #[kernel]
    fn refuse(data: &mut [u32]) {
        assert!(data[0] == 1, "found {:?}", Some(data[0]));
    }
    if is_child() {
        let Some(gpu) = crate::harness::gpu() else {
            let named = DiskCache::from_env().and(std::env::var_os("TRILBY_CACHE_DIR"));
            ptx(named.as_deref().map(Path::new), 9, |data| refuse::with(data));
            return;
        };
        let accelerator = Accelerator::new(gpu).unwrap();
        let mut data = accelerator.buffer(&[7]).unwrap();
        let dispatched = accelerator.dispatch_kernel(NDRange::new(1), refuse::with(&mut data));
        let fault = crate::harness::fault(&accelerator, dispatched);
        return assert!(fault.to_string().contains("found Some(7)"), "{fault}");
    }
    let folder = tempfile::tempdir().unwrap();
    let run = |name: &Path| {
        let test = "cache::processes_share_the_cache_that_the_environment_names";
        rerun(
            test,
            &[("TRILBY_CACHE_DIR", name.as_ref()), ("XDG_CACHE_HOME", folder.path().as_ref())],
        )
    };
    run("off".as_ref());
    assert!(fs::read_dir(&folder).unwrap().count() == 0 && !Path::new("off").exists());
    let moved = folder.path().join("moved");
    let [first, second] = [(); 2].map(|()| {
        run(&moved);
        entries(&moved).len()
    });
    assert!(first > 0 && second == first, "{first}, then {second}");
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[test]
fn the_cpus_code_is_kept_with_its_tables_and_its_calls() -> trilby::Result<()> {
    #[kernel]
    fn look_up(kc: &KernelContext, rows: &mut [[u32; 1000]]) {
        const PRIMES: [u32; 5] = [2, 3, 5, 7, 11];
        let i = kc.global_id().x;
        rows[i] = [0; 1000];
        rows[i][7] = PRIMES[i % 5];
    }
    if is_child() {
        let a = Accelerator::builder().backend(Backend::Cpu).background(false).build()?;
        let mut rows = a.buffer(&[[1; 1000]; 6])?;
        a.dispatch_kernel(NDRange::new(6), look_up::with(&mut rows))?;
        let sums = Vec::from_iter(rows.read()?.iter().map(|row| row.iter().sum::<u32>()));
        assert_eq!(sums, [2, 3, 5, 7, 11, 2]);
        return Ok(());
    }
    let folder = tempfile::tempdir().unwrap();
    let [first, second] = [(); 2].map(|()| {
        rerun(
            "cache::the_cpus_code_is_kept_with_its_tables_and_its_calls",
            &[("TRILBY_CACHE_DIR", folder.path().as_ref())],
        );
        entries(folder.path())
    });
    assert!(first.len() == 1 && second == first, "{first:?}, then {second:?}");
    Ok(())
}
