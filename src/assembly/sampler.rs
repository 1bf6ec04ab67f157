//! A tape at a set of points of some columns, and its binding to the inputs of a call.

use std::sync::Arc;

use super::Inputs;
use super::columns::Columns;
use crate::device::{Buffer, Device};
use crate::element::Basis;
use crate::error::Result;
use crate::form::Op;
use crate::tape::{SourceBasis, Tape};

/// The value and the reference derivatives of each basis function, point by point, padded to three axes.
pub(super) fn tabulate(basis: &Basis, points: &[[f64; 3]]) -> Vec<[f64; 4]> {
    let table = basis.tabulate(points);
    let slots = table.len() / (points.len() * basis.len());
    table.chunks(slots).map(|given| std::array::from_fn(|slot| given.get(slot).copied().unwrap_or(0.0))).collect()
}

/// The basis of each of a tape's sources at these points, on the source's own side.
pub(super) fn source_bases(columns: &Columns, tape: &Tape, points: &[[f64; 3]]) -> Vec<Vec<[f64; 4]>> {
    Vec::from_iter(tape.sources.iter().map(|source| {
        let points = columns.points(source.symbol.sided().0, points);
        match source.basis {
            SourceBasis::Nodal(basis) => tabulate(basis, &points),
            SourceBasis::Layered(basis, layers) => points
                .iter()
                .flat_map(|&point| (0..layers).flat_map(move |layer| basis.layer(layer, &[point])))
                .collect(),
        }
    }))
}

pub(super) struct Sampler {
    pub(super) tape: Tape,
    pub(super) points: usize,
    columns: Arc<Columns>,
    /// Each source's basis at the points.
    pub(super) bases: Vec<Buffer<[f64; 4]>>,
    /// The sign of each symmetry of the cell, if the tape reads its orientation.
    signs: Buffer<f64>,
}

/// What a tape reads in one call.
pub(super) struct Binding<'a> {
    pub(super) constants: Vec<f64>,
    pub(super) sources: Vec<Bound<'a>>,
}

/// The buffers behind one source.
pub(super) struct Bound<'a> {
    pub(super) nodes: Arc<Buffer<u32>>,
    pub(super) values: &'a Buffer<f64>,
    pub(super) basis: &'a Buffer<[f64; 4]>,
}

impl Sampler {
    pub(super) fn new(columns: &Arc<Columns>, tape: Tape, points: &[[f64; 3]]) -> Result<Self> {
        let bases = source_bases(columns, &tape, points);
        Self::with_bases(columns, tape, points.len(), bases)
    }

    /// From the tape's [`source_bases`] at this many points.
    pub(super) fn with_bases(
        columns: &Arc<Columns>,
        tape: Tape,
        points: usize,
        bases: Vec<Vec<[f64; 4]>>,
    ) -> Result<Self> {
        let device = columns.mesh.device();
        let oriented = tape.sources.iter().any(|source| *source.symbol.op() == Op::Orientation);
        let symmetries = if oriented { columns.views[0].shape.symmetries() } else { &[] };
        let signs = device.upload(Vec::from_iter(symmetries.iter().map(|symmetry| symmetry.sign())))?;
        let bases = bases.into_iter().map(|basis| device.upload(basis)).collect::<Result<_>>()?;
        Ok(Self { bases, tape, points, columns: columns.clone(), signs })
    }

    pub(super) fn device(&self) -> &Device {
        self.columns.mesh.device()
    }

    pub(super) fn bind<'a>(&'a self, inputs: &'a Inputs) -> Result<Binding<'a>> {
        inputs.check()?;
        let (columns, mesh) = (&self.columns, &self.columns.mesh);
        let sources = self.tape.sources.iter().zip(&self.bases).map(|(source, basis)| {
            let (side, symbol) = source.symbol.sided();
            let (nodes, values) = match (symbol.op(), &columns.views[0].symmetries) {
                (Op::Position, _) => (columns.source_table(side, None)?.entries, mesh.coordinate_buffer()),
                (Op::Orientation, Some(symmetries)) => (symmetries.clone(), &self.signs),
                _ => {
                    let field = inputs.field_of(symbol, mesh)?;
                    (columns.source_table(side, Some(field.space()))?.entries, field.vector().buffer())
                }
            };
            Ok(Bound { nodes, values, basis })
        });
        let constants = self.tape.constants(|parameter| inputs.value_of(parameter), columns.directions())?;
        Ok(Binding { constants, sources: sources.collect::<Result<_>>()? })
    }
}
