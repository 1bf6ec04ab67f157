//! Eigenproblems.

use gusset::prelude::*;
use serde_json::json;

use super::{DEGREE, Run};

/// The lowest six frequencies of an elastic body.
pub fn frequencies(space: &Space, material: Isotropic, supports: &[Dirichlet]) -> gusset::Result<Vec<f64>> {
    let (u, v, dx) = (space.trial(), space.test(), dx().degree(DEGREE));
    let mut problem = EigenProblem::new(space, material.stiffness(u, v, dx), material.mass(u, v, dx), supports)?;
    Ok(problem.solve(6, &Inputs::new())?.frequencies())
}

/// NAFEMS FV32: a tapered membrane, clamped at its root, which vibrates in its plane.
pub fn fv32(mesh: &Mesh, order: usize) -> gusset::Result<Run> {
    let space = Space::new(mesh, Element::lagrange(order).vector(2))?;
    let steel = Isotropic::new(200e9, 0.3).plane_stress().density(8000.0);
    let quantities = json!({ "frequencies": frequencies(&space, steel, &[Dirichlet::zero("clamped")])? });
    Ok(Run { unknowns: space.unknowns(), quantities })
}

/// The Laplacian on an L-shaped domain.
pub fn lshape(mesh: &Mesh, order: usize) -> gusset::Result<Run> {
    let space = Space::new(mesh, Element::lagrange(order))?;
    let (u, v, dx) = (space.trial(), space.test(), dx().degree(DEGREE));
    let mut problem = EigenProblem::new(&space, inner(grad(u), grad(v)) * dx, u * v * dx, &[Dirichlet::zero("wall")])?;
    let quantities = json!({ "eigenvalues": problem.solve(6, &Inputs::new())?.values() });
    Ok(Run { unknowns: space.unknowns(), quantities })
}

/// Maxwell's equations in a metal box. The shift passes over the gradients, whose value is zero.
pub fn cavity(mesh: &Mesh, order: usize) -> gusset::Result<Run> {
    let space = Space::new(mesh, Element::nedelec(order))?;
    let (e, v, dx) = (space.trial(), space.test(), dx().degree(DEGREE));
    let problem = EigenProblem::new(&space, inner(curl(e), curl(v)) * dx, inner(e, v) * dx, &[Dirichlet::zero("pec")])?;
    let quantities = json!({ "eigenvalues": problem.above(15.0).solve(8, &Inputs::new())?.values() });
    Ok(Run { unknowns: space.unknowns(), quantities })
}
