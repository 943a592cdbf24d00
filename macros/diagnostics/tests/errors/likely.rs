mod library_function {
    use trilby::prelude::*;

    #[kernel]
    fn case(out: &mut [u32]) {
        out[0] = std::process::id();
    }
}

mod unmarked_constructor {
    use trilby::prelude::*;

    #[derive(DeviceType)]
    struct Point(f32);

    impl Point {
        fn new() -> Self {
            Self(1.0)
        }
    }

    #[kernel]
    fn case(out: &mut [f32]) {
        out[0] = Point::new().0;
    }
}

mod lacking_method {
    use trilby::prelude::*;

    #[kernel]
    fn case(out: &mut [u8]) {
        out[0] = "text".encode_utf16().count() as u8;
    }
}

mod to_vec {
    use trilby::prelude::*;

    #[kernel]
    fn case(out: &mut [u8]) {
        out[0] = out.to_vec()[1];
    }
}

mod collect {
    use trilby::prelude::*;

    #[kernel]
    fn case(out: &mut [u32]) {
        let all: Vec<u32> = (0..3).collect();
        out[0] = all[0];
    }
}

mod no_derive {
    use trilby::prelude::*;

    struct Point {
        x: f32,
    }

    #[kernel]
    fn case(out: &mut [f32]) {
        out[0] = Point { x: 1.0 }.x;
    }
}

mod no_pod {
    use trilby::prelude::*;

    #[derive(Clone, Copy, DeviceType)]
    struct Point(f32);

    #[kernel]
    fn case(points: &[Point], out: &mut [f32]) {
        out[0] = points[0].0;
    }
}

mod not_copy {
    use trilby::prelude::*;

    #[derive(DeviceType)]
    struct Params(f32);

    #[kernel]
    fn case(params: Params, out: &mut [f32]) {
        out[0] = params.0;
    }
}

mod no_buffers {
    use trilby::prelude::*;

    #[derive(DeviceType)]
    struct Fields<'a> {
        out: &'a mut [f32],
    }

    #[kernel]
    fn case(fields: Fields<'_>) {
        fields.out[0] = 1.0;
    }
}

mod kernel_from_kernel {
    use trilby::prelude::*;

    #[kernel]
    fn inner(out: &mut [f32]) {
        out[0] = 1.0;
    }

    #[kernel]
    fn case(out: &mut [f32]) {
        inner(out);
    }
}

fn main() {}
