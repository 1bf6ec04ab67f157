//! The smoothed prolongation from aggregates.
//!
//! Steps of Jacobi's method lower the energy of the tentative basis. A node takes values only from the aggregates of
//! its strong neighbours, so that anisotropy does not fill the coarse matrices. What falls outside that pattern is shared
//! out over it by least squares, so that the modes are interpolated as if nothing had been cut.

use std::sync::Arc;

use super::aggregates::Aggregates;
use super::strength::Strength;
use super::tentative::{self, DEPENDENT};
use crate::device::{Buffer, Grid, Source, source};
use crate::error::Result;
use crate::sparse::{Matrix, Modes, Origin, Pattern};

pub(super) const KERNELS: Source = source!("solver/prolongation.cu");

/// The most aggregates from which a node is interpolated. The kernels have the same.
const WIDEST: usize = 8;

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
        is_finest: bool,
    ) -> Result<Option<(Self, Matrix, Modes)>> {
        let aggregates = Aggregates::new(matrix, &strength, is_finest)?;
        if aggregates.count == 0 {
            return Ok(None);
        }
        // The share of a node's strongest pull that makes a neighbour's aggregate a source, and the steps of smoothing.
        let (ratio, steps) = if strength.is_tangled() { (0.08, 4) } else { (0.3, if is_finest { 1 } else { 2 }) };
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
        let step = Step { aggregation: self, matrix, inverses: inverses.host(), weight, old, pattern: &pattern };
        let room = || vec![0.0; width * (width + 2 * count) + count * (count + 2)];
        pattern.for_rows((out.values_mut().host_mut(), width * count), room, |row, values, room| {
            match (width, count) {
                // Literal sizes unroll the loops over a block.
                (1, 1) => step.row(1, 1, row, values, room),
                (3, 6) => step.row(3, 6, row, values, room),
                (6, 6) => step.row(6, 6, row, values, room),
                _ => step.row(width, count, row, values, room),
            }
        });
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

/// A step of smoothing on the CPU.
struct Step<'a> {
    aggregation: &'a Aggregation,
    matrix: &'a Matrix,
    inverses: &'a [f64],
    weight: f64,
    old: Option<&'a Matrix>,
    pattern: &'a Pattern,
}

impl Step<'_> {
    #[inline(always)]
    fn row(&self, r: usize, m: usize, row: usize, values: &mut [f64], room: &mut [f64]) {
        let (Aggregation { aggregates, tentative, factors, .. }, fine) = (self.aggregation, self.matrix.pattern());
        let (sources, own, factors) =
            (self.pattern.host_row(row), aggregates.of_nodes.entries.host(), factors.values.host());
        let factor = |source: u32| &factors[source as usize * m * m..][..m * m];
        let (step, room) = room.split_at_mut(r * r);
        let (term, room) = room.split_at_mut(r * m);
        let (lost, room) = room.split_at_mut(r * m);
        let (inverse, mut is_cut) = (&self.inverses[row * r * r..][..r * r], false);
        let blocks = self.matrix.values().host()[fine.host_entries(row).start * r * r..].chunks_exact(r * r);
        values.fill(0.0);
        lost.fill(0.0);
        for (&node, a) in fine.host_row(row).iter().zip(blocks).filter(|_| !sources.is_empty()) {
            let node = node as usize;
            for (at, step) in step.iter_mut().enumerate() {
                let sum: f64 = (0..r).map(|k| inverse[at / r * r + k] * a[k * r + at % r]).sum();
                *step = f64::from(node == row && at / r == at % r) - self.weight * sum;
            }
            let (columns, old) = match self.old {
                Some(old) => {
                    (self.pattern.host_row(node), &old.values().host()[self.pattern.host_entries(node).start * r * m..])
                }
                None => (
                    &own[node..node + usize::from((own[node] as usize) < aggregates.count)],
                    &tentative.host()[node * r * m..],
                ),
            };
            for (&source, old) in columns.iter().zip(old.chunks_exact(r * m)) {
                if let Some(at) = sources.iter().position(|&known| known == source) {
                    add_product((r, r, m), step, old, &mut values[at * r * m..][..r * m]);
                } else {
                    is_cut = true;
                    term.fill(0.0);
                    add_product((r, r, m), step, old, term);
                    add_product((r, m, m), term, factor(source), lost);
                }
            }
        }
        if !is_cut {
            return;
        }
        share_out(m, sources.iter().flat_map(|&source| factor(source).chunks_exact(m)), lost, room);
        for (&source, block) in sources.iter().zip(values.chunks_exact_mut(r * m)) {
            for (at, value) in block.iter_mut().enumerate() {
                *value += (0..m).map(|k| factor(source)[at % m * m + k] * lost[at / m * m + k]).sum::<f64>();
            }
        }
    }
}

/// Adds the product of an r × k and a k × c block.
#[inline(always)]
fn add_product((r, k, c): (usize, usize, usize), a: &[f64], b: &[f64], to: &mut [f64]) {
    for i in 0..r {
        for j in 0..c {
            to[i * c + j] += (0..k).map(|l| a[i * k + l] * b[l * c + j]).sum::<f64>();
        }
    }
}

/// Replaces each line of `lost` by that line times (FᵀF)⁺, where F has the given lines. They are merged into one
/// triangle by Givens rotations, so that nothing is squared.
#[inline(always)]
fn share_out<'a>(m: usize, lines: impl Iterator<Item = &'a [f64]> + Clone, lost: &mut [f64], room: &mut [f64]) {
    if m == 1 {
        let squares: f64 = lines.map(|line| line[0] * line[0]).sum();
        return lost.iter_mut().for_each(|lost| *lost = if squares == 0.0 { 0.0 } else { *lost / squares });
    }
    room.fill(0.0);
    let (merged, room) = room.split_at_mut(m * m);
    let (noise, line) = room[..2 * m].split_at_mut(m);
    for given in lines.clone() {
        noise.iter_mut().zip(given).for_each(|(noise, value)| *noise = noise.max(DEPENDENT * value.abs()));
    }
    for given in lines {
        line.copy_from_slice(given);
        for (k, upper) in merged.chunks_exact_mut(m).enumerate() {
            if line[k].abs() > noise[k] {
                let inverse = (upper[k] * upper[k] + line[k] * line[k]).sqrt().recip();
                let (cosine, sine) = (upper[k] * inverse, line[k] * inverse);
                for (upper, lower) in upper[k..].iter_mut().zip(&mut line[k..]) {
                    (*upper, *lower) = (cosine * *upper + sine * *lower, cosine * *lower - sine * *upper);
                }
            }
        }
    }
    let divide = |value: f64, k: usize| if merged[k * m + k] == 0.0 { 0.0 } else { value / merged[k * m + k] };
    for lost in lost.chunks_exact_mut(m) {
        for k in 0..m {
            lost[k] = divide(lost[k] - (0..k).map(|l| lost[l] * merged[l * m + k]).sum::<f64>(), k);
        }
        for k in (0..m).rev() {
            lost[k] = divide(lost[k] - (k + 1..m).map(|l| merged[k * m + l] * lost[l]).sum::<f64>(), k);
        }
    }
}
