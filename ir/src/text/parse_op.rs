//! Reads the blocks and ops of one function.

use rustc_hash::FxHashMap;

use super::{
    lex::{Cursor, Kind, Parsed, Token},
    number,
    parse::{Parser, look_up, name_in},
    plain_op,
};
use crate::*;

/// The values or blocks of a function. Each may be mentioned before it is defined.
struct Mentions<'t, T>(FxHashMap<&'t str, Mention<'t, T>>);

struct Mention<'t, T> {
    entity: T,
    first: Token<'t>,
    defined: bool,
}

impl<'t, T: Copy> Mentions<'t, T> {
    fn mention(&mut self, token: Token<'t>, create: impl FnOnce() -> T) -> T {
        let fresh = || Mention { entity: create(), first: token, defined: false };
        self.0.entry(token.text).or_insert_with(fresh).entity
    }

    /// Marks what was just mentioned as defined.
    fn define(&mut self, token: Token<'t>) -> Parsed<()> {
        let mention = self.0.get_mut(token.text).expect("a definition is a mention");
        if std::mem::replace(&mut mention.defined, true) {
            return Err(token.error(format!("`{}` is defined twice", token.text)));
        }
        Ok(())
    }

    fn all_defined(&self) -> Parsed<()> {
        let undefined = self.0.values().filter(|mention| !mention.defined).map(|m| m.first);
        match undefined.min_by_key(|token| (token.line, token.column)) {
            Some(token) => Err(token.error(format!("`{}` is never defined", token.text))),
            None => Ok(()),
        }
    }
}

pub(super) struct Body<'p, 't> {
    pub parser: &'p mut Parser<'t>,
    pub function: Function,
    values: Mentions<'t, Value>,
    blocks: Mentions<'t, Block>,
}

impl<'p, 't> Body<'p, 't> {
    pub fn new(parser: &'p mut Parser<'t>, function: Function) -> Self {
        let (values, blocks) = (Mentions(FxHashMap::default()), Mentions(FxHashMap::default()));
        Self { parser, function, values, blocks }
    }

    /// Reads everything after the function's first line.
    pub fn blocks(mut self) -> Parsed<Function> {
        self.ops(self.function.entry(), 0)?;
        while self.parser.cursor.peek().kind == Kind::Block {
            let block = self.label()?;
            self.function.layout.push(block);
            self.function[block].cold = self.parser.cursor.eat("cold");
            self.parser.cursor.expect(":")?;
            self.parser.cursor.end_line()?;
            self.ops(block, 0)?;
        }
        self.parser.cursor.expect("}")?;
        self.values.all_defined()?;
        self.blocks.all_defined()?;
        Ok(self.function)
    }

    pub fn params(&mut self, block: Block) -> Parsed<()> {
        self.parser.cursor.expect("(")?;
        let params = self.parser.list_until(")", |parser| {
            let name = value_token(parser)?;
            parser.cursor.expect(":")?;
            Ok((name, parser.ty()?))
        })?;
        for (name, ty) in params {
            let param = self.define(name, ty)?;
            self.function[block].params.push(param);
        }
        Ok(())
    }

    /// Reads the definition of a block's label, with its parameters.
    fn label(&mut self) -> Parsed<Block> {
        let token = self.parser.cursor.peek();
        let block = self.block()?;
        self.blocks.define(token)?;
        if self.parser.cursor.peek().text == "(" {
            self.params(block)?;
        }
        Ok(block)
    }

    fn ops(&mut self, block: Block, depth: usize) -> Parsed<()> {
        if depth > MAX_DEPTH {
            let problem = format!("branches, loops and blocks may nest at most {MAX_DEPTH} deep");
            return Err(self.parser.cursor.peek().error(problem));
        }
        while matches!(self.parser.cursor.peek().kind, Kind::Value | Kind::Word) {
            let data = self.first_line()?;
            let bodies = data.bodies.clone();
            let op = self.function.add_op(data);
            self.function[block].ops.push(op);
            let Some(&first) = bodies.first() else { continue };
            self.ops(first, depth + 1)?;
            self.parser.cursor.expect("}")?;
            if bodies.len() == 2 && self.parser.cursor.eat("else") {
                self.parser.cursor.expect("{")?;
                self.parser.cursor.end_line()?;
                self.ops(bodies[1], depth + 1)?;
                self.parser.cursor.expect("}")?;
            }
            self.parser.cursor.end_line()?;
        }
        Ok(())
    }

    /// Reads an op, up to the contents of its bodies.
    fn first_line(&mut self) -> Parsed<OpData> {
        let start = self.parser.cursor.peek();
        let has_results = start.kind == Kind::Value;
        let names =
            if has_results { self.parser.list_until("=", value_token)? } else { Vec::new() };
        let word = self.parser.cursor.take(Kind::Word, "an op")?;
        let mut literals = Vec::new();
        let mut op =
            OpData::new(self.kind(word, &mut literals)?, &[], self.function.location.clone());
        self.inputs(&mut op)?;
        if has_results {
            self.parser.cursor.expect(":")?;
            let types = self.parser.list(Parser::ty)?;
            if types.len() != names.len() {
                return Err(start.error("each result needs one type"));
            }
            for (name, ty) in names.into_iter().zip(types) {
                op.results.push(self.define(name, ty)?);
            }
        }
        let number = |literal: &Token<'_>| {
            let scalar = op.results.first().and_then(|&v| self.function.ty(v).lane());
            let scalar = scalar.ok_or_else(|| word.error("a constant needs a scalar result"))?;
            let parsed = number::parse(scalar, literal.text);
            parsed.ok_or_else(|| literal.unexpected(&format!("a `{scalar}`")))
        };
        match &mut op.kind {
            OpKind::Const(bits) => *bits = number(&literals[0])?,
            OpKind::Lanes(bits) => *bits = literals.iter().map(number).collect::<Parsed<_>>()?,
            _ => {}
        }
        if op.kind == OpKind::If {
            op.bodies.extend([self.function.add_body(), self.function.add_body()]);
        } else if op.kind.body_count() == 1 {
            self.parser.cursor.expect("as")?;
            op.bodies.push(self.label()?);
        }
        if !op.bodies.is_empty() {
            self.parser.cursor.expect("{")?;
        }
        op.location = self.parser.location(start)?;
        Ok(op)
    }

    /// Reads what stands between `word` and the operands. A constant's numbers go to `literals`,
    /// since their type comes later.
    fn kind(&mut self, word: Token<'t>, literals: &mut Vec<Token<'t>>) -> Parsed<OpKind> {
        let cursor = &mut self.parser.cursor;
        let ordering = |token: Token<'_>| Ordering::from_keyword(token.text);
        if let Some(query) = Query::from_keyword(word.text) {
            let axis = cursor.read("`x`, `y` or `z`", |token| Axis::from_keyword(token.text))?;
            return Ok(OpKind::Query(query, axis));
        }
        Ok(match word.text {
            "const" => {
                literals.push(cursor.take(Kind::Word, "a number")?);
                OpKind::Const(0)
            }
            "lanes" => {
                cursor.expect("[")?;
                *literals = self
                    .parser
                    .list_until("]", |parser| parser.cursor.take(Kind::Word, "a number"))?;
                OpKind::Lanes([].into())
            }
            "permute" => {
                cursor.expect("[")?;
                OpKind::Permute(
                    self.parser.list_until("]", |parser| parser.cursor.number())?.into(),
                )
            }
            "variable" => OpKind::Variable(self.parser.ty()?),
            "shared" => OpKind::Shared(self.parser.ty()?),
            "table" => {
                let ty = self.parser.ty()?;
                let bytes = |token: Token<'_>| hex::decode(token.text.trim_matches('"')).ok();
                OpKind::Table(ty, self.parser.cursor.read("bytes in hexadecimal", bytes)?.into())
            }
            "field" => OpKind::Field(cursor.number()?),
            "unroll" => OpKind::Unroll(cursor.number()?),
            "read" => OpKind::Read(cursor.expect("align").and_then(|()| cursor.number())?),
            "write" => OpKind::Write(cursor.expect("align").and_then(|()| cursor.number())?),
            "atomic" => {
                let mut op = cursor.read("an atomic op", |token| {
                    AtomicOp::ALL.iter().copied().find(|op| op.keyword() == token.text)
                })?;
                let success = cursor.read("an ordering", ordering)?;
                if let AtomicOp::CompareExchange(failure) = &mut op {
                    *failure = match cursor.eat("else") {
                        true => cursor.read("an ordering", ordering)?,
                        false => success.for_load(),
                    };
                }
                OpKind::Atomic(op, success)
            }
            "runs_on" => {
                OpKind::RunsOn(cursor.read("a machine", |token| Machine::from_keyword(token.text))?)
            }
            "ptx" => OpKind::Ptx(cursor.string()?.into()),
            "intrinsic" => OpKind::Intrinsic(intrinsic(cursor)?),
            "tensor" => OpKind::Tensor(tensor_op(cursor)?),
            "host" => {
                let path = cursor.string()?;
                let (kernel, name) = path
                    .split_once("::")
                    .map_or((None, &*path), |(kernel, name)| (Some(kernel.into()), name));
                OpKind::Host(HostCall { name: name.into(), kernel, code: None })
            }
            "message" => OpKind::Message(Message {
                stream: cursor.read("a stream", |token| Stream::from_keyword(token.text))?,
                template: cursor.string()?.into(),
                formatter: None,
            }),
            "fence" => OpKind::Fence(cursor.read("an ordering", ordering)?),
            "check" if cursor.eat("panic") => OpKind::Check(Check::Panic(cursor.string()?.into())),
            "check" => OpKind::Check(cursor.read("a kind of check", |token| {
                Check::PLAIN.into_iter().find(|check| check.keyword() == token.text)
            })?),
            "call" => {
                let callee = cursor.take(Kind::Function, "a function")?;
                OpKind::Call(look_up(&self.parser.functions, callee)?)
            }
            "break" => OpKind::Break(self.block()?),
            "continue" => OpKind::Continue(self.block()?),
            other => plain_op(other).ok_or_else(|| word.unexpected("an op"))?,
        })
    }

    /// Reads the operands and targets.
    fn inputs(&mut self, op: &mut OpData) -> Parsed<()> {
        let mut more = matches!(self.parser.cursor.peek().kind, Kind::Value | Kind::Block);
        while more {
            if self.parser.cursor.peek().kind == Kind::Block {
                let mut target = Edge::from(self.block()?);
                if self.parser.cursor.eat("(") {
                    let tokens = self.parser.list_until(")", value_token)?;
                    target.arguments.extend(tokens.into_iter().map(|token| self.value(token)));
                }
                op.targets.push(target);
            } else {
                let token = value_token(self.parser)?;
                op.operands.push(self.value(token));
            }
            more = self.parser.cursor.eat(",");
        }
        Ok(())
    }

    fn block(&mut self) -> Parsed<Block> {
        let token = self.parser.cursor.take(Kind::Block, "a label, such as `^1`")?;
        Ok(self.blocks.mention(token, || self.function.add_body()))
    }

    /// The value that `token` names. Its type is right once it is defined.
    fn value(&mut self, token: Token<'t>) -> Value {
        self.values.mention(token, || self.function.add_value(Type::BOOL))
    }

    fn define(&mut self, token: Token<'t>, ty: Type) -> Parsed<Value> {
        let value = self.value(token);
        self.values.define(token)?;
        self.function.set_type(value, ty);
        self.function.suggest_name(value, name_in(token));
        Ok(value)
    }
}

fn intrinsic(cursor: &mut Cursor<'_>) -> Parsed<Intrinsic> {
    let word = cursor.take(Kind::Word, "an intrinsic")?;
    Ok(match word.text {
        "clock" => Intrinsic::Clock,
        "group_offset" => Intrinsic::GroupOffset,
        "wait_for_copies" => Intrinsic::WaitForCopies,
        "track" => Intrinsic::Track {
            step: cursor.read("a step", |token| TrackStep::from_keyword(token.text))?,
            array: cursor.number()?,
            bits: cursor.number()?,
        },
        _ => return Err(word.unexpected("an intrinsic")),
    })
}

fn tensor_op(cursor: &mut Cursor<'_>) -> Parsed<TensorOp> {
    let factor = |cursor: &mut Cursor<'_>| {
        cursor.read("a type of factor", |token| Factor::from_keyword(token.text))
    };
    let layout =
        |cursor: &mut Cursor<'_>| cursor.read("a layout", |token| Layout::from_keyword(token.text));
    let word = cursor.take(Kind::Word, "a tensor op")?;
    Ok(match word.text {
        "has" => {
            TensorOp::Has(cursor.read("hardware", |token| MatrixUnit::from_keyword(token.text))?)
        }
        "pack" => TensorOp::Pack(factor(cursor)?),
        "load" => TensorOp::Load(layout(cursor)?),
        "warp_product" => TensorOp::WarpProduct(factor(cursor)?),
        "team_product" => TensorOp::WarpgroupProduct {
            factor: factor(cursor)?,
            depth: cursor.number()?,
            layouts: [layout(cursor)?, layout(cursor)?],
        },
        "bulk_copy" => TensorOp::TmaCopy(cursor.number()?),
        other => PipeOp::from_keyword(other).ok_or_else(|| word.unexpected("a tensor op"))?.into(),
    })
}

fn value_token<'t>(parser: &mut Parser<'t>) -> Parsed<Token<'t>> {
    parser.cursor.take(Kind::Value, "a value, such as `%x`")
}
