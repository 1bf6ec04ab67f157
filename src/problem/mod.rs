//! Problems: forms and constraints put together and solved.

mod bodies;
mod combination;
mod components;
mod constraints;
mod describe;
mod directed;
mod dirichlet;
mod elimination;
mod floating;
mod gauge;
mod linear;
mod matching;
mod motions;
mod nonlinear;
mod operator;
mod part_modes;
mod periodic;
mod projection;
mod reactions;
mod reduction;
mod relations;
mod resolved;
mod support;
mod tie;
mod transient;
mod values;

pub use constraints::{Constraint, Constraints};
pub use dirichlet::Dirichlet;
pub use linear::LinearProblem;
pub use nonlinear::{LoadStep, LoadSteps, NewtonReport, NonlinearProblem};
pub use periodic::Periodic;
pub use projection::{project, project_with_degree};
pub(crate) use projection::{project_on, projection_degree};
pub use reactions::Reactions;
pub use tie::Tie;
pub use transient::{Scheme, TransientProblem, TransientReport};
