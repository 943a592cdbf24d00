//! `Cell`, which changes behind a shared reference.

use std::cell::Cell;

use trilby::prelude::*;

use super::as_on_host;
use crate::harness::{assert_error, everywhere};

#[device]
#[derive(Clone, Default, DeviceType, PartialEq)]
struct Meter {
    reads: Cell<u32>,
    level: u32,
}

#[device]
impl Meter {
    fn read(&self) -> u32 {
        self.reads.update(|count| count + 1);
        self.level
    }
}

/// A clone of it is not a copy.
#[derive(Copy, DeviceType)]
struct Aging(u32);

#[device]
impl Clone for Aging {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

#[device]
fn exchange<T: Copy>(a: &Cell<T>, b: &Cell<T>) -> T {
    a.set(b.replace(a.get()));
    a.get()
}

#[device]
fn twice(f: impl Fn() -> u32) -> u32 {
    f() * 100 + f()
}

const ROW: [Cell<u32>; 3] = [const { Cell::new(4) }; 3];

as_on_host! {
    fn a_cell_changes_behind_a_shared_reference(a, b: u32 = [0, 3, 8]) {
        =>
        { let c = Cell::new(0); c.set(c.get() + a); (c.replace(b), c.take(), c.into_inner()) },
        { let (c, d) = (Cell::new(a), Cell::new(b)); c.swap(&d); d.swap(&d); (c.get(), d.get(), exchange(&c, &c)) },
        { let (mut c, d) = (Cell::new([a, b]), Cell::new([1, 2])); c.get_mut()[1] += 1; (exchange(&c, &d), d.get()) },
        { let c = Cell::new(a); let (p, q) = (&c, &c); p.get() + { q.set(b); p.get() * 10 } },
        { let c = Cell::new(None); c.set((a < b).then_some(a)); (c.take(), c.get()) },
        { let m = Meter { level: a, ..Meter::default() }; let n = m.clone(); (m.read() + m.read(), [m.reads.get(), n.reads.get()], m == n) },
        (Cell::new(Aging(a)).clone().get().0, Cell::new(a) < Cell::new(b)),
        { let row = ROW; row[a as usize % 3].set(b); ROW[0].set(a); (row.map(Cell::into_inner), ROW[0].get()) },
    }

    fn closures_share_a_cell(a, b: u32 = [0, 3, 8]) {
        =>
        { let c = Cell::new(a); let (add, look) = (|n: u32| c.set(c.get() + n), || c.get()); add(b); c.update(|it| it * 2); look() },
        { let c = Cell::new(a); twice(move || c.replace(b)) },
        { let c = Cell::new(a); let last = || c.into_inner(); last() },
        { let m = Meter { level: b, reads: Cell::new(0) }; (twice(|| m.read()), m.reads.get()) },
        { let c = Cell::new(0); ((0..a).inspect(|_| c.set(c.get() + 1)).take_while(|_| c.get() < b).count(), c.get()) },
    }
}

#[test]
fn a_cell_is_neither_shared_nor_copied_unseen() {
    #[kernel]
    fn declared(kc: &KernelContext) {
        kc.shared::<[Meter; 2]>()[0].read();
    }
    #[kernel]
    fn sized_by_the_call(#[shared] cells: &mut [Cell<u32>]) {
        cells[0].set(1);
    }
    #[kernel]
    fn captured() {
        let meter = Meter::default();
        let fresh = || Meter { reads: Cell::new(meter.read()), ..meter };
        fresh();
    }
    everywhere(|a| {
        let (one, message) = (NDRange::groups(1, 1), ["group memory cannot hold a `Cell`"]);
        assert_error(a.dispatch_kernel(one, declared::with()), &message);
        assert_error(a.dispatch_kernel(one, sized_by_the_call::with(2)), &message);
        assert_error(a.dispatch_kernel(one, captured::with()), &["cells.rs:", "holds a `Cell`"]);
        Ok(())
    });
}
