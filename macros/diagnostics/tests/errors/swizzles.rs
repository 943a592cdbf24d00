use trilby::{glam::Vec2, prelude::*};

// glam's traits are not in scope, so the host calls these.
trait Turn {
    fn yx(&mut self) -> Vec2;
}

impl Turn for Vec2 {
    fn yx(&mut self) -> Vec2 {
        self.perp()
    }
}

#[device]
trait Double {
    fn xx(&self) -> Vec2;
}

#[device]
impl Double for Vec2 {
    fn xx(&self) -> Vec2 {
        *self * 2.0
    }
}

#[device]
fn by_a_unique_reference(mut v: Vec2) -> Vec2 {
    v.yx()
}

#[device]
fn by_a_shared_reference(v: Vec2) -> Vec2 {
    v.xx()
}

fn main() {}
