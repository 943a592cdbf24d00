//! How a file test calls the vectoriser and the passes inside it.

use trilby_ir::{Function, Op, OpKind, Query, Stage};

use super::*;
use crate::{
    filetests::{Case, Output, named},
    opt::dce,
};

pub(crate) fn run(pass: &str, case: &Case) -> Output {
    let mut function = case.function();
    let code = |function: Function| Output::at(Stage::MappedPointers, function);
    let notes = |notes: Vec<String>| Output::default().noting(notes);
    let lanes = |lane_map: LaneMap| vec![format!("{} lanes", lane_map.width)];
    let lane_map = || LaneMap::new(&case.variant(), case.lanes.expect("the pass needs `lanes`"));
    let try_gang = || Gang::new(case.input.entry(), lane_map());
    let gang = || try_gang().expect("the work-items can run in step");
    match pass {
        "spmd" => match super::run(function, &case.variant(), &case.unit()) {
            Some((function, lane_map)) => code(function).noting(lanes(lane_map)),
            None => Output::default(),
        },
        "lane_map" => {
            lane_map().apply(&mut function);
            code(function)
        }
        "private" => {
            let is_id = |&op: &Op| matches!(function[op].kind, OpKind::Query(Query::GlobalId, _));
            let id = function.all_ops().into_iter().find(is_id).expect("the input asks for its id");
            let position = function[id].results[0];
            private::run(&mut function, position, lane_map().width);
            // It works out the lane whether or not a variable needs that.
            dce::run(&mut function);
            code(function)
        }
        "loop_simplify" => match loop_simplify::run(&mut function) {
            Some(_) => code(function),
            None => Output::default(),
        },
        "uniformity" => {
            let Gang { function, uniformities, .. } = &gang();
            let differing = named(function).filter(|&(value, _)| !uniformities[value].is_uniform());
            let note = |(value, name)| format!("%{name}: {:?}", uniformities[value]);
            notes(differing.map(note).collect())
        }
        "linearize" => {
            let mut gang = gang();
            let masking = masking(&gang);
            // The lane map asks every query, used or not.
            dce::run(&mut gang.function);
            if masking.is_empty() { Output::default() } else { code(gang.function).noting(masking) }
        }
        "agreement" => {
            let gang = gang();
            let Agreement { comparisons, steady } = agreement::find(&gang);
            let names = Vec::from_iter(named(&gang.function).filter_map(|(value, name)| {
                let agrees =
                    comparisons.contains(&value).then(|| format!("lanes agree on %{name}"));
                agrees
                    .or_else(|| steady.contains(&value).then(|| format!("%{name} keeps its steps")))
            }));
            assert_eq!(names.len(), comparisons.len() + steady.len(), "each value needs a name");
            notes(names)
        }
        "hazards" => {
            loop_simplify::run(&mut function).expect("each loop has one way in");
            notes(Vec::from_iter(try_gang().is_none().then(|| "cannot run in step".into())))
        }
        "profit" => {
            let profit::Estimate { pays, serial } = profit::Estimate::new(&gang(), &case.unit());
            let serial = serial
                .iter()
                .map(|found| format!("a loop of {} blocks is serial", found.blocks.len()));
            notes(pays.then(|| "a gang pays".into()).into_iter().chain(serial).collect())
        }
        "width" => {
            let gang = width::choose(&function, &case.variant(), &case.unit());
            notes(gang.map(|gang| lanes(gang.lane_map)).unwrap_or_default())
        }
        "emit" => {
            let (gang, quick) = gang().with_serial_loops(&case.unit()).copies();
            code(emit::run(&gang, quick.as_ref(), &case.unit()))
        }
        "prefetch" => {
            prefetch::run(&mut function, &case.variant(), &lane_map());
            code(function)
        }
        "runs" => {
            runs::run(&mut function, &case.variant(), &case.unit());
            code(function)
        }
        _ => panic!("no arm of `filetests::passes::run` calls `{pass}`"),
    }
}

/// A line for each block that parts the lanes or may lack some of them.
fn masking(gang: &Gang) -> Vec<String> {
    let layout = &gang.function.layout;
    let label = |block| format!("^{}", layout.iter().take_while(|&&other| other != block).count());
    let line = |&block| {
        let masking = &gang.linearization.0[block];
        let pending = masking.pending.iter().map(|&at| label(gang.nest.order[at]) + " is pending");
        let flags = [
            (masking.may_be_empty, "may have no lanes"),
            (masking.merges, "merges lanes"),
            (masking.parts, "parts lanes"),
        ];
        let flags = flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, text)| text.into());
        let all: Vec<String> = flags.chain(pending).collect();
        (!all.is_empty()).then(|| format!("{}: {}", label(block), all.join(", ")))
    };
    gang.nest.order.iter().filter_map(line).collect()
}
