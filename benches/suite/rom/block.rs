//! The cube with a conductivity for each octant.

use std::time::Instant;

use gusset::prelude::*;
use gusset::rom::{Parameters, Pod, Reduction, Snapshots};

use crate::Result;
use crate::meshes::Arrays;
use crate::reference::within;
use crate::report::{Report, Timer};
use crate::rig::Rig;
use crate::workloads::OFFSET;

const SIDE: f64 = 128.0;
const SNAPSHOTS: usize = 200;
const MODES: usize = 130;
const TESTS: usize = 20;
const BATCH: f64 = 1e6;

pub fn run(rig: &Rig, shrink: f64, report: &Report) -> Result<()> {
    let (device, wait) = (&rig.device, || Ok(rig.device.synchronize()?));
    let arrays = Arrays::tetrahedra(2 * (SIDE / 2.0 / shrink).ceil() as usize, OFFSET).fixed_in(&[(0, 0.0)]);
    let (mut mesh, names) = (arrays.builder().build(device)?, Vec::from_iter((0..8).map(|at| format!("octant {at}"))));
    for (at, name) in names.iter().enumerate() {
        mesh = mesh.with_cell_group(name, |x| (0..3).all(|axis| (x[axis] > 0.5) == (at >> axis & 1 == 1)))?;
    }
    let space = Space::new(&mesh, Element::lagrange(1))?;
    let (v, ranges) =
        (space.test(), names.iter().fold(Parameters::new(), |all, name| all.linear(parameter(name), 0.1, 1.0)));
    let conduction =
        |u, v| names.iter().map(|name| parameter(name) * inner(grad(u), grad(v)) * dx().on(name)).sum::<Form>();

    let offline = |count: usize| -> Result<_> {
        let (start, mut snapshots) = (Instant::now(), Snapshots::new(&space));
        let lap = || wait().map(|()| start.elapsed().as_secs_f64());
        let reduction =
            Reduction::linear(&space, conduction(space.trial(), v), v * dx(), Dirichlet::zero("fixed"), &ranges)?;
        let mut reduction = reduction.output("mean", v * dx());
        reduction.sweep(&ranges.low_discrepancy(count)?, &mut snapshots)?;
        let (swept, basis) = (lap()?, reduction.basis(&snapshots, &Pod::new().count(MODES))?);
        let (decomposed, model) = (lap()?, reduction.project(&basis)?);
        Ok((model, [swept, decomposed, lap()?]))
    };
    // The first run loads the kernels.
    offline(3)?;
    let (model, [swept, decomposed, projected]) = offline(SNAPSHOTS)?;

    let (tests, e, mut error) = (ranges.random(TESTS, 1)?, space.coefficient("e"), 0_f64);
    let mut full = LinearProblem::new(&space, conduction(space.trial(), v), v * dx(), Dirichlet::zero("fixed"))?;
    for sample in &tests {
        let (inputs, answer) = (ranges.inputs(sample)?, model.solve(sample)?);
        let (exact, mut miss) = (full.solve(&inputs)?, model.field(&answer, 0)?.into_vector());
        miss.add_scaled(-1.0, exact.vector())?;
        let energy = |field: &Field| assemble_scalar(&mesh, conduction(e, e), &inputs.clone().field(e, field));
        let (missed, whole) = (energy(&Field::from_vector(&space, miss)?)?, energy(&exact)?);
        // The output is the load's work, so Galerkin's method misses it by the error's energy.
        within("the mean", answer.output("mean")?[0] + missed, whole, 1e-6 * whole)?;
        error = error.max((missed / whole).sqrt());
    }
    report.figure("offline_s", projected);
    // Each solve writes the matrix and reads half of it, with two vectors, at least once.
    let entries = assemble_matrix(&space, space.trial() * v * dx(), &Inputs::new())?.stored_entries();
    report.figure("offline_floor_s", (8 * SNAPSHOTS * (3 * entries / 2 + 4 * space.unknowns())) as f64 / rig.bandwidth);
    for (name, seconds) in [("sweep_s", swept), ("pod_s", decomposed - swept), ("projection_s", projected - decomposed)]
    {
        report.figure(name, seconds);
    }
    report.exact("modes", model.size());
    report.exact("error", format_args!("{error:.2e}"));

    let one_by_one = || tests.iter().try_fold(0.0, |sum, sample| Ok(sum + model.solve(sample)?.output("mean")?[0]));
    report.figure("online_us", 1e3 * rig.timer.median(|| Ok(()), one_by_one)?.0 / TESTS as f64);
    let samples = ranges.random(((BATCH / shrink.powi(3)) as usize).max(TESTS), 2)?;
    let timer = Timer { samples: rig.timer.samples.or(Some(3)) };
    let (ms, batch) = timer.median(wait, || Ok(model.solve_many(device, &samples)?))?;
    for (sample, &mean) in samples.iter().zip(batch.output("mean")?).step_by(samples.len() / TESTS) {
        within("a batch's mean", mean, model.solve(sample)?.output("mean")?[0], 1e-11 * mean.abs())?;
    }
    report.figure("batch_per_s", 1e3 * samples.len() as f64 / ms);
    Ok(())
}
