//! Stock materials: plain functions and small types that return formulas, with no kernels of their own.
//!
//! A method that returns a [`Form`](crate::Form) takes its measure last, so it serves any group and any quadrature. A
//! material puts its thickness, or the 2πr of a body of revolution, into each of its forms, loads included.
//!
//! Constants are numbers or expressions. A plain number that is out of range is an error of kind
//! [`Argument`](crate::ErrorKind::Argument), which comes from the first fallible call that uses the material.

mod body;
mod constants;
mod elastic;
mod fluid;
mod heat;
mod hyperelastic;
mod isotropic;
mod materials;
mod orthotropic;

pub use body::mass;
pub use fluid::Fluid;
pub use heat::Conductor;
pub use hyperelastic::Hyperelastic;
pub use isotropic::Isotropic;
pub use materials::Materials;
pub use orthotropic::Orthotropic;
