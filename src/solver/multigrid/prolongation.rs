//! The smoothed prolongation from aggregates.
//!
//! Steps of Jacobi's method lower the energy of the tentative basis. A node takes values only from the aggregates of
//! its strong neighbours, so that anisotropy does not fill the coarse matrices. What falls outside that pattern is shared
//! out over it by least squares, so that the modes are interpolated as if nothing had been cut.

use std::sync::Arc;

use super::aggregates::Aggregates;
use super::step::Step;
use super::strength::{Character, Strength};
use super::tentative::{self, DEPENDENT};
use crate::device::{Buffer, Grid, Source, source};
use crate::error::Result;
use crate::sparse::{Matrix, Modes, Origin, Pattern};

pub(super) const KERNELS: Source = source!("solver/prolongation.cu");

/// The most aggregates from which a node is interpolated. The kernels have the same.
pub(super) const WIDEST: usize = 8;

/// What smoothed aggregation keeps when the matrix's values change.
pub(super) struct Aggregation {
    aggregates: Aggregates,
    /// Each node's block of the tentative prolongation.
    tentative: Buffer<f64>,
    /// The coarse modes.
    factors: Modes,
    steps: usize,
}

impl Aggregation {
    /// Aggregates a matrix's nodes, if any are coupled strongly enough. Gives also a prolongation that is still to be
    /// filled, and the coarse modes.
    pub(super) fn new(
        matrix: &Matrix,
        strength: Strength,
        mut modes: Modes,
        character: Character,
        is_finest: bool,
    ) -> Result<Option<(Self, Matrix, Modes)>> {
        let aggregates = Aggregates::new(matrix, &strength, character, is_finest)?;
        if aggregates.count == 0 {
            return Ok(None);
        }
        // The share of a node's strongest pull that makes a neighbour's aggregate a source, and the steps of smoothing.
        let (ratio, steps) = match character {
            Character::Plain => (0.3, if is_finest { 1 } else { 2 }),
            Character::Tangled => (0.08, 4),
            Character::Lined => (0.4, 4),
        };
        let pattern = Arc::new(sources(matrix, &strength, ratio, &aggregates)?);
        drop(strength);
        let factors = tentative::factor(&mut modes, &aggregates)?;
        let (prolongation, coarse) =
            (Matrix::unfilled(pattern, (matrix.block().0, modes.count), false)?, factors.modes()?);
        Ok(Some((Self { aggregates, tentative: modes.values, factors, steps }, prolongation, coarse)))
    }

    /// Fills the prolongation from the matrix's values, the inverses of its diagonal blocks, and the largest eigenvalue
    /// of their product.
    pub(super) fn fill(&self, matrix: &Matrix, inverses: &Buffer<f64>, radius: f64, out: &mut Matrix) -> Result<()> {
        let weight = 4.0 / 3.0 / radius;
        self.smooth(matrix, inverses, weight, None, out)?;
        for _ in 1..self.steps {
            let old = Matrix::new(out.pattern().clone(), out.block(), out.values().try_clone()?, false);
            self.smooth(matrix, inverses, weight, Some(&old), out)?;
        }
        Ok(())
    }

    /// out = (I − weight D⁻¹ A) old, in out's pattern. With no `old`, that is the tentative prolongation.
    fn smooth(
        &self,
        matrix: &Matrix,
        inverses: &Buffer<f64>,
        weight: f64,
        old: Option<&Matrix>,
        out: &mut Matrix,
    ) -> Result<()> {
        let ((width, count), pattern, own) = (out.block(), out.pattern().clone(), &*self.aggregates.of_nodes.entries);
        assert!(inverses.len() == matrix.rows() * width && self.tentative.len() == matrix.rows() * count);
        if let Some(gpu) = matrix.device().gpu() {
            let old = old.map_or_else(|| vec![0, own.address(0), self.tentative.address(0)], Matrix::argument);
            let (n, aggregates, factors) = (matrix.rows(), self.aggregates.count, &self.factors.values);
            // SAFETY: both prolongations have the matrix's rows, and each of their columns has a factor.
            return unsafe {
                gpu.kernel(KERNELS, "smooth", &[("R", width), ("M", count)])?.launch(
                    Grid::over(n),
                    &[
                        &n,
                        &matrix.argument(),
                        inverses,
                        &weight,
                        &old,
                        &aggregates,
                        factors,
                        &DEPENDENT,
                        &out.argument(),
                    ],
                )
            };
        }
        let (own, tentative, factors) = (own.host(), self.tentative.host(), self.factors.values.host());
        let (aggregates, inverses, old) = (self.aggregates.count, inverses.host(), old.map(|old| old.values().host()));
        Step { matrix, inverses, weight, pattern: &pattern, old, own, aggregates, tentative, factors }.run(out);
        Ok(())
    }
}

/// The prolongation's pattern: a node's own aggregate, and those of its neighbours above `ratio` times its strongest.
fn sources(matrix: &Matrix, strength: &Strength, ratio: f64, aggregates: &Aggregates) -> Result<Pattern> {
    let (device, pattern, count, own) =
        (matrix.device(), matrix.pattern(), aggregates.count, &*aggregates.of_nodes.entries);
    let (Strength { pulls, peaks, .. }, rows) = (strength, pattern.rows);
    if let Some(gpu) = device.gpu() {
        let kernel = gpu.kernel(KERNELS, "list_sources", &[])?;
        // SAFETY: the pulls and the aggregates are this matrix's, and both launches list the same columns.
        return Pattern::listed(device, (rows, count), |out| unsafe {
            kernel.launch(Grid::over(rows), &[&rows, &matrix.argument(), pulls, peaks, &ratio, own, &count, out])
        });
    }
    let (own, peaks) = (own.host(), peaks.host());
    Pattern::from_rows(device, (rows, count), |row, columns| {
        let (mut sources, mut strongest, mut length) =
            ([own[row]; WIDEST], [0.0; WIDEST], usize::from((own[row] as usize) < count));
        strongest[0] = 2.0 * peaks[row] * length as f32;
        for (node, pull) in strength.host_row(pattern, row) {
            let aggregate = own[node as usize];
            if pull <= ratio as f32 * peaks[row] || aggregate as usize >= count {
                continue;
            }
            let at = match sources[..length].iter().position(|&known| known == aggregate) {
                Some(at) => at,
                None if length < WIDEST => {
                    length += 1;
                    length - 1
                }
                None => (0..length).min_by(|&a, &b| strongest[a].total_cmp(&strongest[b])).expect("the row is full"),
            };
            if pull > strongest[at] {
                (sources[at], strongest[at]) = (aggregate, pull);
            }
        }
        sources[..length].sort_unstable();
        columns.extend_from_slice(&sources[..length]);
    })
}
