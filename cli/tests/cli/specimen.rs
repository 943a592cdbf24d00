//! A kernel to explore.

use trilby::prelude::*;

#[device]
fn mix(a: u32, b: u32) -> u32 {
    (a ^ b).rotate_left(7) // inner
}

#[kernel]
pub fn 核(kc: &KernelContext, table: &[u32], data: &mut [u32]) {
    // This must stay text: </script><script>document.title = "run"</script> <!-- &amp;
    let mut sum = data[kc.global_id().x];
    assert!(sum != 5, "<img src=x onerror=alert(1)> at #0:1:1");
    while !sum.is_multiple_of(16) {
        let found = table[sum as usize]; // checked
        sum = mix(sum, found); // outer
    }
    data[kc.global_id().x] = sum; // last
}
