//! bytemuck's functions.

use trilby::{
    bytemuck::{self, Pod, Zeroable, cast_slice},
    prelude::*,
};

use super::as_on_host;
use crate::harness::{assert_error, everywhere, fault};

#[derive(Clone, Copy, DeviceType, Pod, Zeroable)]
#[bytemuck(crate = "trilby::bytemuck")]
#[repr(C)]
struct Header {
    size: u32,
    tags: [u16; 2],
}

#[derive(DeviceType)]
struct Primed(u32);

// SAFETY: zero is a `u32`.
unsafe impl Zeroable for Primed {
    fn zeroed() -> Self {
        Self(9)
    }
}

#[device]
fn blank<T: Pod + DeviceType>() -> T {
    T::zeroed()
}

as_on_host! {
    fn plain_data_is_zeroed_and_read(a, b: u32 = [0, 7, 0x8001_02ff]) {
        let bytes = bytemuck::cast::<_, [u8; 12]>([a, b, !a]);
        =>
        { let mut header = Header::zeroed(); header.tags[1] = a as u16; (header.size, header.tags) },
        { let mut row: [u32; 3] = Zeroable::zeroed(); row[a as usize % 3] = b; (row, blank::<Header>().tags, f32::zeroed()) },
        (Primed::zeroed().0, <[u8; 2] as Zeroable>::zeroed()),
        { let header: Header = bytemuck::pod_read_unaligned(&bytes[b as usize % 4..][..8]); (header.size, header.tags) },
    }

    fn memory_is_cast_among_arrays_of_one_type(a, b: u8 = [0, 7, 255]) {
        let mut grid = [[a, b, 1], [2, b, a]];
        =>
        (cast_slice::<_, u8>(&grid), bytemuck::cast_slice::<_, [u8; 2]>(&grid), bytemuck::bytes_of(&grid)),
        (bytemuck::cast_ref::<_, [[u8; 2]; 3]>(&grid), bytemuck::from_bytes::<[u8; 2]>(&grid[1][1..])),
        { bytemuck::cast_slice_mut::<_, [u8; 2]>(&mut grid)[1] = [8, 9]; grid },
        { bytemuck::cast_mut::<_, [u8; 6]>(&mut grid)[4] += 1; bytemuck::bytes_of_mut(&mut grid)[0] ^= 3; grid },
        { *bytemuck::from_bytes_mut::<u8>(&mut grid[0][2..]) = a; grid },
    }
}

#[test]
fn other_casts_of_memory_fail() {
    #[kernel]
    fn as_bytes(words: &mut [u32]) {
        words[0] = bytemuck::bytes_of(&words[1])[0].into();
    }
    #[kernel]
    fn as_pairs(words: &mut [u32]) {
        bytemuck::cast_slice_mut(words)[0] = [1u32, 2];
    }
    everywhere(|a| {
        let (one, mut words) = (NDRange::new(1), a.zeros(3)?);
        let refused = a.dispatch_kernel(one, as_bytes::with(&mut words));
        assert_error(refused, &["casts.rs:", "memory of a `u32`", "`bytemuck::pod_read_unaligned"]);
        let slop = fault(a, a.dispatch_kernel(one, as_pairs::with(&mut words)));
        assert!(slop.to_string().contains("OutputSliceWouldHaveSlop"), "{slop}");
        Ok(())
    });
}
