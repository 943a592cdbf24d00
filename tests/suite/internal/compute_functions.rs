// The tests of the cases' `compute/functions.rs` that need internals, or one built-in backend.

/// `Native` mode adds a panic hook when it first runs a kernel, which here is while the thread unwinds.
#[test]
fn the_first_kernel_of_a_process_may_run_during_a_panic() {
    let name = "compute::functions::its_own_fault_is_a_panic_and_what_it_dispatched_still_runs";
    let printed = crate::child::rerun(name, &[]);
    assert!(printed.contains("way 0 is closed"), "{printed}");
}

#[test]
fn it_prints_once() {
    #[compute]
    fn report(cc: &ComputeContext, name: &str) -> Result<()> {
        let data = cc.buffer(&[1.5f32, 2.5])?;
        println!("{name} {data:?} {:?} {:?}", data.read()?, NDRange::new(2).local_size());
        if let Err(error) = data.get(2) {
            eprintln!("{error}");
        }
        Ok(())
    }
    in_every_mode(|a| {
        let mut all = String::new();
        trilby::__private::capture(&mut |_, text| all += &text, &mut || {
            a.dispatch_compute(report::with("é")).unwrap()
        });
        let expected = "é Buffer([f32; 2]) [1.5, 2.5] None\nindex out of bounds: the length is 2 but the index is 2\n";
        assert_eq!(all, expected);
        Ok(())
    });
}

#[test]
fn only_the_debug_backend_interprets_it() {
    let interpreted = quiet().backend(Backend::Cpu).compute_mode(ComputeMode::Interpret).build();
    assert_error(interpreted, &["only the debug backend"]);
}
