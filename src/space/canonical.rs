//! The order in which unknowns are stored, which outlives any renumbering, and the files that hold fields in it.

use std::path::Path;

use super::{Field, Space, cached};
use crate::element::Lattice;
use crate::error::{Result, bail};
use crate::storage::{Archive, hexadecimal};
use crate::vector::Vector;

/// What ties stored values to a space.
pub(super) struct Canonical {
    /// The unknown in each place of a stored vector.
    order: Vec<usize>,
    mesh: String,
}

impl Space {
    fn canonical(&self) -> Result<&Canonical> {
        cached(&self.0.canonical, || {
            let mut order = Vec::with_capacity(self.unknowns());
            for (part, first) in self.parts() {
                let width = part.element().components();
                let unknowns = |node: u32| (0..width).map(move |component| first + node as usize * width + component);
                order.extend(part.canonical_nodes()?.into_iter().flat_map(unknowns));
            }
            Ok(Canonical { order, mesh: hexadecimal(&self.mesh().fingerprint()?) })
        })
    }

    /// The nodes of a space that is not mixed: those on shared vertices by the vertices' tags, and then the others as
    /// the cells, taken by their tags, first have them.
    fn canonical_nodes(&self) -> Result<Vec<u32>> {
        let (mesh, element) = (self.mesh(), self.element());
        let tables = self.tables().iter().map(|table| table.entries.to_host()).collect::<Result<Vec<_>>>()?;
        let mut locals = Vec::from_iter(self.tables().iter().map(|table| Vec::from_iter(0..table.arity)));
        let mut on_vertex = vec![None; mesh.node_count()];
        // The other families have no points, and their cells' vertices are already in the order of their tags.
        for (index, block) in mesh.blocks().iter().enumerate().filter(|_| !element.needs_sorted_vertices()) {
            let points = self.basis(index)?.nodes();
            locals[index].sort_by_key(|&local| [2, 1, 0].map(|axis| (points[local][axis] * 1e6).round() as i64));
            if !element.is_continuous() {
                continue;
            }
            let (lattice, cells) =
                (Lattice::new(block.cell_type.shape(), element.order()), block.nodes.entries.to_host()?);
            for local in 0..lattice.len() {
                let (0, corner) = lattice.owner(local) else { continue };
                for (cell, nodes) in cells.chunks(block.nodes.arity).zip(tables[index].chunks(lattice.len())) {
                    on_vertex[cell[corner] as usize] = Some(nodes[local]);
                }
            }
        }
        let mut nodes = Vec::from_iter(mesh.nodes_by_tag().into_iter().filter_map(|node| on_vertex[node as usize]));
        let mut listed = vec![false; self.node_count()];
        nodes.iter().for_each(|&node| listed[node as usize] = true);
        for (block, cell) in mesh.cells_by_tag() {
            let own = locals[block].iter().map(|local| tables[block][cell * locals[block].len() + local]);
            nodes.extend(own.filter(|&node| !std::mem::replace(&mut listed[node as usize], true)));
        }
        Ok(nodes)
    }

    /// The unknown in each place of a stored vector.
    pub(crate) fn stored_order(&self) -> Result<&[usize]> {
        Ok(&self.canonical()?.order)
    }

    /// An archive of this kind for vectors of the space.
    pub(crate) fn new_archive(&self, kind: &str) -> Result<Archive> {
        let mut archive = Archive::default();
        archive.state("kind", kind);
        archive.state("mesh", &self.canonical()?.mesh);
        archive.state("element", self.element().stored_name());
        Ok(archive)
    }

    /// Refuses an archive of another mesh or element.
    pub(crate) fn check_archive(&self, archive: &Archive) -> Result<()> {
        if archive.fact::<String>("mesh")? != self.canonical()?.mesh {
            bail!(
                Argument,
                "the file belongs to another mesh: its coordinates, its cells or the order of their tags differ; read \
                 it on the mesh that it was saved from"
            );
        }
        let (stored, own) = (archive.fact::<String>("element")?, self.element().stored_name());
        if stored != own {
            bail!(Argument, "the file belongs to another space: its element is {stored}, and not {own}; use that one");
        }
        Ok(())
    }

    /// Puts a vector of the space into an archive, in the canonical order.
    pub(crate) fn store(&self, archive: &mut Archive, name: &str, vector: &Vector) -> Result<()> {
        let values = vector.buffer().to_host()?;
        if !values.iter().all(|value| value.is_finite()) {
            bail!(NotFinite, "a NaN or an infinity cannot be saved; check what the {name} was made from");
        }
        archive.insert(name, self.canonical()?.order.iter().map(|&unknown| values[unknown]));
        Ok(())
    }

    /// Takes a vector out of an archive that has been [checked](Self::check_archive), if it has one of this name.
    pub(crate) fn retrieve(&self, archive: &mut Archive, name: &str) -> Result<Option<Vector>> {
        let Some(stored) = archive.take(name, self.unknowns())? else { return Ok(None) };
        let mut values = vec![0.0; stored.len()];
        self.canonical()?.order.iter().zip(stored).for_each(|(&unknown, value)| values[unknown] = value);
        Ok(Some(Vector::from_buffer(self.mesh().device().upload(values)?)))
    }
}

impl Field {
    /// Writes the field to a safetensors file, which appears whole or not at all.
    ///
    /// The file holds the exact values, in an order that depends on neither the device nor the mesh's
    /// [`Numbering`](crate::Numbering). It does not hold the mesh.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut archive = self.space().new_archive("field")?;
        self.space().store(&mut archive, "solution", self.vector())?;
        archive.write(path.as_ref())
    }

    /// Reads a field that was [saved](Self::save), or the solution in a checkpoint.
    ///
    /// A file of another mesh or element is an error, and so is one that is damaged or comes from a newer version.
    pub fn load(space: &Space, path: impl AsRef<Path>) -> Result<Self> {
        Archive::read(path.as_ref(), |archive| {
            space.check_archive(archive)?;
            Self::from_vector(space, space.retrieve(archive, "solution")?.ok_or_else(|| Archive::lacks("solution"))?)
        })
    }
}
