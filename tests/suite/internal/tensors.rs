// The tests of the cases' `tensors/mod.rs` that need internals, or one built-in backend.

#[path = "../tensors/small_gpus.rs"]
pub mod small_gpus;
#[path = "../tensors/tuning.rs"]
mod tuning;

/// With each of that many variants as the tuner's choice.
fn on_gpu(variants: usize, test: impl Fn(&Accelerator) -> Result<()>) {
    let Some(gpu) = harness::gpu_or_skip() else { return };
    for favourite in 0..variants {
        let accelerator = tuning::biased(gpu, favourite, variants);
        harness::attempt(&accelerator, &format!("variant {favourite}"), &test);
    }
    as_sm_80(test);
}
