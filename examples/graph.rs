//! cargo run --release --example graph -- meshes/bracket.msh
//! cargo run --release --example graph -- meshes/cook.msh --list
//!
//! The graph Laplacian of a mesh's edges and the vertices of its boundary, both from one product of the mesh matrix
//! under an action map of our own. It takes any mesh of lines, surface cells or solids, mixed or curved.

use std::io::{Write, stdout};
use std::path::PathBuf;

use clap::Parser;
use gusset::sparse::ActionMap;
use gusset::{CellType, Device, Mesh};
use sprs::{CsMat, CsVec, TriMat};

/// Builds the graph Laplacian of a mesh and finds its boundary, from a product of the mesh matrix.
#[derive(Parser)]
struct Options {
    /// A .msh file of Gmsh, or a .inp deck of Abaqus or CalculiX.
    mesh: PathBuf,
    /// Also print the tag of each vertex on the boundary.
    #[arg(long)]
    list: bool,
}

/// 1 for the two ends of an edge. On the diagonal, 1 less half the number of the cell's edges at that position.
fn action(cell_type: CellType) -> ActionMap {
    let edges = ActionMap::edges(cell_type);
    let edge = |a, b| edges.get(a, b).unwrap_or(0.0);
    ActionMap::from_fn(cell_type, |a, b| match a == b {
        true => 1.0 - 0.5 * (0..edges.size()).map(|other| edge(a, other)).sum::<f64>(),
        false => edge(a, b),
    })
}

/// The Laplacian, and whether each node is a vertex of the boundary.
fn laplacian_and_boundary(mesh: &Mesh) -> gusset::Result<(CsMat<f64>, Vec<bool>)> {
    // Off the diagonal there is an entry for each edge, whose value counts the cells round that edge.
    let product = CsMat::<f64>::try_from(&mesh.matrix().product(action)?)?;

    let (mut laplacian, mut on_boundary) = (TriMat::new(product.shape()), Vec::new());
    for (i, row) in product.outer_iterator().enumerate() {
        let edges = Vec::from_iter(row.iter().filter(|&(j, _)| j != i));
        for &(j, _) in &edges {
            laplacian.add_triplet(i, j, -1.0);
            laplacian.add_triplet(i, i, 1.0);
        }
        on_boundary.push(match mesh.dimension() {
            1 => edges.len() == 1,
            2 => edges.iter().any(|&(_, &cells)| cells == 1.0),
            // A small sphere round a vertex cuts its edges in points, its facets in arcs and its cells in polygons.
            // Inside the mesh two polygons share each arc, so this sum is points - arcs + polygons, which is 2 by
            // Euler's formula. On the boundary some arcs have one polygon, and the sum is at least 2.5.
            _ => !edges.is_empty() && edges.len() as f64 + row.get(i).unwrap_or(&0.0) > 2.0,
        });
    }
    Ok((laplacian.to_csr(), on_boundary))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let options = Options::parse();
    let mesh = Mesh::read(&Device::auto()?, &options.mesh)?;
    let (laplacian, on_boundary) = laplacian_and_boundary(&mesh)?;

    let degrees = laplacian.diag();
    let boundary = Vec::from_iter((0..on_boundary.len()).filter(|&node| on_boundary[node]));
    // If x is 1 on a set of vertices and 0 elsewhere, x L x counts the edges that leave the set.
    let x = CsVec::new(on_boundary.len(), boundary.clone(), vec![1.0; boundary.len()]);

    let mut out = stdout().lock();
    writeln!(out, "device = {}", mesh.device())?;
    writeln!(out, "vertices = {}", degrees.nnz())?;
    writeln!(out, "edges = {}", (laplacian.nnz() - degrees.nnz()) / 2)?;
    writeln!(out, "largest_degree = {}", degrees.data().iter().copied().fold(0.0, f64::max))?;
    writeln!(out, "boundary_vertices = {}", boundary.len())?;
    writeln!(out, "edges_from_boundary_to_interior = {}", x.dot(&(&laplacian * &x)))?;
    // The facets themselves take a second, rectangular product, which the library runs.
    writeln!(out, "boundary_facets = {}", mesh.boundary_facet_count()?)?;
    if options.list {
        let tags = mesh.matrix().node_tags()?;
        writeln!(out, "boundary_tags = {:?}", Vec::from_iter(boundary.iter().map(|&node| tags[node])))?;
    }
    Ok(())
}

#[test]
fn the_graph_and_its_boundary_agree_with_the_meshs_topology() -> gusset::Result<()> {
    use CellType::*;
    let device = Device::auto()?;
    let mut meshes = vec![Mesh::read(&device, "meshes/bracket.msh")?];
    for cell_type in [Line3, Tri3, Quad9, Tet4, Hex20, Prism6, Pyramid5] {
        let dimension = cell_type.dimension();
        meshes.push(Mesh::grid(&device, cell_type, &[3; 3][..dimension], &[1.0; 3][..dimension])?);
    }
    for mesh in meshes {
        let (laplacian, on_boundary) = laplacian_and_boundary(&mesh)?;
        assert_eq!(laplacian.diag().data().iter().sum::<f64>(), 2.0 * mesh.edge_count()? as f64);
        assert!(laplacian.outer_iterator().all(|row| row.data().iter().sum::<f64>() == 0.0));
        let facets = CsMat::<f64>::try_from(&mesh.boundary_matrix()?)?.to_csr();
        assert!(facets.outer_iterator().map(|row| row.nnz() > 0).eq(on_boundary), "{mesh:?}");
    }
    Ok(())
}
