//! `Cell`, which changes behind a shared reference.

use std::{cell::Cell, cmp::Ordering};

use trilby::prelude::*;

use super::{all, as_on_host};
use crate::harness::{assert_error, everywhere};

#[device]
#[derive(Clone, Debug, Default, DeviceType, PartialEq)]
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

#[derive(DeviceType)]
enum Source {
    Near(Cell<u32>),
    Far(u8, Cell<u32>),
    Dry,
}

#[device]
fn draw(cell: &Cell<u32>) -> u32 {
    cell.replace(cell.get() * 3 + 1)
}

/// It notes each comparison, and on which side it stood.
#[derive(DeviceType, Eq)]
struct Noted<'a>(u32, &'a Cell<u32>);

#[device]
impl PartialEq for Noted<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

#[device]
impl PartialOrd for Noted<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[device]
impl Ord for Noted<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.1.update(|log| log.wrapping_mul(101).wrapping_add(self.0 * 10 + other.0));
        self.0.cmp(&other.0)
    }
}

#[device]
fn meters(a: u32, b: u32) -> [Meter; 4] {
    [a, 5, b, 1].map(|level| Meter { level, reads: Cell::new(0) })
}

#[device]
fn state(meter: Meter) -> (u32, u32) {
    (meter.level, meter.reads.get())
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

    fn a_guard_sees_a_value_where_it_lies(a, b: u32 = [0, 3, 8]) {
        let source = || match a { 0 => Source::Near(Cell::new(b)), 3 => Source::Far(1, Cell::new(b)), _ => Source::Dry };
        =>
        match source() { Source::Near(c) if draw(&c) > 2 => c.get(), Source::Near(c) => c.get() + 100, _ => 7 },
        match source() { Source::Near(c) | Source::Far(_, c) if draw(&c) > 2 => c.get(), Source::Far(_, c) => c.get() + 100, _ => 7 },
        match source() { whole @ Source::Far(..) if matches!(&whole, Source::Far(_, c) if draw(c) > 3) => 1, Source::Far(n, c) => c.get() + n as u32, _ => 7 },
        { let t = Cell::new(a); match t { mut c if { t.set(b); c.get() > 2 } => { *c.get_mut() += 1; c.get() } _ => t.get() + 100 } },
        { let t = (a, Cell::new(b)); match t { (n, c) if (|| draw(&c))() > n => c.get(), (_, c) => c.get() + 100 } },
        match meters(a, b) { [first, rest @ ..] if first.read() > rest[1].read() => state(first), [first, _, third, _] => (state(first).1, state(third).1) },
        match Some(Cell::new(a)) { Some(c) if let Some(n) = draw(&c).checked_sub(b) && n > 0 => c.get() + n, other => other.map_or(0, Cell::into_inner) },
        { let mut t = Some(Cell::new(a)); match t { Some(c) if draw(&c) > b => { t = Some(Cell::new(1)); (c.get(), t.is_some()) } _ => (t.unwrap().get(), false) } },
    }

    fn an_operand_that_is_borrowed_is_not_copied(a, b: u32 = [0, 3, 8]) {
        =>
        { let c = Cell::new(a); (c == { c.set(b); Cell::new(3) }, c < Cell::new(draw(&c))) },
        { let c = Cell::new(a); assert_eq!(c, { c.set(b); Cell::new(b) }); c.get() },
        { let row = [Cell::new(a % 2), Cell::new(b)]; row[draw(&row[0]) as usize].get() },
        { let c = Cell::new(a); (c.replace(draw(&c)), c.get()) },
        { let m = Meter::default(); let n = Meter { level: m.read() + a, ..m }; state(n) },
        { let log = Cell::new(0); (Noted(a, &log).clamp(Noted(2, &log), Noted(b + 2, &log)).0, log.get()) },
        { let log = Cell::new(0); (Noted(a, &log).min(Noted(b, &log)).max(Noted(3, &log)).0, log.get()) },
    }

    fn the_library_shows_a_closure_the_item_itself(a, b: u32 = [0, 3, 8]) {
        let items = || meters(a, b).into_iter();
        =>
        all(items().filter(|m| m.read() > 2).inspect(|m| _ = m.read()).map(state)),
        all(items().skip_while(|m| m.read() < 2).take_while(|m| m.read() > 1).map(state)),
        (items().max_by_key(Meter::read).map(state), items().min_by(|p, q| p.read().cmp(&q.read())).map(state)),
        (items().find(|m| m.read() > 4).map(state), items().rfind(|m| m.read() > 4).map(state)),
        { let mut rest = items().peekable(); rest.peek().map(Meter::read); (rest.next_if(|m| m.read() > 2).map(state), rest.next().map(state)) },
        items().next().filter(|m| m.read() > 2).inspect(|m| _ = m.read()).map(state),
        { let [p, _, q, _] = meters(a, b); state(std::cmp::max_by_key(p, q, Meter::read)) },
        all(std::iter::successors(Some(Cell::new(a)), |c| Some(Cell::new(draw(c) + b))).take(3).map(Cell::into_inner)),
        { let mut row = meters(a, b); row.sort_by_key(Meter::read); row.map(state) },
        { let (mut row, mut calls) = (meters(a, b), 0); row.select_nth_unstable_by_key(2, |m| { calls += 1; m.read() }); (row[2].level, calls == row.iter().map(|m| m.reads.get()).sum::<u32>()) },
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
    #[kernel]
    fn printed() {
        println!("{:?}", Some(&Meter::default()));
    }
    #[kernel]
    fn constant() {
        const NONE: &Option<Cell<u32>> = &None;
        assert!(NONE.is_none());
    }
    everywhere(|a| {
        let (one, message) = (NDRange::groups(1, 1), ["group memory cannot hold a `Cell`"]);
        assert_error(a.dispatch_kernel(one, declared::with()), &message);
        assert_error(a.dispatch_kernel(one, sized_by_the_call::with(2)), &message);
        assert_error(a.dispatch_kernel(one, captured::with()), &["cells.rs:", "holds a `Cell`"]);
        assert_error(a.dispatch_kernel(one, printed::with()), &["cells.rs:", "print its fields"]);
        assert_error(
            a.dispatch_kernel(one, constant::with()),
            &["cells.rs:", "refers to a `Cell`"],
        );
        Ok(())
    });
}
