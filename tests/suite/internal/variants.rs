// The tests of the cases' `variants/mod.rs` that need internals, or one built-in backend.

#[test]
fn one_element_for_each_work_item_moves_128_bits_for_each_thread() -> Result<()> {
    let a = Accelerator::new(Backend::Cpu)?;
    let (x, mut y) = (a.zeros(1 << 20)?, a.zeros(1 << 20)?);
    let ptx =
        a.inspect(NDRange::new(1 << 20), saxpy::with(2.0, &x, &mut y))?.code(trilby::Level::Ptx)?;
    let wide =
        ["ld.global.nc.v4", "ld.global.v4", "st.global.v4"].map(|op| ptx.matches(op).count());
    assert_eq!(wide, [1; 3], "{ptx}");
    Ok(())
}

#[test]
fn rows_of_odd_length_move_128_bits_for_each_thread() {
    #[kernel]
    fn scale(kc: &KernelContext, by_row: &[u32], from: &[u32], to: &mut [u32]) {
        let (id, width) = (kc.global_id(), kc.global_size().x);
        to[id.y * width + id.x] += from[id.y * width + id.x] * by_row[id.y];
    }
    let run = |a: &Accelerator, [width, height]: [u32; 2]| {
        let from = a.buffer(&Vec::from_iter(0..width * height))?;
        let (by_row, mut to) = (a.buffer(&Vec::from_iter(1..=height))?, a.zeros(from.len())?);
        let range = NDRange::new([width as usize, height as usize]);
        a.dispatch_kernel(range, scale::with(&by_row, &from, &mut to)).map(|()| to)
    };
    let ptx = crate::harness::ptx(|a| run(a, [1023, 515]).map(drop));
    let wide =
        ["ld.global.nc.v4", "ld.global.v4", "st.global.v4"].map(|op| ptx.matches(op).count());
    assert_eq!(wide, [1; 3], "{ptx}");
    let check = |a: &Accelerator, sizes: &[[u32; 2]]| {
        sizes.iter().try_for_each(|&[width, height]| {
            let expected = (0..width * height).map(|at| at * (at / width + 1));
            assert!(run(a, [width, height])?.to_vec()?.into_iter().eq(expected), "{width}");
            Ok(())
        })
    };
    crate::harness::everywhere(|a| check(a, &[[1, 5], [2, 5], [3, 5], [5, 5], [6, 5], [11, 5]]));
    crate::harness::on(crate::harness::compiled(), |a| {
        check(a, &[[1021, 515], [1022, 515], [1023, 515]])
    });
}

#[test]
fn private_arrays_become_values() -> Result<()> {
    for model in [outer_products::model()?, after_branches::model()?] {
        let variant = model.kernel()?.variant(&crate::harness::gpu_target("sm_90"), None, None);
        let text = trilby_lowering::coarsened(&variant, 1).0.to_string();
        assert!(!text.contains("variable"), "{text}");
    }
    Ok(())
}

/// The addresses differ only in what `n` is multiplied by, and in constants that would make them neighbours.
#[test]
fn the_parts_of_several_rows_stay_in_their_rows() {
    #[kernel]
    fn mark(kc: &KernelContext, n: usize, out: &mut [u32]) {
        let (row, quad) = (5 * kc.global_id().y, kc.global_id().x);
        for within in 0..4 {
            out[((row + 1 + within) * n + quad) * 4 + within] = (4 * quad + within) as u32 + 1;
        }
    }
    let run = |a: &Accelerator| {
        let mut out = a.zeros(10 * 68)?;
        a.dispatch_kernel(NDRange::new([17, 2]), mark::with(17, &mut out)).map(|()| out)
    };
    let ptx = crate::harness::ptx(|a| run(a).map(drop));
    assert!(!ptx.contains(".v4.") && !ptx.contains(".v2."), "{ptx}");
    crate::harness::on(crate::harness::backends(), |a| {
        let expected = |at: u32| if at / 68 % 5 == 1 + at % 4 { at % 68 + 1 } else { 0 };
        assert_eq!(run(a)?.to_vec()?, Vec::from_iter((0..10 * 68).map(expected)));
        Ok(())
    });
}
