//! Time steps of a reduced model. They are those of the full problem, on fewer functions.

use nalgebra::{DMatrix, DVector};

use super::small::{Factors, times};
use super::{Observer, ReducedModel, Stage};
use crate::error::{Result, bail};
use crate::problem::Scheme;

/// The most steps of one answer.
const MOST_STEPS: usize = 10_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::rom) struct Steps {
    pub(in crate::rom) dt: f64,
    pub(in crate::rom) count: usize,
    pub(in crate::rom) scheme: Scheme,
}

impl Steps {
    pub(in crate::rom) fn end(&self) -> f64 {
        self.dt * self.count as f64
    }

    pub(in crate::rom) fn check(&self, order: usize) -> Result<()> {
        if !(self.dt > 0.0 && self.end().is_normal() && self.count <= MOST_STEPS) {
            bail!(
                Argument,
                "a transient model takes 1 to {MOST_STEPS} steps of a positive length; set them with .steps"
            );
        }
        if self.scheme == Scheme::Explicit {
            bail!(
                Unsupported,
                "a reduced model has no lumped mass, and its implicit steps are cheap; use another scheme"
            );
        }
        self.scheme.check(order)
    }
}

/// The operators at the latest stage, and the factors of their weighted sum.
struct Equations<'a> {
    model: &'a ReducedModel,
    weights: Vec<Vec<f64>>,
    matrices: Vec<DMatrix<f64>>,
    factored: Option<(Vec<f64>, Factors)>,
}

impl Equations<'_> {
    /// The change x, which is `given` in the lifts, such that the equations hold for the operands `bases[k] + slopes[k] x`.
    fn solve(
        &mut self,
        values: &[f64],
        bases: &[DVector<f64>],
        slopes: &[f64],
        given: DVector<f64>,
    ) -> Result<DVector<f64>> {
        let ReducedModel { operators, load, is_symmetric, .. } = self.model;
        let weights = operators.iter().map(|sum| sum.weights.at(values)).collect::<Result<Vec<_>>>()?;
        if weights != self.weights {
            self.matrices = operators.iter().zip(&weights).map(|(sum, weights)| sum.matrix(weights)).collect();
            (self.weights, self.factored) = (weights, None);
        }
        self.factored.take_if(|(known, _)| known != slopes);
        let (_, factors) = self.factored.get_or_insert_with(|| {
            let sum = self.matrices.iter().zip(slopes).map(|(matrix, &slope)| matrix * slope).sum();
            (slopes.to_vec(), Factors::new(&sum, self.model.lift_count(), *is_symmetric))
        });
        let mut residual = -load.vector(values)?;
        for ((matrix, base), &slope) in self.matrices.iter().zip(bases).zip(slopes) {
            residual += times(matrix, (base + &given * slope).as_slice());
        }
        Ok(factors.correction(&residual)? + given)
    }
}

impl ReducedModel {
    pub(super) fn evolve(
        &self,
        sample: &[f64],
        Steps { dt, count, scheme }: Steps,
        observe: &mut Observer,
    ) -> Result<()> {
        let mut equations = Equations { model: self, weights: Vec::new(), matrices: Vec::new(), factored: None };
        let (zero, lifts) = (DVector::zeros(self.gram.nrows()), self.lift_count());
        let mut state = self.lifted(1, &self.values(sample, 0.0))?;
        let (mut change, mut rates) = (zero.clone(), [zero.clone(), zero.clone()]);
        if let Scheme::GeneralisedAlpha(_) = scheme {
            rates = self.start(sample, scheme.start_factors(dt), dt, &mut state, &mut equations)?;
        }
        for step in 0..count {
            let (start, end) = (step as f64 * dt, (step + 1) as f64 * dt);
            let newmark = |[slope, v, a]: [f64; 3]| (&rates[0] * v + &rates[1] * a, slope);
            let (share, derivatives) = match scheme {
                Scheme::Theta(theta) => (theta, vec![(zero.clone(), 1.0 / dt)]),
                Scheme::GeneralisedAlpha(radius) => {
                    let shares = Scheme::alpha_shares(radius);
                    (shares[0], Scheme::newmark(radius, dt, shares).map(newmark).to_vec())
                }
                _ if step == 0 => (1.0, vec![(zero.clone(), 1.0 / dt)]),
                _ => (1.0, vec![(&change * (-0.5 / dt), 1.5 / dt)]),
            };
            let (bases, slopes): (Vec<_>, Vec<_>) = [(state.clone(), share)].into_iter().chain(derivatives).unzip();
            let mut given = self.lifted(0, &self.values(sample, end))?;
            given.rows_mut(0, lifts).axpy(-1.0, &state.rows(0, lifts), 1.0);
            let values = self.values(sample, if share == 1.0 { end } else { start + share * dt });
            change = equations.solve(&values, &bases, &slopes, given)?;
            if let Scheme::GeneralisedAlpha(radius) = scheme {
                rates = Scheme::newmark(radius, dt, [1.0; 2]).map(newmark).map(|(base, slope)| base + &change * slope);
            }
            state += &change;
            let operands = Vec::from_iter(bases.into_iter().zip(slopes).map(|(base, slope)| base + &change * slope));
            observe(Stage { state: &state, mark: Some(end), values: &values, operands: &operands })?;
        }
        Ok(())
    }

    /// Gives the start of a second-order system its constrained values, and finds its velocity and its acceleration. The
    /// last set of lifts has those values on the constrained nodes alone. As in the full problem, the velocity keeps its
    /// momentum where they overrule it.
    fn start(
        &self,
        sample: &[f64],
        factors: [[f64; 4]; 2],
        dt: f64,
        state: &mut DVector<f64>,
        equations: &mut Equations,
    ) -> Result<[DVector<f64>; 2]> {
        let (values, mass) = (self.values(sample, 0.0), &self.operators[2]);
        let first = self.lifted(4, &values)?;
        let rise = |share: f64| Result::Ok(self.lifted(4, &self.values(sample, share * dt))? - &first);
        let rises = DMatrix::from_columns(&[rise(0.25)?, rise(0.5)?, rise(0.75)?, rise(1.0)?]);
        let [rate, acceleration] = factors.map(|factors| times(&rises, &factors));
        let mass = mass.matrix(&mass.weights.at(&values)?);
        let impulse = times(&mass, (&rate - self.lifted(3, &values)?).as_slice());
        let response = Factors::new(&mass, self.lift_count(), self.is_symmetric).correction(&impulse)?;
        let velocity = self.lifted(2, &values)? + rate + response;
        *state += &first;
        // The modes need the values spread over the body, as the first set of lifts has them.
        let (mut given, count) = (DVector::zeros(state.len()), self.lifts[0].len());
        given.rows_mut(0, count).copy_from(&acceleration.rows(self.lift_count() - count, count));
        let bases = [state.clone(), velocity.clone(), DVector::zeros(state.len())];
        Ok([velocity, equations.solve(&values, &bases, &[0.0, 0.0, 1.0], given)?])
    }
}
