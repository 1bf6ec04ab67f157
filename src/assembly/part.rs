//! Splits a form into parts: sets of like cells, or like facets, each with the integrands that run over it.

use std::sync::Arc;

use super::sampler::{Sampler, tabulate};
use crate::device::Buffer;
use crate::element::{Element, Rule};
use crate::error::{Error, Result, error};
use crate::form::{Domain, Form, Integral, Site};
use crate::mesh::Mesh;
use crate::space::Space;
use crate::sparse::{Table, Transposed};
use crate::tape::{Integrand, Setting, Tape};

/// Some cells of one block, or the same local facet of each. These are the columns of the product's tables.
pub(super) struct Part {
    pub(super) mesh: Mesh,
    pub(super) block: usize,
    pub(super) facet: Option<usize>,
    /// `None` is every cell of the block.
    pub(super) cells: Option<Buffer<u32>>,
    pub(super) integrands: Arc<[Integrand]>,
}

/// The transpose of a part's table.
pub(super) enum Transpose {
    Own(Transposed),
    /// That of a whole block, which its space keeps.
    Shared(Space, usize),
}

impl Transpose {
    pub(super) fn get(&self) -> Result<&Transposed> {
        match self {
            Self::Own(transposed) => Ok(transposed),
            Self::Shared(space, block) => Ok(&space.transposed()?[*block]),
        }
    }
}

/// The parts of a form that is linear in the arguments whose elements are given. Whole blocks come first.
pub(super) fn parts(mesh: &Mesh, form: Form, elements: [Option<Element>; 2]) -> Result<Vec<Part>> {
    let mut domains: Vec<(&Domain, Vec<Integral>)> = Vec::new();
    for integral in form.integrals()? {
        match domains.iter_mut().find(|(domain, _)| *domain == integral.domain) {
            Some((_, integrals)) => integrals.push(integral),
            None => domains.push((integral.domain, vec![integral])),
        }
    }
    let mut parts = Vec::new();
    for (domain, integrals) in domains {
        let entities = match (&domain.region, domain.facets) {
            (Some(region), true) => Some(mesh.facets(region)),
            (Some(region), false) => Some(mesh.entities(region, Some(mesh.dimension()))),
            (None, true) => Some(mesh.boundary()),
            (None, false) => None,
        };
        let entities = entities.transpose().map_err(|error| error.within(integrals[0].site))?;
        let columns: Vec<_> = match entities {
            Some(all) => {
                all.into_iter().map(|set| (set.block, domain.facets.then_some(set.local), Some(set.cells))).collect()
            }
            None => (0..mesh.blocks().len()).map(|block| (block, None, None)).collect(),
        };
        if columns.is_empty() {
            return Err(error!(Group, "ds() selects nothing, since the mesh has no boundary").within(integrals[0].site));
        }
        let mut lowered: Vec<Option<Arc<[Integrand]>>> = vec![None; mesh.blocks().len()];
        for (block, facet, cells) in columns {
            let cells = cells.filter(|cells| cells.len() < mesh.blocks()[block].nodes.columns());
            let (cell_type, space_dimension) = (mesh.blocks()[block].cell_type, mesh.space_dimension());
            let setting = Setting { cell_type, space_dimension, on_facet: domain.facets };
            let integrands = match &lowered[block] {
                Some(known) => known.clone(),
                None => lowered[block].insert(Integrand::lower(&integrals, setting, elements)?.into()).clone(),
            };
            if !integrands.is_empty() {
                parts.push(Part { mesh: mesh.clone(), block, facet, cells, integrands });
            }
        }
    }
    parts.sort_by_key(|part| part.cells.is_some());
    Ok(parts)
}

impl Part {
    pub(super) fn columns(&self) -> usize {
        self.cells.as_ref().map_or(self.mesh.blocks()[self.block].nodes.columns(), Buffer::len)
    }

    /// The columns of a space's table that belong to this part.
    pub(super) fn table(&self, space: &Space) -> Result<Table> {
        let table = &space.tables()[self.block];
        self.cells.as_ref().map_or_else(|| Ok(table.clone()), |cells| table.select(cells))
    }

    /// The transpose of this part's [`table`](Self::table) in a space.
    pub(super) fn transpose(&self, space: &Space, table: &Table) -> Result<Transpose> {
        match self.cells {
            Some(_) => table.transpose().map(Transpose::Own),
            None => Ok(Transpose::Shared(space.clone(), self.block)),
        }
    }

    pub(super) fn rule(&self, integrand: &Integrand) -> Rule {
        let shape = self.mesh.blocks()[self.block].cell_type.shape();
        self.facet
            .map_or_else(|| Rule::cell(shape, integrand.degree), |facet| Rule::facet(shape, facet, integrand.degree))
    }

    pub(super) fn sampler(&self, tape: Tape, rule: &Rule) -> Result<Sampler> {
        Sampler::new(&self.mesh, self.block, self.facet, tape, &rule.points)
    }

    /// The basis of an argument at a rule's points, or a layer of it. An argument that the form lacks is the one
    /// function 1.
    pub(super) fn basis(&self, space: Option<&Space>, layer: Option<usize>, rule: &Rule) -> Result<Vec<[f64; 4]>> {
        Ok(match space {
            Some(space) => match space.vector_basis(self.block)?.zip(layer) {
                Some((basis, layer)) => basis.layer(layer, &rule.points),
                None => tabulate(space.basis(self.block)?, &rule.points),
            },
            None => vec![[1.0, 0.0, 0.0, 0.0]; rule.points.len()],
        })
    }

    /// The same, times the rule's weights.
    pub(super) fn weighted_basis(
        &self,
        space: Option<&Space>,
        layer: Option<usize>,
        rule: &Rule,
    ) -> Result<Vec<[f64; 4]>> {
        let mut basis = self.basis(space, layer, rule)?;
        let nodes = basis.len() / rule.weights.len();
        for (at_point, weight) in basis.chunks_mut(nodes).zip(&rule.weights) {
            at_point.as_flattened_mut().iter_mut().for_each(|slot| *slot *= weight);
        }
        Ok(basis)
    }

    /// Turns the column in which an integral was not finite, if there is one, into an error.
    pub(super) fn check(&self, site: Site, bad_column: Option<usize>) -> Result<()> {
        let Some(column) = bad_column else { return Ok(()) };
        let cell = self.cells.as_ref().map_or(Ok(column as u32), |cells| cells.get(column))?;
        Err(not_finite("the integrand", &self.mesh, self.block, cell as usize).within(site))
    }
}

/// The error for a formula that is not finite in a cell of a block, or in one that shares a node with it.
pub(super) fn not_finite(what: &str, mesh: &Mesh, block: usize, cell: usize) -> Error {
    error!(
        NotFinite,
        "{what} is NaN or infinite in or beside cell {}; check its coefficients, and look for a division by zero, or a \
         logarithm or root of a negative number",
        mesh.cell_tag(mesh.blocks()[block].first_cell + cell)
    )
}
