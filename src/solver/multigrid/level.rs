//! One level of the hierarchy with all those below it: its set-up, and the cycle.

use super::coarse::Coarse;
use super::hierarchy::{Summary, Way};
use super::scales::Scales;
use super::smoother::{damp, estimate_radius, weights};
use super::strength::Character;
use super::transfer::{Guide, Transfer};
use super::{is_large, symmetric_part};
use crate::device::Buffer;
use crate::error::Result;
use crate::solver::Jacobi;
use crate::solver::jacobi::divide;
use crate::sparse::{Converted, Matrix, Multiplier, Rounded};
use crate::vector::Vector;

/// The most unknowns of a level that is solved exactly.
const COARSEST: usize = 400;

/// The most levels.
const DEEPEST: usize = 30;

/// A matrix whose diagonal spans more than this stays in f64.
const SINGLE_RANGE: f64 = 1e24;

/// A level's matrix, and the inverses of its diagonal blocks.
#[derive(Clone, Copy)]
pub(super) struct System<'a> {
    pub(super) multiplier: Multiplier<'a>,
    pub(super) jacobi: &'a Jacobi,
}

/// Where a level stands in the hierarchy.
#[derive(Clone, Copy)]
pub(super) struct Place {
    depth: usize,
    careful: bool,
    /// Whether the level above visits it twice, and how often one cycle does.
    pub(super) twice: bool,
    pub(super) visits: usize,
    /// The entries of the finest matrix.
    finest: usize,
}

impl Place {
    pub(super) fn top(finest: usize, careful: bool) -> Self {
        Self { depth: 0, careful, twice: false, visits: 1, finest }
    }

    /// The place of the next level, which has so many entries. Errors add up from level to level, most of all in
    /// bending, and a second visit halts that. It is made where it costs little beside the finest level.
    pub(super) fn below(self, entries: usize) -> Self {
        /// The entries that take as long as a level's launches.
        const LAUNCHES: usize = 1_000_000;
        let is_cheap = 5 * self.visits * (entries + LAUNCHES) <= self.finest;
        let twice = self.depth > 0 && self.visits < 4 && is_cheap;
        Self { depth: self.depth + 1, twice, visits: self.visits << usize::from(twice), ..self }
    }
}

/// A level that is smoothed.
pub(super) struct Level {
    pub(super) place: Place,
    /// The matrix's values in f32.
    rounded: Option<Rounded>,
    /// The weight of each step of the smoother.
    weights: Vec<f64>,
    /// What the smoother takes for the inverses of the diagonal blocks, if the matrix is not symmetric.
    damped: Option<Buffer<f64>>,
    spare: Vector,
    /// The next level, or else several subspaces whose corrections add up.
    coarse: Vec<Descent>,
}

/// The way to the next level, and that level.
struct Descent {
    transfer: Transfer,
    coarse: Coarse,
    b: Vector,
    x: Vector,
}

/// Whether a matrix is small enough to be inverted.
pub(super) fn is_coarsest(matrix: &Matrix) -> bool {
    matrix.rows() <= COARSEST
}

impl Level {
    pub(super) fn new(system: System, scales: Scales, guide: Guide, place: Place) -> Result<Self> {
        let matrix = system.multiplier.matrix;
        let mut below = None;
        let mut coarsened = Transfer::to_subspaces(matrix, &guide)?;
        if coarsened.is_empty()
            && place.depth + 1 < DEEPEST
            && let Some((transfer, matrix, guide)) = Transfer::new(matrix, system.jacobi.largest, guide)?
        {
            coarsened.push((transfer, matrix));
            below = Some(guide);
        }
        let coarse = coarsened.into_iter().map(|(transfer, matrix)| {
            let (b, x) = (matrix.extent().zeros()?, matrix.extent().zeros()?);
            Ok(Descent { transfer, coarse: Coarse::new(matrix), b, x })
        });
        let (coarse, spare) = (coarse.collect::<Result<_>>()?, matrix.extent().zeros()?);
        let mut level = Self { place, rounded: None, weights: Vec::new(), damped: None, spare, coarse };
        level.fill(system, scales, below)?;
        Ok(level)
    }

    /// Does all the work on values, here and below. The next level is made anew if there is a guide to it.
    pub(super) fn fill(&mut self, system: System, scales: Scales, mut below: Option<Guide>) -> Result<()> {
        let (System { multiplier, jacobi }, Place { depth, careful, twice, .. }) = (system, self.place);
        let single = !careful && jacobi.largest <= SINGLE_RANGE * jacobi.smallest;
        self.rounded = None;
        // A second visit takes the residual of a large x, which f32 would drown.
        if single && !twice && is_large(multiplier.matrix) {
            self.rounded = multiplier.rounded()?;
        }
        let (steps, margin) = if careful { (40, 1.15) } else { (10, 1.1) };
        let part = (!multiplier.matrix.is_symmetric()).then(|| symmetric_part(multiplier.matrix)).transpose()?;
        let symmetric = part.as_ref().map_or(multiplier.with(&self.rounded), Converted::multiplier);
        let radius = estimate_radius(symmetric, &jacobi.inverses, &scales, steps)?;
        self.damped = part.as_ref().map(|part| damp(&jacobi.inverses, multiplier.matrix, &part.matrix)).transpose()?;
        let is_tangled = self.coarse.iter().any(|coarse| coarse.transfer.character != Character::Plain);
        let degree = (if is_tangled { radius.round() as usize } else { 0 }).clamp(if depth < 2 { 2 } else { 3 }, 4);
        self.weights = weights(degree, margin * radius);
        let mut restricted = Vec::new();
        for Descent { transfer, coarse, .. } in &mut self.coarse {
            let matrix = &mut coarse.matrix.matrix;
            transfer.fill(
                (multiplier.matrix, &scales),
                (symmetric.matrix, &jacobi.inverses, radius),
                single,
                matrix,
            )?;
            restricted.push(scales.restrict(&transfer.restriction.matrix, matrix)?);
        }
        drop((scales, part));
        let mut all = self.coarse.iter_mut().zip(restricted);
        all.try_for_each(|(Descent { transfer, coarse, .. }, (scales, dead))| {
            let is_new_subspace = transfer.is_to_subspace() && !coarse.is_used();
            let guide =
                if is_new_subspace { Some(Guide::to_finest(&coarse.matrix.matrix, &scales)?) } else { below.take() };
            coarse.set_up(self.place, scales, &dead, guide)
        })
    }

    /// Improves `x` as a solution for `b` by one cycle. If `from_zero`, it is not read.
    pub(super) fn cycle(&mut self, system: System, b: &Vector, x: &mut Vector, from_zero: bool) -> Result<()> {
        let (matrix, inverses) =
            (system.multiplier.with(&self.rounded), self.damped.as_ref().unwrap_or(&system.jacobi.inverses));
        // Each step writes to the other vector, and the last must write to x.
        let (mut now, mut next) = (x, &mut self.spare);
        for (step, &weight) in self.weights.iter().enumerate() {
            if step == 0 && from_zero {
                divide(weight, inverses, b, next)?;
            } else {
                matrix.relax(b, now, Some((weight, inverses)), next)?;
            }
            (now, next) = (next, now);
        }
        if self.coarse.iter().any(|descent| descent.coarse.is_used()) {
            matrix.relax(b, now, None, next)?;
            self.coarse.iter_mut().try_for_each(|coarse| coarse.correct(next, now))?;
        }
        for &weight in &self.weights {
            matrix.relax(b, now, Some((weight, inverses)), next)?;
            (now, next) = (next, now);
        }
        Ok(())
    }

    /// Adds an account of this level and those below.
    pub(super) fn summarise(&self, matrix: Multiplier, levels: &mut Vec<Summary>) {
        levels.push(Summary {
            format: Some(matrix.format()),
            single: self.rounded.is_some(),
            way: self.coarse.first().map_or(Way::Aggregated, |descent| descent.transfer.way()),
            ranks: matrix.matrix.ranks().count(),
            ..Summary::exact(matrix.matrix)
        });
        for Descent { transfer, coarse, .. } in &self.coarse {
            let first = levels.len();
            coarse.summarise(levels);
            levels.get_mut(first).into_iter().for_each(|level| level.is_subspace = transfer.is_to_subspace());
        }
    }
}

impl Descent {
    /// Adds to `fine` the correction for a residual of the fine level.
    fn correct(&mut self, residual: &Vector, fine: &mut Vector) -> Result<()> {
        let Self { transfer, coarse, b, x } = self;
        if !coarse.is_used() {
            return Ok(());
        }
        transfer.restriction.multiplier().apply(residual, 0.0, b)?;
        coarse.solve(b, x)?;
        transfer.prolongation.multiplier().apply(x, 1.0, fine)
    }
}
