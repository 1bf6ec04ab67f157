//! Problems: forms and constraints put together and solved.

mod bodies;
mod components;
mod constraints;
mod describe;
mod dirichlet;
mod floating;
mod linear;
mod motions;
mod operator;
mod projection;
mod reactions;
mod resolved;
mod support;

pub use constraints::{Constraint, Constraints};
pub use dirichlet::Dirichlet;
pub use linear::LinearProblem;
pub use projection::{project, project_with_degree};
pub use reactions::Reactions;
