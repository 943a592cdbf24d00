//! What the debug backend prints, and the code model.

use std::{fs, io};

use expect_test::expect_file;
use trilby::{Model, Result, Stage, prelude::*};

use crate::harness::assert_error;

#[device]
fn square(x: f32) -> f32 {
    x * x
}

#[kernel]
fn norms(kc: &KernelContext, rows: &[[f32; 4]], out: &mut [f32]) {
    let row = kc.global_id().x;
    let mut sum = 0.0;
    for column in 0..2 + 2 {
        sum += square(rows[row][column]);
    }
    out[row] = sum.sqrt();
}

fn run(builder: trilby::AcceleratorBuilder) -> Result<()> {
    let accelerator = builder.build()?;
    let (rows, mut out) =
        (accelerator.buffer(&[[1.0; 4], [0.0, 3.0, 4.0, 0.0]])?, accelerator.zeros(2)?);
    for _ in 0..2 {
        accelerator.dispatch_kernel(NDRange::new(2), norms::with(&rows, &mut out))?;
    }
    assert_eq!(out.to_vec()?, [2.0, 5.0]);
    Ok(())
}

#[test]
fn each_stage_is_printed_once_under_its_heading() -> Result<()> {
    let all = [
        ("op tree", Stage::OpTree),
        ("lowered", Stage::Lowered),
        ("SSA", Stage::Ssa),
        ("mapped pointers", Stage::MappedPointers),
    ];
    for (mode, count) in [(DebugMode::Interpret, 0), (LowerToSsa, 3), (LowerToSsaAndMapPtrs, 4)] {
        let file = tempfile::NamedTempFile::new().unwrap();
        run(Accelerator::builder().backend(Backend::Debug(mode)).writer(file.reopen().unwrap()))?;
        let text = fs::read_to_string(&file).unwrap();
        let sections: Vec<&str> = text.split("// ===== ").skip(1).collect();
        assert_eq!(sections.len(), count);
        for (section, (heading, stage)) in sections.into_iter().zip(all) {
            let printed = section.strip_prefix(&format!("norms: {heading} =====")).expect(heading);
            assert_eq!(printed.parse::<Model>()?, norms::model()?.lower_to(stage)?);
        }
    }
    Ok(())
}

#[test]
fn a_writer_that_fails_is_an_error() {
    let full = io::Cursor::new([0; 8]);
    assert_error(
        run(Accelerator::builder().backend(Backend::Debug(LowerToSsa)).writer(full)),
        &["cannot write"],
    );
}

#[test]
fn the_stages_read_well() -> Result<()> {
    let stages = [Stage::OpTree, Stage::Lowered, Stage::Ssa, Stage::MappedPointers];
    let texts = stages.map(|stage| Ok(format!("{:#}", norms::model()?.lower_to(stage)?)));
    let text = texts.into_iter().collect::<Result<Vec<_>>>()?.join("\n");
    // The file is embedded too, so that the test passes where the sources are absent.
    if text != include_str!("stages.txt") {
        expect_file!["stages.txt"].assert_eq(&text);
    }
    assert_error(
        norms::model()?.lower_to(Stage::Ssa)?.lower_to(Stage::Lowered),
        &["cannot go back"],
    );
    Ok(())
}
