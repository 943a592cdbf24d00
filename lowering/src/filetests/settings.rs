//! A file's input, and the settings on its `// with:` line.

use std::time::Duration;

use trilby_ir::{stage::Ssa, *};

use crate::{Execution, Facts, Given, Grid, Masks, Specialiser, Target, Variant, VectorUnit};

/// One file test.
pub(crate) struct Case {
    pub input: Module,
    pub target: Target,
    pub local: Option<[u64; 3]>,
    /// The size of the dispatch. Without one, a variant has only the facts that hold of every dispatch.
    size: Option<[u64; 3]>,
    /// For each parameter: its value or length.
    numbers: Vec<u64>,
    /// For each parameter: the bytes of a struct.
    aggregates: Vec<Vec<u8>>,
    pub is_aligned: bool,
    /// The lanes of a gang, or the work-items of a GPU thread.
    pub lanes: Option<u32>,
    pub time_limit: Option<Duration>,
    /// The position of the buffer that fusion may keep in variables.
    pub temporary: Option<usize>,
    /// Whether the clean-up passes run on the output.
    pub tidies: bool,
}

impl Case {
    pub fn parse(text: &str) -> Result<Self, String> {
        let input: Module = text.parse().map_err(|error| format!("{error}"))?;
        input.verify().map_err(|error| format!("{error}"))?;
        let mut case = Self {
            numbers: vec![0; input.entry().params().len()],
            aggregates: vec![Vec::new(); input.entry().params().len()],
            input,
            target: Target::threads(None),
            local: None,
            size: None,
            is_aligned: true,
            lanes: None,
            time_limit: None,
            temporary: None,
            tidies: false,
        };
        let lines = text.lines().filter_map(|line| line.strip_prefix("// with:"));
        for setting in lines.flat_map(str::split_whitespace) {
            case.set(setting).ok_or_else(|| format!("`{setting}` is no valid setting"))?;
        }
        if let Execution::Threads(Some(unit)) = &mut case.target.execution {
            unit.width = case.lanes;
        }
        Ok(case)
    }

    fn set(&mut self, setting: &str) -> Option<()> {
        match setting.split_once('=').unwrap_or((setting, "")) {
            ("target", name) => self.target = target(name)?,
            ("local", sizes) => self.local = Some(extents(sizes)?),
            ("size", sizes) => self.size = Some(extents(sizes)?),
            ("lanes", count) => self.lanes = Some(count.parse().ok()?),
            ("seconds", count) => self.time_limit = Some(Duration::from_secs(count.parse().ok()?)),
            ("temporary", name) => self.temporary = Some(self.position(name)?),
            ("unaligned", "") => self.is_aligned = false,
            ("tidy", "") => self.tidies = true,
            (name, fields) if fields.contains(',') => {
                let position = self.position(name)?;
                for field in fields.split(',') {
                    self.aggregates[position].extend(field.parse::<u32>().ok()?.to_le_bytes());
                }
            }
            (name, number) => {
                let position = self.position(name)?;
                self.numbers[position] = number.parse().ok()?;
            }
        }
        Some(())
    }

    /// The position of the parameter that is spelled `name`.
    fn position(&self, name: &str) -> Option<usize> {
        let function = self.input.entry();
        let spelled = |&param: &Value| function.name_of(param).map(|own| format!("%{own}"));
        function.params().iter().position(|param| spelled(param).as_deref() == Some(name))
    }

    /// A copy of the input's entry.
    pub fn function(&self) -> Function {
        self.input.entry().clone()
    }

    pub fn staged<S: stage::Marker>(&self) -> Staged<S> {
        assert_eq!(self.input.stage, S::STAGE, "the pass needs another stage");
        Staged::verify(self.input.clone()).expect("the input was verified")
    }

    pub fn unit(&self) -> VectorUnit {
        match self.target.execution {
            Execution::Threads(Some(unit)) => unit,
            _ => panic!("the pass needs a `target` with vectors"),
        }
    }

    /// The input as the range analysis sees it, and the facts of the dispatch.
    pub fn analysed(&self) -> (Specialiser, Facts) {
        let (ssa, numbers) = match self.input.stage {
            Stage::OpTree => {
                let lowered = crate::lower(&self.staged()).expect("the input is within the limits");
                (crate::to_ssa(&lowered), self.numbers.clone())
            }
            Stage::Lowered | Stage::Ssa => (self.staged(), self.numbers.clone()),
            Stage::MappedPointers => self.stand_in(),
        };
        let is_aligned =
            |&param: &Value| self.is_aligned && matches!(ssa.entry().ty(param), Type::Slice(_));
        let aligned = ssa.entry().params().iter().map(is_aligned).collect();
        let given = self.size.map(|global_size| Given {
            drifts: Vec::new(),
            global_size,
            numbers: numbers.into(),
            aligned,
            aggregates: self.aggregates.clone(),
        });
        let specialiser = Specialiser::new(&ssa, &self.target, self.local);
        let facts = specialiser.facts(given.as_ref());
        (specialiser, facts)
    }

    pub fn variant(&self) -> Variant {
        let (specialiser, facts) = self.analysed();
        let mut variant = specialiser.variant(&facts);
        variant.time_limit = self.time_limit;
        variant
    }

    /// The analysis needs slices. So for mapped pointers it gets a kernel that indexes a buffer of bytes for each.
    fn stand_in(&self) -> (Staged<Ssa>, Vec<u64>) {
        let source = self.input.entry();
        let mut kernel = Function::new(FunctionKind::Kernel, "stand_in", source.location.clone());
        let mut lengths = Vec::new();
        let b = &mut Builder::new(&mut kernel);
        let id = b.query(Query::GlobalId, Axis::X);
        for (&param, &bytes) in source.params().iter().zip(&self.numbers) {
            if *source.ty(param) == Type::Ptr(Space::Global) {
                let buffer = b.function.add_param(b.block, Type::slice(Scalar::U8));
                b.index(buffer, id, Bounds::Checked);
                lengths.push(bytes);
            }
        }
        b.ret(&[]);
        (Staged::from_pass(kernel), lengths)
    }
}

fn target(name: &str) -> Option<Target> {
    let vectors = |register_bytes, registers, masks| {
        Target::threads(Some(VectorUnit { register_bytes, registers, masks, width: None }))
    };
    let mut grid = Grid::new([i32::MAX as u64, 65_535, 65_535], 64);
    grid.has_wide_accesses = true;
    let mut target = Target::grid(grid);
    match name {
        "scalar" => target = Target::threads(None),
        "sse" => target = vectors(16, 16, Masks::Absent),
        "avx2" => target = vectors(32, 16, Masks::Costly),
        "avx512" => target = vectors(64, 32, Masks::Free),
        "gpu" => {}
        "small_gpu" => {
            (target.scalars.has_f64, target.scalars.has_128_bits) = (false, false);
            target.warp_size = None;
        }
        "hopper" => {
            target.execution = Execution::Grid(Grid { runs_ahead: true, ..grid });
            target.machine = Some(Machine::Cuda);
            target.scalars.atomics_flush_subnormals = true;
            target.matrix_units = MatrixUnit::ALL;
        }
        _ => return None,
    }
    Some(target)
}

/// `64x4` is `[64, 4, 1]`.
fn extents(text: &str) -> Option<[u64; 3]> {
    let mut sizes = [1; 3];
    for (axis, size) in text.split('x').enumerate() {
        *sizes.get_mut(axis)? = size.parse().ok()?;
    }
    Some(sizes)
}
