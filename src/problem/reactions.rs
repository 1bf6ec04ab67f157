//! The forces and moments with which constraints hold a solution.

use std::fmt;
use std::sync::Arc;

use super::components::Components;
use super::resolved::Resolved;
use crate::error::{Result, bail};
use crate::mesh::Region;
use crate::vector::Vector;

/// The residual of a solution at its constrained unknowns: K u − f for a linear problem, with K and f as they are
/// before constraints. It balances the loads exactly, which an integral of the stress does not.
pub struct Reactions {
    pub(super) constraints: Arc<Resolved>,
    /// In the constrained rows.
    pub(super) residual: Vector,
}

impl Reactions {
    /// For each component, the sum over a region's constrained unknowns. It is the force that a support puts on the
    /// body, or the heat that flows in.
    ///
    /// If constraints are stated on exactly this region, only the components that they fix are summed, and the others
    /// are 0. On any other region, such as a union of supports, every constrained unknown counts once.
    ///
    /// On a mixed space the components of each part follow in turn. For a velocity and a pressure in the plane they
    /// are minus the drag, minus the lift, and 0.
    pub fn force(&self, region: impl Into<Region>) -> Result<Vec<f64>> {
        let (Resolved { space, supports, rows, width, .. }, region) = (&*self.constraints, region.into());
        let entities = space.mesh().entities(&region, None)?;
        let nodes = space.parts().map(|(part, _)| Ok(part.nodes_on(&entities)?.to_host()?.into_owned()));
        let nodes = nodes.collect::<Result<Vec<_>>>()?;
        let (rows, residual) = (rows.to_host()?, self.residual.buffer().to_host()?);
        let mut own = Vec::new();
        for support in supports {
            own.extend((*support.nodes.to_host()? == nodes[support.part]).then_some(support));
        }
        // A support answers for its own components, and not for those of a neighbour with which it shares a corner.
        let supports = if own.is_empty() { supports.iter().collect() } else { own };
        let (mut sums, mut found) = (Vec::new(), false);
        for ((part, offset), nodes) in space.parts().zip(&nodes) {
            let (first, size) = (sums.len(), part.element().components());
            sums.resize(first + size, 0.0);
            for (at, unknown) in Components::all(size).of_nodes(nodes, offset).into_iter().enumerate() {
                if supports.iter().any(|support| support.unknowns.binary_search(&unknown).is_ok()) {
                    let row = rows.partition_point(|&row| row < unknown / *width as u32);
                    sums[first + at % size] += residual[row * width + unknown as usize % width];
                    found = true;
                }
            }
        }
        if !found {
            bail!(Group, "nothing on {region} is constrained, so it has no reaction; name a region with a constraint");
        }
        sums.into_iter().map(|sum| in_range("the reaction", sum)).collect()
    }
}

pub(super) fn in_range(name: &str, value: f64) -> Result<f64> {
    if !value.is_finite() {
        bail!(NotFinite, "{name} is outside the range of f64; use other units");
    }
    Ok(value)
}

impl fmt::Debug for Reactions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reactions").field("space", &self.constraints.space).finish_non_exhaustive()
    }
}
