//! Blocks, branches, loops and jumps. Every loop counts its rounds, or runs over few items.

use crate::{
    Generator,
    expression::Context,
    text::operand,
    types::{Type, UNIT},
};

/// A loop or a labelled block.
#[derive(Clone)]
pub struct Edge {
    label: String,
    is_loop: bool,
    /// What `break` takes.
    value: Option<(Type, Context)>,
}

impl Generator {
    pub fn control(&mut self, ty: &Type, context: Context) -> String {
        self.choose(&[
            (3, &|g| Some(g.block(ty, context))),
            (4, &|g| Some(g.conditional(ty, context))),
            (4, &|g| Some(g.selection(ty, context))),
            (1, &|g| Some(g.labelled_block(ty, context))),
            (1, &|g| Some(g.endless_loop(ty, context))),
        ])
    }

    pub fn block(&mut self, ty: &Type, context: Context) -> String {
        self.block_noting(self.variables.len(), ty, context)
    }

    /// A block that notes the variables from position `first` on.
    pub fn block_noting(&mut self, first: usize, ty: &Type, context: Context) -> String {
        let count = if *ty == UNIT { self.rng.u32(1..3) } else { self.rng.u32(..2) };
        self.body(first, count, ty, context)
    }

    pub fn body(&mut self, first: usize, count: u32, ty: &Type, context: Context) -> String {
        self.scoped(|g| {
            let statements = g.statements(count) + &g.notes(first);
            let tail = if *ty == UNIT { String::new() } else { g.expression(ty, context) };
            match (&*statements, &*tail) {
                ("", _) => format!("{{ {tail} }}"),
                (_, "") => format!("{{\n{statements}}}"),
                _ => format!("{{\n{statements}{tail}\n}}"),
            }
        })
    }

    /// A condition that may bind.
    fn condition(&mut self) -> String {
        let link = |g: &mut Self| {
            if !g.one_in(3) {
                return operand(g.exact(&Type::Bool));
            }
            let (scrutinee, ty, mode) = g.scrutinee();
            format!("let {} = {scrutinee}", g.refutable(&ty, mode, false))
        };
        let links = if self.one_in(4) { self.rng.u8(2..4) } else { 1 };
        Vec::from_iter((0..links).map(|_| link(self))).join(" && ")
    }

    fn conditional(&mut self, ty: &Type, context: Context) -> String {
        let first = self.variables.len();
        let then =
            self.scoped(|g| format!("if {} {}", g.condition(), g.block_noting(first, ty, context)));
        let otherwise = match self.rng.u8(..8) {
            0..4 if *ty == UNIT => return then,
            4 if let Some(jump) = self.jump() => format!("{{ {jump} }}"),
            5 if self.may_nest() => self.nested(|g| g.conditional(ty, context)),
            _ => self.block(ty, context),
        };
        format!("{then} else {otherwise}")
    }

    fn selection(&mut self, ty: &Type, context: Context) -> String {
        self.scoped(|g| {
            let (scrutinee, matched, mode) = g.scrutinee();
            let (first, mut arms) = (g.variables.len(), String::new());
            let mut arm = |g: &mut Self, pattern: &dyn Fn(&mut Self) -> String| {
                arms += &g.scoped(|g| {
                    let pattern = pattern(g);
                    let body = match g.rng.u8(..8) {
                        0 if !arms.is_empty()
                            && let Some(jump) = g.jump() =>
                        {
                            jump
                        }
                        0..4 if *ty != UNIT => g.expression(ty, context),
                        _ => g.block_noting(first, ty, context),
                    };
                    format!("{pattern} => {body},\n")
                });
            };
            for _ in 0..g.rng.u8(1..3) {
                arm(g, &|g| g.guarded(&matched, mode));
            }
            let variants = matched.variants();
            if variants.is_empty() || g.rng.bool() {
                arm(g, &|g| g.irrefutable(&matched, mode));
            } else {
                for variant in &variants {
                    arm(g, &|g| g.variant_pattern(variant, |g, ty| g.irrefutable(ty, mode)));
                }
            }
            format!("match {scrutinee} {{\n{arms}}}")
        })
    }

    /// Runs `write` inside a new target, and gives its label.
    fn inside(
        &mut self,
        is_loop: bool,
        value: Option<(Type, Context)>,
        write: impl FnOnce(&mut Self) -> String,
    ) -> (String, String) {
        let label = self.name("'l");
        self.targets.push(Edge { label: label.clone(), is_loop, value });
        let written = write(self);
        self.targets.pop();
        (label, written)
    }

    fn labelled_block(&mut self, ty: &Type, context: Context) -> String {
        let (label, body) = self.inside(false, Some((ty.clone(), context)), |g| {
            let exit = g.exit().unwrap_or_default();
            format!("{{\n{exit}\n{}\n}}", g.expression(ty, context))
        });
        format!("{label}: {body}")
    }

    fn endless_loop(&mut self, ty: &Type, context: Context) -> String {
        let (rounds, limit) = (self.name("n"), self.rng.u8(1..5));
        let (label, body) = self.inside(true, Some((ty.clone(), context)), |g| {
            // A jump in the last value could go round again.
            let last = operand(g.without_jumps(|g| g.expression(ty, context)));
            let body = g.block(&UNIT, context);
            format!("{{\n{rounds} += 1;\nif {rounds} > {limit} {{ break {last}; }}\n{body}\n}}")
        });
        format!("{{\nlet mut {rounds} = 0;\n{label}: loop {body}\n}}")
    }

    pub fn while_loop(&mut self) -> String {
        let (rounds, limit, first) = (self.name("n"), self.rng.u8(1..5), self.variables.len());
        self.scoped(|g| {
            let targets = std::mem::take(&mut g.targets);
            let condition = g.condition();
            g.targets = targets;
            let (label, body) =
                g.inside(true, None, |g| g.block_noting(first, &UNIT, Context::Typed));
            let counted = format!("{{ {rounds} += 1; {rounds} <= {limit} }}");
            format!("let mut {rounds} = 0;\n{label}: while ({counted}) && {condition} {body}")
        })
    }

    pub fn for_loop(&mut self) -> String {
        self.scoped(|g| {
            let ((chain, items), first) = (g.chain(), g.variables.len());
            let pattern = g.item_pattern(&items.item);
            let (label, body) =
                g.inside(true, None, |g| g.block_noting(first, &UNIT, Context::Typed));
            match g.rng.u8(..6) {
                0 => {
                    let rounds = format!("{label}: while let Some({pattern}) = rest.next() {body}");
                    format!("match {chain} {{\nmut rest => {rounds}\n}}")
                }
                1 if let Some(items) = chain.strip_suffix(".into_iter()") => {
                    format!("{label}: for {pattern} in {items} {body}")
                }
                _ => format!("{label}: for {pattern} in {chain} {body}"),
            }
        })
    }

    /// Runs `write` where there is nothing to leave.
    pub fn without_jumps<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (std::mem::take(&mut self.targets), self.returns.take());
        let written = write(self);
        (self.targets, self.returns) = outer;
        written
    }

    /// A statement that may jump.
    pub fn exit(&mut self) -> Option<String> {
        let jump = self.jump()?;
        Some(format!("if {} {{ {jump}; }}", operand(self.exact(&Type::Bool))))
    }

    pub fn jump(&mut self) -> Option<String> {
        if self.targets.is_empty() || self.returns.is_some() && self.one_in(8) {
            // A kernel that returns early would leave most of itself untried.
            let ty = self.returns.clone().filter(|ty| *ty != UNIT || self.one_in(3))?;
            return Some(if ty == UNIT {
                "return".into()
            } else {
                format!("return {}", self.nested(|g| g.typed(&ty)))
            });
        }
        let position = self.rng.usize(..self.targets.len());
        let Edge { label, is_loop, value } = self.targets[position].clone();
        let is_implied = is_loop && position + 1 == self.targets.len() && self.rng.bool();
        let label = if is_implied { String::new() } else { format!(" {label}") };
        Some(match value {
            _ if is_loop && self.rng.bool() => format!("continue{label}"),
            Some((ty, context)) => {
                format!("break{label} {}", operand(self.nested(|g| g.expression(&ty, context))))
            }
            None => format!("break{label}"),
        })
    }

    pub fn question(&mut self, ty: &Type) -> Option<String> {
        matches!(self.returns, Some(Type::Option(_)))
            .then(|| format!("{}?", operand(self.exact(&ty.option()))))
    }
}
