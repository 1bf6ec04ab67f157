//! The way between two levels: prolongation, restriction, and the Galerkin product.

use std::sync::Arc;

use super::order::Interpolation;
use super::prolongation::Aggregation;
use super::scales::Scales;
use super::{PRODUCTS, is_large, lap};
use crate::device::Buffer;
use crate::error::Result;
use crate::sparse::{Converted, Matrix, Modes, Origin, Pattern, Transposition};

/// What is known of a level's unknowns while the hierarchy is first built.
pub(super) struct Guide {
    pub(super) modes: Modes,
    /// Their space, on the levels that still have one.
    pub(super) origin: Option<Arc<dyn Origin>>,
    /// The aggregations above the level.
    pub(super) aggregations: usize,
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
}

impl Transfer {
    /// Does all the work on patterns, unless the matrix cannot be coarsened. Gives also a coarse matrix that is still to
    /// be filled.
    pub(super) fn new(matrix: &Matrix, guide: Guide) -> Result<Option<(Self, Matrix, Guide)>> {
        let Guide { modes, origin, aggregations } = guide;
        let lower = origin
            .filter(|_| super::tune("ORDER", 1.0) > 0.0)
            .map(|origin| origin.lower_order())
            .transpose()?
            .flatten();
        let (coarsening, prolongation, guide) = if let Some(lower) = lower {
            let origin = Some(lower.origin.clone());
            let (interpolation, prolongation, modes) = Interpolation::new(lower, matrix.block().0, &modes)?;
            (Coarsening::Order(interpolation), prolongation, Guide { modes, origin, aggregations })
        } else if let Some((aggregation, prolongation, modes)) = Aggregation::new(matrix, modes, aggregations)? {
            (
                Coarsening::Aggregates(aggregation),
                prolongation,
                Guide { modes, origin: None, aggregations: aggregations + 1 },
            )
        } else {
            return Ok(None);
        };
        lap(matrix, "order");
        let (transposition, restriction) = Transposition::new(&prolongation)?;
        lap(matrix, "transposition");
        let halfway = matrix.pattern().times(prolongation.pattern())?;
        lap(matrix, "pattern AP");
        let (pattern, width) = (restriction.pattern().times(&halfway)?, prolongation.block().1);
        lap(matrix, "pattern RAP");
        let coarse = Matrix::unfilled(pattern, (width, width), matrix.is_symmetric())?;
        let [prolongation, restriction] = [prolongation, restriction].map(Converted::new);
        Ok(Some((Self { coarsening, prolongation, restriction, transposition, halfway }, coarse, guide)))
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
        lap(matrix, "smooth P");
        self.transposition.fill(prolongation, restriction)?;
        lap(matrix, "fill R");
        let mut halfway = Matrix::unfilled(self.halfway.clone(), prolongation.block(), false)?;
        halfway.fill_product(matrix, prolongation)?;
        lap(matrix, "AP");
        coarse.fill_product(restriction, &halfway)?;
        lap(matrix, "RAP");
        drop(halfway);
        let single = single && is_large(prolongation);
        self.prolongation.convert(PRODUCTS, single)?;
        self.restriction.convert(PRODUCTS, single)?;
        lap(matrix, "convert P R");
        Ok(())
    }
}
