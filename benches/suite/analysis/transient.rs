//! A step of backward Euler on the part.

use std::time::Instant;

use gusset::prelude::*;
use gusset::solver::Stage;
use rayon::prelude::*;

use crate::Result;
use crate::meshes::Arrays;
use crate::report::{Report, median};
use crate::rig::Rig;
use crate::solve::SAMPLES;
use crate::workloads::Workload;

const STEPS: usize = 50;

/// The largest relative residual that passes. It is twice the solver's, since the check has its own rounding error.
const RESIDUAL: f64 = 2e-8;

/// The relative error allowed in the balance of heat.
const BALANCE: f64 = 1e-6;

/// One run from a new space. Times are in milliseconds.
struct Run {
    problem: TransientProblem,
    /// The solution before the last step.
    before: Field,
    /// The heat that has come in through the supports.
    inflow: f64,
    steps: Vec<f64>,
    iterations: Vec<usize>,
    /// In the solver's iterations, over all steps.
    iterating: f64,
    preparation: f64,
}

fn run(mesh: &Mesh, workload: Workload, supports: &[&str]) -> Result<Run> {
    let since = |start: Instant| mesh.device().synchronize().map(|()| 1e3 * start.elapsed().as_secs_f64());
    let (start, space) = (Instant::now(), workload.space(mesh)?);
    let (capacity, held) = (space.trial() * space.test() * dx(), [Dirichlet::zero(supports.to_vec())]);
    let problem =
        TransientProblem::first_order(&space, capacity, workload.form(&space).0, workload.load(&space), &held)?;
    let (problem, preparation, before) = (problem.scheme(Scheme::BACKWARD_EULER), since(start)?, Field::zeros(&space)?);
    let mut run = Run { problem, before, inflow: 0.0, steps: vec![], iterations: vec![], iterating: 0.0, preparation };
    for _ in 0..STEPS {
        run.before = run.problem.solution().try_clone()?;
        mesh.device().synchronize()?;
        let start = Instant::now();
        run.problem.step(1.0, &Inputs::new())?;
        run.steps.push(since(start)?);
        let solve = run.problem.report().linear().ok_or("the step has no solve")?;
        run.iterations.push(solve.iterations());
        run.iterating += 1e3 * solve.seconds(Stage::Iteration);
        run.inflow += run.problem.reaction(supports.to_vec())?[0];
    }
    Ok(run)
}

/// A field's values at the arrays' points, which are its nodes in another order.
fn at_points(arrays: &Arrays, fields: [&Field; 2]) -> Result<[Vec<f64>; 2]> {
    let order = |points: &[[f64; 3]]| {
        let mut keys = Vec::from_iter(points.iter().map(|point| point.map(|x| (x + 0.0).to_bits())).zip(0usize..));
        keys.par_sort_unstable();
        keys
    };
    let (given, nodes) = (order(&arrays.points), order(fields[0].positions()?.as_chunks().0));
    if given.len() != nodes.len() || given.iter().zip(&nodes).any(|(a, b)| a.0 != b.0) {
        return Err("the nodes are not the arrays' points".into());
    }
    let mut ordered = [vec![0.0; given.len()], vec![0.0; given.len()]];
    for (ordered, field) in ordered.iter_mut().zip(fields) {
        let values = field.values()?;
        given.iter().zip(&nodes).for_each(|(point, node)| ordered[point.1] = values[node.1]);
    }
    Ok(ordered)
}

/// Holds the last step, and the heat of all steps, against a plain loop over the cells. Gives the relative residual.
fn check(arrays: &Arrays, run: &Run) -> Result<f64> {
    let [old, new] = at_points(arrays, [&run.before, run.problem.solution()])?;
    // For each node, the residual at the new solution and at the old one, and its share of the volume.
    let add_cells = |cells: &[u32]| {
        let mut sums = vec![[0.0; 3]; new.len()];
        for cell in cells.as_chunks::<4>().0 {
            let [a, b, c] = [1, 2, 3].map(|k| arrays.point(cell[k]) - arrays.point(cell[0]));
            let (normals, determinant) = ([b.cross(&c), c.cross(&a), a.cross(&b)], a.dot(&b.cross(&c)));
            let slopes =
                [-normals[0] - normals[1] - normals[2], normals[0], normals[1], normals[2]].map(|it| it / determinant);
            let (volume, nodes) = (determinant.abs() / 6.0, cell.map(|node| node as usize));
            let gradient =
                |u: &[f64]| (1..4).map(|k| slopes[k] * (u[nodes[k]] - u[nodes[0]])).sum::<nalgebra::Vector3<f64>>();
            let (gradients, rise) = ([gradient(&new), gradient(&old)], nodes.map(|node| new[node] - old[node]));
            for k in 0..4 {
                let stored = (rise[k] + rise.iter().sum::<f64>()) / 20.0;
                let terms = [stored + slopes[k].dot(&gradients[0]) - 0.25, slopes[k].dot(&gradients[1]) - 0.25, 0.25];
                sums[nodes[k]].iter_mut().zip(terms).for_each(|(sum, term)| *sum += volume * term);
            }
        }
        sums
    };
    let shares: Vec<_> = arrays.cells.par_chunks(4 * arrays.cell_count().div_ceil(4)).map(add_cells).collect();
    let total = |node: usize, k: usize| shares.iter().map(|sums| sums[node][k]).sum::<f64>();

    let mut is_free = vec![true; new.len()];
    arrays.groups.iter().flat_map(|(_, facets)| facets).for_each(|&node| is_free[node as usize] = false);
    if (0..new.len()).any(|node| !is_free[node] && new[node] != 0.0) {
        return Err("a support is not at zero".into());
    }
    let norm = |k| (0..new.len()).filter(|&node| is_free[node]).map(|node| total(node, k).powi(2)).sum::<f64>().sqrt();
    let (residual, stored) = (norm(0) / norm(1), (0..new.len()).map(|node| total(node, 2) * new[node]).sum::<f64>());
    let supplied = STEPS as f64 * arrays.volume() + run.inflow;
    if !(residual <= RESIDUAL && (stored - supplied).abs() <= BALANCE * supplied) {
        return Err(format!("the residual is {residual:e}, and {stored:e} of the heat {supplied:e} is stored").into());
    }
    Ok(residual)
}

pub fn time_step(rig: &Rig, workload: Workload, report: &Report) -> Result<()> {
    let arrays = workload.arrays()?;
    let (mesh, supports) =
        (arrays.builder().build(&rig.device)?, Vec::from_iter(arrays.groups.iter().map(|group| group.0)));
    let (mut last, mut times) = (run(&mesh, workload, &supports)?, Vec::new());
    for _ in 0..rig.timer.samples.unwrap_or(SAMPLES) {
        drop(last);
        last = run(&mesh, workload, &supports)?;
        let mean = |steps: &[f64]| steps.iter().sum::<f64>() / steps.len() as f64;
        times.push([
            mean(&last.steps),
            last.steps[0],
            mean(&last.steps[1..]),
            last.iterating / STEPS as f64,
            last.preparation,
        ]);
    }
    let residual = check(&arrays, &last)?;

    let space = last.before.space();
    let entries = assemble_matrix(space, workload.form(space).0, &Inputs::new())?.stored_entries();
    let (iterations, unknowns) = (last.iterations.iter().sum::<usize>(), space.unknowns());
    let bytes = (iterations + STEPS) * 8 * ((entries + unknowns) / 2 + 2 * unknowns) / STEPS;
    let time = |k: usize| median(times.iter().map(|times| times[k]));
    report.note(format_args!(
        "{}; iterations {:?}",
        last.problem.report().to_string().replace('\n', "; "),
        last.iterations
    ));
    report.time("time_step", time(0), bytes, rig.bandwidth);
    for (k, key) in (1..).zip(["first_step_ms", "later_step_ms", "step_iteration_ms", "preparation_ms"]) {
        report.figure(key, time(k));
    }
    report.figure("iterations_per_step", iterations as f64 / STEPS as f64);
    report.exact("residual", format_args!("{residual:.2e}"));
    Ok(())
}
