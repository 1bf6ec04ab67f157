//! The way between two levels: prolongation, restriction, and the Galerkin product.

use std::sync::Arc;

use super::order::{Interpolation, stranded_share};
use super::prolongation::Aggregation;
use super::scales::Scales;
use super::strength::{Character, Strength};
use super::{PRODUCTS, is_large};
use crate::device::Buffer;
use crate::error::Result;
use crate::sparse::{Converted, Matrix, Modes, Origin, Pattern, Subspace, Transposition};

/// The order is lowered only if it strands at most the first share of the nodes. Past the second, the level is lined.
const STRANDED: f64 = 0.1;
const LINED: f64 = 0.4;

/// What is known of a level's unknowns while the hierarchy is first built.
pub(super) struct Guide {
    modes: Modes,
    /// Their space, on the levels that still have one.
    origin: Option<Arc<dyn Origin>>,
    is_finest: bool,
    is_lined: bool,
}

impl Guide {
    pub(super) fn to_finest(matrix: &Matrix, scales: &Scales) -> Result<Self> {
        Ok(Self { modes: scales.modes(matrix)?, origin: matrix.origin().cloned(), is_finest: true, is_lined: false })
    }
}

enum Coarsening {
    Order(Interpolation),
    Aggregates(Aggregation),
    /// The interpolation from one of several subspaces.
    Subspace(Matrix),
}

pub(super) struct Transfer {
    coarsening: Coarsening,
    pub(super) prolongation: Converted,
    pub(super) restriction: Converted,
    transposition: Transposition,
    /// The pattern of the fine matrix times the prolongation.
    halfway: Arc<Pattern>,
    /// That of the fine level.
    pub(super) character: Character,
}

impl Transfer {
    /// Does all the work on patterns, unless the matrix cannot be coarsened. Gives also a coarse matrix that is still to
    /// be filled.
    pub(super) fn new(matrix: &Matrix, unit: f64, guide: Guide) -> Result<Option<(Self, Matrix, Guide)>> {
        let Guide { modes, origin, is_finest, is_lined } = guide;
        let strength = Strength::of(matrix, &modes, unit)?;
        let lower = origin.map(|origin| origin.lower_order()).transpose()?.flatten();
        let stranded = lower.as_ref().map_or(Ok(0.0), |lower| stranded_share(matrix, &strength, lower))?;
        let is_lined = is_lined || stranded > LINED;
        let character = if is_lined { Character::Lined } else { strength.character() };
        let (coarsening, prolongation, modes, origin) = if let Some(lower) = lower.filter(|_| stranded <= STRANDED) {
            drop(strength);
            let origin = Some(lower.origin.clone());
            let (interpolation, prolongation, modes) = Interpolation::new(lower, matrix.block().0, &modes)?;
            (Coarsening::Order(interpolation), prolongation, modes, origin)
        } else {
            let aggregated = Aggregation::new(matrix, strength, modes, character, is_finest)?;
            let Some((aggregation, prolongation, modes)) = aggregated else { return Ok(None) };
            (Coarsening::Aggregates(aggregation), prolongation, modes, None)
        };
        let guide = Guide { modes, origin, is_finest: false, is_lined };
        let (transfer, coarse) = Self::with(matrix, coarsening, prolongation, character)?;
        Ok(Some((transfer, coarse, guide)))
    }

    /// The same for each of the subspaces that the guide's space has in place of a coarse level, if it has any. Each
    /// coarse matrix knows its own space.
    pub(super) fn to_subspaces(matrix: &Matrix, guide: &Guide) -> Result<Vec<(Self, Matrix)>> {
        let subspaces = guide.origin.as_ref().map(|origin| origin.subspaces()).transpose()?;
        let transfer = |Subspace { interpolation, origin }| {
            let prolongation = Matrix::unfilled(interpolation.pattern().clone(), (1, 1), false)?;
            let (transfer, coarse) =
                Self::with(matrix, Coarsening::Subspace(interpolation), prolongation, Character::Plain)?;
            Ok((transfer, coarse.with_origin(Some(origin))))
        };
        subspaces.into_iter().flatten().map(transfer).collect()
    }

    fn with(
        matrix: &Matrix,
        coarsening: Coarsening,
        prolongation: Matrix,
        character: Character,
    ) -> Result<(Self, Matrix)> {
        let (transposition, restriction) = Transposition::new(&prolongation)?;
        let halfway = matrix.pattern().times(prolongation.pattern())?;
        let (pattern, width) = (restriction.pattern().times(&halfway)?, prolongation.block().1);
        let coarse = Matrix::unfilled(pattern, (width, width), matrix.is_symmetric())?;
        let [prolongation, restriction] = [prolongation, restriction].map(Converted::new);
        Ok((Self { coarsening, prolongation, restriction, transposition, halfway, character }, coarse))
    }

    pub(super) fn is_to_subspace(&self) -> bool {
        matches!(self.coarsening, Coarsening::Subspace(_))
    }

    /// How the next level comes about, in the words of a report.
    pub(super) fn way(&self) -> &'static str {
        match &self.coarsening {
            Coarsening::Order(interpolation) if interpolation.only_joins => "without jumps",
            Coarsening::Order(_) => "at a lower order",
            _ => "aggregated",
        }
    }

    /// Does all the work on values, given the matrix's symmetric part, the inverses of its diagonal blocks and the largest
    /// eigenvalue of their product with that part. With `single`, a large transfer is applied in f32.
    pub(super) fn fill(
        &mut self,
        (matrix, scales): (&Matrix, &Scales),
        (symmetric, inverses, radius): (&Matrix, &Buffer<f64>, f64),
        single: bool,
        coarse: &mut Matrix,
    ) -> Result<()> {
        let (prolongation, restriction) = (&mut self.prolongation.matrix, &mut self.restriction.matrix);
        match &self.coarsening {
            Coarsening::Order(interpolation) => interpolation.fill(scales, prolongation)?,
            Coarsening::Aggregates(aggregation) => aggregation.fill(symmetric, inverses, radius, prolongation)?,
            Coarsening::Subspace(interpolation) => prolongation.fill_scaled_rows(interpolation, &scales.0, true)?,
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
