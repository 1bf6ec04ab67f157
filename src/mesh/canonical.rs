//! The order of nodes and cells by their tags, which no renumbering changes, and the fingerprint of a mesh in it.

use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::Mesh;
use super::labels::Names;
use super::sort::{GRAIN, gather, invert};
use crate::device::Buffer;
use crate::error::Result;

impl Names {
    /// The indices of so many, by ascending tag. Equal tags, which refined cells have, go in the order given.
    fn by_tag(&self, count: usize) -> Vec<u32> {
        let index = self.by_origin();
        let mut origins = Vec::from_iter(0..count as u32);
        origins.par_sort_by_key(|&origin| self.tags.get(origin as usize));
        origins.par_iter_mut().with_min_len(GRAIN).for_each(|origin| *origin = index(*origin as usize) as u32);
        origins
    }
}

impl Mesh {
    /// The nodes, by ascending tag.
    pub(crate) fn nodes_by_tag(&self) -> Vec<u32> {
        self.data.labels.nodes.by_tag(self.node_count())
    }

    /// Each node's place in [`nodes_by_tag`](Self::nodes_by_tag).
    fn node_ranks(&self) -> Vec<u32> {
        invert(&self.nodes_by_tag())
    }

    /// The same on the device. They direct the moments of a space, whose values so outlive any renumbering.
    pub(super) fn ranks(&self) -> Result<&Buffer<u32>> {
        match self.data.ranks.get() {
            Some(ranks) => Ok(ranks),
            None => self.device().upload(self.node_ranks()).map(|ranks| self.data.ranks.get_or_init(|| ranks)),
        }
    }

    /// Each cell's block and its index there, by ascending tag.
    pub(crate) fn cells_by_tag(&self) -> impl Iterator<Item = (usize, usize)> {
        self.data.labels.cells.by_tag(self.cell_count()).into_iter().map(|cell| {
            let block = self.blocks().partition_point(|block| block.first_cell <= cell as usize) - 1;
            (block, cell as usize - self.blocks()[block].first_cell)
        })
    }

    /// A hash of the coordinates and the cells, both by ascending tag. Groups have no part in it.
    pub(crate) fn fingerprint(&self) -> Result<[u8; 32]> {
        let (host, nodes, ranks) = (self.host()?, self.nodes_by_tag(), self.node_ranks());
        let mut hash = Sha256::new();
        for count in [self.dimension(), self.space_dimension(), self.node_count(), self.cell_count()] {
            hash.update((count as u64).to_le_bytes());
        }
        // Adding zero turns −0 into 0.
        let coordinates = gather(&host.coordinates, self.space_dimension(), nodes.len(), |rank| nodes[rank] as usize);
        hash.update(Vec::from_iter(coordinates.into_iter().flat_map(|x| (x + 0.0).to_le_bytes())));
        let mut bytes = Vec::new();
        for (block, cell) in self.cells_by_tag() {
            let part = &host.parts[block];
            bytes.clear();
            bytes.extend([part.corner_count as u8, part.arity as u8]);
            bytes.extend(part.cell(cell).iter().flat_map(|&node| ranks[node as usize].to_le_bytes()));
            hash.update(&bytes);
        }
        Ok(hash.finalize().into())
    }
}
