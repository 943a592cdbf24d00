use trilby::prelude::*;

trait Glsl {
    fn fract(&self) -> f32;
}

impl Glsl for f32 {
    fn fract(&self) -> f32 {
        *self - self.floor()
    }
}

#[device]
fn unmarked_trait(x: &f32) -> f32 {
    x.fract()
}

mod other {
    #[trilby::device]
    pub fn scale(x: u32) -> u32 {
        x
    }
}

#[device]
fn hidden_variable() -> u32 {
    let scale = |x: u32| x * 2;
    scale(1) + {
        use other::*;
        scale(1)
    }
}

fn main() {}
