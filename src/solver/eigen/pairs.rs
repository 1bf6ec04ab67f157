//! What an eigensolve gives.

use std::f64::consts::TAU;
use std::fmt;

use super::pencil::Pair;
use crate::error::Result;
use crate::solver::report::STAGES;
use crate::solver::{Criterion, Report, Stage};
use crate::vector::Vector;

/// Eigenvalues in ascending order, with their modes: [`Vector`]s from an [`EigenSolver`](crate::EigenSolver), and
/// [`Field`](crate::Field)s from an [`EigenProblem`](crate::EigenProblem).
#[derive(Debug)]
pub struct Eigenpairs<T> {
    values: Vec<f64>,
    modes: Vec<T>,
    residuals: Vec<f64>,
    report: EigenReport,
}

impl Eigenpairs<Vector> {
    pub(super) fn new(mut pairs: Vec<Pair>, mut report: EigenReport) -> Self {
        pairs.sort_by(|a, b| a.value.total_cmp(&b.value));
        report.residual = pairs.iter().map(|pair| pair.residual).fold(0.0, f64::max);
        if pairs.iter().any(|pair| pair.criterion == Some(Criterion::Rounding)) {
            report.criterion = Criterion::Rounding;
        }
        let (values, residuals) = pairs.iter().map(|pair| (pair.value, pair.residual)).unzip();
        Self { values, modes: Vec::from_iter(pairs.into_iter().map(|pair| pair.vector)), residuals, report }
    }

    pub(crate) fn convert<T>(self, convert: impl FnMut(Vector) -> Result<T>) -> Result<Eigenpairs<T>> {
        let Self { values, modes, residuals, report } = self;
        Ok(Eigenpairs { values, modes: modes.into_iter().map(convert).collect::<Result<_>>()?, residuals, report })
    }
}

impl<T> Eigenpairs<T> {
    /// The values λ. One that is zero to rounding, such as a rigid motion's, is exactly 0.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// √λ / 2π for each value, which is in hertz if the unit of time is the second. A negative value, whose motion grows,
    /// gives −√|λ| / 2π.
    pub fn frequencies(&self) -> Vec<f64> {
        Vec::from_iter(self.values.iter().map(|&value| value.abs().sqrt().copysign(value) / TAU))
    }

    /// The modes, which are orthonormal in M. Where M is indefinite, that of a negative value has xᵀ M x = −1.
    ///
    /// Each has the same sign on every run, and one that has a single sign throughout is positive.
    pub fn modes(&self) -> &[T] {
        &self.modes
    }

    /// The [`modes`](Self::modes), to keep.
    pub fn into_modes(self) -> Vec<T> {
        self.modes
    }

    /// The true relative residual ‖K x − λ M x‖ / ‖λ M x‖ of each pair, over the free unknowns. For a value of 0 it is
    /// relative to the size of its terms.
    pub fn residuals(&self) -> &[f64] {
        &self.residuals
    }

    /// The account of the solve.
    pub fn report(&self) -> &EigenReport {
        &self.report
    }
}

/// The account of an eigensolve. It displays as `name = value` lines.
#[derive(Clone, Debug)]
pub struct EigenReport {
    pub(super) method: &'static str,
    pub(super) shift: f64,
    pub(super) block: usize,
    pub(super) iterations: usize,
    pub(super) solves: usize,
    pub(super) linear: Report,
    pub(super) stages: Report,
    residual: f64,
    criterion: Criterion,
}

impl EigenReport {
    pub(super) fn new(stages: Report) -> Self {
        let (linear, criterion) = (stages.clone(), Criterion::Tolerance);
        Self { method: "", shift: 0.0, block: 0, iterations: 0, solves: 0, linear, stages, residual: 0.0, criterion }
    }

    /// The iterations, each on a block of vectors.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// The vectors that the iterations took through the preconditioner, or through the solver of shift-invert.
    pub fn solves(&self) -> usize {
        self.solves
    }

    /// The σ of the matrix K − σ M that the solve ended on. It differs from a shift that was too near to an eigenvalue.
    pub fn shift(&self) -> f64 {
        self.shift
    }

    /// The account of the first solve with that matrix, which names the preconditioner or the factorisation.
    pub fn linear(&self) -> &Report {
        &self.linear
    }

    /// [`Rounding`](Criterion::Rounding) if some residual is above the tolerance, but as small as `f64` allows.
    pub fn criterion(&self) -> Criterion {
        self.criterion
    }

    /// The wall-clock seconds of a stage, as in [`Report::seconds`]. The set-up includes that first solve.
    pub fn seconds(&self, stage: Stage) -> f64 {
        self.stages.seconds(stage)
    }

    /// The most bytes that the library held on the device during a stage.
    pub fn peak_memory(&self, stage: Stage) -> usize {
        self.stages.peak_memory(stage)
    }
}

impl fmt::Display for EigenReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { method, shift, block, iterations, solves, linear, residual, criterion, .. } = self;
        write!(f, "device = {}\nunknowns = {}", linear.device(), linear.unknowns())?;
        write!(f, "\nmethod = {method}\nblock = {block}\nshift = {shift:.6e}")?;
        match (linear.preconditioner(), linear.method()) {
            (Some(preconditioner), _) => write!(f, "\npreconditioner = {preconditioner}")?,
            (None, Some(factors)) => write!(f, "\nfactors = {factors}, on the host")?,
            (None, None) => {}
        }
        write!(
            f,
            "\niterations = {iterations}\nsolves = {solves}\nresidual = {residual:.2e}\ncriterion = {criterion}"
        )?;
        let mut stages = STAGES.into_iter().filter(|&stage| self.seconds(stage) > 0.0);
        stages.try_for_each(|stage| write!(f, "\n{stage}_seconds = {:.4}", self.seconds(stage)))?;
        write!(f, "\npeak_mb = {:.1}", self.peak_memory(Stage::Iteration) as f64 / 1e6)
    }
}
