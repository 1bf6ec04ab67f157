//! The group `solve`: from host arrays to a mesh, and from that mesh to a checked solution.

use std::time::Instant;

use gusset::prelude::*;
use gusset::solver::Stage;
use rayon::prelude::*;

use crate::Result;
use crate::meshes::Arrays;
use crate::reference::within;
use crate::report::{Report, median};
use crate::rig::Rig;
use crate::workloads::{Domain, Physics, Workload};

/// The samples of a whole job, unless the command line says otherwise.
pub const SAMPLES: usize = 3;

/// The largest relative residual that passes. It is twice the solver's, since the check has its own rounding error.
const RESIDUAL: f64 = 2e-8;

/// The relative error allowed in the balance of load and reactions, and in a known work.
const BALANCE: f64 = 1e-6;

const STAGES: [(Stage, &str); 5] = [
    (Stage::Preparation, "preparation"),
    (Stage::Assembly, "assembly"),
    (Stage::Constraints, "constraints"),
    (Stage::Setup, "setup"),
    (Stage::Iteration, "iteration"),
];

/// A workload's problem on one set of arrays, all of whose groups are fixed.
pub struct Model<'a> {
    pub rig: &'a Rig,
    pub workload: Workload,
    pub arrays: Arrays,
}

/// The times of one way from the arrays to a solution, in milliseconds.
#[derive(Clone, Copy)]
struct Times {
    copy: f64,
    mesh: f64,
    job: f64,
    stages: [f64; STAGES.len()],
    solve: f64,
}

/// A solution, and what its problem says of it.
struct Solved {
    field: Field,
    report: gusset::Report,
    work: f64,
    reaction: Vec<f64>,
}

/// The medians of a model's samples, and its last solution, which has been checked.
pub struct Runs {
    times: Vec<Times>,
    solved: Solved,
    peak: usize,
    residual: f64,
    entries: usize,
}

fn ms(start: Instant) -> f64 {
    1e3 * start.elapsed().as_secs_f64()
}

fn solve_ms(report: &gusset::Report) -> f64 {
    1e3 * (report.seconds(Stage::Setup) + report.seconds(Stage::Iteration))
}

impl<'a> Model<'a> {
    /// The cube fixed at x = 0, or the part fixed at its bolts.
    pub fn new(rig: &'a Rig, workload: Workload) -> Result<Self> {
        let arrays = workload.arrays()?;
        let arrays = if workload.domain == Domain::Part { arrays } else { arrays.fixed_in(&[(0, 0.0)]) };
        Ok(Self { rig, workload, arrays })
    }

    fn supports(&self) -> Vec<&'static str> {
        self.arrays.groups.iter().map(|&(name, _)| name).collect()
    }

    fn problem(&self, space: &Space, stiffness: Form) -> Result<LinearProblem> {
        let supports = Vec::from_iter(self.supports().into_iter().map(Dirichlet::zero));
        Ok(LinearProblem::new(space, stiffness, self.workload.load(space), &supports)?)
    }

    fn solved(&self, problem: LinearProblem, field: Field) -> Result<Solved> {
        let reaction = problem.reaction(self.supports())?;
        Ok(Solved { field, report: problem.report().clone(), work: problem.work()?, reaction })
    }

    /// Builds a new mesh and solves on it. Also gives the most bytes held on the device.
    fn run(&self) -> Result<(Times, Solved, usize)> {
        let (device, start) = (&self.rig.device, Instant::now());
        let builder = self.arrays.builder();
        let copy = ms(start);
        device.synchronize()?;
        device.reset_peak_memory();

        let start = Instant::now();
        let mesh = builder.build(device)?;
        device.synchronize()?;
        let (mesh_ms, start) = (ms(start), Instant::now());
        let space = self.workload.space(&mesh)?;
        let mut problem = self.problem(&space, self.workload.form(&space).0)?;
        let field = problem.solve(&Inputs::new())?;
        device.synchronize()?;
        let (job, peak, report) = (ms(start), device.peak_memory(), problem.report());

        let stages = STAGES.map(|(stage, _)| 1e3 * report.seconds(stage));
        Ok((Times { copy, mesh: mesh_ms, job, stages, solve: solve_ms(report) }, self.solved(problem, field)?, peak))
    }

    /// Loads the kernels, fills the memory pool and brings the clocks up.
    pub fn warm_up(&self) -> Result<()> {
        self.run().map(drop)
    }

    /// Runs the job `samples` times, or as often as the command line says, each time on a new mesh.
    pub fn sample(&self, samples: usize) -> Result<Runs> {
        let mut times = Vec::new();
        for _ in 1..self.rig.timer.samples.unwrap_or(samples) {
            times.push(self.run()?.0);
        }
        let (last, solved, peak) = self.run()?;
        times.push(last);
        let stiffness = self.workload.form(solved.field.space()).0;
        let (residual, entries) = self.check(&solved, stiffness, &Inputs::new())?;
        Ok(Runs { times, solved, peak, residual, entries })
    }

    /// Holds a solution against a system that is assembled afresh and multiplied in CSR, and its reactions against the
    /// volume of the arrays. Gives the relative residual and the matrix's entries.
    fn check(&self, solved: &Solved, stiffness: Form, inputs: &Inputs) -> Result<(f64, usize)> {
        let (space, components) = (solved.field.space(), self.workload.physics.components());
        let matrix = assemble_matrix(space, stiffness, inputs)?;
        let (product, entries) = (matrix.multiply(solved.field.vector())?.to_vec()?, matrix.stored_entries());
        if let Some(expected) = self.workload.entries.filter(|&expected| expected != entries) {
            return Err(format!("the matrix has {entries} entries, and should have {expected}").into());
        }
        let (load, values) =
            (assemble_vector(space, self.workload.load(space), inputs)?.to_vec()?, solved.field.values()?);

        // The fixed nodes are those that stay exactly at rest, and the arrays say how many they must be.
        let nodes = values.par_chunks(components).zip(product.par_chunks(components)).zip(load.par_chunks(components));
        let free = nodes.filter(|((values, _), _)| values.iter().any(|&value| value != 0.0));
        let squares = free.map(|((_, product), load)| {
            product.iter().zip(load).fold((1, 0.0, 0.0), |(n, r, b), (ku, f)| (n, r + (ku - f).powi(2), b + f * f))
        });
        let (free, r, b) = squares.reduce(|| (0, 0.0, 0.0), |x, y| (x.0 + y.0, x.1 + y.1, x.2 + y.2));
        let (fixed, expected) = (values.len() / components - free, self.arrays.group_nodes(self.workload.order));
        if fixed != expected {
            return Err(format!("{fixed} nodes are at rest, and the supports have {expected}").into());
        }
        let residual = f64::sqrt(r / b);
        within("the relative residual", residual, 0.0, RESIDUAL)?;

        let volume = if self.workload.domain == Domain::Part { self.arrays.volume() } else { 1.0 };
        let weight: &[f64] = if components == 1 { &[-volume] } else { &[0.0, 0.0, volume] };
        for (&found, &expected) in solved.reaction.iter().zip(weight) {
            within("the reaction", found, expected, BALANCE * volume)?;
        }
        Ok((residual, entries))
    }

    /// A second solve, after each cell's conductivity is scaled by a factor from 0.5 to 2.
    fn again(&self, space: &Space, report: &Report) -> Result<()> {
        let cells = Space::new(space.mesh(), Element::discontinuous(0))?;
        let mut factors = vec![0.0; cells.unknowns()];
        factors.par_chunks_mut(1 << 16).enumerate().for_each(|(seed, factors)| {
            let mut random = fastrand::Rng::with_seed(seed as u64);
            factors.fill_with(|| 0.5 + 1.5 * random.f64());
        });
        let (ones, scaled) =
            (Field::interpolate(&cells, 1.0, &Inputs::new())?, Field::from_cell_values(&cells, &factors)?);
        let conductivity = cells.coefficient("conductivity");
        let stiffness = conductivity * inner(grad(space.trial()), grad(space.test())) * dx();
        let inputs = Inputs::new().field(conductivity, &scaled);
        let twice = || {
            let mut problem = self.problem(space, stiffness)?;
            problem.solve(&Inputs::new().field(conductivity, &ones))?;
            let field = problem.solve(&inputs)?;
            self.solved(problem, field)
        };
        let (mut solved, mut reports) = (twice()?, Vec::new());
        for _ in 0..self.rig.timer.samples.unwrap_or(SAMPLES) {
            solved = twice()?;
            reports.push(solved.report.clone());
        }
        let (residual, _) = self.check(&solved, stiffness, &inputs)?;
        report.figure("again_ms", median(reports.iter().map(solve_ms)));
        report.figure("again_setup_ms", median(reports.iter().map(|report| 1e3 * report.seconds(Stage::Setup))));
        report.exact("again_iterations", solved.report.iterations());
        report.exact("again_residual", format_args!("{residual:.2e}"));
        Ok(())
    }
}

impl Runs {
    fn median(&self, time: impl Fn(&Times) -> f64) -> f64 {
        median(self.times.iter().map(time))
    }

    /// One triangle's values and two vectors for each iteration: its product with the matrix, and nothing else.
    fn solve_bytes(&self) -> usize {
        let report = &self.solved.report;
        report.iterations() * 8 * ((self.entries + report.unknowns()) / 2 + 2 * report.unknowns())
    }

    /// Fails unless the work is this value from other codes, and gives it.
    pub fn work(&self, expected: f64) -> Result<f64> {
        within("the work", self.solved.work, expected, BALANCE * expected).map(|()| self.solved.work)
    }

    /// Set-up and iteration together as `NAME_ms`, and the account of them.
    pub fn print_solve(&self, name: &str, rig: &Rig, report: &Report) {
        report.note(self.solved.report.to_string().replace('\n', "; "));
        report.time(name, self.median(|times| times.solve), self.solve_bytes(), rig.bandwidth);
        self.print_stages(3..5, report);
        report.exact("iterations", self.solved.report.iterations());
        report.exact("residual", format_args!("{:.2e}", self.residual));
    }

    fn print_stages(&self, stages: std::ops::Range<usize>, report: &Report) {
        stages.for_each(|k| report.figure(&format!("{}_ms", STAGES[k].1), self.median(|times| times.stages[k])));
    }
}

/// The keys `solve.NAME` and `job.NAME` of one workload, under `root`.
pub fn group(rig: &Rig, workload: Workload, root: &Report) -> Result<()> {
    let (solve, job) = (root.under("solve").under(workload.name), root.under("job").under(workload.name));
    let model = Model::new(rig, workload)?;
    let runs = if workload.name == "huge-heat" {
        Model::new(rig, workload.shrunk(3.0))?.warm_up().and_then(|()| model.sample(1))?
    } else {
        model.warm_up().and_then(|()| model.sample(SAMPLES))?
    };
    if workload.physics == Physics::Heat && workload.domain != Domain::Part {
        // The temperature is x − x²/2, whose work is 1/3. Linear cells of width h fall short by about h²/12.
        let shortfall = 1.0 / (12 * workload.size.pow(2)) as f64;
        within("the work", runs.solved.work, 1.0 / 3.0 - shortfall, shortfall / 2.0)?;
    }
    rig.describe(&solve);
    solve.exact("unknowns", runs.solved.report.unknowns());
    solve.exact("work", runs.solved.work);
    runs.print_solve("total", rig, &solve);

    job.figure("mesh_s", runs.median(|times| times.mesh) / 1e3);
    job.figure("mesh_floor_s", runs.median(|times| times.copy) / 1e3);
    job.figure("ms", runs.median(|times| times.job));
    let assembly_bytes = model.arrays.bytes() + 8 * runs.entries;
    job.figure("floor_ms", 1e3 * (assembly_bytes + runs.solve_bytes()) as f64 / rig.bandwidth);
    runs.print_stages(0..3, &job);
    job.figure("other_ms", runs.median(|times| times.job - times.stages.iter().sum::<f64>()));
    job.figure("peak_gb", runs.peak as f64 / 1e9);
    job.figure("peak_floor_gb", assembly_bytes as f64 / 1e9);
    if workload.name == "cube-heat" { model.again(runs.solved.field.space(), &solve) } else { Ok(()) }
}
