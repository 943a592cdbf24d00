//! `Option`, `Result` and `?`.

use trilby::prelude::*;

use super::{Digest, all, as_on_host};

#[derive(Clone, Copy, Debug, DeviceType)]
enum Trouble {
    Odd(u32),
    Large,
}

#[device]
impl Digest for Trouble {
    fn digest(self) -> u64 {
        if let Self::Odd(n) = self { n as u64 } else { 99 }
    }
}

#[device]
impl From<std::num::TryFromIntError> for Trouble {
    fn from(_: std::num::TryFromIntError) -> Self {
        Self::Large
    }
}

#[derive(DeviceType)]
struct Even(u32);

#[device]
impl TryFrom<u32> for Even {
    type Error = Trouble;

    fn try_from(n: u32) -> Result<Self, Self::Error> {
        if n % 2 == 0 { Ok(Self(n)) } else { Err(Trouble::Odd(n)) }
    }
}

#[device]
fn halved(a: u32, b: u32) -> Result<u8, Trouble> {
    let (Even(a), Even(b)) = (Even::try_from(a)?, b.try_into()?);
    Ok(u8::try_from((a + b) / 2)?)
}

/// It has no bound that tells the types.
#[device]
fn second<T, E>(both: (Result<T, E>, Result<T, E>)) -> Result<T, E> {
    both.0?;
    both.1
}

as_on_host! {
    fn options(a, b: u32 = [0, 1, 2, 600]) {
        let (x, y, mut calls) = (a.checked_sub(1), b.checked_sub(2), 0);
        =>
        (x.as_ref(), x.as_ref().copied(), x.as_ref().cloned()),
        (x.unwrap_or_default(), x.map_or_else(|| b, |it| it + 1), x.inspect(|it| calls += *it)),
        (x.ok_or(b), x.ok_or_else(|| { calls += 1; b }), x.and(y)),
        (x.filter(|it| *it < b), x.or_else(|| { calls += 10; y }), x.xor(y)),
        (x.zip(y), x.zip(y).unzip(), x.map(|_| y).flatten()),
        (x.map(|it| y.ok_or(it)).transpose(), all(x.iter().chain(&y)), x.as_ref().as_deref()),
        { let mut z = x; (z.take(), z.replace(b), z) },
        { let mut z = x; *z.get_or_insert(b) += 1; let old = z; *z.insert(4) += a; (old, z) },
        { let (mut z, mut w) = (x, y); *z.get_or_insert_default() += 2; w.get_or_insert_with(|| a); (z, w) },
        { let mut z = x; (z.take_if(|it| { *it += 1; *it == b }), z) },
        { let mut z = x; z.iter_mut().for_each(|it| *it += 3); z.as_mut().as_deref_mut().map(|it| *it += 1); z },
        // SAFETY: it is `Some`.
        unsafe { x.or(Some(b)).unwrap_unchecked() },
        calls,
    }

    fn results(a, b: u32 = [0, 1, 2, 600]) {
        let (x, y, mut calls) = (halved(a, b), halved(b, 2), 0);
        =>
        (x, second((x, y)), x.as_ref().copied().map_err(|it| *it)),
        (x.is_ok_and(|it| it > 0), x.is_err_and(|it| matches!(it, Trouble::Large)), (x.ok(), x.err())),
        (x.map_or(7, |it| it + 1), x.inspect(|it| calls += *it).inspect_err(|_| calls += 100), all(x.iter())),
        (x.and(y), x.or(y), x.or_else(|it| y.map_err(|_| it))),
        (x.unwrap_or_default(), x.unwrap_or_else(|it| it.digest() as u8), x.map(|_| y).flatten()),
        (x.map(|_| y.ok()).transpose(), x.and(Err::<u8, _>(Trouble::Odd(b))).unwrap_err()),
        { let mut z = x; if let Ok(it) = z.as_mut() { *it += 1; } z },
        (|| Some(x.ok()? + y.ok()?))(),
        (u64::try_from(a).unwrap(), u8::try_from(b) == Ok(2), { let n: i16 = a.try_into().unwrap(); n }),
        <[u32; 2]>::try_from(&[a, b, 5][..b.min(3) as usize]).ok(),
        u16::from_le_bytes(a.to_le_bytes()[..2].try_into().unwrap()),
        calls,
    }
}

#[derive(trilby::DeviceType)]
#[repr(u8)]
enum Signal {
    Off = 7,
    Level(u32) = 2,
    Pulse { width: u32 },
}

#[trilby::device]
fn are_alike<T>(a: &T, b: &T) -> bool {
    std::mem::discriminant(a) == std::mem::discriminant(b)
}

as_on_host! {
    fn discriminants_tell_variants_apart(a, b: u32 = [0, 1, 2, 3, 4]) {
        let [p, q] = [a, b].map(|n| match n { 0 => Signal::Off, 1 | 2 => Signal::Level(n), _ => Signal::Pulse { width: n } });
        =>
        (are_alike(&p, &q), are_alike(&a.checked_sub(2), &b.checked_sub(1)), are_alike(&a.cmp(&b), &b.cmp(&2))),
        [&p, &q].map(std::mem::discriminant).contains(&std::mem::discriminant(&Signal::Level(9))),
        match q { Signal::Level(n) | Signal::Pulse { width: n } => n, Signal::Off => 0 },
    }
}
