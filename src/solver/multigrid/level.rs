//! One level of the hierarchy with all those below it: its set-up, and the cycle.

use super::coarsest::Coarsest;
use super::hierarchy::Summary;
use super::scales::Scales;
use super::smoother::{divide, estimate_radius, weights};
use super::strength::Character;
use super::transfer::{Guide, Transfer};
use super::{PRODUCTS, is_large};
use crate::error::Result;
use crate::solver::{Jacobi, Preconditioner};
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
    twice: bool,
    visits: usize,
    /// The entries of the finest matrix.
    finest: usize,
}

impl Place {
    pub(super) fn top(finest: usize, careful: bool) -> Self {
        Self { depth: 0, careful, twice: false, visits: 1, finest }
    }

    /// The place of the next level. Errors add up from level to level, most of all in bending, and a second visit halts
    /// that. It is made where it costs little beside the finest level.
    fn below(self, matrix: &Matrix) -> Self {
        /// The entries that take as long as a level's launches.
        const LAUNCHES: usize = 1_000_000;
        let is_cheap = 5 * self.visits * (matrix.stored_entries() + LAUNCHES) <= self.finest;
        let twice = self.depth > 0 && self.visits < 4 && is_cheap;
        Self { depth: self.depth + 1, twice, visits: self.visits << usize::from(twice), ..self }
    }
}

/// A level that is smoothed.
pub(super) struct Level {
    place: Place,
    /// The matrix's values in f32.
    rounded: Option<Rounded>,
    /// The weight of each step of the smoother.
    weights: Vec<f64>,
    spare: Vector,
    coarse: Option<Box<Coarse>>,
}

/// The way to the next level, and that level.
struct Coarse {
    transfer: Transfer,
    matrix: Converted,
    /// Absent if the matrix has proved indefinite, so that it cannot be smoothed.
    solver: Option<Solver>,
    b: Vector,
    x: Vector,
}

enum Solver {
    Exact(Coarsest),
    Smoothed(Jacobi, Level),
}

/// Whether a matrix is small enough to be inverted.
pub(super) fn is_coarsest(matrix: &Matrix) -> bool {
    matrix.rows() <= COARSEST
}

impl Level {
    pub(super) fn new(system: System, scales: Scales, guide: Guide, place: Place) -> Result<Self> {
        let matrix = system.multiplier.matrix;
        let (device, mut below) = (matrix.device(), None);
        let coarsened =
            if place.depth + 1 < DEEPEST { Transfer::new(matrix, system.jacobi.largest, guide)? } else { None };
        let coarse = coarsened.map(|(transfer, matrix, guide)| {
            let (b, x) = (Vector::zeros(device, matrix.rows())?, Vector::zeros(device, matrix.rows())?);
            below = Some(guide);
            Result::Ok(Box::new(Coarse { transfer, matrix: Converted::new(matrix), solver: None, b, x }))
        });
        let (coarse, spare) = (coarse.transpose()?, Vector::zeros(device, matrix.rows())?);
        let mut level = Self { place, rounded: None, weights: Vec::new(), spare, coarse };
        level.fill(system, scales, below)?;
        Ok(level)
    }

    /// Does all the work on values, here and below. The next level is made anew if there is a guide to it.
    pub(super) fn fill(&mut self, system: System, scales: Scales, below: Option<Guide>) -> Result<()> {
        let (System { multiplier, jacobi }, Place { depth, careful, twice, .. }) = (system, self.place);
        let single = !careful && jacobi.largest <= SINGLE_RANGE * jacobi.smallest;
        self.rounded = None;
        // A second visit takes the residual of a large x, which f32 would drown.
        if single && !twice && is_large(multiplier.matrix) {
            self.rounded = multiplier.rounded()?;
        }
        let (steps, margin) = if careful { (40, 1.15) } else { (10, 1.1) };
        let radius = estimate_radius(multiplier.with(&self.rounded), &jacobi.inverses, &scales, steps)?;
        let is_tangled = self.coarse.as_ref().is_some_and(|coarse| coarse.transfer.character != Character::Plain);
        let degree = (if is_tangled { radius.round() as usize } else { 0 }).clamp(if depth < 2 { 2 } else { 3 }, 4);
        self.weights = weights(degree, margin * radius);
        let Some(coarse) = self.coarse.as_deref_mut() else { return Ok(()) };
        let matrix = &mut coarse.matrix.matrix;
        coarse.transfer.fill((multiplier.matrix, &scales), (&jacobi.inverses, radius), single, matrix)?;
        let (coarse_scales, dead) = scales.restrict(&coarse.transfer.restriction.matrix, matrix)?;
        drop(scales);
        let old = coarse.solver.take();
        if is_coarsest(matrix) {
            coarse.solver = Some(Solver::Exact(Coarsest::new(matrix, &coarse_scales)?));
            return Ok(());
        }
        let (jacobi, findings) = Jacobi::survey(matrix, Preconditioner::BlockJacobi, &dead)?;
        if !findings.are_positive() {
            return Ok(());
        }
        let place = self.place.below(matrix);
        coarse.matrix.convert(4 * place.visits * PRODUCTS, false)?;
        let system = System { multiplier: coarse.matrix.multiplier(), jacobi: &jacobi };
        let level = match (below, old) {
            (Some(guide), _) => Self::new(system, coarse_scales, guide, place)?,
            (None, Some(Solver::Smoothed(_, mut level))) => level.fill(system, coarse_scales, None).map(|()| level)?,
            (None, _) => return Ok(()),
        };
        coarse.solver = Some(Solver::Smoothed(jacobi, level));
        Ok(())
    }

    /// Improves `x` as a solution for `b` by one cycle. If `from_zero`, it is not read.
    pub(super) fn cycle(&mut self, system: System, b: &Vector, x: &mut Vector, from_zero: bool) -> Result<()> {
        let (matrix, inverses) = (system.multiplier.with(&self.rounded), &system.jacobi.inverses);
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
        if let Some(Coarse { transfer, matrix: coarse, solver: Some(solver), b: coarse_b, x: coarse_x }) =
            self.coarse.as_deref_mut()
        {
            matrix.relax(b, now, None, next)?;
            transfer.restriction.multiplier().apply(next, 0.0, coarse_b)?;
            match solver {
                Solver::Exact(exact) => exact.solve(coarse_b, coarse_x)?,
                Solver::Smoothed(jacobi, level) => {
                    let system = System { multiplier: coarse.multiplier(), jacobi };
                    level.cycle(system, coarse_b, coarse_x, true)?;
                    if level.place.twice {
                        level.cycle(system, coarse_b, coarse_x, false)?;
                    }
                }
            }
            transfer.prolongation.multiplier().apply(coarse_x, 1.0, now)?;
        }
        for &weight in &self.weights {
            matrix.relax(b, now, Some((weight, inverses)), next)?;
            (now, next) = (next, now);
        }
        Ok(())
    }

    /// Adds an account of this level and those below.
    pub(super) fn summarise(&self, matrix: Multiplier, levels: &mut Vec<Summary>) {
        let lowers_order = self.coarse.as_ref().is_some_and(|coarse| coarse.transfer.lowers_order());
        levels.push(Summary {
            format: Some(matrix.format()),
            single: self.rounded.is_some(),
            lowers_order,
            ..Summary::exact(matrix.matrix)
        });
        match self.coarse.as_deref() {
            Some(Coarse { matrix, solver: Some(Solver::Exact(_)), .. }) => levels.push(Summary::exact(&matrix.matrix)),
            Some(Coarse { matrix, solver: Some(Solver::Smoothed(_, level)), .. }) => {
                level.summarise(matrix.multiplier(), levels)
            }
            _ => {}
        }
    }
}
