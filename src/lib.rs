//! Finite elements on the GPU and the CPU.
//!
//! Load a [`Mesh`], put a [`Space`] on it, write a weak form in [`Expr`]s, solve it as a [`LinearProblem`], and write the
//! result with [`Vtu`]. The same program runs on whichever [`Device`] it is given.
//!
//! ```
//! use gusset::prelude::*;
//!
//! let mesh = Mesh::grid(&Device::auto()?, CellType::Tri3, &[16, 16], &[1.0, 1.0])?;
//! let space = Space::new(&mesh, Element::lagrange(2))?;
//! let (u, v) = (space.trial(), space.test());
//!
//! let mut problem = LinearProblem::new(&space, inner(grad(u), grad(v)) * dx(), v * dx(), &[Dirichlet::boundary(0.0)])?;
//! let deflection = problem.solve(&Inputs::new())?;
//! assert!((deflection.at(&[0.5, 0.5])?[0] - 0.07367).abs() < 1e-5);
//! # gusset::Result::Ok(())
//! ```

mod assembly;
mod dense;
mod device;
mod element;
mod error;
mod form;
mod io;
mod mesh;
pub mod physics;
mod problem;
mod progress;
mod results;
pub mod rom;
mod solver;
mod space;
mod sparse;
mod storage;
mod tape;
mod vector;

pub use assembly::{Inputs, MatrixAssembler, VectorAssembler, assemble_matrix, assemble_scalar, assemble_vector};
pub use dense::{Bidiagonal, Dense, OutOfCore, Precision, Products, Qr, QrOptions, RandomisedSvd, Real, Svd, Traffic};
pub use device::Device;
pub use element::{CellType, Element};
pub use error::{Error, ErrorKind, Result};
pub use form::functions::*;
pub use form::{Component, Expr, Form, Measure, Rows, Tuple, derivative, di, dirac, dl, dp, ds, dx};
pub use io::{Pvd, Vtu};
pub use mesh::{Group, Mesh, MeshBuilder, MeshMatrix, MeshProduct, Numbering, Region};
pub use problem::{Constraint, Constraints, Periodic, Reactions, Tie};
pub use problem::{Dirichlet, EigenProblem, LinearProblem, project, project_with_degree};
pub use problem::{LoadStep, LoadSteps, NewtonReport, NonlinearProblem};
pub use problem::{Scheme, TransientProblem, TransientReport};
pub use results::{Extrema, Extremum, Norm, ProbeOptions, Probes, Transfer, extrema, integral, mean, recover};
pub use solver::{
    Criterion, Hierarchy, Iteration, Method, Preconditioner, Prepared, Report, Setup, Solver, Stage, System,
};
pub use solver::{EigenReport, EigenSolver, Eigenpairs};
pub use space::{Field, Space};
pub use sparse::{ActionMap, Choice, Estimate, Features, Format, Layout, Matrix, Operator, Selector, SelectorModel};
pub use vector::Vector;

/// Everything that a program usually needs: `use gusset::prelude::*`.
pub mod prelude {
    pub use crate::form::functions::*;
    pub use crate::physics::{Conductor, Fluid, Hyperelastic, Isotropic, Materials, Orthotropic};
    pub use crate::{CellType, Device, Element, Field, Matrix, Mesh, Space, Vector, Vtu};
    pub use crate::{Constraints, Periodic, Tie};
    pub use crate::{Dirichlet, LinearProblem, Solver, project, project_with_degree};
    pub use crate::{EigenProblem, EigenSolver};
    pub use crate::{Expr, Form, derivative, di, dirac, dl, dp, ds, dx};
    pub use crate::{Inputs, MatrixAssembler, VectorAssembler, assemble_matrix, assemble_scalar, assemble_vector};
    pub use crate::{LoadSteps, NonlinearProblem};
    pub use crate::{Norm, ProbeOptions, Probes, Transfer, extrema, integral, mean, recover};
    pub use crate::{Pvd, Scheme, TransientProblem};
}

/// Compiles the README's program with the other examples in the documentation.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
