//! Dirichlet constraints on a space: which unknowns they fix, their values, and the reactions there.

use super::Dirichlet;
use super::components::{Components, clear, scatter};
use crate::assembly::{Inputs, Interpolator};
use crate::device::Buffer;
use crate::error::{Result, bail};
use crate::mesh::{Entities, Region};
use crate::space::{Field, Space};
use crate::sparse::Matrix;
use crate::vector::Vector;

/// One constraint, resolved to nodes.
struct Support {
    name: String,
    nodes: Buffer<u32>,
    components: Components,
    value: Interpolator,
}

/// The constraints of a problem. Every list of nodes here is ascending, and lies in the space.
pub(super) struct Constraints {
    space: Space,
    supports: Vec<Support>,
    /// The nodes of all supports.
    nodes: Buffer<u32>,
    /// 1 for each unknown that is fixed, and 0 for the others.
    fixed: Buffer<u8>,
}

/// The rows of a system at the constrained nodes, as they are before elimination.
pub(super) struct Rows {
    matrix: Matrix,
    load: Vector,
}

impl Rows {
    /// K u − f in these rows.
    pub(super) fn residual(&self, solution: &Vector) -> Result<Vector> {
        let mut residual = self.matrix.multiply(solution)?;
        residual.add_scaled(-1.0, &self.load)?;
        Ok(residual)
    }
}

impl Support {
    fn new(space: &Space, constraint: &Dirichlet) -> Result<(Self, Vec<Entities>)> {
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
        Ok((
            Self { name: constraint.name().to_string(), nodes: space.nodes_on(&entities)?, components, value },
            entities,
        ))
    }
}

impl Constraints {
    pub(super) fn new(space: &Space, constraints: &[Dirichlet]) -> Result<Self> {
        let device = space.mesh().device();
        let (mut fixed, mut supports, mut all) = (device.zeros(space.unknowns())?, Vec::new(), Vec::new());
        for constraint in constraints {
            let (support, entities) =
                Support::new(space, constraint).map_err(|cause| cause.within(constraint.name()))?;
            // SAFETY: the nodes are the space's, and there is a mark for each of its unknowns.
            unsafe { support.components.mark(&support.nodes, &mut fixed)? };
            supports.push(support);
            all.extend(entities);
        }
        let nodes = if all.is_empty() { device.zeros(0)? } else { space.nodes_on(&all)? };
        Ok(Self { space: space.clone(), supports, nodes, fixed })
    }

    pub(super) fn fixed(&self) -> &Buffer<u8> {
        &self.fixed
    }

    /// Sets a vector of the space to zero at the fixed unknowns.
    pub(super) fn clear(&self, vector: &mut Vector) -> Result<()> {
        clear(vector.buffer_mut(), &self.fixed)
    }

    /// A field's values, with zeros at the fixed unknowns. Messages call it `name`.
    pub(super) fn free_part(&self, field: &Field, name: &str) -> Result<Vector> {
        if !field.space().same_as(&self.space) {
            bail!(Argument, "{name} is a field of another space; project it onto the problem's");
        }
        let mut vector = field.vector().try_clone()?;
        self.clear(&mut vector)?;
        Ok(vector)
    }

    /// The prescribed values, with zeros at the free unknowns.
    pub(super) fn values(&self, inputs: &Inputs) -> Result<Vector> {
        let mut all = Vector::zeros(self.fixed.device(), self.fixed.len())?;
        for Support { name, nodes, components, value } in &self.supports {
            let values = value.at_nodes(Some(nodes), inputs).map_err(|cause| cause.within(name))?;
            // SAFETY: the nodes are distinct and the space's, and `all` has its unknowns.
            unsafe {
                scatter((&values, Components::all(components.width)), Some(nodes), (all.buffer_mut(), *components))?
            };
        }
        Ok(all)
    }

    /// Turns K u = f into a system for u minus the prescribed `values`, which is zero at the fixed unknowns. Gives its
    /// right-hand side, and the rows that reactions need.
    pub(super) fn apply(&self, matrix: &mut Matrix, load: &Vector, values: &Vector) -> Result<(Vector, Rows)> {
        assert!(matrix.pattern().rows == self.space.node_count() && load.len() == self.fixed.len());
        // SAFETY: the matrix and the load have a row for each node of the space.
        let rows = unsafe {
            let load = load.buffer().gather(&self.nodes, self.space.element().components())?;
            Rows { matrix: matrix.select_rows(&self.nodes)?, load: Vector::from_buffer(load) }
        };
        let mut right = load.try_clone()?;
        if values.max_abs()? != 0.0 {
            right.add_scaled(-1.0, &matrix.multiply(values)?)?;
        }
        if !self.supports.is_empty() {
            matrix.eliminate(&self.fixed, &mut right)?;
        }
        Ok((right, rows))
    }

    /// The sums, by component, of the [`Rows::residual`] over a region's constrained unknowns.
    pub(super) fn reaction(&self, residual: &Vector, region: &Region) -> Result<Vec<f64>> {
        let (space, size) = (&self.space, self.space.element().components());
        let asked = space.nodes_on(&space.mesh().entities(region, None)?)?;
        let (asked, nodes, residual) = (asked.to_host()?, self.nodes.to_host()?, residual.buffer().to_host()?);
        let mut supports = Vec::new();
        for support in &self.supports {
            supports.push((support.nodes.to_host()?, support.components));
        }
        // A support answers for its own components, and not for those of a neighbour with which it shares a corner.
        if supports.iter().any(|(nodes, _)| *nodes == asked) {
            supports.retain(|(nodes, _)| *nodes == asked);
        }
        let (mut sums, mut found) = (vec![0.0; size], false);
        for node in asked.iter() {
            let Ok(row) = nodes.binary_search(node) else { continue };
            found = true;
            for (k, sum) in sums.iter_mut().enumerate() {
                if supports.iter().any(|(nodes, components)| components.holds(k) && nodes.binary_search(node).is_ok()) {
                    *sum += residual[row * size + k];
                }
            }
        }
        if !found {
            bail!(Group, "nothing on {region} is constrained, so it has no reaction; name a region with a constraint");
        }
        Ok(sums)
    }
}
