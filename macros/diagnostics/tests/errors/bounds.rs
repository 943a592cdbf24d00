use trilby::prelude::*;

trait Unmarked {
    fn rank(&self) -> u32;
    fn min(&self, other: &Self) -> &Self;
}

mod blanket {
    #[trilby::device]
    pub trait Blanket {
        fn rank(&self) -> u32 {
            2
        }
    }

    #[trilby::device]
    impl<T> Blanket for T {}
}

#[device]
fn beside_a_blanket_impl(x: impl Unmarked) -> u32 {
    use blanket::Blanket;
    x.rank()
}

#[device]
fn beside_a_standard_trait_of_references<'a, T: Ord + Unmarked>(a: &'a T, b: &'a T) -> &'a T {
    a.min(b)
}

trait Converts: Copy {
    fn into(self) -> Self;
}

#[device]
fn beside_into<T: Converts>(x: T) -> T {
    x.into()
}

trait Restarts: Iterator {
    fn into_iter(self) -> Self;
}

#[device]
fn beside_into_iter<I: Restarts>(all: I) -> I {
    all.into_iter()
}

fn main() {}
