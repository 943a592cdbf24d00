//! The variables of the environment that stand in for an accelerator's options.

use trilby_runtime::environment;

use crate::{ComputeMode, Error, Result};

const ON_OR_OFF: [(&str, bool); 2] = [("on", true), ("off", false)];

pub(crate) fn fusion() -> Result<bool> {
    choice("TRILBY_FUSION", &ON_OR_OFF)
}

pub(crate) fn replay() -> Result<bool> {
    choice("TRILBY_REPLAY", &ON_OR_OFF)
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
    let Some(given) = environment::setting(variable) else {
        return Ok(choices[0].1);
    };
    let meant =
        environment::switch(&given).map_or(&*given, |is_on| if is_on { "on" } else { "off" });
    choices.iter().find_map(|&(name, choice)| (meant == name).then_some(choice)).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        Error::Unavailable(format!(
            "{variable}: there is no choice {given:?}; choose from {}",
            names.join(", ")
        ))
    })
}
