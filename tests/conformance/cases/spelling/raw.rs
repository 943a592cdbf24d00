//! A name means the same with `r#` and without, and a label the same from a macro's fragment.

use trilby::prelude::*;

use crate::harness::like_rustc;

#[device]
trait Ranked {
    fn rank(&self) -> u32 { 1 }
    fn r#match(&self) -> u32 { 4 }
}

#[device]
impl r#Ranked for u32 {
    fn r#rank(&self) -> u32 { 2 }
}

#[derive(r#Clone, DeviceType)]
enum Token { r#Word(u32), r#Typed { r#type: u32 } }

#[device]
impl std::ops::r#Neg for Token {
    type Output = u32;
    fn r#neg(self) -> u32 {
        match self { Self::Word(x) | Self::Typed { r#type: x } => x + 1 }
    }
}

macro_rules! labelled {
    ($label:lifetime, $life:lifetime) => {
        #[device]
        fn leave<$life>(x: &$life u32) -> u32 { $label: loop { loop { break $label *x; } } }
    };
}
labelled!('outer, 'a);

like_rustc! {
    fn a_raw_name_is_the_plain_one(x: [u32] = [3], out: [u32; 7]) {
        let mut r#count = 0;
        'r#rows: for _ in 0..3 { for _ in 0..3 { count += 1; continue 'rows; } }
        (out[0], out[1], out[2]) = (r#count, x[0].rank() + x[0].r#rank(), x[0].r#match());
        out[3] = r#matches!(Token::Word(x[0]).r#clone(), Token::r#Word(r#y) if y > 1) as r#u32;
        (out[4], out[5], out[6]) = (-Token::Typed { r#type: x[0] }, r#u32::r#min(x[0], 2), leave(&x[0]));
    }
}
