//! The workloads' meshes as host arrays. They are made here so that the checks owe nothing to the library.

use std::collections::HashSet;

use gusset::{CellType, Mesh, MeshBuilder};
use mshio::ElementType;
use nalgebra::Vector3;
use rayon::prelude::*;

use crate::Result;

/// The edges of a tetrahedron. Node 4 + k of a quadratic one is the middle of edge k.
pub const EDGES: [[usize; 2]; 6] = [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]];

/// The corners of a hexahedron, in Gmsh's order.
pub const CORNERS: [[usize; 3]; 8] =
    [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]];

/// The six tetrahedra round the diagonal from corner 0 to corner 6.
const SIX: [[usize; 4]; 6] = [[0, 1, 2, 6], [0, 2, 3, 6], [0, 3, 7, 6], [0, 7, 4, 6], [0, 4, 5, 6], [0, 5, 1, 6]];

/// The facets of a tetrahedron, and of a hexahedron.
const TRIANGLES: [[usize; 3]; 4] = [[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]];
const QUADRILATERALS: [[usize; 4]; 6] =
    [[0, 1, 2, 3], [4, 5, 6, 7], [0, 1, 5, 4], [1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7]];

/// The bracket's supports, with their physical tags.
const BOLTS: [(&str, i32); 2] = [("bolt1", 11), ("bolt2", 12)];

/// Points, cells of `arity` of them, and named groups of facets.
#[derive(Clone)]
pub struct Arrays {
    pub points: Vec<[f64; 3]>,
    pub cells: Vec<u32>,
    pub arity: usize,
    pub groups: Vec<(&'static str, Vec<u32>)>,
}

impl Arrays {
    /// The unit cube in n³ hexahedra, numbered lexicographically. Interior vertices move by up to `offset` / n.
    pub fn hexahedra(n: usize, offset: f64) -> Self {
        Self::grid(n, offset, &[0, 1, 2, 3, 4, 5, 6, 7], 8)
    }

    /// The same, with each hexahedron cut into six tetrahedra.
    pub fn tetrahedra(n: usize, offset: f64) -> Self {
        Self::grid(n, offset, SIX.as_flattened(), 4)
    }

    fn grid(n: usize, offset: f64, corners: &[usize], arity: usize) -> Self {
        let side = n + 1;
        let mut points = vec![[0.0; 3]; side.pow(3)];
        points.par_chunks_mut(side * side).enumerate().for_each(|(z, plane)| {
            let mut random = fastrand::Rng::with_seed(z as u64);
            for (i, point) in plane.iter_mut().enumerate() {
                let place = [i % side, i / side, z];
                let reach = if place.iter().all(|&k| 0 < k && k < n) { offset } else { 0.0 };
                *point = place.map(|k| (k as f64 + reach * (2.0 * random.f64() - 1.0)) / n as f64);
            }
        });
        let mut cells = vec![0; n.pow(3) * corners.len()];
        cells.par_chunks_mut(corners.len()).enumerate().for_each(|(i, nodes)| {
            let first = i % n + side * (i / n % n + side * (i / n / n));
            for (node, &corner) in nodes.iter_mut().zip(corners) {
                let [x, y, z] = CORNERS[corner];
                *node = (first + x + side * (y + side * z)) as u32;
            }
        });
        Self { points, cells, arity, groups: Vec::new() }
    }

    /// The bracket's corner vertices, straight tetrahedra and bolts, refined `levels` times.
    pub fn part(levels: usize) -> Result<Self> {
        Self::bracket(levels, &BOLTS)
    }

    /// The same with the group `pin` too, which is no support.
    pub fn part_with_pin(levels: usize) -> Result<Self> {
        Self::bracket(levels, &[BOLTS[0], BOLTS[1], ("pin", 13)])
    }

    fn bracket(levels: usize, groups: &[(&'static str, i32)]) -> Result<Self> {
        let file = mshio::parse_msh_bytes(include_bytes!("../../meshes/bracket.msh"))?.data;
        let (nodes, elements) = file.nodes.zip(file.elements).ok_or("the bracket has no nodes or no elements")?;
        // The file's node tags count up from 1.
        let nodes: Vec<_> = nodes.node_blocks.iter().flat_map(|block| &block.nodes).collect();
        let tags: Vec<u64> = (elements.element_blocks.iter().filter(|block| block.element_type == ElementType::Tet10))
            .flat_map(|block| block.elements.iter().flat_map(|cell| cell.nodes[..4].iter().copied()))
            .collect();
        let mut used = tags.clone();
        used.sort_unstable();
        used.dedup();
        let points = used.iter().map(|&tag| nodes[tag as usize - 1]).map(|node| [node.x, node.y, node.z]).collect();
        let index = |tag: &u64| used.partition_point(|other| other < tag) as u32;
        let surfaces = file.entities.ok_or("the bracket has no entities")?.surfaces;
        let triangles = |physical: i32| {
            let holds = |tag| surfaces.iter().any(|own| own.tag == tag && own.physical_tags.contains(&physical));
            (elements.element_blocks.iter().filter(|block| block.entity_dim == 2 && holds(block.entity_tag)))
                .flat_map(|block| block.elements.iter().flat_map(|facet| facet.nodes[..3].iter().map(index)))
                .collect()
        };
        let (cells, groups) =
            (tags.iter().map(index).collect(), groups.iter().map(|&(name, tag)| (name, triangles(tag))).collect());
        Ok((0..levels).fold(Self { points, cells, arity: 4, groups }, |coarse, _| coarse.refined()))
    }

    pub fn cell_count(&self) -> usize {
        self.cells.len() / self.arity
    }

    pub fn point(&self, node: u32) -> Vector3<f64> {
        self.points[node as usize].into()
    }

    /// The lowest corner of the bounding box, and its longest side.
    pub fn bounds(&self) -> (Vector3<f64>, f64) {
        let first = self.point(0);
        let (low, high) = (self.points.par_iter().map(|&point| (point.into(), point.into())))
            .reduce(|| (first, first), |a: (Vector3<f64>, Vector3<f64>), b| (a.0.inf(&b.0), a.1.sup(&b.1)));
        (low, (high - low).max())
    }

    /// These tetrahedra with a node in the middle of each edge, numbered after the vertices. Each of the groups'
    /// triangles is cut into four there.
    pub fn quadratic(&self) -> Self {
        let edges_of = |cell: &[u32]| EDGES.map(|[a, b]| (cell[a].min(cell[b]), cell[a].max(cell[b])));
        let mut edges: Vec<_> = self.cells.par_chunks(4).flat_map_iter(edges_of).collect();
        edges.par_sort_unstable();
        edges.dedup();
        let mut points = self.points.clone();
        points.par_extend(edges.par_iter().map(|&(a, b)| <[f64; 3]>::from((self.point(a) + self.point(b)) / 2.0)));
        let middle = |edge| (self.points.len() + edges.partition_point(|&other| other < edge)) as u32;
        let cells = self.cells.par_chunks(4).flat_map_iter(|c| c.iter().copied().chain(edges_of(c).map(middle)));
        let quarters = |triangle: &[u32]| {
            let [a, b, c] = [0, 1, 2].map(|k| triangle[k]);
            let [ab, bc, ca] = [(a, b), (b, c), (c, a)].map(|(a, b)| middle((a.min(b), a.max(b))));
            [a, ab, ca, b, bc, ab, c, ca, bc, ab, bc, ca]
        };
        let groups = self.groups_with(|triangles| triangles.chunks(3).flat_map(quarters).collect());
        Self { points, cells: cells.collect(), arity: 10, groups }
    }

    fn groups_with(&self, change: impl Fn(&[u32]) -> Vec<u32>) -> Vec<(&'static str, Vec<u32>)> {
        self.groups.iter().map(|(name, facets)| (*name, change(facets))).collect()
    }

    /// Each tetrahedron cut into four at its corners, and four round the shortest diagonal of what is left.
    fn refined(&self) -> Self {
        const TIPS: [[usize; 4]; 4] = [[0, 4, 5, 6], [4, 1, 7, 8], [5, 7, 2, 9], [6, 8, 9, 3]];
        const DIAGONALS: [([usize; 2], [usize; 4]); 3] =
            [([4, 9], [5, 6, 8, 7]), ([5, 8], [4, 7, 9, 6]), ([6, 7], [4, 5, 9, 8])];
        let fine = self.quadratic();
        let cells = fine.cells.par_chunks(10).flat_map_iter(|nodes| {
            let length = |[a, b]: [usize; 2]| (fine.point(nodes[a]) - fine.point(nodes[b])).norm_squared();
            let shorter = |a: ([usize; 2], _), b: ([usize; 2], _)| if length(b.0) < length(a.0) { b } else { a };
            let ([a, b], ring) = DIAGONALS.into_iter().fold(DIAGONALS[0], shorter);
            let inner = [0, 1, 2, 3].map(|k| [a, b, ring[k], ring[(k + 1) % 4]]);
            TIPS.into_iter().chain(inner).flatten().map(|local| nodes[local])
        });
        Self { cells: cells.collect(), arity: 4, ..fine }
    }

    /// The same mesh with vertices and cells in a seeded random order.
    pub fn shuffled(&self) -> Self {
        let order = |count: usize| {
            let mut order = Vec::from_iter(0..count as u32);
            fastrand::Rng::with_seed(count as u64).shuffle(&mut order);
            order
        };
        self.with_points_in(&order(self.points.len())).with_cells_in(&order(self.cell_count()))
    }

    /// The same mesh with vertices along the Morton curve, and cells by their lowest vertex.
    pub fn in_morton_order(&self) -> Self {
        let (low, side) = self.bounds();
        let codes = self.points.par_iter().map(|&point| {
            let place = ((Vector3::from(point) - low) / side).map(|x| (x * 65535.0) as u64);
            (0..48).fold(0, |code, bit| code | (place[bit % 3] >> (bit / 3) & 1) << bit)
        });
        let mesh = self.with_points_in(&ascending(codes));
        let lowest = mesh.cells.par_chunks(self.arity).map(|cell| cell.iter().copied().fold(u32::MAX, u32::min));
        let order = ascending(lowest);
        mesh.with_cells_in(&order)
    }

    fn with_points_in(&self, order: &[u32]) -> Self {
        let place = ascending(order.par_iter());
        Self {
            points: order.par_iter().map(|&old| self.points[old as usize]).collect(),
            cells: self.cells.par_iter().map(|&old| place[old as usize]).collect(),
            arity: self.arity,
            groups: self.groups_with(|facets| facets.iter().map(|&old| place[old as usize]).collect()),
        }
    }

    fn with_cells_in(self, order: &[u32]) -> Self {
        let mut cells = vec![0; self.cells.len()];
        (cells.par_chunks_mut(self.arity).zip(order))
            .for_each(|(new, &old)| new.copy_from_slice(&self.cells[old as usize * self.arity..][..self.arity]));
        Self { cells, ..self }
    }

    /// The same mesh with the group `fixed`: the facets in one of the planes, each given as an axis and a place on it.
    pub fn fixed_in(self, planes: &[(usize, f64)]) -> Self {
        let planes_of = |x: &[f64; 3]| planes.iter().fold(0u8, |bits, &(axis, at)| bits << 1 | u8::from(x[axis] == at));
        let bits: Vec<u8> = self.points.par_iter().map(planes_of).collect();
        let facets = if self.arity == 8 { QUADRILATERALS.as_flattened() } else { TRIANGLES.as_flattened() };
        let cells = self.cells.par_chunks(self.arity).filter(|cell| cell.iter().any(|&node| bits[node as usize] != 0));
        let fixed = cells.flat_map_iter(|cell| {
            let inside = |facet: &&[usize]| facet.iter().fold(u8::MAX, |all, &k| all & bits[cell[k] as usize]) != 0;
            facets.chunks(self.facet_type().node_count()).filter(inside).flatten().map(|&k| cell[k])
        });
        Self { groups: vec![("fixed", fixed.collect())], ..self }
    }

    fn facet_type(&self) -> CellType {
        if self.arity == 8 { CellType::Quad4 } else { CellType::Tri3 }
    }

    /// How many nodes the groups hold at order 1, or on triangles at order 2. A vertex counts as an edge to itself.
    pub fn group_nodes(&self, order: usize) -> usize {
        let mut pairs = HashSet::new();
        for facet in self.groups.iter().flat_map(|(_, facets)| facets.chunks(self.facet_type().node_count())) {
            let all = facet.iter().flat_map(|&a| facet.iter().map(move |&b| (a, b)));
            pairs.extend(all.filter(|(a, b)| a == b || (a < b && order == 2)));
        }
        pairs.len()
    }

    /// The volume of these tetrahedra.
    pub fn volume(&self) -> f64 {
        let edges = |cell: &[u32]| [1, 2, 3].map(|k| self.point(cell[k]) - self.point(cell[0]));
        self.cells.par_chunks(4).map(edges).map(|[a, b, c]| a.cross(&b).dot(&c).abs() / 6.0).sum()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.points[..]) + size_of_val(&self.cells[..])
    }

    /// A copy for the library, made on all threads.
    pub fn builder(&self) -> MeshBuilder {
        let cell_type = if self.arity == 8 { CellType::Hex8 } else { CellType::Tet4 };
        let builder = Mesh::builder(3, self.points.as_flattened().par_iter().copied().collect())
            .cells(cell_type, self.cells.par_iter().copied().collect());
        self.groups
            .iter()
            .fold(builder, |builder, (name, facets)| builder.group(*name, self.facet_type(), facets.clone()))
    }
}

/// The indices of the keys, from the smallest key to the largest.
fn ascending<K: Ord + Send>(keys: impl IndexedParallelIterator<Item = K>) -> Vec<u32> {
    let mut pairs: Vec<_> = keys.enumerate().map(|(index, key)| (key, index as u32)).collect();
    pairs.par_sort_unstable();
    pairs.into_par_iter().map(|(_, index)| index).collect()
}
