//! BᵀDB for a batch of cells, one test node at a time.

use pulp::Simd;

use crate::assembly::part::{Part, TRIAL};
use crate::assembly::product::Target;
use crate::assembly::sampler::Sampler;
use crate::element::Rule;
use crate::error::Result;
use crate::tape::{Batch, Batches, Integrand, Machine, Program, add_scaled, both, splat};

/// The factors that couple one test component with one trial component.
struct Coupling {
    /// The scalar's place in an entry of the matrix.
    offset: usize,
    /// For each trial slot, the test slots and the tape's outputs for them.
    columns: Vec<(usize, Vec<(usize, usize)>)>,
    /// Where the weights of each term start in the table of trial weights.
    starts: Vec<usize>,
}

/// One integrand's tape, and the basis tables to contract its outputs with.
///
/// A scalar of a row is a sum of terms, each a batch of values times a number for each trial node. If D varies in the
/// cell, the terms are BᵀD at each point, and the numbers the trial basis there. If it does not, the terms are the
/// factors themselves, and the numbers are integrals of products of basis functions, found once.
pub(super) struct Contraction {
    pub(super) sampler: Sampler,
    pub(super) program: Program,
    couplings: Vec<Coupling>,
    /// `[test node][point]`, with the quadrature weights in it.
    test: Vec<[f64; 4]>,
    /// `[trial slot][point][trial node]`, or `[test node][test slot][trial slot][trial node]` for constant factors.
    weights: Vec<f64>,
    /// The trial nodes that are summed together in registers, and their total, padded to a multiple of that.
    width: usize,
    padded: usize,
    block: usize,
}

/// One thread's working memory.
pub(super) struct Scratch<S: Simd> {
    /// `[point][output]`
    factors: Batches<S>,
    terms: Batches<S>,
    /// The result: `[trial node][test component][trial component]`.
    pub(super) row: Batches<S>,
    /// The sum of the magnitudes of all results so far, which is not finite if any of them was not.
    pub(super) magnitude: Batch<S>,
}

impl Contraction {
    pub(super) fn new(part: &Part, integrand: &Integrand, target: &Target) -> Result<Self> {
        let (rule, factors) = (part.rule(integrand), integrand.cell_tape()?);
        let test = part.weighted_basis(Some(&target.test), integrand, &rule)?;
        let trial = part.basis(TRIAL, target.trial_space(), integrand, &rule)?;
        let points = rule.points.len();
        let (test_nodes, trial_nodes) = (test.len() / points, trial.len() / points);
        let width =
            [5, 4, 3, 1].into_iter().find(|&width| trial_nodes % width == 0 || (width == 5 && trial_nodes > 12));
        let width = width.unwrap_or(1);
        let padded = trial_nodes.next_multiple_of(width);

        let (varies, (_, trial_components)) = (factors.tape.varies_in_cell(), target.block());
        let mut couplings: Vec<Coupling> = Vec::new();
        let mut outputs = Vec::from_iter(factors.slots.iter().enumerate().map(|(output, (test, trial))| {
            (test.component * trial_components + trial.component, trial.derivative, test.derivative, output)
        }));
        outputs.sort_unstable();
        for same_offset in outputs.chunk_by(|a, b| a.0 == b.0) {
            let columns = same_offset.chunk_by(|a, b| a.1 == b.1);
            let columns =
                Vec::from_iter(columns.map(|same| (same[0].1, same.iter().map(|one| (one.2, one.3)).collect())));
            let starts = if varies {
                columns
                    .iter()
                    .flat_map(|(slot, _)| (0..points).map(move |point| (slot * points + point) * padded))
                    .collect()
            } else {
                same_offset.iter().map(|&(_, trial, test, _)| (test * 4 + trial) * padded).collect()
            };
            couplings.push(Coupling { offset: same_offset[0].0, columns, starts });
        }
        let weights = if varies { by_slot(&trial, points, padded) } else { integrals(&test, &trial, &rule, padded) };
        Ok(Self {
            program: Program::new(&factors.tape),
            sampler: part.sampler(factors.tape, &rule)?,
            couplings,
            test: (0..test.len()).map(|index| test[index % points * test_nodes + index / points]).collect(),
            weights,
            width,
            padded,
            block: target.block().0 * trial_components,
        })
    }

    /// The points at which the tape runs.
    fn points(&self) -> usize {
        if self.sampler.tape.varies_in_cell() { self.sampler.points } else { 1 }
    }

    #[inline(always)]
    pub(super) fn scratch<S: Simd>(&self, simd: S) -> Scratch<S> {
        Scratch {
            factors: Batches::zeros(self.points() * self.sampler.tape.output_count()),
            terms: Batches::zeros(16.max(4 * self.points())),
            row: Batches::zeros(self.padded * self.block),
            magnitude: splat(simd, 0.0),
        }
    }

    /// Runs the tape at every point of the cells that the machine has loaded.
    #[inline(always)]
    pub(super) fn begin<S: Simd>(&self, simd: S, machine: &mut Machine<S>, scratch: &mut Scratch<S>) {
        for (point, factors) in scratch.factors.chunks_exact_mut(self.sampler.tape.output_count()).enumerate() {
            machine.evaluate(point);
            for (output, factor) in factors.iter_mut().enumerate() {
                *factor = machine.output(output);
            }
        }
        scratch.magnitude = splat(simd, 0.0);
    }

    /// Computes the row of one test node.
    #[inline(always)]
    pub(super) fn row<S: Simd>(&self, simd: S, node: usize, scratch: &mut Scratch<S>) {
        let (varies, outputs) = (self.sampler.tape.varies_in_cell(), self.sampler.tape.output_count());
        let test = &self.test[node * self.sampler.points..][..self.sampler.points];
        let weights = if varies { &self.weights[..] } else { &self.weights[node * 16 * self.padded..] };
        let (all, terms, row) = (&scratch.factors[..], &mut scratch.terms[..], &mut scratch.row[..]);
        for coupling in &self.couplings {
            let mut count = 0;
            for (_, factors) in &coupling.columns {
                if varies {
                    for (test, at_point) in test.iter().zip(all.chunks_exact(outputs)) {
                        let mut sum = splat(simd, 0.0);
                        for &(slot, output) in factors {
                            sum = add_scaled(simd, sum, test[slot], at_point[output]);
                        }
                        terms[count] = sum;
                        count += 1;
                    }
                } else {
                    for &(_, output) in factors {
                        terms[count] = all[output];
                        count += 1;
                    }
                }
            }
            let magnitude = match self.width {
                5 => self.sum_terms::<S, 5>(simd, coupling, weights, terms, row),
                4 => self.sum_terms::<S, 4>(simd, coupling, weights, terms, row),
                3 => self.sum_terms::<S, 3>(simd, coupling, weights, terms, row),
                _ => self.sum_terms::<S, 1>(simd, coupling, weights, terms, row),
            };
            scratch.magnitude = both!(simd.add_f64s(scratch.magnitude, magnitude));
        }
    }

    /// Writes one scalar of each entry in the row, and returns the sum of their magnitudes.
    #[inline(always)]
    fn sum_terms<S: Simd, const WIDTH: usize>(
        &self,
        simd: S,
        coupling: &Coupling,
        weights: &[f64],
        terms: &[Batch<S>],
        row: &mut [Batch<S>],
    ) -> Batch<S> {
        let mut total = splat(simd, 0.0);
        for first in (0..self.padded / WIDTH).map(|chunk| chunk * WIDTH) {
            let mut sums = [splat(simd, 0.0); WIDTH];
            for (&term, &start) in terms.iter().zip(&coupling.starts) {
                for (sum, &weight) in sums.iter_mut().zip(&weights[start + first..][..WIDTH]) {
                    *sum = add_scaled(simd, *sum, weight, term);
                }
            }
            for (node, sum) in sums.into_iter().enumerate() {
                row[(first + node) * self.block + coupling.offset] = sum;
                let magnitude = both!(simd.abs_f64s(sum));
                total = both!(simd.add_f64s(total, magnitude));
            }
        }
        total
    }
}

/// The trial basis as `[slot][point][node]`.
fn by_slot(trial: &[[f64; 4]], points: usize, padded: usize) -> Vec<f64> {
    let (nodes, mut table) = (trial.len() / points, vec![0.0; 4 * points * padded]);
    for (index, slots) in trial.iter().enumerate() {
        for (slot, &value) in slots.iter().enumerate() {
            table[(slot * points + index / nodes) * padded + index % nodes] = value;
        }
    }
    table
}

/// The integral of each test slot times each trial slot, as `[test node][test slot][trial slot][trial node]`.
fn integrals(test: &[[f64; 4]], trial: &[[f64; 4]], rule: &Rule, padded: usize) -> Vec<f64> {
    let points = rule.points.len();
    let (trial, slots) = (by_slot(trial, points, padded), 4 * test.len() / points);
    let mut table = vec![0.0; slots * 4 * padded];
    for (point, test) in test.as_flattened().chunks(slots).enumerate() {
        for (index, sums) in table.chunks_mut(padded).enumerate() {
            let trial = &trial[(index % 4 * points + point) * padded..];
            sums.iter_mut().zip(trial).for_each(|(sum, trial)| *sum += test[index / 4] * trial);
        }
    }
    table
}
