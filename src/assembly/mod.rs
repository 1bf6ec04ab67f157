//! Forms to matrices, vectors and numbers, and expressions to fields.
//!
//! Assembly is the product of the test space's table with the transpose of the trial space's, under the action "entry
//! (a, b) of the cell's matrix". It runs row by row: each entry has one writer and a fixed order of summation.

mod assemblers;
mod columns;
mod cpu;
mod gpu;
mod inputs;
mod interpolate;
mod mixed;
mod moments;
mod origin;
mod part;
mod points;
mod product;
mod quadrature;
mod readings;
mod sampler;
mod samples;

pub use assemblers::{MatrixAssembler, VectorAssembler, assemble_matrix, assemble_scalar, assemble_vector};
pub use inputs::Inputs;
pub(crate) use interpolate::Interpolator;
pub(crate) use points::PointSet;
pub(crate) use quadrature::{Probe, Quadrature};
pub(crate) use readings::Readings;
pub(crate) use samples::{outline, sample_lattice};
