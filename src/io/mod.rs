//! Mesh, matrix and result formats.

mod cursor;
mod gmsh;
mod market;
mod npy;
mod tags;
mod tidy;
mod vtu;

pub use vtu::Vtu;
