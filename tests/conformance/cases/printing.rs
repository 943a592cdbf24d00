//! What kernels print and panic with is what Rust prints on the host, byte for byte.

use std::{
    fmt,
    io::{self, Read},
    sync::atomic::AtomicU32,
};

use trilby::{AcceleratorBuilder, FaultKind, Result, bf16, f16, prelude::*};

use crate::harness::{
    assert_error, backends, build, compiled, everywhere, fault, in_checker, on, tempfile,
    warp_test, without_native,
};

crate::harness::internal!("printing.rs");

/// What `run` has printed once it has synchronized, without the debug backend's stages.
fn printed(
    build: impl FnOnce(AcceleratorBuilder) -> Accelerator,
    run: impl Fn(&Accelerator) -> Result<()>,
) -> String {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let accelerator = build(Accelerator::builder().writer(file.reopen().unwrap()));
    run(&accelerator).and_then(|()| accelerator.synchronize()).unwrap();
    let mut text = String::new();
    file.read_to_string(&mut text).unwrap();
    let mut sections = text.split("// ===== ");
    let first = sections.next().unwrap().to_string();
    sections.fold(first, |all, stage| all + stage.rsplit_once("\n}\n\n").unwrap().1)
}

#[track_caller]
fn assert_prints(expected: &str, run: impl Fn(&Accelerator) -> Result<()>) {
    for backend in backends() {
        assert_eq!(printed(|it| build(backend, it), &run), expected, "on {backend:?}");
    }
    in_checker(run);
}

/// Declares a test that compares each `print!` in a kernel with the host's `format!`.
macro_rules! like_format {
    ($(fn $name:ident($input:ident: [$ty:ty] = $values:expr) { $(let $pattern:pat = $value:expr;)* => $(($($format:tt)*))* })*) => {$(
        #[test]
        fn $name() {
            #[kernel]
            fn case($input: &[$ty]) {
                $(let $pattern = $value;)*
                $(println!($($format)*);)*
            }

            let $input: &[$ty] = &$values;
            $(let $pattern = $value;)*
            let expected = [$(format!($($format)*) + "\n"),*].concat();
            assert_prints(&expected, |a| a.dispatch_kernel(NDRange::new(1), case::with(&a.buffer($input)?)));
        }
    )*};
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
enum Shape {
    Dot,
    Circle(f32),
    Box { sides: [u8; 2], filled: bool },
}

#[derive(Debug, DeviceType)]
struct Scene<'a, T> {
    name: &'static str,
    shapes: [Option<Shape>; 3],
    samples: &'a [T],
}

#[derive(Clone, Copy, DeviceType)]
struct Celsius(f32);

impl fmt::Display for Celsius {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f).and_then(|()| f.write_str(" °C"))
    }
}

#[device]
impl Celsius {
    fn warmer(self) -> Self {
        eprintln!("from {self}");
        Self(self.0 + 1.0)
    }
}

like_format! {
    fn extreme_integers_are_exact_and_leave_their_neighbours_alone(input: [u64] = [1 << 63, u64::MAX, 0x9e37_79b9]) {
        let canary = input[2];
        =>
        ("{} {canary} {} {canary} {} {canary} {} {canary}", input[0] as i64, input[1], input[1] as i8, input[1] as u8)
        ("{} {canary} {} {canary} {} {canary} {} {canary}", i64::MIN, u64::MAX, -1i8, 255u8)
        ("{} {:x}", i128::MIN + input[2] as i128, input[1] as u128 * input[1] as u128)
    }

    fn every_option_of_a_format_works(input: [f64] = [1234.5678, -0.0, f64::NAN, 1e-310, 7.0]) {
        let (x, width, digits) = (input[0], input[4] as usize + 5, input[4] as usize - 5);
        let (n, letter) = (x as i32, if x > 0.0 { 'é' } else { '\n' });
        =>
        ("{x} {x:?} {x:e} {x:E} {x:10.2} {x:<+12.1e}| {x:*^width$.digits$} {x:0width$.0}")
        ("{:.*} {} {0} {:?} {:5}", digits, x as f32, input[1], input[2], input[3])
        ("{n:x} {n:#X} {n:#012b} {n:o} {:#x?} {{{n}}} {n:}>6} {:>2$}", -n, n, width)
        ("{letter} {letter:?} {:>6} {value:3} {} {:5}|", x > 1.0, "hat", 'c', value = n as u8)
        ("{:?} {:.1}", f16::from_f32(x as f32), bf16::from_f32(x as f32))
        ("no arguments, 100% {{sure}}")
    }

    fn aggregates_and_the_users_own_formats_work(input: [i32] = [3, -4, 5]) {
        let circle = Shape::Circle(input[0] as f32 / 2.0);
        let shapes = [Some(circle), None, Some(Shape::Box { sides: [input[2] as u8; 2], filled: true })];
        let scene = Scene { name: if input[0] > 0 { "day" } else { "night" }, shapes, samples: &input[1..] };
        =>
        ("{:?} {:?} {:?} {:?}", (input[0], (1.5f32, ())), [input[1]; 20], Shape::Dot, &input[..0])
        ("{input:?} {:3?} {:?}", input.get(1..), [input.get(0..1), input.get(5..)])
        ("{scene:?}\n{scene:#?} {:>8}|{:.2}", scene.name, scene.name)
        ("{:6.1} {:?} {:?}", Celsius(input[1] as f32), input[0]..input[2], input[0].partial_cmp(&4))
    }
}

#[test]
fn output_is_in_the_order_of_dispatch_then_work_item_then_program() {
    #[kernel]
    fn chatter(kc: &KernelContext, round: u32) {
        let id = kc.global_id();
        print!("{round}:{},{}", id.x, id.y);
        for n in 0..id.x % 3 {
            eprint!(" {n}");
        }
        std::println!();
    }
    let mut expected = String::new();
    for (round, k) in (0..2).flat_map(|round| (0..140).map(move |k| (round, k))) {
        expected += &format!("{round}:{},{}{}\n", k % 70, k / 70, ["", " 0", " 0 1"][k % 70 % 3]);
    }
    assert_prints(&expected, |a| {
        (0..2).try_for_each(|round| a.dispatch_kernel(NDRange::new([70, 2]), chatter::with(round)))
    });
}

#[warp_test]
fn barriers_do_not_interleave_the_output() {
    #[kernel]
    fn halves(kc: &KernelContext, flag: &[AtomicU32]) {
        let i = kc.global_id().x;
        print!("{i} ");
        kc.barrier();
        println!("{} {:?}", kc.shuffle_xor(i, 1), flag[0]);
    }
    let expected: String = (0..128).map(|i| format!("{i} {} 9\n", i ^ 1)).collect();
    let run = |a: &Accelerator| {
        a.dispatch_kernel(NDRange::groups(2, 64), halves::with(&mut a.buffer(&[9])?))
    };
    for backend in without_native() {
        assert_eq!(printed(|it| build(backend, it), run), expected, "on {backend:?}");
    }
    in_checker(run);
}

#[test]
fn dbg_evaluates_once_and_gives_its_value() {
    const LINE: u32 = line!() + 4;
    #[kernel]
    #[rustfmt::skip]
    fn probe(data: &mut [i32]) {
        data[1] = dbg!({ data[0] += 1; data[0] }) * 2;
        let (a, b) = dbg!(data[1] - -1, (true,));
        data[2] = a + b.0 as i32;
        dbg!();
    }
    let at = |line, column| format!("[{}:{}:{column}]", file!(), LINE + line);
    let expected = format!(
        "{} {{ data[0] += 1; data[0] }} = 5\n{1} data[1] - -1 = 11\n{1} (true,) = (\n    true,\n)\n{2}\n",
        at(0, 19),
        at(1, 22),
        at(3, 9)
    );
    assert_prints(&expected, |a| {
        let mut data = a.buffer(&[4, 0, 0])?;
        a.dispatch_kernel(NDRange::new(1), probe::with(&mut data))?;
        assert_eq!(data.to_vec()?, [5, 10, 12]);
        Ok(())
    });
}

#[test]
fn printf_converts_as_c_does() {
    #[kernel]
    fn ported(n: i32, x: f32) {
        printf!("%d %5i|%-5u|%#x %o %hhd %c%c %%\n", n, n as i8, 7u16, n, 8, 300, 'é', 65u8);
        printf!("%ld %llu %zx\n", n as i64, n as u64, 255usize);
        printf!("%f %.2e %g %G %a %+08.1lf\n", x, x, x * 1e10, 1e-10, 1.0, x as f64);
        printf!("%*d|%*d|%.*f|%.*f|%5.2s|%d\n", 4, n, -4, n, 1, x, -1, x, "hat", x > 0.0);
    }
    let expected = "-2    -2|7    |0xfffffffe 10 44 éA %\n-2 18446744073709551614 ff\n\
                    1.250000 1.25e+00 1.25e+10 1E-10 0x1p+0 +00001.2\n  -2|-2  |1.2|1.250000|   ha|1\n";
    assert_prints(expected, |a| a.dispatch_kernel(NDRange::new(1), ported::with(-2, 1.25)));
}

#[test]
fn a_width_that_c_cannot_print_is_an_error() {
    #[kernel]
    fn wide(width: i32) {
        printf!("%*d\n", width, 1);
    }
    on(compiled(), |a| {
        let dispatched = a.dispatch_kernel(NDRange::new(1), wide::with(i32::MIN));
        assert_error(dispatched.and_then(|()| a.synchronize()), &["while formatting `%*d"]);
        Ok(())
    });
}

#[test]
fn pointers_print_the_addresses_of_the_device() {
    #[kernel]
    fn addresses(data: &[u32]) {
        let third: *const u32 = &data[2];
        printf!("%p ", &data[1]);
        println!("{:p} {:?} {third:p} {:p}", &data[1], data.as_ptr(), &data[3..]);
    }
    for backend in backends() {
        let text = printed(
            |it| build(backend, it),
            |a| a.dispatch_kernel(NDRange::new(1), addresses::with(&a.zeros(5)?)),
        );
        let second = usize::from_str_radix(&text.split(' ').next().unwrap()[2..], 16).unwrap();
        let at = |n: usize| std::ptr::without_provenance::<u32>(second - 4 + 4 * n);
        let rest = std::ptr::slice_from_raw_parts(at(3), 2);
        assert_eq!(
            text,
            format!("{0:p} {0:p} {1:p} {2:p} {rest:p}\n", at(1), at(0), at(2)),
            "on {backend:?}"
        );
    }
}

#[test]
fn output_arrives_when_the_kernel_faults() {
    #[kernel]
    fn last_words(data: &[u32]) {
        println!("before {}", data[0]);
        println!("never {}", data[1]);
    }
    assert_prints("before 3\n", |a| {
        let fault =
            fault(a, a.dispatch_kernel(NDRange::new(1), last_words::with(&a.buffer(&[3])?)));
        assert_eq!(fault.kind(), FaultKind::OutOfBounds);
        Ok(())
    });
}

#[test]
fn past_the_limit_one_line_says_how_much_was_dropped() {
    #[kernel]
    fn flood(kc: &KernelContext) {
        println!("{}", kc.global_id().x);
    }
    for (backend, limit) in
        backends().into_iter().flat_map(|backend| [(backend, 0), (backend, 430)])
    {
        let text = printed(
            |it| build(backend, it.log_limit(limit)),
            |a| a.dispatch_kernel(NDRange::new(1000), flood::with()),
        );
        let (kept, lines) = (limit / 40, text.lines().collect::<Vec<_>>());
        let numbers: Vec<u32> = lines[..kept].iter().map(|line| line.parse().unwrap()).collect();
        assert!(numbers.is_sorted_by(|a, b| a < b), "on {backend:?}: {text}");
        let notice = format!(
            "trilby: dropped {} messages past the log's limit of {limit} bytes",
            1000 - kept
        );
        assert_eq!(lines[kept..], [notice], "on {backend:?}");
    }
}

#[test]
fn a_writer_that_fails_loses_no_result() {
    #[kernel]
    fn noisy(out: &mut [u32]) {
        out[0] = 7;
        println!("more than fits");
    }
    for backend in compiled() {
        let a = build(backend, Accelerator::builder().writer(io::Cursor::new([0; 8])));
        let mut out = a.zeros(1).unwrap();
        assert_error(a.dispatch_kernel(NDRange::new(1), noisy::with(&mut out)), &["cannot write"]);
        assert_eq!(out.to_vec().unwrap(), [7]);
    }
}

#[test]
fn a_panic_has_the_message_that_rust_gives_it() {
    const FIRST: u32 = line!() + 5;
    #[rustfmt::skip]
    #[device]
    fn fail<T: Number>(case: u32, data: &[T]) {
        let (n, outcome): (T, Result2) = (data[0], if case < 99 { Err((case, 'x')) } else { Ok(0) });
        if case == 0 { assert!(data[0] > data[1] && !data.is_empty()); }
        if case == 1 { assert!(n == data[1], "{n} is not {:03}", data[1]); }
        if case == 2 { assert_eq!(n + n, data[1]); }
        if case == 3 { assert_ne!(data, data, "at {case:width$}, {}", n, width = 3); }
        if case == 4 { debug_assert_eq!((n, 1), (n, 2),); }
        if case == 5 { panic!("{:?} {{}}", Shape::Circle(n.cast())); }
        if case == 6 { unreachable!("case {case}"); }
        if case == 7 { unreachable!(); }
        if case == 8 { data.get(5).unwrap(); }
        if case == 9 { data.get(5).expect("a sixth"); }
        if case == 10 { outcome.unwrap(); }
        if case == 11 { outcome.expect("no luck"); }
        if case == 12 { unimplemented!("{}", "this"); }
        if case == 13 { debug_assert!(n > n, "plain"); }
    }
    type Result2 = std::result::Result<u8, (u32, char)>;
    #[kernel]
    fn run(kc: &KernelContext, case: u32, data: &[i16]) {
        if kc.global_id().x >= 70 {
            fail(case, data);
        }
    }
    let (call, data) = (format!("called from {}:{}", file!(), line!() - 3), [-3, 8]);
    for case in 0..14 {
        let Err(payload) = std::panic::catch_unwind(|| fail(case, &data)) else {
            assert!(!cfg!(debug_assertions) && [4, 13].contains(&case));
            continue;
        };
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let text = formatted.or(payload.downcast_ref::<&str>().copied()).unwrap();
        everywhere(|a| {
            let fault =
                fault(a, a.dispatch_kernel(NDRange::new(300), run::with(case, &a.buffer(&data)?)));
            assert_eq!((fault.kind(), fault.line()), (FaultKind::Panic, FIRST + case));
            assert_eq!(fault.message(), format!("panic: {text}"));
            assert!(fault.work_item()[0] >= 70);
            assert!(a.name() == "debug:native" || fault.to_string().contains(&call), "{fault}");
            Ok(())
        });
    }
}

#[test]
fn queued_panics_each_keep_their_own_values() {
    #[kernel]
    fn expect(wanted: u32, data: &mut [u32]) {
        assert_eq!(data[0], wanted);
        data[0] = 0;
    }
    everywhere(|a| {
        let mut buffers = [a.buffer(&[1])?, a.buffer(&[2])?];
        for data in &mut buffers {
            _ = a.dispatch_kernel(NDRange::new(1), expect::with(9, data));
        }
        assert_error(buffers[0].to_vec(), &["left: 1\n right: 9"]);
        assert_error(buffers[1].to_vec(), &["left: 2\n right: 9"]);
        Ok(())
    });
}

#[test]
fn methods_traits_and_closures_print_and_assert() {
    #[device]
    trait Announce: fmt::Debug + DeviceType {
        fn announce(&self) {
            println!("{self:?}");
        }
    }
    #[device]
    impl Announce for Shape {}
    #[kernel]
    fn all(kc: &KernelContext, data: &mut [u8]) {
        let r#type = kc.global_id();
        Shape::Circle(Celsius(data[0] as f32).warmer().0).announce();
        data.iter().for_each(|x| print!("{x:>w$}", w = 2));
        assert_eq!(data[..1], [4]);
        assert_ne!(Some(data[1]), None, "{type:?}");
        assert!(matches!(data, [_, 5]));
        println!(" {type:?} {} {}", line!() > 0, concat!("a", 1));
    }
    let expected = "from 4 °C\nCircle(5.0)\n 4 5 Dim3 { x: 0, y: 0, z: 0 } true a1\n";
    assert_prints(expected, |a| {
        a.dispatch_kernel(NDRange::new(1), all::with(&mut a.buffer(&[4, 5])?))
    });
}

#[test]
fn a_reference_in_a_struct_is_freed_unless_it_is_static() {
    use std::sync::Mutex;

    static NAMES: Mutex<Vec<&str>> = Mutex::new(Vec::new());
    static ROWS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

    #[derive(DeviceType)]
    struct Row<'a> {
        name: &'static str,
        values: &'a [u32],
    }
    impl fmt::Display for Row<'_> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            ROWS.lock().unwrap().push(self.values.as_ptr().addr());
            NAMES.lock().unwrap().push(self.name);
            write!(f, "{}", self.values[0])
        }
    }
    #[kernel]
    fn show(kc: &KernelContext, values: &[u32]) {
        print!("{}", Row { name: "row", values: &values[kc.global_id().x..][..100] });
    }
    on(compiled(), |a| {
        let values = a.buffer_from_vec((0..1100).collect())?;
        a.dispatch_kernel(NDRange::new(1000), show::with(&values))
    });
    let (names, mut rows) = (NAMES.lock().unwrap(), ROWS.lock().unwrap());
    assert!(names.iter().all(|name| *name == "row" && name.as_ptr() == names[0].as_ptr()));
    // Memory that was kept would be at a new address each time.
    rows.sort_unstable();
    rows.dedup();
    assert!(rows.len() < names.len() / 2, "{} addresses in {} messages", rows.len(), names.len());
}

#[test]
fn a_panic_in_a_formatter_is_an_error() {
    #[derive(DeviceType)]
    struct Name(usize);
    impl fmt::Display for Name {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.pad(["zero", "one"][self.0])
        }
    }
    #[kernel]
    fn show(kc: &KernelContext) {
        println!("{}", Name(kc.global_id().x));
    }
    on(compiled(), |a| {
        let shown = a.dispatch_kernel(NDRange::new(3), show::with());
        crate::harness::assert_error(shown, &["panicked while formatting", "(2, 0, 0)"]);
        Ok(())
    });
}
