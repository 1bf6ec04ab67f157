//! A tape at a set of points of one block's cells, and its binding to the inputs of a call.

use super::Inputs;
use crate::device::{Buffer, Device};
use crate::element::Basis;
use crate::error::Result;
use crate::form::Op;
use crate::mesh::Mesh;
use crate::tape::{SourceBasis, Tape};

/// The value and the reference derivatives of each basis function, point by point, padded to three axes.
pub(super) fn tabulate(basis: &Basis, points: &[[f64; 3]]) -> Vec<[f64; 4]> {
    let table = basis.tabulate(points);
    let slots = table.len() / (points.len() * basis.len());
    table.chunks(slots).map(|given| std::array::from_fn(|slot| given.get(slot).copied().unwrap_or(0.0))).collect()
}

/// The basis of each of a tape's sources at these points.
pub(super) fn source_bases(tape: &Tape, points: &[[f64; 3]]) -> Vec<Vec<[f64; 4]>> {
    Vec::from_iter(tape.sources.iter().map(|source| match source.basis {
        SourceBasis::Nodal(basis) => tabulate(basis, points),
        SourceBasis::Layered(basis, layers) => {
            points.iter().flat_map(|&point| (0..layers).flat_map(move |layer| basis.layer(layer, &[point]))).collect()
        }
    }))
}

pub(super) struct Sampler {
    pub(super) tape: Tape,
    pub(super) points: usize,
    mesh: Mesh,
    block: usize,
    /// The facet's normal on the reference cell.
    normal: [f64; 3],
    /// Each source's basis at the points.
    bases: Vec<Buffer<[f64; 4]>>,
}

/// What a tape reads in one call.
pub(super) struct Binding<'a> {
    pub(super) constants: Vec<f64>,
    pub(super) sources: Vec<Bound<'a>>,
}

/// The buffers behind one source.
pub(super) struct Bound<'a> {
    pub(super) nodes: &'a Buffer<u32>,
    pub(super) values: &'a Buffer<f64>,
    pub(super) basis: &'a Buffer<[f64; 4]>,
}

impl Sampler {
    pub(super) fn new(
        mesh: &Mesh,
        block: usize,
        facet: Option<usize>,
        tape: Tape,
        points: &[[f64; 3]],
    ) -> Result<Self> {
        let bases = source_bases(&tape, points);
        Self::with_bases(mesh, block, facet, tape, points.len(), bases)
    }

    /// From the tape's [`source_bases`] at this many points.
    pub(super) fn with_bases(
        mesh: &Mesh,
        block: usize,
        facet: Option<usize>,
        tape: Tape,
        points: usize,
        bases: Vec<Vec<[f64; 4]>>,
    ) -> Result<Self> {
        let normal = facet.map_or([0.0; 3], |facet| tape.setting.cell_type.shape().facet_normal(facet));
        let bases = bases.into_iter().map(|basis| mesh.device().upload(basis));
        Ok(Self { bases: bases.collect::<Result<_>>()?, tape, points, mesh: mesh.clone(), block, normal })
    }

    pub(super) fn device(&self) -> &Device {
        self.mesh.device()
    }

    pub(super) fn bind<'a>(&'a self, inputs: &'a Inputs) -> Result<Binding<'a>> {
        inputs.check()?;
        let sources = self.tape.sources.iter().zip(&self.bases).map(|(source, basis)| {
            let (table, values) = if *source.symbol.op() == Op::Position {
                (&self.mesh.blocks()[self.block].nodes, self.mesh.coordinate_buffer())
            } else {
                let field = inputs.field_of(source.symbol, &self.mesh)?;
                (&field.space().tables()[self.block], field.vector().buffer())
            };
            Ok(Bound { nodes: &table.entries, values, basis })
        });
        let constants = self.tape.constants(|parameter| inputs.value_of(parameter), self.normal)?;
        Ok(Binding { constants, sources: sources.collect::<Result<_>>()? })
    }
}
