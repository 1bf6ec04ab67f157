//! Incompressible flow.

use gusset::prelude::*;
use serde_json::json;

use super::{DEGREE, RESIDUAL, Run};

/// DFG 2D-1: steady flow round a cylinder in a channel, at a Reynolds number of 20.
pub fn dfg(mesh: &Mesh, order: usize) -> gusset::Result<Run> {
    let space = Space::new(mesh, Element::mixed([Element::lagrange(order).vector(2), Element::lagrange(order - 1)]))?;
    let (w, y, fluid) = (space.coefficient("w"), position().at(1), Fluid::new(0.001).density(1.0).laplacian());
    let residual = fluid.navier_stokes(w.split(), space.test().split(), dx().degree(DEGREE));
    let inflow = Dirichlet::new("inlet", vector((1.2 * y * (0.41 - y) / (0.41 * 0.41), 0.0)));
    let constraints = [inflow, Dirichlet::zero("walls"), Dirichlet::zero("cylinder")].map(|velocity| velocity.part(0));
    let mut problem = NonlinearProblem::new(&space, residual, w, &constraints)?.tolerance(RESIDUAL);
    let mut flow = Field::zeros(&space)?;
    problem.solve(&mut flow, &Inputs::new())?;

    let ([u, p], reaction, pressure) = (w.split(), problem.reaction("cylinder")?, flow.part(1)?);
    let (traction, surface) = (0.001 * grad(u) * normal() - p * normal(), ds().on("cylinder").degree(DEGREE));
    let force = |axis: usize| assemble_scalar(mesh, traction.at(axis) * surface, &Inputs::new().field(w, &flow));
    let quantities = json!({
        "drag": -500.0 * reaction[0],
        "lift": -500.0 * reaction[1],
        "pressure_drop": pressure.at(&[0.15, 0.2])?[0] - pressure.at(&[0.25, 0.2])?[0],
        "drag_surface": -500.0 * force(0)?,
        "lift_surface": -500.0 * force(1)?,
    });
    Ok(Run { unknowns: space.unknowns(), quantities })
}
