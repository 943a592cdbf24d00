use trilby::prelude::*;

mod sparse {
    #[derive(trilby::Buffers, trilby::DeviceType)]
    pub struct Rows<'a> {
        pub starts: &'a [u32],
    }
}

#[kernel]
fn hidden(_rows: sparse::Rows) {}

fn main() {}
