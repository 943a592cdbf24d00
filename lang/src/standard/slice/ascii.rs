//! Slices of bytes as ASCII.

use trilby_macros::standard;

#[rustfmt::skip]
#[standard(inherent)]
impl __AsciiSlice for [u8] {
    fn is_ascii(&self) -> bool { self.iter().all(|byte| byte.is_ascii()) }
    fn make_ascii_uppercase(&mut self) { self.iter_mut().for_each(|byte| byte.make_ascii_uppercase()); }
    fn make_ascii_lowercase(&mut self) { self.iter_mut().for_each(|byte| byte.make_ascii_lowercase()); }
    fn trim_ascii(&self) -> &[u8] { self.trim_ascii_start().trim_ascii_end() }

    fn eq_ignore_ascii_case(&self, other: &[u8]) -> bool {
        self.len() == other.len() && self.iter().zip(other).all(|(a, b)| a.eq_ignore_ascii_case(b))
    }

    fn trim_ascii_start(&self) -> &[u8] {
        &self[self.iter().position(|byte| !byte.is_ascii_whitespace()).unwrap_or(self.len())..]
    }

    fn trim_ascii_end(&self) -> &[u8] {
        &self[..self.iter().rposition(|byte| !byte.is_ascii_whitespace()).map_or(0, |last| last + 1)]
    }
}
