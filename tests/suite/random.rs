//! A slice of each campaign of `trilby-fuzz`, and what they have found.

use std::collections::BTreeSet;

use trilby::{Backend, CodeGenerator};
use trilby_fuzz::{Case, Tally, Targets, check_kernel, check_text, damaged_text, shrink};
use trilby_ir::{AtomicOp, BinaryOp, CompareOp, Query, UnaryOp, WarpOp};

use crate::harness::{gpu, gpu_generators, is_only_gpu};

fn with_architectures(test: impl FnOnce(Targets<'_>)) {
    let open = |generator| match gpu()? {
        Backend::Cuda(ordinal) => {
            Some(Box::new(trilby_cuda::Cuda::new(ordinal, Some(generator)).unwrap()) as _)
        }
        _ => None,
    };
    let gpus = Vec::from_iter(gpu_generators().into_iter().filter_map(open));
    test(Targets { host: !is_only_gpu(), gpus: &gpus });
}

#[test]
fn random_kernels_do_the_same_after_every_pass_and_on_every_backend() {
    let (count, mut tally) = (100, Tally::new());
    with_architectures(|targets| {
        for seed in 0..count {
            if let Err(failure) = check_kernel(seed, targets, &mut tally) {
                panic!("seed {seed}, {}\n{}", failure.0, failure.1);
            }
        }
    });
    assert!((1..count / 3).contains(&tally["kernels that fault"]), "{tally:?}");
    if !is_only_gpu() {
        assert!(tally["kernels that share lanes"] > count * 3 / 4, "{tally:?}");
        assert!(tally["kernels that share threads"] >= count / 20, "{tally:?}");
    }
}

#[test]
fn the_generator_writes_every_op() {
    let texts: Vec<String> = (0..2000).map(|seed| Case::random(seed).to_string()).collect();
    let seen: BTreeSet<&str> = texts.iter().flat_map(|text| text.split_whitespace()).collect();
    let others = "const undefined mul_add cast bitcast select variable shared shared_slice table load store \
        copy field index index_unchecked subslice subslice_unchecked as_slice len fence barrier tensor \
        check message emit address poll unroll runs_on ptx call if loop for scope break continue return \
        unreachable pack warp_product along across init track arrive test store_in_flight team_product \
        registers bulk_copy is_mappable lend borrow meet yield";
    let mut wanted: Vec<&str> = others.split(' ').collect();
    wanted.extend(UnaryOp::ALL.iter().map(|op| op.keyword()));
    wanted.extend(BinaryOp::ALL.iter().map(|op| op.keyword()));
    wanted.extend(CompareOp::ALL.iter().map(|op| op.keyword()));
    wanted.extend(Query::ALL.iter().map(|op| op.keyword()));
    wanted.extend(WarpOp::ALL.iter().map(|op| op.keyword()));
    wanted.retain(|word| !seen.contains(word));
    assert_eq!(wanted, [""; 0]);
    for op in AtomicOp::ALL {
        assert!(texts.iter().any(|text| text.contains(&format!("atomic {op} "))), "{op}");
    }
}

#[test]
fn a_failure_shrinks_to_a_small_file_that_reads_back() {
    let fails = |case: &Case| case.to_string().contains("count_ones");
    let lines = |case: &Case| case.to_string().lines().count();
    let seed =
        (0..).find(|&seed| lines(&Case::random(seed)) > 300 && fails(&Case::random(seed))).unwrap();
    let small = shrink(seed, fails);
    assert!(fails(&small) && lines(&small) < 40, "{small}");
    assert_eq!(small.to_string().parse::<Case>().unwrap().to_string(), small.to_string());
}

/// Compares a kernel that was cut down from one of the generator's, and gives LLVM's PTX if this build has that.
fn check_saved(text: &str) -> Option<String> {
    let case: Case = text.parse().unwrap();
    // SAFETY: its unchecked ops are the generator's, with their operands.
    with_architectures(|targets| unsafe { case.check(targets, &mut Tally::new()) }.unwrap());
    cfg!(feature = "mlir").then(|| case.ptx(CodeGenerator::Llvm).unwrap())
}

/// LLVM packs two rounds of the loop into one addition, which `ptxas` gets wrong.
#[test]
fn bytes_that_llvm_adds_in_pairs_keep_their_constant() {
    if let Some(ptx) = check_saved(include_str!("packed_sum.trilby")) {
        assert!(ptx.contains("add.s16 half1") && !ptx.contains("add.s16x2"), "{ptx}");
    }
}

/// As `ptxas` 13.0 has it, the sum reads a register too soon after it is cleared.
#[test]
fn a_zero_that_a_skipped_product_leaves_is_zero() {
    check_saved(include_str!("stale_zero.trilby"));
}

/// LLVM would work out the last loop's start again, with a 128-bit division that it cannot compile.
#[test]
fn a_loop_may_start_at_a_quotient_that_was_widened() {
    if let Some(ptx) = check_saved(include_str!("wide_quotient.trilby")) {
        assert!(ptx.contains(".entry"));
    }
}

/// Only `ptxas` learns the count, and it would take 64 for 0 in the low half.
#[test]
fn one_of_two_constants_is_shifted_out_of_the_low_half() {
    if let Some(ptx) = check_saved(include_str!("long_shift.trilby")) {
        assert!(ptx.contains("shifted, 0, fits;"), "{ptx}");
    }
}

/// `ptxas` 13.0 would take the second conversion for the first, since only the operand's high half differs.
#[test]
fn two_scales_with_the_same_low_half_are_both_converted() {
    if let Some(ptx) = check_saved(include_str!("same_low_half.trilby")) {
        assert_eq!([ptx.matches(", whole;").count(), ptx.matches("cvt.rn.f32.").count()], [4, 4]);
    }
}

/// `ptxas` 13.0 would make a saturation of the `min` with 1 and the cast's `max` with 0.
#[test]
fn the_lesser_of_a_nan_and_one_is_one() {
    if let Some(ptx) = check_saved(include_str!("saturated_nan.trilby")) {
        assert!(ptx.contains(", one; }") && !ptx.contains("0f3F800000"), "{ptx}");
    }
}

/// Only `ptxas` learns the byte, and it would compare 16 bits with its extension to 32.
#[test]
fn a_negative_byte_has_only_sixteen_bits_as_a_u16() {
    if let Some(ptx) = check_saved(include_str!("extended_byte.trilby")) {
        assert!(ptx.contains("cvt.s32.s8 wide") && !ptx.contains("cvt.s8.s32"), "{ptx}");
    }
}

/// `ptxas` 13.0 would take the least `f32` for a `true`, and convert it to 1.
#[test]
fn a_float_with_the_bits_of_a_bool_is_nearly_zero() {
    let text = include_str!("flag_as_float.trilby");
    check_saved(text);
    let ptx = text.parse::<Case>().unwrap().ptx(CodeGenerator::Ptx).unwrap();
    assert!(ptx[..ptx.find("cvt.rzi.s32.f32").unwrap()].contains("%nctaid.z"), "{ptx}");
}

/// `ptxas` 13.0 would compare the unused half of the register too.
#[test]
fn a_float_that_becomes_a_u16_has_only_sixteen_bits() {
    if let Some(ptx) = check_saved(include_str!("short_conversion.trilby")) {
        assert!(ptx.contains("cvt.rzi.u32.f32 word") && !ptx.contains("cvt.rzi.u16"), "{ptx}");
    }
}

/// `ptxas` 13.0 would choose between -1 and +0.
#[test]
fn a_false_that_is_negated_as_a_float_has_a_sign() {
    let text = include_str!("negated_flag.trilby");
    check_saved(text);
    let ptx = text.parse::<Case>().unwrap().ptx(CodeGenerator::Ptx).unwrap();
    assert!(ptx.contains("cvt.rn.f64.u32") && !ptx.contains("neg.f64"), "{ptx}");
}

/// `ptxas` 13.0 would make one conversion of the three, and truncate.
#[test]
fn a_rounding_survives_a_return_from_u32() {
    let text = include_str!("rounded_twice.trilby");
    let own = text.parse::<Case>().unwrap().ptx(CodeGenerator::Ptx).unwrap();
    for ptx in check_saved(text).into_iter().chain([own]) {
        assert!(ptx[ptx.find("cvt.rn.f32.u32").unwrap()..].contains("%nctaid.z"), "{ptx}");
    }
}

/// `ptxas` 13.0 would let a warpgroup's unused sum overwrite its start, which is read again.
#[test]
fn the_start_of_an_unused_sum_keeps_its_value() {
    check_saved(include_str!("unused_sum.trilby"));
}

/// The lanes run the inner loop one after another, and leave both loops from it in different rounds of the outer one.
#[test]
fn lanes_that_broke_out_of_two_loops_keep_their_values() {
    check_saved(include_str!("outer_exit.trilby"));
}

/// LLVM 22 would get each address from the one before, though the `i8` index has wrapped between them.
#[test]
fn an_index_that_wraps_is_added_to_the_start_of_its_buffer() {
    if let Some(ptx) = check_saved(include_str!("wrapped_index.trilby")) {
        let lines = Vec::from_iter(ptx.lines().filter(|line| !line.contains(".loc")));
        let sums = lines.windows(2).filter(|pair| pair[0].ends_with(", 536;")).map(|pair| pair[1]);
        let bases = Vec::from_iter(sums.map(|sum| sum.split(", ").nth(1)));
        assert!(bases.len() > 1 && bases.iter().all(|base| *base == bases[0]), "{ptx}");
    }
}

#[test]
fn a_word_that_belongs_to_no_message_is_dropped() {
    let text = "trilby_ir 1
        stage op_tree
        kernel @stray(%word: u64) {
            emit %word
            return
        }";
    let mut tally = Tally::new();
    check_text(text, true, &mut tally).unwrap();
    assert_eq!(tally["texts whose results are compared"], 1);
}

#[test]
fn damaged_text_is_an_error_or_harmless() {
    let mut tally = Tally::new();
    let count = |tally: &Tally, what| tally.get(what).copied().unwrap_or(0);
    for seed in 0..3000 {
        let text = damaged_text(seed);
        check_text(&text, seed % 4 == 0, &mut tally)
            .unwrap_or_else(|problem| panic!("seed {seed}, {problem}\n{text}"));
        // Few get as far as a comparison.
        if seed >= 500 && count(&tally, "texts whose results are compared") > 2 {
            return assert!(count(&tally, "texts that verify") > 40, "{tally:?}");
        }
    }
    panic!("too few texts were compared: {tally:?}");
}

/// Behind the test for zero, `ptxas` 13.0 would take 0 for the complement.
#[test]
fn a_complement_survives_a_test_of_its_operand() {
    if let Some(ptx) = check_saved(include_str!("lost_complement.trilby")) {
        assert!(!ptx.contains("not.b32") && !ptx.contains("not.b64"), "{ptx}");
    }
}
