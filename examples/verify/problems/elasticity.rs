//! Static linear elasticity.

use gusset::prelude::*;
use serde_json::json;

use super::spectra::frequencies;
use super::{DEGREE, RESIDUAL, Run};

/// Solves for the displacement under a traction on one group.
fn solve(
    mesh: &Mesh,
    order: usize,
    material: Isotropic,
    (loaded, traction): (&str, Expr),
    supports: &[Dirichlet],
) -> gusset::Result<(LinearProblem, Field)> {
    let space = Space::new(mesh, Element::lagrange(order).vector(mesh.dimension()))?;
    let (u, v) = (space.trial(), space.test());
    let stiffness = material.stiffness(u, v, dx().degree(DEGREE));
    let load = material.load(traction, v, ds().on(loaded).degree(DEGREE));
    let mut problem = LinearProblem::new(&space, stiffness, load, supports)?.tolerance(RESIDUAL);
    let displacement = problem.solve(&Inputs::new())?;
    Ok((problem, displacement))
}

/// σ_yy, projected onto continuous quadratic elements.
fn sigma_yy(material: Isotropic, displacement: &Field) -> gusset::Result<Field> {
    let u = displacement.space().coefficient("u");
    let space = Space::new(displacement.space().mesh(), Element::lagrange(2))?;
    project_with_degree(&space, material.stress(u).at((1, 1)), DEGREE, &Inputs::new().field(u, displacement))
}

/// NAFEMS LE1: an elliptic membrane, pulled outward on its rim.
pub fn le1(mesh: &Mesh, order: usize) -> gusset::Result<Run> {
    let steel = Isotropic::new(210e3, 0.3).plane_stress().thickness(0.1);
    let supports = [Dirichlet::zero("AB").component(0), Dirichlet::zero("CD").component(1)];
    let (problem, u) = solve(mesh, order, steel, ("outer", 10.0 * normal()), &supports)?;
    let (a, d) = ([0.0, 1.0], [2.0, 0.0]);
    let quantities = json!({
        "compliance": problem.work()?,
        "ux_D": u.at(&d)?[0],
        "uy_A": u.at(&a)?[1],
        "reaction_x_AB": problem.reaction("AB")?[0],
        "reaction_y_CD": problem.reaction("CD")?[1],
        "syy_D": sigma_yy(steel, &u)?.at(&d)?[0],
    });
    Ok(Run { unknowns: u.space().unknowns(), quantities })
}

/// NAFEMS LE10: a thick elliptic plate under pressure, which rests on a line.
pub fn le10(mesh: &Mesh, order: usize) -> gusset::Result<Run> {
    let steel = Isotropic::new(210e3, 0.3);
    let supports = [("AB", 0), ("CD", 1), ("outer", 0), ("outer", 1), ("midline", 2)]
        .map(|(group, component)| Dirichlet::zero(group).component(component));
    let (problem, u) = solve(mesh, order, steel, ("upper", vector((0.0, 0.0, -1.0))), &supports)?;
    let d = [2.0, 0.0, 0.3];
    let quantities = json!({
        "compliance": problem.work()?,
        "ux_D": u.at(&d)?[0],
        "uz_D": u.at(&d)?[2],
        "reaction_z_midline": problem.reaction("midline")?[2],
        "syy_D": sigma_yy(steel, &u)?.at(&d)?[0],
    });
    Ok(Run { unknowns: u.space().unknowns(), quantities })
}

/// Cook's membrane: a tapered panel, sheared at its tip.
pub fn cook(mesh: &Mesh, order: usize) -> gusset::Result<Run> {
    let material = Isotropic::new(1.0, 1.0 / 3.0).plane_stress();
    let shear = ("tip", vector((0.0, 1.0 / 16.0)));
    let (problem, u) = solve(mesh, order, material, shear, &[Dirichlet::zero("clamped")])?;
    let quantities = json!({
        "compliance": problem.work()?,
        "uy_mid": u.at(&[48.0, 52.0])?[1],
        "u_corner": u.at(&[48.0, 60.0])?,
    });
    Ok(Run { unknowns: u.space().unknowns(), quantities })
}

/// A steel bracket, held by two bolts and loaded at its pin.
pub fn bracket(mesh: &Mesh, order: usize) -> gusset::Result<Run> {
    let bolts = [Dirichlet::zero("bolt1"), Dirichlet::zero("bolt2")];
    let pull = ("pin", vector((-2.0, 0.5, 1.0)));
    let steel = Isotropic::new(210e3, 0.3).density(7.85e-9);
    let (problem, u) = solve(mesh, order, steel, pull, &bolts)?;
    let quantities = json!({
        "volume": assemble_scalar(mesh, 1.0 * dx().degree(DEGREE), &Inputs::new())?,
        "pin_area": assemble_scalar(mesh, 1.0 * ds().on("pin").degree(DEGREE), &Inputs::new())?,
        "compliance": problem.work()?,
        "max_displacement": u.max_magnitude()?,
        "u_corner": u.at(&[0.0, 0.0, 70.0])?,
        "reaction_bolt1": problem.reaction("bolt1")?,
        "reaction_bolt2": problem.reaction("bolt2")?,
        "frequencies": frequencies(u.space(), steel, &bolts)?,
    });
    Ok(Run { unknowns: u.space().unknowns(), quantities })
}
