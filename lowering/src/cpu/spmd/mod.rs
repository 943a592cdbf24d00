//! The SPMD (single program, multiple data) vectoriser: spreads work-items over SIMD lanes, as ISPC does. Needs mapped
//! pointers, and leaves them, with vectors.
//!
//! A *gang* is the work-items that share the lanes. The result is the kernel for one gang: its
//! queries answer for the first lane, it has no warp ops, and a `check`, `poll` or `message` takes
//! the lane at fault as one more operand, which the launch entry removes.
//!
//! `lane_map` and `private` make the kernel ready. `loop_simplify`, `uniformity` and `linearize` find what the lanes
//! have in common and where they part, and `agreement` where they rarely do. `emit` writes vector code, and `runs`
//! turns the gathers and scatters of neighbours into plain accesses.

mod agreement;
mod bundles;
mod emit;
#[cfg(test)]
pub(crate) mod filetests;
mod hazards;
mod lane_loop;
pub(crate) mod lane_map;
mod linearize;
mod loop_simplify;
mod prefetch;
mod private;
mod profit;
mod runs;
mod uniformity;
mod width;

use agreement::Agreement;
use cranelift_entity::{EntitySet, SecondaryMap};
use lane_map::LaneMap;
use linearize::Linearization;
use loop_simplify::LoopNest;
use trilby_ir::{Function, PipeOp, Value};
use uniformity::Uniformity;

use crate::{Masks, Variant, VectorUnit, analysis::loops::Loop, opt::if_conversion};

/// The kernel for one gang and its lane map, unless the work-items had better run one by one.
pub(crate) fn run(
    mut kernel: Function,
    variant: &Variant,
    unit: &VectorUnit,
) -> Option<(Function, LaneMap)> {
    // Only the loop over single work-items lets one warp wait for another.
    if kernel.all_ops().into_iter().any(|op| kernel[op].kind == PipeOp::Yield.into()) {
        return None;
    }
    while pass!(?if_conversion(&mut kernel)) {
        kernel = crate::optimised(kernel);
    }
    let (gang, quick) = width::choose(&kernel, variant, unit)?.with_serial_loops(unit).copies();
    let mut function = crate::optimised(pass!(emit(&gang, quick.as_ref(), unit)));
    pass!(prefetch(&mut function, variant, &gang.lane_map));
    pass!(runs(&mut function, variant, unit));
    Some((crate::optimised(function), gang.lane_map))
}

/// A kernel in the form that the pass needs, with all that is known of its lanes.
#[derive(Clone)]
struct Gang {
    function: Function,
    lane_map: LaneMap,
    position: Value,
    /// Whether a lane has a work-item, unless all do.
    present: Option<Value>,
    used: EntitySet<Value>,
    nest: LoopNest,
    uniformities: SecondaryMap<Value, Uniformity>,
    linearization: Linearization,
    /// What its code takes for granted.
    agreed: Agreement,
    /// The values that are likely to be stepped, and are not in a gang that the quick copy has left to this one.
    unsteady: Vec<Value>,
    /// The loops that the lanes run one after another.
    serial: Vec<Loop>,
}

impl Gang {
    /// Prepares and analyses `kernel`. Gives nothing if the work-items cannot run in step.
    fn new(kernel: &Function, lane_map: LaneMap) -> Option<Self> {
        let mut function = kernel.clone();
        let (position, present) = lane_map.apply(&mut function);
        pass!(private(&mut function, position, lane_map.width));
        let nest = pass!(loop_simplify(&mut function))?;
        let mut used = EntitySet::new();
        used.extend(function.all_ops().into_iter().flat_map(|op| function[op].uses()));
        let (uniformities, linearization, agreed) =
            (SecondaryMap::new(), Linearization::new(&function, &nest), Agreement::default());
        let gang = Self {
            function,
            lane_map,
            position,
            present,
            used,
            nest,
            uniformities,
            linearization,
            agreed,
            unsteady: Vec::new(),
            serial: Vec::new(),
        }
        .analysed();
        hazards::are_absent(&gang).then_some(gang)
    }

    /// The analysis for a gang that is at no edge of the range, whose lanes agree on more, if that makes a difference.
    fn agreeing(&self) -> Option<Self> {
        let agreed =
            Some(agreement::find(self)).filter(|agreed| *agreed != Agreement::default())?;
        Some(Self { agreed, ..self.clone() }.analysed_afresh())
    }

    /// The same, with the loops made serial that are quicker so.
    fn with_serial_loops(self, unit: &VectorUnit) -> Self {
        if self.nest.loops.is_empty() {
            return self;
        }
        let serial = profit::Estimate::new(self.agreeing().as_ref().unwrap_or(&self), unit).serial;
        let changed =
            (!serial.is_empty()).then(|| Self { serial, ..self.clone() }.analysed_afresh());
        changed.filter(hazards::are_absent).unwrap_or(self)
    }

    /// The general copy, and the quick one if there is one.
    fn copies(self) -> (Self, Option<Self>) {
        match self.agreeing() {
            Some(quick) if !quick.agreed.steady.is_empty() => (
                Self { unsteady: quick.agreed.steady.clone(), ..self }.analysed_afresh(),
                Some(quick),
            ),
            quick => (self, quick),
        }
    }

    fn analysed_afresh(self) -> Self {
        let mut linearization = Linearization::new(&self.function, &self.nest);
        // Nothing is then known of how the lanes leave.
        for found in &self.serial {
            self.nest
                .ways_out(&self.function, found)
                .for_each(|block| linearization.0[block].parts = true);
        }
        Self { uniformities: SecondaryMap::new(), linearization, ..self }.analysed()
    }

    /// Iterates to a fixed point: uniformity decides which branches diverge, and those decide which values are uniform
    /// where the lanes meet again.
    fn analysed(mut self) -> Self {
        let gang = &mut self;
        while pass!(uniformity(gang))
            | gang.linearization.update(&gang.function, &gang.nest, &gang.uniformities)
        {}
        self
    }
}
