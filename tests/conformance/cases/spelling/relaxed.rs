//! Generic methods of marked traits, on a type parameter with `?Sized`.

use trilby::prelude::*;

use crate::harness::{assert_error, everywhere, like_rustc};

#[device]
trait Tape {
    fn word(&mut self) -> u32;
}

#[derive(DeviceType)]
struct Counter(u32);

#[device]
impl Tape for Counter {
    fn word(&mut self) -> u32 {
        self.0 = self.0 * 5 + 1;
        self.0
    }
}

#[device]
impl Tape for [u32] {
    fn word(&mut self) -> u32 {
        self.rotate_left(1);
        self[0]
    }
}

#[device]
impl<T: Tape + ?Sized> Tape for &mut T {
    fn word(&mut self) -> u32 {
        (**self).word() + 1
    }
}

#[device]
trait Decode: Sized {
    fn decode<T: Tape + ?Sized>(tape: &mut T) -> Self;
}

#[device]
impl Decode for u32 {
    fn decode<T: Tape + ?Sized>(tape: &mut T) -> Self {
        tape.word()
    }
}

#[device]
impl<D: Decode> Decode for Option<D> {
    fn decode<T: Tape + ?Sized>(tape: &mut T) -> Self {
        if tape.flag() { Some(tape.item()) } else { None }
    }
}

#[device]
trait Reader: Tape {
    fn item<D: Decode>(&mut self) -> D {
        D::decode(self)
    }

    fn flag(&mut self) -> bool {
        self.item::<u32>() % 2 == 1
    }

    fn mapped<D>(&mut self, f: impl Fn(D) -> u32) -> u32
    where
        D: Decode,
    {
        f(self.item())
    }

    fn by_path<const N: u32>(&mut self) -> u32 {
        Tape::word(self) + N
    }
}

#[device]
impl<T: Tape + ?Sized> Reader for T {}

#[device]
fn record<T: Tape + ?Sized>(tape: &mut T) -> u32 {
    let maybe: Option<u32> = tape.item();
    maybe.unwrap_or(77) + tape.mapped(|n: u32| n * 1000)
}

#[device]
trait Scale {
    fn scaled<N: Into<u32>>(&self, number: N) -> u32 {
        number.into()
    }
}

#[device]
impl Scale for u32 {}

#[device]
impl Scale for Counter {
    fn scaled<M: Into<u32>>(&self, number: M) -> u32 {
        self.0 * number.into()
    }
}

#[device]
impl Scale for [u32] {
    fn scaled<N: Into<u32>>(&self, number: N) -> u32 {
        self.len() as u32 + number.into()
    }
}

#[device]
fn scaled_three<S: Scale + ?Sized>(scale: &S) -> u32 {
    scale.scaled(3u8)
}

like_rustc! {
    fn a_blanket_impl_has_its_generic_defaults(x: [u32] = [2, 3, 8], out: [u32; 5]) {
        let (mut counter, mut words) = (Counter(x[0]), [x[0], x[1], x[2]]);
        (out[0], out[1]) = (record(&mut counter), record(&mut words[..]));
        (out[2], out[3]) = (counter.by_path::<4>(), counter.item());
        out[4] = record(&mut &mut counter);
    }

    fn an_impl_overrides_a_generic_default(x: [u32] = [5, 6], out: [u32; 3]) {
        (out[0], out[1], out[2]) = (scaled_three(&x[0]), scaled_three(&Counter(x[1])), scaled_three(x));
    }
}

#[test]
fn a_default_that_gives_self_to_a_path_needs_a_size() {
    #[device]
    fn through<T: Tape + ?Sized>(tape: &mut T) -> u32 {
        tape.by_path::<1>()
    }
    #[kernel]
    fn run(out: &mut u32) {
        *out = through(&mut Counter(1));
    }
    everywhere(|a| {
        let refused = a.dispatch_kernel(NDRange::new(1), run::with(&mut a.zeros(1)?));
        assert_error(refused, &["relaxed.rs:", "`by_path`", "remove `?Sized`"]);
        Ok(())
    });
}
