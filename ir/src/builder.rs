//! Appends ops to a function, and works out their result types.

use crate::*;

/// A place in a function where ops are appended, and the location that they get.
///
/// A method panics if its operands leave the result's type unknown, such as a `load` of a
/// number. Every other mistake is left for [`Module::verify`].
pub struct Builder<'f> {
    /// The function that is being built.
    pub function: &'f mut Function,
    /// The block that gets the next op.
    pub block: Block,
    /// The location of the next op.
    pub location: Location,
}

impl<'f> Builder<'f> {
    /// Appends to the entry block, at the function's own location.
    pub fn new(function: &'f mut Function) -> Self {
        Self { block: function.entry(), location: function.location.clone(), function }
    }

    /// Appends to `block` from now on.
    pub fn switch_to(&mut self, block: Block) -> &mut Self {
        self.block = block;
        self
    }

    /// Gives `location` to the ops from now on.
    pub fn at(&mut self, location: &Location) -> &mut Self {
        self.location = location.clone();
        self
    }

    /// Gives the function one more parameter, which errors will call `name`.
    pub fn param(&mut self, name: &str, ty: impl Into<Type>) -> Value {
        let param = self.function.add_param(self.function.entry(), ty.into());
        self.function.suggest_name(param, Some(name.into()));
        param
    }

    /// Appends an op that exists.
    #[inline]
    pub fn place(&mut self, op: Op) {
        self.function[self.block].ops.push(op);
    }

    /// Appends any op, with results of the given types.
    pub fn push(&mut self, kind: OpKind, operands: &[Value], results: &[Type]) -> &mut OpData {
        let mut data = OpData::new(kind, operands, self.location.clone());
        data.results = results.iter().map(|ty| self.function.add_value(ty.clone())).collect();
        let op = self.function.add_op(data);
        self.place(op);
        &mut self.function[op]
    }

    /// Appends any op that has one result.
    pub fn value(&mut self, kind: OpKind, operands: &[Value], ty: impl Into<Type>) -> Value {
        self.push(kind, operands, &[ty.into()]).results[0]
    }

    /// Appends any op that has no result.
    pub fn effect(&mut self, kind: OpKind, operands: &[Value]) {
        self.push(kind, operands, &[]);
    }

    /// The type of `value`.
    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value).clone()
    }

    /// A constant. Bits that the type does not have are dropped.
    pub fn constant(&mut self, scalar: Scalar, bits: Bits) -> Value {
        self.value(OpKind::Const(scalar.truncate(bits)), &[], scalar)
    }

    /// A constant of the type of `other`, which is the same in all lanes if that is a vector.
    pub fn constant_like(&mut self, other: Value, bits: Bits) -> Value {
        let scalar = self.function.scalar(other);
        match self.function.ty(other).lanes() {
            Some(lanes) => self.lanes(scalar, (0..lanes).map(|_| bits)),
            None => self.constant(scalar, bits),
        }
    }

    /// A constant `u64`.
    pub fn u64(&mut self, number: u64) -> Value {
        self.constant(Scalar::U64, number.into())
    }

    /// A constant `f32`.
    pub fn f32(&mut self, number: f32) -> Value {
        self.constant(Scalar::F32, number.to_bits().into())
    }

    /// A constant `f64`.
    pub fn f64(&mut self, number: f64) -> Value {
        self.constant(Scalar::F64, number.to_bits().into())
    }

    /// Arithmetic on one value.
    pub fn unary(&mut self, op: UnaryOp, x: Value) -> Value {
        self.value(OpKind::Unary(op), &[x], self.ty(x))
    }

    /// Arithmetic on two values.
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.value(OpKind::Binary(op), &[a, b], self.ty(a))
    }

    /// Arithmetic on a value and a constant of its type.
    pub fn binary_with(&mut self, op: BinaryOp, a: Value, b: Bits) -> Value {
        let b = self.constant_like(a, b);
        self.binary(op, a, b)
    }

    /// A comparison of two values.
    pub fn compare(&mut self, op: CompareOp, a: Value, b: Value) -> Value {
        self.value(OpKind::Compare(op), &[a, b], self.ty(a).with_lane(Scalar::Bool))
    }

    /// A comparison of a value with a constant of its type.
    pub fn compare_with(&mut self, op: CompareOp, a: Value, b: Bits) -> Value {
        let b = self.constant_like(a, b);
        self.compare(op, a, b)
    }

    /// `x as to`, which is `x` itself if it has that type.
    pub fn cast(&mut self, x: Value, to: Scalar) -> Value {
        let ty = self.ty(x).with_lane(to);
        if self.function.scalar(x) == to { x } else { self.value(OpKind::Cast, &[x], ty) }
    }

    /// The bits of `x` as a `to`.
    pub fn bitcast(&mut self, x: Value, to: Scalar) -> Value {
        self.value(OpKind::Bitcast, &[x], self.ty(x).with_lane(to))
    }

    /// The pointer that lies `bytes` past `pointer`.
    pub fn offset(&mut self, pointer: Value, bytes: Value) -> Value {
        self.value(OpKind::Offset, &[pointer, bytes], self.ty(pointer))
    }

    /// `a` if `condition` holds, else `b`.
    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.value(OpKind::Select, &[condition, a, b], self.ty(a))
    }

    /// The work-item's place in the range, or a size of the range.
    pub fn query(&mut self, query: Query, axis: Axis) -> Value {
        self.value(OpKind::Query(query, axis), &[], Type::INDEX)
    }

    /// A reference to a new variable, declared at the start of the function.
    pub fn variable(&mut self, ty: impl Into<Type>) -> Value {
        let ty = ty.into();
        self.declare(OpKind::Variable(ty.clone()), Type::reference(ty))
    }

    /// A reference to new group memory, declared at the start of the function.
    pub fn shared(&mut self, ty: Type) -> Value {
        self.declare(OpKind::Shared(ty.clone()), Type::reference(ty))
    }

    /// Puts an op that has no operands at the start of the function.
    pub fn declare(&mut self, kind: OpKind, ty: Type) -> Value {
        let mut data = OpData::new(kind, &[], self.location.clone());
        let result = self.function.add_value(ty);
        data.results.push(result);
        let (op, entry) = (self.function.add_op(data), self.function.entry());
        self.function[entry].ops.insert(0, op);
        result
    }

    /// What `reference` refers to.
    pub fn load(&mut self, reference: Value) -> Value {
        let ty = self.function.ty(reference).pointee().expect("a load needs a reference");
        self.value(OpKind::Load, &[reference], ty.clone())
    }

    /// Stores `value` where `reference` refers.
    pub fn store(&mut self, reference: Value, value: Value) {
        self.effect(OpKind::Store, &[reference, value]);
    }

    /// A reference to the field at `position`.
    pub fn field(&mut self, reference: Value, position: u32) -> Value {
        let field = self.function.ty(reference).referenced_field(position);
        let ty = Type::reference(field.expect("the struct must have the field").ty.clone());
        self.value(OpKind::Field(position), &[reference], ty)
    }

    /// A reference to an element of a slice or array.
    pub fn index(&mut self, elements: Value, index: Value, bounds: Bounds) -> Value {
        let ty = Type::reference(self.element(elements));
        self.value(OpKind::Index(bounds), &[elements, index], ty)
    }

    /// `elements` as a slice, which it may be already.
    pub fn as_slice(&mut self, elements: Value) -> Value {
        if matches!(self.function.ty(elements), Type::Slice(_)) {
            return elements;
        }
        self.value(OpKind::AsSlice, &[elements], Type::slice(self.element(elements)))
    }

    /// The memory of a slice or a reference as a slice of `element`s, in one of the ways of [`Regrouping`].
    pub fn regroup(&mut self, memory: Value, element: Type) -> Value {
        self.value(OpKind::Regroup, &[memory], Type::slice(element))
    }

    /// The length of what `regroup` gives in this `way`. `len` gives that of its operand, if that is a slice.
    pub fn regrouped_len(
        &mut self,
        way: Regrouping,
        len: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let (op, size) = match way {
            Regrouping::Single => return self.u64(1),
            Regrouping::Chunked(size) => (BinaryOp::DivUnchecked, size),
            Regrouping::Flattened(size) => (BinaryOp::Mul, size),
        };
        let len = len(self);
        self.binary_with(op, len, size.into())
    }

    /// The part of a slice or array from `start` up to before `end`.
    pub fn subslice(&mut self, elements: Value, start: Value, end: Value, bounds: Bounds) -> Value {
        let slice = self.as_slice(elements);
        self.value(OpKind::Subslice(bounds), &[slice, start, end], self.ty(slice))
    }

    /// The length of a slice or array.
    pub fn len(&mut self, elements: Value) -> Value {
        match self.function.ty(elements).referenced_array() {
            Some((_, len)) => self.u64(len),
            None => self.value(OpKind::Len, &[elements], Type::INDEX),
        }
    }

    fn element(&self, elements: Value) -> Type {
        self.function.ty(elements).element().expect("a slice or an array is needed").clone()
    }

    /// A fault unless `condition` holds.
    pub fn check(&mut self, check: Check, condition: Value, details: &[Value]) {
        self.effect(OpKind::Check(check), &[&[condition], details].concat());
    }

    /// Appends an `if`, `loop`, `for` or `scope`, and gives its empty bodies.
    pub fn nest<const N: usize>(&mut self, kind: OpKind, operands: &[Value]) -> [Block; N] {
        let bodies = [(); N].map(|()| self.function.add_body());
        self.push(kind, operands, &[]).bodies.extend(bodies);
        bodies
    }

    /// Appends a `for`, and gives its empty body and its counter.
    pub fn for_range(&mut self, start: Value, end: Value) -> (Block, Value) {
        let [body] = self.nest(OpKind::For, &[start, end]);
        (body, self.function.add_param(body, self.ty(start)))
    }

    /// Appends an `if` whose body `then` builds.
    pub fn if_then(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let [body, _] = self.nest(OpKind::If, &[condition]);
        self.within(body, then);
    }

    /// Appends an `if`, and gives the value of the body that ran. Both must give a value of one type.
    pub fn if_else(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Value,
        otherwise: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let bodies: [Block; 2] = self.nest(OpKind::If, &[condition]);
        let values = [self.within(bodies[0], then), self.within(bodies[1], otherwise)];
        let result = self.variable(self.ty(values[0]));
        for (body, value) in bodies.into_iter().zip(values) {
            self.within(body, |b| b.store(result, value));
        }
        self.load(result)
    }

    /// Appends a `for` whose body `round` builds, given the counter.
    pub fn for_each(&mut self, start: Value, end: Value, round: impl FnOnce(&mut Self, Value)) {
        let (body, counter) = self.for_range(start, end);
        self.within(body, |b| round(b, counter));
    }

    /// Calls a function of `module`, to which this function must then be added, and gives its results.
    pub fn call(&mut self, module: &Module, callee: FunctionId, arguments: &[Value]) -> Values {
        let returns = &module.functions[callee].returns;
        self.push(OpKind::Call(callee), arguments, returns).results.clone()
    }

    /// Runs `build` with `block` as the current block, then comes back.
    pub fn within<R>(&mut self, block: Block, build: impl FnOnce(&mut Self) -> R) -> R {
        let outer = std::mem::replace(&mut self.block, block);
        let result = build(self);
        self.block = outer;
        result
    }

    /// Ends the block by going to `block`.
    pub fn jump(&mut self, block: Block, arguments: &[Value]) {
        let target = Edge { block, arguments: arguments.into() };
        self.push(OpKind::Jump, &[], &[]).targets.push(target);
    }

    /// Ends the block by going to `then` if `condition` holds, else to `otherwise`.
    pub fn branch(&mut self, condition: Value, then: impl Into<Edge>, other: impl Into<Edge>) {
        self.push(OpKind::Branch, &[condition], &[]).targets = vec![then.into(), other.into()];
    }

    /// Ends the block by returning `results`.
    pub fn ret(&mut self, results: &[Value]) {
        self.effect(OpKind::Return, results);
    }
}
