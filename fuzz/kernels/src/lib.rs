//! Random kernels and random IR text, to test the compiler. `docs/testing.md` describes the campaigns.

mod case;
mod choices;
mod compare;
mod damage;
mod data;
mod generate;
mod hardened;
mod lanes;
pub mod scale;
mod shrink;
mod text;

pub use case::Case;
pub use compare::{Mismatch, Tally, Targets};
pub use damage::{damaged_text, weakened_text};
pub use hardened::check_hardened;
pub use lanes::LaneInterpreter;
pub use shrink::shrink;
pub use text::check_text;

impl Case {
    /// The random kernel of this seed.
    pub fn random(seed: u64) -> Self {
        generate::case(&mut choices::Choices::random(seed))
    }
}

/// Checks the random kernel of this seed. A failure comes with the smallest kernel that shows it.
pub fn check_kernel(
    seed: u64,
    targets: Targets<'_>,
    tally: &mut Tally,
) -> Result<(), Box<(Mismatch, Case)>> {
    // SAFETY: the generator makes true what an unchecked op takes as known, and sets all that is read.
    let check = |case: &Case, tally: &mut Tally| unsafe { case.check(targets, tally) }.err();
    let whole = Case::random(seed);
    let Some(first) = check(&whole, tally) else { return Ok(()) };
    let mut last = first.clone();
    let small = shrink(seed, |case| {
        let same = check(case, &mut Tally::new()).filter(|found| found.culprit == last.culprit);
        same.map(|found| last = found).is_some()
    });
    // Once a GPU is lost even the empty kernel fails, and a small one shows nothing.
    let empty = generate::case(&mut choices::Choices::replay(Vec::new()));
    let is_lost = check(&empty, &mut Tally::new()).is_some();
    Err(Box::new(if is_lost { (first, whole) } else { (last, small) }))
}
