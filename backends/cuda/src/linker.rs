//! The driver's linker, which hands out machine code wherever there is a driver. It assembles as for separate
//! compilation, so its code is slower than [the assembler's](crate::assembler): divisions become calls, and a
//! warpgroup's products no longer overlap.

use std::{ptr, slice};

use cudarc::driver::{DriverError, sys};

use crate::loader::Options;

/// The cubin for the GPU of the current context.
pub(crate) fn link(ptx: &str, options: &mut Options) -> Result<Vec<u8>, DriverError> {
    let (mut state, mut cubin, mut len) = (ptr::null_mut(), ptr::null_mut(), 0);
    let (text, (count, names, values)) = (with_aligned_end(ptx) + "\0", options.raw());
    // SAFETY: the options outlive the state, and the driver only reads the text. The cubin is copied before the
    // state that owns it is destroyed.
    unsafe {
        sys::cuLinkCreate_v2(count, names, values, &mut state).result()?;
        let added = sys::cuLinkAddData_v2(
            state,
            sys::CUjitInputType::CU_JIT_INPUT_PTX,
            text.as_ptr().cast_mut().cast(),
            text.len(),
            c"kernel".as_ptr(),
            0,
            ptr::null_mut(),
            ptr::null_mut(),
        );
        let linked =
            added.result().and_then(|()| sys::cuLinkComplete(state, &mut cubin, &mut len).result());
        let cubin = linked.map(|()| slice::from_raw_parts(cubin.cast::<u8>(), len).to_vec());
        _ = sys::cuLinkDestroy(state);
        cubin
    }
}

/// The linker puts dynamic group memory at the next 16 bytes after what is declared, whatever alignment it asks
/// for. So the least aligned variable, which comes last, is made to end where that may begin.
fn with_aligned_end(ptx: &str) -> String {
    let declared = Vec::from_iter(ptx.lines().filter_map(|line| {
        let (align, rest) = line.split_once(".shared .align ")?.1.split_once(' ')?;
        let size = rest.split_once('[')?.1.split_once(']')?.0;
        Some((line, align.parse::<u64>().ok()?, size.parse::<u64>().ok()))
    }));
    let wanted =
        declared.iter().filter(|(.., size)| size.is_none()).map(|&(_, align, _)| align).max();
    let sized = declared.iter().filter_map(|&(line, align, size)| Some((line, align, size?)));
    let (Some(wanted), Some((last, ..))) =
        (wanted, sized.clone().min_by_key(|&(_, align, _)| align))
    else {
        return ptx.into();
    };
    let total: u64 =
        sized.clone().map(|(_, align, size)| size.next_multiple_of(align.max(16))).sum();
    sized.fold(ptx.into(), |ptx: String, (line, align, size)| {
        let padding = if line == last { total.next_multiple_of(wanted) - total } else { 0 };
        let padded = size.next_multiple_of(align.max(16)) + padding;
        ptx.replacen(line, &line.replace(&format!("[{size}]"), &format!("[{padded}]")), 1)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn declared_memory_ends_where_dynamic_memory_may_begin() {
        let declared = |[a, b]: [u32; 2]| {
            format!(".shared .align 4 .b8 a[{a}];\n.shared .align 64 .b8 b[{b}];\n")
        };
        let both = |sizes| declared(sizes) + ".extern .shared .align 1024 .b8 c[];\n";
        assert_eq!(super::with_aligned_end(&both([20, 1088])), both([960, 1088]));
        assert_eq!(super::with_aligned_end(&declared([20, 1088])), declared([20, 1088]));
    }
}
