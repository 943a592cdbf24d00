// The tests of the cases' `alignment.rs` that need internals, or one built-in backend.

use trilby::ComputeMode;

use crate::harness::{self, assert_error};

#[test]
fn a_page_can_be_an_argument_on_the_host() {
    #[kernel]
    fn spread(page: Page, data: &mut [Aligned<[u32; 16], 64>]) {
        data[0] = Aligned::new(page.0);
    }
    #[compute]
    fn both(
        cc: &ComputeContext,
        page: Page,
        changed: &mut Page,
        data: &mut Buffer<Aligned<[u32; 16], 64>>,
    ) -> Result<Page> {
        changed.0[1] += page.0[0];
        cc.dispatch_kernel(NDRange::new(1), spread::with(*changed, data))?;
        Ok(page)
    }
    let test = |a: &Accelerator| {
        wherever_malloc_puts_it(|| {
            let (mut data, mut changed) = (a.zeros(1)?, Page([1; 16]));
            let given = a.dispatch_compute(both::with(Page([5; 16]), &mut changed, &mut data))?;
            assert_eq!((given.0, changed.0[1], data.get(0)?.value), ([5; 16], 6, changed.0));
            Ok(())
        })
    };
    // A GPU has no room for so large an argument.
    harness::on(harness::backends().into_iter().filter(|it| !matches!(it, Backend::Cuda(_))), test);
    for mode in [ComputeMode::Interpret, ComputeMode::Compiled] {
        test(&Accelerator::builder().backend(harness::NATIVE).compute_mode(mode).build().unwrap())
            .unwrap();
    }
}

#[test]
fn no_buffer_holds_pages() -> Result<()> {
    #[derive(Clone, Copy, trilby::bytemuck::Pod, trilby::bytemuck::Zeroable)]
    #[bytemuck(crate = "trilby::bytemuck")]
    #[repr(C, align(4096))]
    struct Whole([u8; 4096]);
    let (a, limit) = (Accelerator::new(Backend::Cpu)?, ["an alignment of at most 256"]);
    assert_error(a.zeros::<Whole>(1), &limit);
    assert_error(a.buffer_from_vec(vec![Whole([0; 4096])]), &limit);
    assert_error(a.zeros::<u8>(4096)?.cast::<Whole>(), &limit);
    Ok(())
}
