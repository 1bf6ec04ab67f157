//! Linear problems: a(u, v) = L(v) under Dirichlet constraints.

use std::fmt;

use super::constraints::Constraints;
use super::floating::{Freedom, centre};
use super::{Dirichlet, describe};
use crate::assembly::{Inputs, MatrixAssembler, VectorAssembler};
use crate::error::{Result, bail, error};
use crate::form::Form;
use crate::mesh::Region;
use crate::solver::{Method, Preconditioner, Prepared, Report, Setup, Solver, Stage, Stopwatch, System};
use crate::space::{Field, Space};
use crate::sparse::{Format, Matrix, Selector};
use crate::vector::Vector;

/// Find u, with its constrained values, such that a(u, v) = L(v) for every v that is zero there.
///
/// The problem is assembled on the mesh's device, and solved by the method that a [`Solver`] finds best for it.
///
/// ```
/// use gusset::prelude::*;
///
/// let mesh = Mesh::grid(&Device::auto()?, CellType::Line2, &[4], &[1.0])?;
/// let space = Space::new(&mesh, Element::lagrange(2))?;
/// let (u, v) = (space.trial(), space.test());
/// let (stiffness, load) = (inner(grad(u), grad(v)) * dx(), 8.0 * v * dx());
/// let mut problem = LinearProblem::new(&space, stiffness, load, &[Dirichlet::boundary(0.0)])?.tolerance(1e-12);
/// let solution = problem.solve(&Inputs::new())?;
/// assert!((solution.at(&[0.5])?[0] - 1.0).abs() < 1e-10);
/// # gusset::Result::Ok(())
/// ```
pub struct LinearProblem {
    space: Space,
    bilinear: MatrixAssembler,
    linear: VectorAssembler,
    constraints: Constraints,
    freedom: Freedom,
    solver: Solver,
    /// The storage that the last solve left, for the next to fill again.
    matrix: Option<Matrix>,
    setup: Setup,
    /// Whether `solve` has been called.
    started: bool,
    report: Report,
    outcome: Option<Outcome>,
}

/// What is kept of a solution.
struct Outcome {
    /// K u − f at the constrained nodes.
    reactions: Vector,
    work: f64,
}

impl LinearProblem {
    /// Checks the forms and finds the constrained nodes. For a problem with no load, `linear` is [`Form::zero`].
    pub fn new(space: &Space, bilinear: Form, linear: Form, constraints: &[Dirichlet]) -> Result<Self> {
        let watch = &mut Stopwatch::new(space.mesh().device());
        let mut problem = Self {
            space: space.clone(),
            bilinear: MatrixAssembler::new(space, bilinear)?,
            linear: VectorAssembler::new(space, linear)?,
            constraints: Constraints::new(space, constraints)?,
            freedom: Freedom::default(),
            solver: Solver::new(),
            matrix: None,
            setup: Setup::default(),
            started: false,
            report: Report::new(space.mesh().device(), space.unknowns()),
            outcome: None,
        };
        problem.report.lap(Stage::Preparation, watch)?;
        Ok(problem)
    }

    /// All the settings of the solve, in place of any that were made before.
    #[must_use]
    pub fn solver(self, solver: Solver) -> Self {
        Self { solver, setup: Setup::default(), ..self }
    }

    /// Sets [`Solver::method`]. By default one is chosen from the matrix.
    #[must_use]
    pub fn method(self, method: Method) -> Self {
        Self { solver: self.solver.method(method), ..self }
    }

    /// Sets [`Solver::preconditioner`].
    #[must_use]
    pub fn preconditioner(self, preconditioner: Preconditioner) -> Self {
        Self { solver: self.solver.preconditioner(preconditioner), ..self }
    }

    /// Sets [`Solver::tolerance`], the relative residual to reach: 1e-8 by default.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { solver: self.solver.tolerance(tolerance), ..self }
    }

    /// Sets [`Solver::max_iterations`].
    #[must_use]
    pub fn max_iterations(self, iterations: usize) -> Self {
        Self { solver: self.solver.max_iterations(iterations), ..self }
    }

    /// Forces the matrix's format, which is otherwise selected from its pattern.
    #[must_use]
    pub fn format(self, format: Format) -> Self {
        self.selector(Selector::new().format(format))
    }

    /// How the matrix's format is chosen, in place of an earlier [`format`](Self::format). The next solve makes the
    /// choice, and later ones keep it.
    #[must_use]
    pub fn selector(self, selector: Selector) -> Self {
        Self { solver: self.solver.selector(selector), setup: Setup::default(), ..self }
    }

    /// Declares that bodies may float: the constants and rigid motions that nothing resists are the null space.
    ///
    /// The load must then be balanced on each such body. The solution is the one that is orthogonal to the null space in
    /// L2, so it has zero mean on each body and no mean rotation.
    #[must_use]
    pub fn floating(mut self) -> Self {
        self.freedom.motions = true;
        self
    }

    /// Declares fields of the space that the bilinear form does not resist, such as a hinge's motion or a constant
    /// pressure. They add to those of [`floating`](Self::floating), and what is said there holds for them too.
    #[must_use]
    pub fn null_space(mut self, fields: impl IntoIterator<Item = Field>) -> Self {
        self.freedom.fields = Vec::from_iter(fields);
        self
    }

    /// Assembles and solves with these parameters and fields. A later call fills the same pattern with new values, and
    /// refreshes the set-up.
    ///
    /// A solution that has not converged is never returned, and neither is one of many: a body that can move freely is
    /// an error of kind [`Singular`](crate::ErrorKind::Singular) whatever the load, unless it is declared
    /// [`floating`](Self::floating).
    pub fn solve(&mut self, inputs: &Inputs) -> Result<Field> {
        self.solve_with(inputs, None)
    }

    /// As [`solve`](Self::solve), with an iteration that starts from a field of the space, such as the solution for a
    /// nearby parameter. Its constrained values do not matter.
    pub fn solve_from(&mut self, inputs: &Inputs, guess: &Field) -> Result<Field> {
        self.solve_with(inputs, Some(guess))
    }

    fn solve_with(&mut self, inputs: &Inputs, guess: Option<&Field>) -> Result<Field> {
        self.outcome = None;
        if std::mem::replace(&mut self.started, true) {
            self.report = Report::new(self.space.mesh().device(), self.space.unknowns());
        }
        self.assemble_and_solve(inputs, guess).map_err(|cause| self.report.explain(cause))
    }

    fn assemble_and_solve(&mut self, inputs: &Inputs, guess: Option<&Field>) -> Result<Field> {
        let Self { space, constraints, solver, setup, freedom, report, .. } = self;
        let (device, fixed) = (space.mesh().device(), constraints.fixed());
        solver.check()?;
        let watch = &mut Stopwatch::new(device);

        let matrix = match &mut self.matrix {
            Some(matrix) => self.bilinear.refill(matrix, inputs).map(|()| matrix)?,
            empty => empty.insert(self.bilinear.assemble(inputs)?),
        };
        let load = self.linear.assemble(inputs)?;
        report.lap(Stage::Assembly, watch)?;

        let prescribed = constraints.values(inputs)?;
        let (mut right, rows) = constraints.apply(matrix, &load, &prescribed)?;
        let guess = guess.map(|guess| constraints.free_part(guess, "the guess")).transpose()?;
        report.lap(Stage::Constraints, watch)?;

        let describe = |at| describe::unknown(space, at);
        let system = System::constrained(matrix, fixed, &describe);
        let mut prepared = Prepared::new(solver, system, std::mem::take(setup), Some(report.clone()))?;
        if prepared.is_negative() {
            *report = prepared.report().clone();
            report.attempts.push("the diagonal is negative, so both sides changed their sign".into());
            let earlier = prepared.into_setup();
            matrix.negate()?;
            right.scale(-1.0)?;
            let system = System::constrained(matrix, fixed, &describe);
            prepared = Prepared::new(solver, system, earlier, Some(report.clone()))?;
        }

        let watch = &mut Stopwatch::new(device);
        let declared = freedom.declare(space, constraints, &mut prepared);
        prepared.report_mut().lap(Stage::Constraints, watch)?;
        let solved = declared.and_then(|()| {
            let mut solution = prepared.solve_with(&right, guess.as_ref())?;
            constraints.clear(&mut solution)?;
            solution.add_scaled(1.0, &prescribed)?;
            centre(space, prepared.null_space(), solution)
        });
        *report = prepared.report().clone();
        *setup = prepared.into_setup();
        let solution = solved?;
        self.outcome = Some(Outcome { reactions: rows.residual(&solution)?, work: load.dot(&solution)? });
        Field::from_vector(space, solution)
    }

    /// The account of the latest solve.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The reaction on a region in the latest solution: for each component, the sum of K u − f over the region's
    /// constrained unknowns, with K and f as they are before constraints. It is the force that a support puts on the
    /// body, or the heat that flows in.
    ///
    /// If constraints are stated on exactly this region, only the components that they fix are summed, and the others
    /// are 0. On any other region, such as a union of supports, every constrained unknown counts once.
    pub fn reaction(&self, region: impl Into<Region>) -> Result<Vec<f64>> {
        let reaction = self.constraints.reaction(&self.outcome()?.reactions, &region.into())?;
        reaction.into_iter().map(|sum| in_range("the reaction", sum)).collect()
    }

    /// The work f · u of the load on the latest solution. Where the constrained values are zero it is the compliance,
    /// twice the stored energy.
    pub fn work(&self) -> Result<f64> {
        in_range("the work", self.outcome()?.work)
    }

    fn outcome(&self) -> Result<&Outcome> {
        self.outcome.as_ref().ok_or_else(|| error!(Argument, "the problem has no solution yet; call solve first"))
    }
}

fn in_range(name: &str, value: f64) -> Result<f64> {
    if !value.is_finite() {
        bail!(NotFinite, "{name} is outside the range of f64; use other units");
    }
    Ok(value)
}

impl fmt::Debug for LinearProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LinearProblem")
            .field("space", &self.space)
            .field("report", &self.report)
            .finish_non_exhaustive()
    }
}
