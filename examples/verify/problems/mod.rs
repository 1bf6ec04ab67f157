//! The problems, their reference values, and the comparison. The crate's tests run this same code.
//!
//! To add a problem, write its function in its family's file, list it in [`PROBLEMS`], and put its runs in
//! `references.json`.

mod elasticity;
mod flow;
mod heat;
mod hyperelasticity;
mod reduced;
mod spectra;

use gusset::prelude::*;
use serde_json::Value;

/// The degree of quadrature, on cells and facets, with which the references were computed.
const DEGREE: usize = 10;

/// The relative residual of each solve.
const RESIDUAL: f64 = 1e-11;

/// The largest difference from a reference, relative to the reference's largest entry.
const TOLERANCE: f64 = 1e-8;

/// Solves a problem on its mesh, with elements of the given order.
type Problem = fn(&Mesh, usize) -> gusset::Result<Run>;

/// Each problem, by the name that it shares with its file in `meshes/`. Both of Cook's membranes have one mesh.
pub const PROBLEMS: [(&str, Problem); 13] = [
    ("le1", elasticity::le1),
    ("le10", elasticity::le10),
    ("t4", heat::t4),
    ("t3", heat::t3),
    ("t3_3d", heat::t3),
    ("cook", elasticity::cook),
    ("cook_neohooke", hyperelasticity::cook_neohooke),
    ("dfg", flow::dfg),
    ("bracket", elasticity::bracket),
    ("fv32", spectra::fv32),
    ("lshape", spectra::lshape),
    ("cavity", spectra::cavity),
    ("thermalblock", reduced::thermalblock),
];

/// What one run gives.
pub struct Run {
    /// The number of unknowns, the constrained ones included.
    pub unknowns: usize,
    /// An object of named numbers and arrays of numbers.
    pub quantities: Value,
}

/// What one run should give.
pub struct Reference {
    pub problem: String,
    pub order: usize,
    pub expected: Run,
}

/// Every run, from DOLFINx 0.11.0 with direct solves. NGSolve 6.2.2608 agrees with each value to 2e-11 or better.
pub fn references() -> Vec<Reference> {
    let runs: Vec<Value> = serde_json::from_str(include_str!("references.json")).expect("the references are a list");
    let count = |value: &Value| value.as_u64().expect("a run has an order and unknowns") as usize;
    let reference = |run: &Value| Reference {
        problem: run["problem"].as_str().expect("a run names its problem").to_owned(),
        order: count(&run["order"]),
        expected: Run { unknowns: count(&run["unknowns"]), quantities: run["quantities"].clone() },
    };
    runs.iter().map(reference).collect()
}

/// The entries of an array, or a lone number. Anything else is NaN, which matches nothing.
fn numbers(value: &Value) -> Vec<f64> {
    let entries = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    entries.iter().map(|entry| entry.as_f64().unwrap_or(f64::NAN)).collect()
}

impl Reference {
    /// Solves the problem. Its mesh is read from `meshes/` in the current folder.
    pub fn run(&self, device: &Device) -> gusset::Result<Run> {
        let (name, solve) = PROBLEMS.iter().find(|(name, _)| *name == self.problem).expect("each problem is listed");
        let file = if *name == "cook_neohooke" { "cook" } else { name };
        solve(&Mesh::read(device, format!("meshes/{file}.msh"))?, self.order)
    }

    /// A sentence for each way in which the run differs from the reference.
    pub fn misses(&self, run: &Run) -> Vec<String> {
        let mut misses = Vec::new();
        if run.unknowns != self.expected.unknowns {
            misses.push(format!("there are {} unknowns, not {}", run.unknowns, self.expected.unknowns));
        }
        for (name, value) in self.expected.quantities.as_object().into_iter().flatten() {
            let (found, expected) = (numbers(&run.quantities[name]), numbers(value));
            let allowed = TOLERANCE * expected.iter().fold(0.0, |largest, entry| entry.abs().max(largest));
            if found.len() != expected.len() || !found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= allowed) {
                misses.push(format!("{name} is {}, not {value} within {TOLERANCE:e}", run.quantities[name]));
            }
        }
        misses.iter().map(|miss| format!("{} at order {}: {miss}", self.problem, self.order)).collect()
    }
}
