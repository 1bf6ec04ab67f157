//! Discrete empirical interpolation of what does not split into terms: the samples that it is made from, and its checks.
//!
//! The form at the chosen samples gives the terms, so they have the full problem's own quadrature.

use super::Statement;
use super::elimination::{Candidates, Elimination, Goal, MOST_TERMS};
use crate::error::{Result, bail};
use crate::problem::Scheme;
use crate::rom::online::{Interpolant, Kind};
use crate::vector::Vector;

/// The rows and the first samples of each attempt.
const ATTEMPTS: [(usize, usize); 3] = [(1 << 15, 256), (1 << 17, 512), (1 << 17, 2048)];

/// The rounds of an attempt. Each tries at least so many new samples, and takes in so many that it misses, each with so
/// many relatives.
const ROUNDS: usize = 8;
const TRIED: usize = 2048;
const TAKEN: (usize, usize) = (8, 16);

/// New samples on which the whole assembly is compared, and how many times the tolerance any new sample may be off.
const CHECKS: (usize, f64) = (16, 10.0);

/// An interpolant, and the values that give its terms.
type Found = (Interpolant, Vec<Vec<f64>>);

impl Statement<'_> {
    /// `candidates` gives about so many rows, and `whole` what is assembled from the coefficient on all of the mesh.
    pub(super) fn interpolate(
        &self,
        candidates: &dyn Fn(usize) -> Result<Vec<Candidates>>,
        whole: &dyn Fn(&[f64]) -> Result<Vector>,
    ) -> Result<Found> {
        let (varying, tolerance) = (self.varying(), self.interpolation_tolerance);
        for goal in [true, false].map(|is_each| Goal { tolerance, is_each }) {
            for (rows, count) in ATTEMPTS {
                let mut samples = varying.low_discrepancy(count)?;
                samples.extend((varying.ranges.len() <= 6).then(|| varying.grid(2)).transpose()?.unwrap_or_default());
                let Some(found) = self.fit(&candidates(rows)?, samples, goal)? else { break };
                if self.holds_everywhere(&found, whole, goal)? {
                    return Ok(found);
                }
            }
        }
        bail!(
            NotConverged,
            "a coefficient does not split into functions of the parameters and of the position, and {MOST_TERMS} terms do \
             not interpolate it to {tolerance:e}; it may jump or peak at a place that moves, so smooth it, narrow the \
             ranges or raise Reduction::interpolation_tolerance"
        )
    }

    /// Adds samples near those that are missed, until no new one is.
    fn fit(&self, sets: &[Candidates], mut samples: Vec<Vec<f64>>, goal: Goal) -> Result<Option<Found>> {
        let mut generator = fastrand::Rng::with_seed(0);
        for round in 1..=ROUNDS as u64 {
            let Some(elimination) = Elimination::new(sets, &samples, goal)? else { break };
            let (tried, chosen) = (self.trials(round)?, Vec::from_iter(elimination.samples()));
            let missed =
                elimination.misses(&tried).into_iter().zip(tried).filter(|it| it.0 > CHECKS.1 * goal.tolerance);
            let mut missed = Vec::from_iter(missed);
            if missed.is_empty() {
                return Ok(Some((elimination.interpolant(), chosen.iter().map(|&at| samples[at].clone()).collect())));
            }
            missed.sort_by(|a, b| b.0.total_cmp(&a.0));
            for (_, sample) in missed.into_iter().take(TAKEN.0) {
                // A relative has the same time, and half of the same parameters.
                for other in self.parameters.random(TAKEN.1, generator.u64(..))? {
                    let mut relative = sample.clone();
                    relative.iter_mut().zip(other).filter(|_| generator.bool()).for_each(|(own, other)| *own = other);
                    samples.push(relative);
                }
                samples.push(sample);
            }
        }
        Ok(None)
    }

    /// Random samples. Those of a transient problem have every time at which a step reads anything.
    fn trials(&self, seed: u64) -> Result<Vec<Vec<f64>>> {
        let Kind::Transient(steps) = self.kind else { return self.parameters.random(TRIED, seed) };
        let share = match steps.scheme {
            Scheme::Theta(theta) => theta,
            Scheme::GeneralisedAlpha(radius) => Scheme::alpha_shares(radius)[0],
            _ => 1.0,
        };
        let inside = (0..steps.count).filter(|_| share < 1.0).map(|step| step as f64 * steps.dt + share * steps.dt);
        let times = (0..=steps.count).map(|step| step as f64 * steps.dt).chain(inside);
        let samples = self.parameters.random(TRIED.max(times.clone().count()), seed)?;
        Ok(samples.into_iter().zip(times.cycle()).map(|(sample, time)| [sample, vec![time]].concat()).collect())
    }

    /// Whether the terms give the whole assembly for new samples.
    fn holds_everywhere(&self, found: &Found, whole: &dyn Fn(&[f64]) -> Result<Vector>, goal: Goal) -> Result<bool> {
        let terms = found.1.iter().map(|values| whole(values)).collect::<Result<Vec<_>>>()?;
        let largest = terms.iter().try_fold(0_f64, |largest, term| Result::Ok(largest.max(term.norm()?)))?;
        for values in self.varying().random(CHECKS.0, 0)? {
            let mut miss = whole(&values)?;
            let unit = miss.norm()?.max(if goal.is_each { 0.0 } else { largest });
            found.0.at(&values).iter().zip(&terms).try_for_each(|(weight, term)| miss.add_scaled(-weight, term))?;
            if miss.norm()? > CHECKS.1 * goal.tolerance * unit {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
