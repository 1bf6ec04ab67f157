//! Mesh, matrix and result formats.

mod cursor;
mod gmsh;
mod market;
mod npy;
mod pvd;
mod tags;
mod tidy;
mod vtu;

pub use pvd::Pvd;
pub use vtu::Vtu;
