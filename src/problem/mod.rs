//! Problems: forms and constraints put together and solved.

mod bodies;
mod components;
mod constraints;
mod describe;
mod dirichlet;
mod floating;
mod linear;
mod motions;
mod projection;

pub use dirichlet::Dirichlet;
pub use linear::LinearProblem;
pub use projection::{project, project_with_degree};
