//! The variables of the environment that stand in for an accelerator's options.

use trilby_runtime::environment;

use crate::{ComputeMode, Result};

const ON_OR_OFF: [(&str, bool); 2] = [("on", true), ("off", false)];

pub(crate) fn fusion() -> Result<bool> {
    choice("TRILBY_FUSION", &ON_OR_OFF)
}

pub(crate) fn replay() -> Result<bool> {
    choice("TRILBY_REPLAY", &ON_OR_OFF)
}

pub(crate) fn background() -> Result<bool> {
    choice("TRILBY_BACKGROUND", &ON_OR_OFF)
}

pub(crate) fn tuning() -> Result<bool> {
    choice("TRILBY_TUNING", &[("off", false), ("on", true)])
}

pub(crate) fn compute_mode() -> Result<ComputeMode> {
    use ComputeMode::*;
    choice(
        "TRILBY_COMPUTE",
        &[("native", Native), ("interpret", Interpret), ("compiled", Compiled)],
    )
}

/// The one of `choices` that `variable` names, or the first if it is not set.
fn choice<T: Copy>(variable: &str, choices: &[(&str, T)]) -> Result<T> {
    Ok(environment::choice(variable, choices)?.unwrap_or(choices[0].1))
}
