//! Heat conduction.

use std::f64::consts::PI;

use gusset::prelude::*;
use serde_json::json;

use super::{DEGREE, RESIDUAL, Run};

/// NAFEMS T4: a plate with one hot edge, cooled by convection on two others.
pub fn t4(mesh: &Mesh, order: usize) -> gusset::Result<Run> {
    let space = Space::new(mesh, Element::lagrange(order))?;
    let (t, v) = (space.trial(), space.test());
    let (plate, cooled) = (dx().degree(DEGREE), ds().on("convection").degree(DEGREE));
    let steel = Conductor::new(52.0);
    let conduction = steel.conduction(t, v, plate) + steel.convection(750.0, t, v, cooled);
    let hot = [Dirichlet::new("hot", 100.0)];
    let mut problem = LinearProblem::new(&space, conduction, Form::zero(), &hot)?.tolerance(RESIDUAL);
    let temperature = problem.solve(&Inputs::new())?;

    let t = space.coefficient("t");
    let inputs = Inputs::new().field(t, &temperature);
    let quantities = json!({
        "T_E": temperature.at(&[0.6, 0.2])?[0],
        "heat_in_hot": problem.reaction("hot")?[0],
        "heat_out_convection": assemble_scalar(mesh, 750.0 * t * cooled, &inputs)?,
        "T_mean": assemble_scalar(mesh, t * plate, &inputs)? / mesh.measure()?,
    });
    Ok(Run { unknowns: space.unknowns(), quantities })
}

/// NAFEMS T3: a bar with one cold end, and a sine in time at the other. It serves the line and the tetrahedra alike.
pub fn t3(mesh: &Mesh, order: usize) -> gusset::Result<Run> {
    let space = Space::new(mesh, Element::lagrange(order))?;
    let (t, v, bar) = (space.trial(), space.test(), dx().degree(DEGREE));
    let steel = Conductor::new(35.0).capacity(7200.0 * 440.5);
    let ends = [Dirichlet::zero("cold"), Dirichlet::new("driven", 100.0 * sin(PI * time() / 40.0))];
    let temperature = |scheme| {
        let (storage, conduction) = (steel.storage(t, v, bar), steel.conduction(t, v, bar));
        let problem = TransientProblem::first_order(&space, storage, conduction, Form::zero(), &ends)?;
        let mut problem = problem.scheme(scheme).tolerance(RESIDUAL);
        problem.run_to(32.0, 0.25, &Inputs::new(), |_| Ok(()))?;
        problem.solution().at(&[0.08, 0.0, 0.0]).map(|value| value[0])
    };
    let quantities = json!({
        "T_crank_nicolson": temperature(Scheme::CRANK_NICOLSON)?,
        "T_backward_euler": temperature(Scheme::BACKWARD_EULER)?,
    });
    Ok(Run { unknowns: space.unknowns(), quantities })
}
