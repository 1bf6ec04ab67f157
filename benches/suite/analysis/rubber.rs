//! Newton's method on the rubber part, along the path from rest to the full load.

use gusset::NewtonReport;
use gusset::prelude::*;
use gusset::solver::Stage;
use nalgebra::{Matrix3, Vector3};
use rayon::prelude::*;

use crate::Result;
use crate::meshes::Arrays;
use crate::reference::{inverse, quadratic_rule, within};
use crate::report::{Report, Timer};
use crate::rig::Rig;
use crate::solve::SAMPLES;
use crate::workloads::{Physics, Workload, neo_hookean};

/// The traction on the pin, for each unit of the load.
pub const TRACTION: [f64; 3] = [-2.0, 0.5, 1.0];

/// The largest displacement under the full load, and how closely that load is searched for.
const REACH: (f64, f64) = (30.0, 0.01);

/// The largest residual that passes, relative to the load.
const RESIDUAL: f64 = 1e-7;

pub struct Rubber {
    space: Space,
    load: Expr,
    /// The energy of the strains, and that less the load's work.
    pub stored: Form,
    energy: Form,
    pub bolts: [Dirichlet; 2],
}

impl Rubber {
    pub fn new(space: Space) -> Self {
        let (u, load) = (space.coefficient("u"), parameter("load"));
        let stored = neo_hookean(u) * dx().degree(2);
        let energy = stored - load * inner(vector(TRACTION.to_vec()), u) * ds().on("pin");
        Self { space, load, stored, energy, bolts: ["bolt1", "bolt2"].map(Dirichlet::zero) }
    }

    /// A new problem, so that its first iteration builds the hierarchy, and its path from rest.
    fn follow(&self, load: f64) -> Result<(Field, NewtonReport)> {
        let mut problem =
            NonlinearProblem::from_energy(&self.space, self.energy, self.space.coefficient("u"), &self.bolts)?;
        let mut field = Field::zeros(&self.space)?;
        problem.solve_steps(&mut field, &Inputs::new(), LoadSteps::new(self.load, 0.0, load), |_| Ok(()))?;
        Ok((field, problem.report().clone()))
    }

    /// The answer of linear elasticity to a unit load.
    pub fn linear(&self) -> Result<Field> {
        let (u, v, rest) = (self.space.coefficient("u"), self.space.test(), Field::zeros(&self.space)?);
        let residual = derivative(self.energy, u, v);
        let mut problem =
            LinearProblem::new(&self.space, derivative(residual, u, self.space.trial()), -residual, &self.bolts)?;
        Ok(problem.solve(&Inputs::new().field(u, &rest).scalar(self.load, 1.0))?)
    }

    /// The full load, by the secant method from that of the linear answer.
    pub fn full_load(&self, linear: &Field) -> Result<f64> {
        let (mut last, mut load) = ((0.0, 0.0), REACH.0 / linear.max_magnitude()?);
        for _ in 0..10 {
            let reach = self.follow(load)?.0.max_magnitude()?;
            if (reach - REACH.0).abs() <= REACH.1 {
                return Ok(load);
            }
            (last, load) = ((load, reach), load + (REACH.0 - reach) * (load - last.0) / (reach - last.1));
        }
        Err(format!("no load was found under which the part moves by {}", REACH.0).into())
    }
}

pub fn newton_step(rig: &Rig, workload: Workload, report: &Report) -> Result<()> {
    let arrays = Arrays::part_with_pin(workload.size)?;
    let rubber = Rubber::new(workload.space(&arrays.builder().build(&rig.device)?)?);
    let linear = rubber.linear()?;
    let load = rubber.full_load(&linear)?;
    let timer = Timer { samples: rig.timer.samples.or(Some(SAMPLES)) };
    let (ms, (field, path)) = timer.median(|| Ok(rig.device.synchronize()?), || rubber.follow(load))?;
    let residual = imbalance(&arrays.quadratic(), &field, load)?;
    within("the relative residual", residual, 0.0, RESIDUAL)?;

    // Each Newton iteration writes the tangent, and each linear one reads a triangle of it and two vectors.
    let (unknowns, iterations) = (rubber.space.unknowns(), path.iterations());
    let entries =
        assemble_matrix(&rubber.space, inner(rubber.space.trial(), rubber.space.test()) * dx(), &Inputs::new())?
            .stored_entries();
    let bytes = 8 * (entries + path.linear_iterations() * ((entries + unknowns) / 2 + 2 * unknowns) / iterations);
    report.note(path.to_string().replace('\n', "; "));
    report.time("newton_step", ms / iterations as f64, bytes, rig.bandwidth);
    for stage in [Stage::Assembly, Stage::Setup, Stage::Iteration] {
        report.figure(&format!("{stage}_ms"), 1e3 * path.seconds(stage) / iterations as f64);
    }
    report.figure("path_ms", ms);
    report.exact("newton_iterations", iterations);
    report.exact("linear_iterations", path.linear_iterations());
    report.exact("residual", format_args!("{residual:.2e}"));
    report.figure("load", load);
    report.figure("max_displacement", field.max_magnitude()?);
    let mut gap = field.vector().try_clone()?;
    gap.add_scaled(-load, linear.vector())?;
    report.figure("linear_error", gap.norm()? / field.vector().norm()?);
    Ok(())
}

/// The field's value at each of the points, which are its nodes in another order.
fn at_points(field: &Field, points: &[[f64; 3]]) -> Result<Vec<Vector3<f64>>> {
    let sorted = |points: &[[f64; 3]]| {
        let key = |&node: &usize| Vector3::from(points[node]).dot(&Vector3::new(1.0, 2f64.sqrt(), 3f64.ln()));
        let mut order = Vec::from_iter(0..points.len());
        order.par_sort_by(|a, b| key(a).total_cmp(&key(b)));
        order
    };
    let (positions, values, mut found) = (field.positions()?, field.values()?, vec![Vector3::zeros(); points.len()]);
    let positions = positions.as_chunks().0;
    for (own, node) in sorted(points).into_iter().zip(sorted(positions)) {
        let distance = (Vector3::from(points[own]) - Vector3::from(positions[node])).norm();
        within("the distance to a node", distance, 0.0, 1e-10)?;
        found[own] = Vector3::from_column_slice(&values[3 * node..][..3]);
    }
    Ok(found)
}

/// The norm of the forces at the free nodes over that of the load, by a loop on the host with P = μ F + (λ ln J − μ) F⁻ᵀ.
fn imbalance(mesh: &Arrays, field: &Field, load: f64) -> Result<f64> {
    let (moves, rule, (lambda, mu)) = (at_points(field, &mesh.points)?, quadratic_rule(), Physics::Rubber.lame());
    let facets = |name| mesh.groups.iter().filter(move |group| group.0 == name).flat_map(|group| group.1.chunks(12));
    let mut forces = vec![Vector3::zeros(); moves.len()];
    // A quadratic triangle's load lies on its mid-edge nodes, which are the corners of its last quarter.
    for quarters in facets("pin") {
        let [a, b, c] = [9, 10, 11].map(|k| mesh.point(quarters[k]));
        let third = 2.0 * (b - a).cross(&(c - a)).norm() / 3.0;
        quarters[9..].iter().for_each(|&node| forces[node as usize] -= third * load * Vector3::from(TRACTION));
    }
    let norm = |forces: &[Vector3<f64>]| forces.iter().map(Vector3::norm_squared).sum::<f64>().sqrt();
    let applied = norm(&forces);
    for (cell, (weight, gradients)) in mesh.cells.chunks(10).flat_map(|cell| rule.iter().map(move |it| (cell, it))) {
        let slope = |of: &dyn Fn(u32) -> Vector3<f64>| -> Matrix3<f64> {
            cell.iter().zip(gradients).map(|(&node, gradient)| (of(node) - of(cell[0])) * gradient.transpose()).sum()
        };
        let jacobian = slope(&|node| mesh.point(node));
        let f = Matrix3::identity() + slope(&|node| moves[node as usize]) * inverse(jacobian);
        let stress = mu * f + (lambda * f.determinant().ln() - mu) * inverse(f).transpose();
        let pull = weight * jacobian.determinant().abs() * stress * inverse(jacobian).transpose();
        cell.iter().zip(gradients).for_each(|(&node, gradient)| forces[node as usize] += pull * gradient);
    }
    for &node in facets("bolt1").chain(facets("bolt2")).flatten() {
        within("the displacement of a bolt", moves[node as usize].norm(), 0.0, 0.0)?;
        forces[node as usize] = Vector3::zeros();
    }
    Ok(norm(&forces) / applied)
}
