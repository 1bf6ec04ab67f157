//! What is read from a solution: integrals, extrema, norms, values at points, recovered stresses and transfers.

mod extrema;
mod integrals;
mod norms;
mod probes;
mod recovery;
mod rows;
mod transfer;

pub use extrema::{Extrema, Extremum, extrema};
pub use integrals::{integral, mean};
pub use norms::Norm;
pub use probes::{ProbeOptions, Probes};
pub use recovery::recover;
pub use transfer::Transfer;

use crate::assembly::Inputs;
use crate::form::Expr;
use crate::space::Field;

impl Field {
    /// A coefficient that stands for this field, and `inputs` with it.
    fn bound<'a>(&'a self, name: &str, inputs: &Inputs<'a>) -> (Expr, Inputs<'a>) {
        let symbol = self.space().coefficient(Expr::internal_name(name));
        (symbol, inputs.clone().field(symbol, self))
    }
}
