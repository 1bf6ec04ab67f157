//! Elasticity under finite strain.

use gusset::prelude::*;
use serde_json::json;

use super::{DEGREE, RESIDUAL, Run};

/// Cook's membrane of a compressible neo-Hookean material, which bends by a third of its length.
pub fn cook_neohooke(mesh: &Mesh, order: usize) -> gusset::Result<Run> {
    let space = Space::new(mesh, Element::lagrange(order).vector(2))?;
    let (u, mu) = (space.coefficient("u"), 0.4225);
    let rubber = Hyperelastic::decoupled_neo_hookean(mu, 2.0 * mu * (1.0 + 0.3) / (3.0 * (1.0 - 0.6))).plane_strain();
    let stored = rubber.energy(u, dx().degree(DEGREE));
    let work = rubber.load(vector((0.0, 1.0 / 16.0)), u, ds().on("tip").degree(DEGREE));
    let problem = NonlinearProblem::from_energy(&space, stored - work, u, &[Dirichlet::zero("clamped")])?;
    let mut displacement = Field::zeros(&space)?;
    problem.tolerance(RESIDUAL).solve(&mut displacement, &Inputs::new())?;
    let quantities = json!({
        "stored_energy": assemble_scalar(mesh, stored, &Inputs::new().field(u, &displacement))?,
        "uy_mid": displacement.at(&[48.0, 52.0])?[1],
        "u_corner": displacement.at(&[48.0, 60.0])?,
    });
    Ok(Run { unknowns: space.unknowns(), quantities })
}
