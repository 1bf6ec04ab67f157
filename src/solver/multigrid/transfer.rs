//! The way between two levels: prolongation, restriction, and the Galerkin product.

use std::sync::Arc;

use super::order::{Interpolation, lower_order};
use super::prolongation::Aggregation;
use super::scales::Scales;
use super::strength::Strength;
use super::{PRODUCTS, is_large};
use crate::device::Buffer;
use crate::error::Result;
use crate::sparse::{Converted, Matrix, Modes, Origin, Pattern, Transposition};

/// What is known of a level's unknowns while the hierarchy is first built.
pub(super) struct Guide {
    pub(super) modes: Modes,
    /// Their space, on the levels that still have one.
    pub(super) origin: Option<Arc<dyn Origin>>,
    pub(super) is_finest: bool,
}

enum Coarsening {
    Order(Interpolation),
    Aggregates(Aggregation),
}

pub(super) struct Transfer {
    coarsening: Coarsening,
    pub(super) prolongation: Converted,
    pub(super) restriction: Converted,
    transposition: Transposition,
    /// The pattern of the fine matrix times the prolongation.
    halfway: Arc<Pattern>,
    /// Whether the fine matrix's nodes push each other much.
    pub(super) is_tangled: bool,
}

impl Transfer {
    /// Does all the work on patterns, unless the matrix cannot be coarsened. Gives also a coarse matrix that is still to
    /// be filled.
    pub(super) fn new(matrix: &Matrix, unit: f64, guide: Guide) -> Result<Option<(Self, Matrix, Guide)>> {
        let Guide { modes, origin, is_finest } = guide;
        let strength = Strength::of(matrix, &modes, unit)?;
        let is_tangled = strength.is_tangled();
        let (coarsening, prolongation, modes, origin) = if let Some(lower) = lower_order(matrix, &strength, origin)? {
            drop(strength);
            let origin = Some(lower.origin.clone());
            let (interpolation, prolongation, modes) = Interpolation::new(lower, matrix.block().0, &modes)?;
            (Coarsening::Order(interpolation), prolongation, modes, origin)
        } else if let Some((aggregation, prolongation, modes)) = Aggregation::new(matrix, strength, modes, is_finest)? {
            (Coarsening::Aggregates(aggregation), prolongation, modes, None)
        } else {
            return Ok(None);
        };
        let guide = Guide { modes, origin, is_finest: false };
        let (transposition, restriction) = Transposition::new(&prolongation)?;
        let halfway = matrix.pattern().times(prolongation.pattern())?;
        let (pattern, width) = (restriction.pattern().times(&halfway)?, prolongation.block().1);
        let coarse = Matrix::unfilled(pattern, (width, width), matrix.is_symmetric())?;
        let [prolongation, restriction] = [prolongation, restriction].map(Converted::new);
        Ok(Some((Self { coarsening, prolongation, restriction, transposition, halfway, is_tangled }, coarse, guide)))
    }

    pub(super) fn lowers_order(&self) -> bool {
        matches!(self.coarsening, Coarsening::Order(_))
    }

    /// Does all the work on values, given the inverses of the matrix's diagonal blocks and the largest eigenvalue of
    /// their product with it. With `single`, a large transfer is applied in f32.
    pub(super) fn fill(
        &mut self,
        (matrix, scales): (&Matrix, &Scales),
        (inverses, radius): (&Buffer<f64>, f64),
        single: bool,
        coarse: &mut Matrix,
    ) -> Result<()> {
        let (prolongation, restriction) = (&mut self.prolongation.matrix, &mut self.restriction.matrix);
        match &self.coarsening {
            Coarsening::Order(interpolation) => interpolation.fill(scales, prolongation)?,
            Coarsening::Aggregates(aggregation) => aggregation.fill(matrix, inverses, radius, prolongation)?,
        }
        self.transposition.fill(prolongation, restriction)?;
        let mut halfway = Matrix::unfilled(self.halfway.clone(), prolongation.block(), false)?;
        halfway.fill_product(matrix, prolongation)?;
        coarse.fill_product(restriction, &halfway)?;
        drop(halfway);
        let single = single && is_large(prolongation);
        self.prolongation.convert(PRODUCTS, single)?;
        self.restriction.convert(PRODUCTS, single)?;
        Ok(())
    }
}
