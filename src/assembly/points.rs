//! Fields and expressions at points that each have a cell and reference coordinates of their own.

use std::sync::Arc;

use rayon::prelude::*;

use super::Inputs;
use super::columns::Columns;
use super::sampler::tabulate;
use super::samples::{Evaluator, HELD, Outline};
use crate::device::{Buffer, Grid, Source};
use crate::element::{Basis, Shape, VectorBasis, source_with_basis};
use crate::error::Result;
use crate::form::Expr;
use crate::mesh::{Mesh, View};
use crate::space::Field;
use crate::sparse::Table;
use crate::tape::SourceBasis;

pub(super) const KERNELS: Source = source_with_basis!("assembly/points.cuh");

/// The points of one task on the CPU.
const CHUNK: usize = 256;

/// Points in one block of a mesh. There is at least one.
pub(crate) struct PointSet {
    pub(crate) block: usize,
    pub(crate) cells: Arc<Buffer<u32>>,
    pub(crate) references: Buffer<[f64; 3]>,
}

impl PointSet {
    /// The components at each point of a field of the points' mesh, whose unknowns are values at nodes.
    pub(crate) fn sample(&self, field: &Field) -> Result<Buffer<f64>> {
        let (space, values) = (field.space(), field.vector().buffer());
        let nodes = Some((&space.tables()[self.block], &*self.cells));
        let mut results = values.device().scratch(self.cells.len() * space.element().components())?;
        interpolate(space.basis(self.block)?, &self.references, nodes, values, &mut results)?;
        Ok(results)
    }

    /// The entries at each point of an expression with this outline.
    pub(crate) fn evaluate(&self, mesh: &Mesh, value: Expr, outline: &Outline, inputs: &Inputs) -> Result<Buffer<f64>> {
        let view = View { cells: Some(self.cells.clone()), ..View::plain(mesh, self.block, None) };
        let view = if outline.sorted { view.with_sorted_vertices(mesh)? } else { view };
        let (shape, count) = (view.shape, self.cells.len());
        let turned =
            view.symmetries.as_ref().map(|symmetries| turn(shape, &self.references, symmetries)).transpose()?;
        let mut evaluator = Evaluator::new(Columns::of_view(mesh, view), (value, value), &[shape.centroid()])?;
        let width = evaluator.sampler.tape.output_count();
        let mut values = mesh.device().scratch(count * width)?;
        let chunk = HELD / evaluator.sampler.bases.iter().map(Buffer::len).sum::<usize>().max(1);
        for first in (0..count).step_by(chunk) {
            let (range, sampler) = (first..count.min(first + chunk), &mut evaluator.sampler);
            let points = turned.as_ref().unwrap_or(&self.references).slice(range.clone())?;
            let bases = sampler.tape.sources.iter().map(|source| table_at(source.basis, shape, &points));
            (sampler.bases, sampler.points) = (bases.collect::<Result<_>>()?, range.len());
            let part = evaluator.run(range, true, inputs)?;
            values.copy_range(first * width, &part, 0..part.len())?;
        }
        Ok(values)
    }
}

/// A source's basis at points that are on the device.
fn table_at(basis: SourceBasis, shape: Shape, points: &Buffer<[f64; 3]>) -> Result<Buffer<[f64; 4]>> {
    let (device, count) = (points.device(), points.len());
    let basis = match basis {
        SourceBasis::Nodal(basis) => basis,
        SourceBasis::Layered(basis, layers) => {
            // Every entry of its table is a polynomial, and so its own interpolant.
            let lagrange = Basis::lagrange(shape, VectorBasis::MAX_ORDER)?;
            let at_node = |&node: &[f64; 3]| (0..layers).flat_map(move |layer| basis.layer(layer, &[node]));
            let at_nodes = Vec::from_iter(lagrange.nodes().iter().flat_map(at_node).flatten());
            let mut table = device.scratch(count * layers * basis.len())?;
            interpolate(lagrange, points, None, &device.upload(at_nodes)?, &mut table)?;
            return Ok(table);
        }
    };
    let mut table = device.zeros(count * basis.len())?;
    if let Some(gpu) = device.gpu() {
        let (kernel, basis) = (gpu.kernel(KERNELS, "tabulate", &[])?, device.upload(basis.portable())?);
        // SAFETY: the table has a row of the basis's length for each point.
        unsafe { kernel.launch(Grid::over(count), &[&basis, points, &count, &table])? };
    } else {
        (table.host_mut().par_chunks_mut(CHUNK * basis.len()).zip(points.host().par_chunks(CHUNK)))
            .for_each(|(rows, points)| rows.copy_from_slice(&tabulate(basis, points)));
    }
    Ok(table)
}

/// Fills a row of `results`, read as `f64`, with the interpolant of rows of `values` at each point. The rows are those
/// that a table lists for the point's cell, or else the first ones.
fn interpolate<T: bytemuck::Pod>(
    basis: &Basis,
    points: &Buffer<[f64; 3]>,
    nodes: Option<(&Table, &Buffer<u32>)>,
    values: &Buffer<f64>,
    results: &mut Buffer<T>,
) -> Result<()> {
    let (device, n) = (points.device(), results.bytes() / size_of::<f64>());
    let width = n / points.len();
    assert!(values.len() == width * nodes.map_or(basis.len(), |(table, _)| table.rows));
    let (table, cells) = nodes.map(|(table, cells)| (&*table.entries, cells)).unzip();
    if let Some(gpu) = device.gpu() {
        let (kernel, basis) = (gpu.kernel(KERNELS, "interpolate", &[])?, device.upload(basis.portable())?);
        // SAFETY: each point's cell is a column of the table, whose rows are those of the values.
        return unsafe { kernel.launch(Grid::over(n), &[&basis, points, &table, &cells, values, &width, &n, results]) };
    }
    let (results, values): (&mut [f64], _) = (bytemuck::cast_slice_mut(results.host_mut()), values.host());
    let tasks = results.par_chunks_mut(CHUNK * width).zip(points.host().par_chunks(CHUNK)).enumerate();
    tasks.for_each(|(chunk, (results, points))| {
        let weights = tabulate(basis, points);
        for (point, (sums, weights)) in
            (chunk * CHUNK..).zip(results.chunks_mut(width).zip(weights.chunks(basis.len())))
        {
            let column =
                table.zip(cells).map(|(table, cells)| &table.host()[cells.host()[point] as usize * basis.len()..]);
            sums.fill(0.0);
            for (local, [weight, ..]) in weights.iter().enumerate() {
                let row = &values[column.map_or(local, |column| column[local] as usize) * width..];
                sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
            }
        }
    });
    Ok(())
}

/// Points of simplices, each in the coordinates that its cell has under a symmetry.
fn turn(shape: Shape, points: &Buffer<[f64; 3]>, symmetries: &Buffer<u32>) -> Result<Buffer<[f64; 3]>> {
    let (device, count) = (points.device(), points.len());
    let mut turned = device.scratch::<[f64; 3]>(count)?;
    // A coordinate is the barycentric coordinate of the vertex at the end of its axis. A fifth vertex has none.
    let ends = |vertices: &[u8]| [1, 2, 3].map(|end| vertices.get(end).map_or(4, |&vertex| u32::from(vertex)));
    let images = Vec::from_iter(shape.symmetries().iter().map(|symmetry| ends(&symmetry.vertices)));
    if let Some(gpu) = device.gpu() {
        let (kernel, images) = (gpu.kernel(KERNELS, "turn_points", &[])?, device.upload(images)?);
        // SAFETY: each point has a symmetry of the shape, and a place in the result.
        unsafe { kernel.launch(Grid::over(count), &[points, symmetries, &images, &count, &turned])? };
    } else {
        for ((turned, &[x, y, z]), &symmetry) in turned.host_mut().iter_mut().zip(points.host()).zip(symmetries.host())
        {
            *turned = images[symmetry as usize].map(|vertex| [1.0 - x - y - z, x, y, z, 0.0][vertex as usize]);
        }
    }
    Ok(turned)
}
