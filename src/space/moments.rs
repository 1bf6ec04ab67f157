//! Spaces whose unknowns are moments: those of Nedelec and Raviart-Thomas elements.

use super::Space;
use crate::element::VectorBasis;
use crate::error::{Result, bail};

impl Space {
    /// The basis on the cells of one block, with their vertices sorted, if the unknowns are moments.
    pub(crate) fn vector_basis(&self, block: usize) -> Result<Option<&'static VectorBasis>> {
        VectorBasis::on(self.element(), self.mesh().blocks()[block].cell_type, self.mesh().space_dimension())
    }

    /// Refuses `what`, which needs values at nodes, if the unknowns are moments.
    pub(crate) fn check_nodal(&self, what: &str) -> Result<()> {
        let Some(piola) = self.element().piola() else { return Ok(()) };
        let (name, order, dimension) = (piola.family(), self.element().order(), self.mesh().dimension());
        bail!(
            Unsupported,
            "{what} needs values at nodes, and the unknowns of a {name} space are moments; a field of it can be \
             interpolated into Element::discontinuous({order}).vector({dimension}), which has nodes"
        )
    }
}
