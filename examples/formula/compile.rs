//! Turns a formula's tree into the op tree of a kernel.

use anyhow::Result;
use trilby::{
    Model, device,
    ir::{
        Axis, BinaryOp, Bounds, Builder, Function, FunctionId, FunctionKind, Location, Module,
        Query, Scalar, Type, UnaryOp, Value,
    },
};

use super::parse::{Expression, Kind, Mistake};

#[device]
fn sin(x: f32) -> f32 {
    x.sin()
}

#[device]
fn exp(x: f32) -> f32 {
    x.exp()
}

/// What a function of the language becomes.
#[derive(Clone, Copy)]
enum Meaning {
    Unary(UnaryOp),
    Binary(BinaryOp),
    /// A call of a function that is written in Rust.
    Call(FunctionId),
}

/// A kernel that takes a buffer for each of the `variables`, and then one for the formula's values.
pub fn compile(formula: &Expression<'_>, variables: &[&str]) -> Result<Model> {
    let mut module = Module::default();
    let functions = [
        ("sqrt", Meaning::Unary(UnaryOp::Sqrt)),
        ("abs", Meaning::Unary(UnaryOp::Abs)),
        ("min", Meaning::Binary(BinaryOp::Min)),
        ("max", Meaning::Binary(BinaryOp::Max)),
        ("sin", Meaning::Call(module.link(sin::model()?.module()))),
        ("exp", Meaning::Call(module.link(exp::model()?.module()))),
    ];

    let mut kernel = Function::new(FunctionKind::Kernel, "formula", location(1));
    let b = &mut Builder::new(&mut kernel);
    let mut buffer = |name| b.param(name, Type::slice(Scalar::F32));
    let variables = variables.iter().map(|&name| (name, buffer(name))).collect();
    let out = buffer("out");
    let item = b.query(Query::GlobalId, Axis::X);
    let value =
        Scope { module: &module, functions: &functions, variables, item }.emit(b, formula)?;
    let place = b.at(&location(1)).index(out, item, Bounds::Checked);
    b.store(place, value);
    b.ret(&[]);

    module.add(kernel);
    Ok(Model::from_module(module)?)
}

/// A fault names its op's location, so it points into the formula.
fn location(column: u32) -> Location {
    Location::new("formula", 1, column)
}

struct Scope<'a> {
    module: &'a Module,
    functions: &'a [(&'a str, Meaning)],
    /// The buffer of each variable.
    variables: Vec<(&'a str, Value)>,
    /// The work-item's index into the buffers.
    item: Value,
}

impl Scope<'_> {
    fn emit(&self, b: &mut Builder<'_>, expression: &Expression<'_>) -> Result<Value, Mistake> {
        let (column, here) = (expression.column, location(expression.column));
        let mut emit_all = |parts: &[Expression<'_>]| -> Result<Vec<Value>, Mistake> {
            parts.iter().map(|part| self.emit(b, part)).collect()
        };
        Ok(match &expression.kind {
            Kind::Number(number) => b.at(&here).f32(*number),
            Kind::Variable(name) => {
                let buffer = look_up(&self.variables, "variable", name, column)?;
                let place = b.at(&here).index(buffer, self.item, Bounds::Checked);
                b.load(place)
            }
            Kind::Negation(operand) => {
                let x = self.emit(b, operand)?;
                b.at(&here).unary(UnaryOp::Neg, x)
            }
            Kind::Binary(op, operands) => {
                let x = emit_all(&operands[..])?;
                b.at(&here).binary(*op, x[0], x[1])
            }
            // Both branches are computed. Floats do not fault, and SIMD lanes would run both anyway.
            Kind::If(comparison, parts) => {
                let x = emit_all(&parts[..])?;
                let holds = b.at(&here).compare(*comparison, x[0], x[1]);
                b.select(holds, x[2], x[3])
            }
            Kind::Call(name, arguments) => {
                let meaning = look_up(self.functions, "function", name, column)?;
                match (meaning, &emit_all(arguments)?[..]) {
                    (Meaning::Unary(op), &[x]) => b.at(&here).unary(op, x),
                    (Meaning::Binary(op), &[x, y]) => b.at(&here).binary(op, x, y),
                    (Meaning::Call(callee), &[x]) => b.at(&here).call(self.module, callee, &[x])[0],
                    (_, given) => {
                        let wanted = match meaning {
                            Meaning::Binary(_) => "two arguments",
                            Meaning::Unary(_) | Meaning::Call(_) => "one argument",
                        };
                        let problem = format!("`{name}` takes {wanted}, not {}", given.len());
                        return Err(Mistake { column, problem });
                    }
                }
            }
        })
    }
}

fn look_up<T: Copy>(
    known: &[(&str, T)],
    what: &str,
    name: &str,
    column: u32,
) -> Result<T, Mistake> {
    known.iter().find(|(own, _)| *own == name).map(|&(_, found)| found).ok_or_else(|| {
        let names = known.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(", ");
        Mistake { column, problem: format!("there is no {what} `{name}`, only {names}") }
    })
}
