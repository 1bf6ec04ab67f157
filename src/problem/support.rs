//! The unknowns that a Dirichlet constraint fixes, and its values there.

use super::Dirichlet;
use super::components::Components;
use crate::assembly::{Inputs, Interpolator};
use crate::device::Buffer;
use crate::error::{Result, bail};
use crate::space::Space;

/// One constraint, resolved.
pub(super) struct Support {
    pub(super) name: String,
    /// The part of the space, which is 0 unless that is mixed, and the nodes of that part.
    pub(super) part: usize,
    pub(super) nodes: Buffer<u32>,
    /// Ascending: the fixed components of each node in turn.
    pub(super) unknowns: Vec<u32>,
    pub(super) unknowns_on_device: Buffer<u32>,
    value: Interpolator,
}

impl Support {
    pub(super) fn new(space: &Space, constraint: &Dirichlet) -> Result<Self> {
        if space.is_mixed() && constraint.part.is_none() {
            bail!(Argument, "the space is mixed, so say which of its parts is constrained, as with .part(0)");
        }
        let part = constraint.part.unwrap_or(0);
        let (space, offset) = space.part_at(part)?;
        let (mesh, size) = (space.mesh(), space.element().components());
        if !space.element().is_continuous() {
            bail!(
                Unsupported,
                "a discontinuous space has no nodes that cells share, so it takes no Dirichlet constraints; use \
                 Element::lagrange, or impose the value with a term of the form"
            );
        }
        let components = match constraint.component {
            None => Components::all(size),
            Some(component) if component < size => Components::one(component, size),
            Some(component) => bail!(Argument, "there is no component {component}: the element has {size}, from 0"),
        };
        let entities = match &constraint.region {
            Some(region) => mesh.entities(region, None)?,
            None => mesh.boundary()?,
        };
        if entities.is_empty() {
            bail!(Group, "the mesh is closed and has no boundary; constrain a group instead");
        }
        let value = Interpolator::new(space, constraint.value, components.width)?;
        let nodes = space.nodes_on(&entities)?;
        if nodes.len() == 0 {
            bail!(Group, "the element has no node there, as at a point that is no vertex; choose another region");
        }
        let unknowns = components.of_nodes(&nodes.to_host()?, offset);
        let unknowns_on_device = mesh.device().upload(&unknowns)?;
        Ok(Self { name: constraint.name().to_string(), part, nodes, unknowns, unknowns_on_device, value })
    }

    /// The value of each of the unknowns.
    pub(super) fn values(&self, inputs: &Inputs) -> Result<Buffer<f64>> {
        self.value.at_nodes(Some(&self.nodes), inputs).map_err(|cause| cause.within(&self.name))
    }
}
