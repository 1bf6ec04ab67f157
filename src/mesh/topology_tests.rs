//! Topology and lattice numbering against sets of vertices, positions and Euler's formula.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::{Mesh, Numbering};
use crate::device::{Device, test_devices};
use crate::element::CellType::{self, *};
use crate::element::{Basis, Lattice};

/// A mesh of these cells, each listed under a random symmetry of its shape, with its nodes in a random order.
fn scrambled(device: &Device, points: &[[f64; 3]], cells: &[(CellType, Vec<usize>)], seed: u64) -> Mesh {
    let mut rng = Rng::with_seed(seed);
    let mut given = Vec::from_iter(0..points.len());
    rng.shuffle(&mut given);
    let mut builder = Mesh::builder(3, given.iter().flat_map(|&node| points[node]).collect());
    for (cell_type, nodes) in cells {
        let (edges, mut turn) = (cell_type.shape().entities(1), Vec::from_iter(0..nodes.len() as u8));
        let is_edge = |a: u8, b: u8| edges.iter().any(|edge| edge.contains(&a) && edge.contains(&b));
        rng.shuffle(&mut turn);
        while !edges.iter().all(|edge| is_edge(turn[edge[0] as usize], turn[edge[1] as usize])) {
            rng.shuffle(&mut turn);
        }
        let index = |&k: &u8| given.iter().position(|&node| node == nodes[k as usize]).unwrap() as u32;
        builder = builder.cells(*cell_type, turn.iter().map(index).collect());
    }
    builder.numbering(Numbering::Given).build(device).unwrap()
}

/// A 3 × 2 × 1 box of unit cubes: hexahedra, then prisms, then pyramids and tetrahedra round a centre.
pub(crate) fn mixed_solid(device: &Device, seed: u64) -> Mesh {
    let mut points = Vec::from_iter((0..24).map(|i| [i % 4, i / 4 % 3, i / 12].map(f64::from)));
    let mut cells = Vec::new();
    for y in 0..2 {
        let cube = |x: usize, corners: &[u8]| {
            Vec::from_iter(corners.iter().map(|&k| x + 4 * y + [0, 1, 5, 4, 12, 13, 17, 16][k as usize]))
        };
        cells.push((Hex8, cube(0, &[0, 1, 2, 3, 4, 5, 6, 7])));
        cells.extend([[0, 1, 2, 4, 5, 6], [0, 2, 3, 4, 6, 7]].map(|prism| (Prism6, cube(1, &prism))));
        points.push([2.5, y as f64 + 0.5, 0.5]);
        let cone = |base: &[u8]| [cube(2, base), vec![points.len() - 1]].concat();
        for (side, &base) in Hex8.shape().entities(2).iter().enumerate() {
            match side {
                3 | 5 => cells.extend([(Tet4, cone(&base[..3])), (Tet4, cone(&[base[0], base[2], base[3]]))]),
                _ => cells.push((Pyramid5, cone(base))),
            }
        }
    }
    scrambled(device, &points, &cells, seed)
}

/// The surface of the unit cube, in quadrilaterals and triangles, less its first `holes` sides.
pub(crate) fn mixed_surface(device: &Device, holes: usize, seed: u64) -> Mesh {
    let cells = Hex8.shape().entities(2).iter().enumerate().skip(holes).flat_map(|(side, corners)| {
        let [a, b, c, d] = [0, 1, 2, 3].map(|k| corners[k] as usize);
        if side % 2 == 0 { vec![(Quad4, vec![a, b, c, d])] } else { vec![(Tri3, vec![a, b, c]), (Tri3, vec![a, c, d])] }
    });
    scrambled(device, Hex8.shape().vertices(), &Vec::from_iter(cells), seed)
}

/// Three lines that meet at a node.
fn fork(device: &Device) -> Mesh {
    scrambled(device, Tet4.shape().vertices(), &[1, 2, 3].map(|end| (Line2, vec![0, end])), 1)
}

fn grid(device: &Device, cell_type: CellType, n: usize) -> Mesh {
    Mesh::grid(device, cell_type, &[n; 3][..cell_type.dimension()], &[1.0; 3][..cell_type.dimension()]).unwrap()
}

/// For each set of vertices that is an entity, the block, cell and local index of every appearance.
fn entities(mesh: &Mesh, dimension: usize) -> BTreeMap<BTreeSet<u32>, Vec<[usize; 3]>> {
    let mut entities = BTreeMap::<_, Vec<_>>::new();
    for (index, block) in mesh.blocks().iter().enumerate() {
        for (cell, nodes) in block.nodes.entries.to_host().unwrap().chunks(block.nodes.arity).enumerate() {
            for (local, vertices) in block.cell_type.shape().entities(dimension).iter().enumerate() {
                entities
                    .entry(vertices.iter().map(|&k| nodes[k as usize]).collect())
                    .or_default()
                    .push([index, cell, local]);
            }
        }
    }
    entities
}

fn check_topology(mesh: &Mesh, euler: isize) {
    let facets = entities(mesh, mesh.dimension() - 1);
    let (edge_count, facet_count) = (mesh.edge_count().unwrap(), mesh.facet_count().unwrap());
    assert_eq!((edge_count, facet_count), (entities(mesh, 1).len(), facets.len()), "{mesh:?}");

    let mut boundary = BTreeSet::new();
    for facets in mesh.boundary().unwrap() {
        let cells = facets.cells.to_host().unwrap();
        assert!(!cells.is_empty() && cells.is_sorted() && facets.dimension + 1 == mesh.dimension());
        boundary.extend(cells.iter().map(|&cell| [facets.block, cell as usize, facets.local]));
    }
    assert_eq!(boundary, facets.values().filter(|cells| cells.len() == 1).map(|cells| cells[0]).collect());
    assert_eq!(mesh.boundary_facet_count().unwrap(), boundary.len());

    let counts = [mesh.vertex_count(), edge_count, facet_count];
    let counts = counts[..mesh.dimension()].iter().copied().chain([mesh.cell_count()]);
    assert_eq!(counts.zip([1, -1, 1, -1]).map(|(count, sign)| sign * count as isize).sum::<isize>(), euler, "{mesh:?}");
}

#[test]
fn grids_of_every_cell_type_are_balls() {
    for device in test_devices() {
        for cell_type in CellType::ALL.into_iter().filter(|cell_type| cell_type.dimension() > 0) {
            check_topology(&grid(&device, cell_type, 3), 1);
        }
        check_topology(&grid(&device, Tet4, 9), 1);
    }
}

#[test]
fn a_triangle_on_three_corners_of_a_quadrilateral_is_another_facet() {
    // Cells of one type are not checked for conformity, so a prism's end can lie on half of another's side.
    let points = [Prism6.shape().vertices(), &[[0.0, -1.0, 0.0], [1.0, -1.0, 0.0], [1.0, -1.0, 1.0]]].concat();
    let cells = [(Prism6, vec![0, 1, 2, 3, 4, 5]), (Prism6, vec![0, 1, 4, 6, 7, 8])];
    for device in test_devices() {
        (0..16).for_each(|seed| check_topology(&scrambled(&device, &points, &cells, seed), 1));
    }
}

#[test]
fn mixed_embedded_and_branching_meshes_have_their_topology() {
    for device in test_devices() {
        for seed in 0..4 {
            check_topology(&mixed_solid(&device, seed), 1);
            check_topology(&mixed_surface(&device, 0, seed), 2);
            check_topology(&mixed_surface(&device, 1, seed), 1);
        }
        check_topology(&fork(&device), 1);
    }
}

/// Checks that two points have the same number just if they lie at the same place, and returns the numbers.
fn check_lattice(mesh: &Mesh, order: usize) -> Vec<u32> {
    let (coordinates, axes) = (mesh.coordinate_buffer().to_host().unwrap(), mesh.space_dimension());
    let (mut at_place, mut all) = (BTreeMap::new(), Vec::new());
    let tables = mesh.number_lattice(order).unwrap();
    for (block, table) in mesh.blocks().iter().zip(&tables) {
        let weights = Basis::geometry(block.cell_type).tabulate(Lattice::new(block.cell_type.shape(), order).points());
        let weights = Vec::from_iter(weights.into_iter().step_by(1 + mesh.dimension()));
        let (cells, numbers) = (block.nodes.entries.to_host().unwrap(), table.entries.to_host().unwrap());
        for (nodes, numbers) in cells.chunks(block.nodes.arity).zip(numbers.chunks(table.arity)) {
            for (weights, &number) in weights.chunks(nodes.len()).zip(numbers) {
                let x = |axis| {
                    nodes.iter().zip(weights).map(|(&node, w)| w * coordinates[node as usize * axes + axis]).sum()
                };
                let place = Vec::from_iter((0..axes).map(x).map(|x: f64| (x * 2.0 * order as f64).round() as i64));
                assert_eq!(*at_place.entry(place).or_insert(number), number, "order {order} on {mesh:?}");
            }
        }
        assert_eq!(table.rows, tables[0].rows);
        all.extend_from_slice(&numbers);
    }
    assert_eq!(at_place.len(), tables[0].rows);
    assert!(BTreeSet::from_iter(at_place.into_values()).into_iter().eq(0..tables[0].rows as u32));
    all
}

#[test]
fn lattices_conform_under_every_orientation_and_are_the_same_on_all_devices() {
    let numbers = |device: &Device| {
        let mut meshes = vec![fork(device), grid(device, Tet10, 2), grid(device, Quad8, 2), grid(device, Hex27, 2)];
        meshes.extend((0..4).flat_map(|seed| [mixed_solid(device, seed), mixed_surface(device, 0, seed)]));
        let mut numbers =
            Vec::from_iter(meshes.iter().flat_map(|mesh| (1..=5).map(|order| check_lattice(mesh, order))));
        numbers.push(check_lattice(&mixed_solid(device, 9), 10));
        numbers
    };
    let on_each = Vec::from_iter(test_devices().iter().map(numbers));
    assert!(on_each.iter().all(|numbers| *numbers == on_each[0]));
}

#[test]
fn lattice_points_are_numbered_by_first_appearance_whatever_the_threads() {
    let mesh = grid(&Device::cpu(), Tet4, 8);
    let on = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let numbers = on(1).install(|| mesh.number_lattice(3).unwrap().remove(0));
    let count = numbers.entries.host().iter().fold(0, |next, &number| {
        assert!(number <= next);
        next.max(number + 1)
    });
    assert_eq!(count, 25 * 25 * 25);
    assert!(on(7).install(|| mesh.number_lattice(3).unwrap()[0].entries.host() == numbers.entries.host()));
}
