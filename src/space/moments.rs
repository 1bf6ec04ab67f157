//! Spaces whose unknowns are moments: those of Nedelec and Raviart-Thomas elements.

use super::Space;
use crate::element::VectorBasis;
use crate::error::Result;

impl Space {
    /// The basis on the cells of one block, with their vertices sorted, if the unknowns are moments.
    pub(crate) fn vector_basis(&self, block: usize) -> Result<Option<&'static VectorBasis>> {
        VectorBasis::on(self.element(), self.mesh().blocks()[block].cell_type, self.mesh().space_dimension())
    }
}
