//! The error of an answer, from the norm of its residual in the full problem.
//!
//! That residual is a combination of known vectors. Their Riesz representatives are Q R with an orthonormal Q, so its norm
//! is that of R times the combination. No square is expanded, and so half the digits are not lost (Buhr et al., 2014).

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::answer::place_of;
use super::small::{column, product, view};
use super::{Kind, ReducedModel, Stage, norm_in};
use crate::error::{Result, bail};
use crate::problem::Scheme;

/// The share of its terms by which the norm of a residual may be off.
const ROUNDING: f64 = 1e-13;

#[derive(Clone)]
pub(in crate::rom) struct Estimator {
    /// R. Its columns are the terms of the outputs, those of the load, and for each function those of the operators.
    pub(in crate::rom) factor: DMatrix<f64>,
    /// The norm of each column.
    pub(in crate::rom) sizes: Vec<f64>,
    /// The weight of each operator in the norm.
    pub(in crate::rom) shifts: Vec<f64>,
    /// The weights of all their terms at the centre. They are there only if the norm is that sum, and each weighted term
    /// is semi-definite.
    pub(in crate::rom) centre: Vec<f64>,
}

/// How far an answer may be from the solution of the full problem. It leaves out the error of the mesh and of the steps.
///
/// The errors are in the reduction's [norm](crate::rom::Reduction::norm), but those of a first-order transient problem are
/// in the norm of its mass.
#[derive(Clone, Debug)]
pub struct Estimate {
    errors: Vec<f64>,
    relative: f64,
    names: Arc<[String]>,
    outputs: Vec<f64>,
    is_rigorous: bool,
}

impl Estimate {
    /// The error of each state.
    pub fn errors(&self) -> &[f64] {
        &self.errors
    }

    /// The largest error over the largest norm of a state. In a modal problem, each is over its own.
    pub fn relative(&self) -> f64 {
        self.relative
    }

    /// The error of an output of a steady problem.
    pub fn output(&self, name: &str) -> Result<f64> {
        let Some(&error) = self.outputs.get(place_of(&self.names, name)?) else {
            bail!(Unsupported, "only the outputs of a steady problem have an estimate");
        };
        Ok(error)
    }

    /// Whether the errors are proven bounds. The book gives the conditions. They are otherwise a guide.
    pub fn is_rigorous(&self) -> bool {
        self.is_rigorous
    }
}

impl Estimator {
    pub(in crate::rom) fn new(factor: DMatrix<f64>, shifts: Vec<f64>, centre: Vec<f64>) -> Self {
        Self { sizes: factor.column_iter().map(|it| length(it.as_slice())).collect(), factor, shifts, centre }
    }

    pub(super) fn without(&self, columns: usize) -> Self {
        Self::new(
            self.factor.columns_range(..self.sizes.len() - columns).into_owned(),
            self.shifts.clone(),
            self.centre.clone(),
        )
    }

    /// The dual norm of a combination of the columns from `first` on.
    fn norm(&self, first: usize, factors: &[f64]) -> f64 {
        let terms: f64 = factors.iter().zip(&self.sizes[first..]).map(|(factor, size)| factor.abs() * size).sum();
        length(&product(view(&self.factor).subcols(first, factors.len()), column(factors))) + ROUNDING * terms
    }
}

fn length(values: &[f64]) -> f64 {
    column(values).norm_l2()
}

impl ReducedModel {
    /// The error of the answer for a sample, without the mesh. The model must have been
    /// [certified](crate::rom::Reduction::certify).
    pub fn estimate(&self, sample: &[f64]) -> Result<Estimate> {
        let Some(estimator) = &self.estimator else {
            bail!(
                Argument,
                "the model has no estimator; see Reduction::certify, or for a nonlinear one Reduction::validate"
            );
        };
        self.parameters.is_outside(sample)?;
        let (first, order) = (self.outputs.iter().map(|sum| sum.weights.len()).sum(), self.operators.len() - 1);
        let mut is_rigorous = match self.kind {
            Kind::Transient(steps) => matches!(steps.scheme, Scheme::Theta(0.5..)),
            kind => kind == Kind::Steady,
        };
        let (mut errors, mut norms, mut outputs) = (Vec::<f64>::new(), Vec::new(), Vec::new());
        let (mut known, mut stability, mut mass) = (Vec::<Vec<f64>>::new(), 1.0, DMatrix::default());
        self.run(sample, &mut |Stage { state, values, operands, .. }| {
            let weights = self.operators.iter().map(|sum| sum.weights.at(values)).collect::<Result<Vec<_>>>()?;
            if weights != known {
                let proven = estimator.centre.iter().zip(weights.concat()).map(|(centre, weight)| weight / centre);
                let proven = proven.reduce(f64::min).filter(|&least| least > 0.0);
                is_rigorous &= proven.is_some() && known.last().is_none_or(|mass| *mass == weights[order]);
                stability = proven.unwrap_or_else(|| self.stability(&weights, &estimator.shifts));
                (mass, known) = (self.operators[order].matrix(&weights[order]), weights);
            }
            let mut factors = self.load.weights.at(values)?;
            for function in 0..state.len() {
                for (weights, operand) in known.iter().zip(operands) {
                    factors.extend(weights.iter().map(|weight| -weight * operand[function]));
                }
            }
            let (error, before) = (estimator.norm(first, &factors) / stability, errors.last().copied().unwrap_or(0.0));
            let (error, norm) = match self.kind {
                Kind::Transient(steps) if order == 1 => {
                    let (theta, h) = (
                        if let Scheme::Theta(theta) = steps.scheme { theta } else { 1.0 },
                        steps.dt * estimator.shifts[1],
                    );
                    let sum = (before * (1.0 + (1.0 - theta) * h).sqrt()).hypot(error * (steps.dt * stability).sqrt());
                    (sum / (1.0 - theta * h).sqrt(), norm_in(&mass, state))
                }
                Kind::Transient(_) => (error.max(before), self.norm(state)),
                _ => (error, self.norm(state)),
            };
            let mut column = 0;
            for output in self.outputs.iter().filter(|_| self.kind == Kind::Steady) {
                outputs.push(error * estimator.norm(column, &output.weights.at(values)?));
                column += output.weights.len();
            }
            errors.push(error);
            norms.push(norm);
            Ok(())
        })?;
        if !errors.iter().chain(&outputs).all(|error| error.is_finite()) {
            bail!(Singular, "the problem is all but singular for {sample:?}, so its error has no estimate");
        }
        let largest = norms.iter().copied().fold(0.0, f64::max);
        let shares = errors
            .iter()
            .zip(norms)
            .map(|(error, own)| error / if let Kind::Modal(_) = self.kind { own } else { largest });
        Ok(Estimate { relative: shares.fold(0.0, f64::max), errors, names: self.names.clone(), outputs, is_rigorous })
    }

    /// The least singular value of the weighted operators on the modes. That of the full problem may be lower.
    fn stability(&self, weights: &[Vec<f64>], shifts: &[f64]) -> f64 {
        let terms = self.operators.iter().zip(weights).zip(shifts);
        let sum: DMatrix<f64> = terms.map(|((sum, weights), &shift)| sum.matrix(weights) * shift).sum();
        let (lifts, size) = (self.lift_count(), self.size());
        if size == 0 {
            return 1.0;
        }
        let values: Option<DVector<f64>> = sum
            .view((lifts, lifts), (size, size))
            .try_svd(false, false, f64::EPSILON, 100 * size)
            .map(|svd| svd.singular_values);
        values.map_or(0.0, |values| values.min())
    }
}
