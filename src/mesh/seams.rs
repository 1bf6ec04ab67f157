//! Pairs of boundaries that a mesh file declares periodic.

use std::sync::Arc;

use nalgebra::Matrix3;

use super::group::Pieces;
use super::{Entities, Group, Mesh};
use crate::error::{Result, bail};

/// The linear part of a periodic map, some facets, and those of their image.
type SeamSides = (Matrix3<f64>, [Vec<Entities>; 2]);

/// What a file says of its periodic boundaries. Nodes are indices as given.
#[derive(Clone, Debug, Default)]
pub(crate) struct SeamData {
    /// For each distinct map, its linear part, and each node that has an image with that image.
    pub maps: Vec<(Matrix3<f64>, Vec<[u32; 2]>)>,
    /// The nodes that the file pairs, all of which must turn out to lie on a seam.
    pub paired: Vec<u32>,
    /// Why the file's links cannot be used. That is no fault until they are asked for.
    pub fault: Option<String>,
}

/// The facets of one boundary, and those of its image under x ↦ `linear` x + c.
#[derive(Clone)]
pub(super) struct Seam {
    linear: Matrix3<f64>,
    pub(super) sides: [Group; 2],
}

#[derive(Clone, Default)]
pub(super) struct Seams {
    pub(super) list: Vec<Seam>,
    fault: Option<String>,
}

impl SeamData {
    /// The same, with each node's number in the mesh.
    pub(super) fn renumbered(mut self, numbers: &[u32]) -> Self {
        let nodes = self.maps.iter_mut().flat_map(|(_, pairs)| pairs.as_flattened_mut()).chain(&mut self.paired);
        nodes.for_each(|node| *node = numbers[*node as usize]);
        self
    }
}

impl Mesh {
    /// The same mesh, with the facets on the boundary all of whose corners have an image.
    pub(super) fn with_seams(mut self, SeamData { maps, paired, mut fault }: SeamData) -> Result<Self> {
        if maps.is_empty() && fault.is_none() {
            return Ok(self);
        }
        let (parts, dimension, vertices) = (self.parts()?, self.dimension() - 1, self.vertex_count());
        let (mut list, mut is_on_seam) = (Vec::new(), vec![false; vertices]);
        for (linear, pairs) in maps {
            let mut side = |end: usize| -> Result<Group> {
                let mut passes = vec![false; vertices];
                let corners = pairs.iter().filter(|pair| pair.iter().all(|&node| (node as usize) < vertices));
                corners.for_each(|pair| passes[pair[end] as usize] = true);
                let mut pieces: Pieces = self.boundary_within(&parts, &passes)?;
                pieces.retain(|_, cells| !cells.is_empty());
                for (&(block, local), cells) in &pieces {
                    let corners = parts[block].cell_type.shape().entities(dimension)[local];
                    for cell in cells.iter().map(|&cell| parts[block].cell(cell as usize)) {
                        corners.iter().for_each(|&corner| is_on_seam[cell[usize::from(corner)] as usize] = true);
                    }
                }
                Ok(Group::unnamed(dimension, pieces))
            };
            let sides = [side(0)?, side(1)?];
            if sides.iter().any(|side| !side.pieces.is_empty()) {
                list.push(Seam { linear, sides });
            }
        }
        if let Some(&node) = paired.iter().find(|&&node| is_on_seam.get(node as usize) == Some(&false)) {
            let tag = self.node_tag(node as usize);
            fault.get_or_insert(format!("they pair node {tag}, which is on no boundary facet that has an image"));
        }
        drop(parts);
        self.seams = Arc::new(Seams { list, fault });
        Ok(self)
    }

    /// Each pair of boundaries that the mesh's file declares periodic.
    pub(crate) fn seams(&self) -> Result<Vec<SeamSides>> {
        const REMEDY: &str = "name the two boundaries with Periodic::translation or Periodic::rotation";
        if let Some(fault) = &self.seams.fault {
            bail!(Mesh, "the file's periodic links cannot be used: {fault}; {REMEDY}");
        }
        if self.seams.list.is_empty() {
            bail!(Group, "the mesh comes from no file whose $Periodic section links two boundaries; {REMEDY}");
        }
        let seam =
            |Seam { linear, sides: [from, to] }: &Seam| Ok((*linear, [self.entities_of(from)?, self.entities_of(to)?]));
        self.seams.list.iter().map(seam).collect()
    }
}
