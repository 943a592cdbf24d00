// The tests of the cases' `printing.rs` that need internals, or one built-in backend.

#[test]
fn long_text_is_written_as_it_is_made() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    static HELD: AtomicUsize = AtomicUsize::new(0);
    static MOST: AtomicUsize = AtomicUsize::new(0);
    #[derive(Clone, Copy, DeviceType)]
    struct Wide(u32);
    impl fmt::Display for Wide {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            MOST.fetch_max(HELD.fetch_add(10_000, Relaxed), Relaxed);
            write!(f, "{:10000}", self.0)
        }
    }
    struct Drain;
    impl io::Write for Drain {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            HELD.fetch_sub(bytes.len(), Relaxed);
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    #[kernel]
    fn wide() {
        for i in 0..1000 {
            print!("{}", Wide(i));
        }
    }
    for backend in compiled().into_iter().chain([Backend::Interpreter]) {
        let a = Accelerator::builder().backend(backend).writer(Drain).build().unwrap();
        a.dispatch_kernel(NDRange::new(1), wide::with()).and_then(|()| a.synchronize()).unwrap();
        assert_eq!(HELD.load(Relaxed), 0);
        assert!((1..2 << 20).contains(&MOST.swap(0, Relaxed)), "on {backend:?}");
    }
}
