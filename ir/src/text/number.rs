//! The spelling of constants. Every bit pattern has one that reads back exactly.

use crate::{Bits, Scalar};

pub(super) fn print(scalar: Scalar, bits: Bits) -> String {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits as u64));
    match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::F32 if !single.is_nan() => format!("{single:?}"),
        Scalar::F64 if !double.is_nan() => format!("{double:?}"),
        Scalar::F32 | Scalar::F64 => format!("{bits:#x}"),
        _ if scalar.is_signed() => scalar.sign_extend(bits).to_string(),
        _ => bits.to_string(),
    }
}

pub(super) fn parse(scalar: Scalar, text: &str) -> Option<Bits> {
    let bits = match (scalar, text.strip_prefix("0x")) {
        (_, Some(digits)) => Bits::from_str_radix(digits, 16).ok()?,
        (Scalar::Bool, _) => text.parse::<bool>().ok()?.into(),
        (Scalar::F32, _) => text.parse::<f32>().ok()?.to_bits().into(),
        (Scalar::F64, _) => text.parse::<f64>().ok()?.to_bits().into(),
        _ if scalar.is_signed() => {
            let number = text.parse::<i128>().ok()?;
            let bits = scalar.truncate(number as Bits);
            (scalar.sign_extend(bits) == number).then_some(bits)?
        }
        _ => text.parse().ok()?,
    };
    (scalar.truncate(bits) == bits).then_some(bits)
}
