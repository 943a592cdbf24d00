//! Messages, panics, and the ops that few kernels have.

use trilby_ir::{BinaryOp::*, *};

use super::{Generator, Number};

impl Generator<'_> {
    fn message(&mut self, stream: Stream) {
        let words: Vec<Value> = (0..self.choices.below(3))
            .map(|_| {
                let scalar = self.scalar();
                let value = self.operand(scalar).value;
                self.word(value)
            })
            .collect();
        let template = format!("line {}\n", self.line).into();
        let b = &mut self.b();
        let count = b.u64(words.len() as u64);
        b.effect(OpKind::Message(Message { stream, template, formatter: None }), &[count]);
        words.into_iter().for_each(|word| b.effect(OpKind::Emit, &[word]));
    }

    /// An assertion or a panic. Unless the kernel is reckless, it takes a value that is rare.
    pub(super) fn maybe_panic(&mut self) {
        let holds = if self.is_reckless && self.choices.either() {
            self.condition(false).value
        } else {
            let any = self.operand(Scalar::U64).value;
            self.b().compare_with(CompareOp::Ne, any, 77)
        };
        let check = Check::Panic("at random".into());
        if self.choices.either() {
            return self.b().check(check, holds, &[]);
        }
        let [_, otherwise] = self.b().nest(OpKind::If, &[holds]);
        self.inside(otherwise, false, |g| {
            g.message(Stream::Panic);
            let b = &mut g.b();
            let never = b.constant(Scalar::Bool, 0);
            b.check(check, never, &[]);
            b.effect(OpKind::Unreachable, &[]);
        });
    }

    pub(super) fn oddity(&mut self) {
        match self.choices.below(6) {
            0 => self.b().effect(OpKind::Poll, &[]),
            1 => {
                let ordering = self.choices.pick(&Ordering::ALL[1..]);
                self.b().effect(OpKind::Fence(ordering), &[]);
            }
            2 => self.distance(),
            3 => self.unused_undefined(),
            4 => self.by_machine(),
            _ if self.items() < 1000 => {
                let stream = self.choices.pick(&[Stream::Out, Stream::Err]);
                self.message(stream);
            }
            _ => {}
        }
    }

    /// How far a scalar is from the start of its place, which no backend may change.
    fn distance(&mut self) {
        let place = self.place(false);
        let (part, _) = self.leaf(place);
        let b = &mut self.b();
        let [end, start] =
            [part, place.value].map(|it| b.value(OpKind::Address, &[it], Type::INDEX));
        let distance = b.binary(Sub, end, start);
        self.keep(Number::varying(distance));
    }

    /// A variable that is set and read under the same condition, and is undefined otherwise.
    fn unused_undefined(&mut self) {
        let scalar = self.scalar();
        let (condition, value) = (self.condition(false).value, self.operand(scalar).value);
        let b = &mut self.b();
        let (variable, undefined) = (b.variable(scalar), b.value(OpKind::Undefined, &[], scalar));
        b.store(variable, undefined);
        let [[first, _], [second, _]] = [(); 2].map(|()| b.nest(OpKind::If, &[condition]));
        b.within(first, |b| b.store(variable, value));
        self.inside(second, false, |g| {
            let value = g.b().load(variable);
            g.keep(Number::varying(value));
        });
    }

    /// Keeps the `u32` that one of two ways gives, which agree.
    pub(super) fn either_way(
        &mut self,
        question: OpKind,
        about: &[Value],
        ways: [&dyn Fn(&mut Builder<'_>) -> Value; 2],
    ) {
        let b = &mut self.b();
        let (result, answer) = (b.variable(Scalar::U32), b.value(question, about, Type::BOOL));
        for (body, way) in b.nest::<2>(OpKind::If, &[answer]).into_iter().zip(ways) {
            b.within(body, |b| {
                let value = way(b);
                b.store(result, value);
            });
        }
        let value = b.load(result);
        self.keep(Number::varying(value));
    }

    fn by_machine(&mut self) {
        let [x, y] = [(); 2].map(|()| self.operand(Scalar::U32).value);
        let machine = self.choices.pick(Machine::ALL);
        let own = |b: &mut Builder<'_>| match machine {
            Machine::Cpu => b.binary(Xor, y, x),
            Machine::Cuda => {
                b.value(OpKind::Ptx("xor.b32 $0, $1, $2;".into()), &[x, y], Scalar::U32)
            }
        };
        self.either_way(OpKind::RunsOn(machine), &[], [&own, &|b| b.binary(Xor, x, y)]);
    }
}
