//! Energy-conserving sampling and weighting (Farhat et al., 2014): a few cells with positive weights, whose residual on
//! the modes is that of all cells.
//!
//! Each snapshot's equations are divided by its reduced tangent, so what they miss is an error of the solution. A residual
//! may be zero for the wrong reason, so they also hold the tangent's action on a change with equal energy in each mode.

use nalgebra::{DMatrix, DVector};

use super::nnls::sparse_weights;
use super::project::reduced;
use super::terms::spread;
use super::{Parts, Statement};
use crate::assembly::{MatrixAssembler, Probe, Quadrature};
use crate::dense::{Dense, gemm};
use crate::device::Scalar;
use crate::error::{ErrorKind, Result, bail};
use crate::form::derivative;
use crate::progress::Progress;
use crate::rom::ReducedModel;
use crate::rom::online::{Cubature, Patch};
use crate::rom::orthonormal::{combination, upload};
use crate::space::Field;
use crate::tape::Sampled;
use crate::vector::Vector;

/// The most equations, and the cells of one set that may be chosen, for each of them.
const MOST_EQUATIONS: usize = 4096;
const CANDIDATES: usize = 16;

/// The size of the change, as a share of a snapshot, and the share of it that a difference quotient takes.
const CHANGE: f64 = 0.1;
const QUOTIENT: f64 = 1e-5;

/// The integrals of the residual over each cell that may be chosen.
struct Integrals<'a> {
    statement: &'a Statement<'a>,
    /// For each set, its integrand and those cells.
    sets: Vec<(Probe<'a>, Vec<u32>)>,
    functions: &'a Dense,
    modes: &'a [Field],
}

impl Integrals<'_> {
    fn field(&self, state: &DVector<f64>) -> Result<Field> {
        Field::from_vector(&self.statement.space, combination(self.functions, state.as_slice())?)
    }

    /// A row for each cell with a column for each mode, and their sums over the whole mesh.
    fn at(&self, sample: &[f64], state: &DVector<f64>) -> Result<(Dense, DVector<f64>)> {
        let (device, [test, unknown], solution) =
            (self.functions.device(), self.statement.functions(), self.field(state)?);
        let (count, mut first) = (self.sets.iter().map(|set| set.1.len()).sum(), 0);
        let (mut rows, mut sums) =
            (Dense::scratch(device, count, self.modes.len(), Scalar::F64)?, DVector::zeros(self.modes.len()));
        for (probe, cells) in &self.sets {
            let listed = device.upload(cells)?;
            for (at, mode) in self.modes.iter().enumerate() {
                let all = probe.integrals(&self.statement.bind(sample).field(unknown, &solution).field(test, mode))?;
                sums[at] += all.sum()?;
                // SAFETY: the cells are the set's.
                let own = Dense::from_columns(&[&Vector::from_buffer(unsafe { all.buffer().gather(&listed, 1)? })])?;
                rows.view_mut().block(first..first + cells.len(), at..at + 1).assign(own.view())?;
            }
            first += cells.len();
        }
        Ok((rows, sums))
    }
}

impl Parts {
    /// Gives a model its cells. The snapshots have these labels, and these coefficients of the modes.
    pub(super) fn sample_cells(
        &self,
        statement: &Statement,
        model: &mut ReducedModel,
        labels: &[Vec<f64>],
        coefficients: &DMatrix<f64>,
    ) -> Result<()> {
        let (space, lifts, size) = (&statement.space, model.lift_count(), model.size());
        if size == 0 || self.nonlinear == crate::form::Form::zero() {
            bail!(
                Argument,
                "the solution does not depend on the parameters but through its constraints; there is nothing to reduce"
            );
        }
        let mut states = coefficients.clone().insert_rows(0, lifts, 0.0);
        for (mut state, label) in states.column_iter_mut().zip(labels) {
            statement.check_label(label)?;
            state.rows_mut(0, lifts).copy_from_slice(&self.lift_weights(statement, label)?);
        }
        let (functions, sets) = (self.functions_of(statement, model)?, statement.quadratures(self.nonlinear)?);
        let (device, unknown) = (functions.device(), statement.functions()[1]);
        let fields =
            (0..lifts + size).map(|at| Field::from_vector(space, functions.column(at)?)).collect::<Result<Vec<_>>>()?;
        let training = spread(labels.len(), (MOST_EQUATIONS / (2 * size)).max(1));
        let (equations, tangent) = (
            2 * size * training.len(),
            MatrixAssembler::new(space, derivative(self.nonlinear, unknown, space.trial()))?,
        );
        let probes =
            sets.iter().map(|set| Ok((set.probe(Sampled::Integrand)?, spread(set.cells(), CANDIDATES * equations))));
        let integrals =
            Integrals { statement, sets: probes.collect::<Result<_>>()?, functions, modes: &fields[lifts..] };

        let scale =
            (states.column_iter().map(|it| (&model.gram * it).dot(&it)).sum::<f64>() / labels.len() as f64).sqrt();
        let mut rows = Dense::zeros(device, integrals.sets.iter().map(|set| set.1.len()).sum(), equations)?;
        let (mut target, mut generator, mut used) =
            (DVector::zeros(equations), fastrand::Rng::with_seed(0), Vec::new());
        let (mut progress, mut is_symmetric) = (Progress::new(statement.solver.shows_progress()), true);
        for (round, &at) in training.iter().enumerate() {
            progress.update(round as f64 / training.len() as f64, || {
                format!("cells of snapshot {} of {}", round + 1, training.len())
            });
            let (sample, state) = (&labels[at as usize], states.column(at as usize).into_owned());
            let mut add = || -> Result<()> {
                let matrix = tangent.assemble(&statement.bind(sample).field(unknown, &integrals.field(&state)?))?;
                is_symmetric &= matrix.is_symmetric();
                let matrix = reduced(&matrix, functions)?.view((lifts, lifts), (size, size)).into_owned();
                let change = energies(&matrix).map(|energy| if generator.bool() { 1.0 } else { -1.0 } / energy.sqrt());
                let change = (change.normalize() * (QUOTIENT * CHANGE * scale)).insert_rows(0, lifts, 0.0);
                let Some(inverse) =
                    matrix.try_inverse().map(|inverse| inverse / scale).filter(|it| it.iter().all(|it| it.is_finite()))
                else {
                    bail!(Singular, "the tangent is singular on the modes");
                };
                let ((own, sums), (moved, moved_sums)) =
                    (integrals.at(sample, &state)?, integrals.at(sample, &(&state + change))?);
                let (first, divisor) = (2 * size * round, upload(device, &inverse.transpose())?);
                let [residual, action] = [first, first + size].map(|first| first..first + size);
                let all = rows.view_mut();
                gemm(1.0, own.view(), divisor.view(), 0.0, all.column_range(residual.clone()))?;
                gemm(1.0 / QUOTIENT, moved.view(), divisor.view(), 0.0, all.column_range(action.clone()))?;
                gemm(-1.0 / QUOTIENT, own.view(), divisor.view(), 1.0, all.column_range(action.clone()))?;
                target.rows_range_mut(action).copy_from(&(&inverse * (moved_sums - &sums) / QUOTIENT));
                target.rows_range_mut(residual).copy_from(&(inverse * sums));
                Ok(())
            };
            match add() {
                Ok(()) => used.push(at as usize),
                // A snapshot's projection may invert a cell.
                Err(cause) if matches!(cause.kind(), ErrorKind::NotFinite | ErrorKind::Singular) => {}
                Err(cause) => return Err(cause),
            }
        }
        if 2 * used.len() <= training.len() {
            bail!(
                NotConverged,
                "on {size} modes most snapshots invert a cell or have a singular tangent; keep more modes"
            );
        }
        // A looser fit could leave the tangent out.
        let distance = statement.sampling_tolerance.min(0.3 * CHANGE) * (used.len() as f64).sqrt();
        let (weights, left) = sparse_weights(&rows, &target, distance)?;
        if left > distance {
            let reached = left / (used.len() as f64).sqrt();
            bail!(
                NotConverged,
                "no weights of cells come nearer than {reached:.1e}; raise Reduction::sampling_tolerance"
            );
        }

        let (mut patches, mut first) = (Vec::new(), 0);
        for (set, (_, cells)) in sets.iter().zip(&integrals.sets) {
            let own = weights.iter().filter_map(|&(at, weight)| Some((*cells.get(at.checked_sub(first)?)?, weight)));
            let (chosen, weights): (Vec<_>, Vec<_>) = own.unzip();
            patches
                .extend((!chosen.is_empty()).then(|| patch(statement, set, &chosen, &weights, &fields)).transpose()?);
            first += cells.len();
        }
        let samples = DMatrix::from_fn(statement.parameters.ranges.len(), labels.len(), |value, at| labels[at][value]);
        drop(integrals);
        (model.cubature, model.is_symmetric) = (Cubature::new(patches, weights.len(), samples, states), is_symmetric);
        Ok(())
    }
}

/// The diagonal of a reduced tangent, made positive. A multiplier's is the largest term of its Schur complement.
fn energies(matrix: &DMatrix<f64>) -> DVector<f64> {
    let diagonal = matrix.diagonal().abs();
    DVector::from_fn(diagonal.len(), |i, _| {
        let stiffer = (0..diagonal.len()).filter(|&j| diagonal[j] > diagonal[i]);
        let terms = stiffer.map(|j| (matrix[(i, j)] * (matrix[(j, i)] / diagonal[j])).abs());
        Some(terms.fold(diagonal[i], f64::max)).filter(|&energy| energy > 0.0).unwrap_or(matrix.amax())
    })
}

/// All that the residual reads in some cells of a set.
fn patch(statement: &Statement, set: &Quadrature, cells: &[u32], weights: &[f64], fields: &[Field]) -> Result<Patch> {
    let (points, [test, unknown]) = (cells.len() * set.weights().len(), statement.functions());
    let table = |sampled, symbol| -> Result<DMatrix<f64>> {
        let probe = set.probe(sampled)?;
        let columns = fields.iter().map(|field| probe.in_cells(cells, &statement.inputs.clone().field(symbol, field)));
        let values = columns.collect::<Result<Vec<_>>>()?.concat();
        Ok(DMatrix::from_vec(values.len() / fields.len(), fields.len(), values))
    };
    let (mut tests, data) =
        (table(Sampled::Tests, test)?, set.probe(Sampled::Data)?.in_cells(cells, &statement.inputs)?);
    let factors = weights.iter().flat_map(|cell| set.weights().iter().map(move |point| cell * point));
    tests.iter_mut().zip(factors.cycle()).for_each(|(value, factor)| *value *= factor);
    let (factors, (slopes, pairs)) =
        statement.with_varying(|it| Ok((set.pointwise.factors(it)?, set.pointwise.slopes(it)?)))?;
    let data = DMatrix::from_vec(points, data.len() / points, data);
    Ok(Patch { factors, slopes, pairs, data, tests, states: table(Sampled::States, unknown)? })
}
