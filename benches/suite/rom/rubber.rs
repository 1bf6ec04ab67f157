//! The rubber part under three loads.

use std::time::Instant;

use gusset::prelude::*;
use gusset::rom::{Parameters, Pod, Reduction, Snapshots};

use crate::Result;
use crate::analysis::rubber::{Rubber, TRACTION};
use crate::meshes::Arrays;
use crate::reference::within;
use crate::report::Report;
use crate::rig::Rig;
use crate::workloads::WORKLOADS;

const SNAPSHOTS: usize = 24;
const MODES: usize = 20;
const TESTS: usize = 10;

/// The full problem's tolerance when it is timed. The model is no more accurate.
const LOOSE: f64 = 1e-3;

pub fn run(rig: &Rig, shrink: f64, report: &Report) -> Result<()> {
    let workload = WORKLOADS.into_iter().find(|it| it.name == "part-rubber").ok_or("it has no mesh")?.shrunk(shrink);
    let space = workload.space(&Arrays::part_with_pin(workload.size)?.builder().build(&rig.device)?)?;
    let rubber = Rubber::new(space.clone());
    let (u, shares, load) =
        (space.coefficient("u"), ["a", "b", "c"].map(parameter), rubber.full_load(&rubber.linear()?)?);
    let traction = vector(Vec::from_iter(shares.iter().zip(TRACTION).map(|(&share, own)| load * own * share)));
    let residual = derivative(rubber.stored, u, space.test()) - inner(traction, space.test()) * ds().on("pin");
    let ranges = shares.into_iter().fold(Parameters::new(), |all, share| all.linear(share, 0.0, 1.0));

    let (start, mut snapshots) = (Instant::now(), Snapshots::new(&space));
    let mut reduction = Reduction::nonlinear(&space, residual, u, &rubber.bolts, &ranges)?;
    let samples = [ranges.low_discrepancy(SNAPSHOTS - 8)?, ranges.grid(2)?].concat();
    reduction.sweep(&samples, &mut snapshots)?;
    report.figure("sweep_s", start.elapsed().as_secs_f64());
    let basis = reduction.basis(&snapshots, &Pod::new().count(MODES))?;
    let model = reduction.project(&basis)?;
    report.figure("offline_s", start.elapsed().as_secs_f64());
    drop(reduction);

    // The full problem starts from the nearest snapshot, as the model does, and keeps its hierarchy.
    let mut problem = NonlinearProblem::new(&space, residual, u, &rubber.bolts)?;
    problem.solve(&mut snapshots.field(0)?, &ranges.inputs(&samples[1])?)?;
    let (mut full_ms, mut reduced_ms, mut error) = (0.0, 0.0, 0_f64);
    for sample in ranges.random(TESTS, 1)? {
        let distance = |at: &usize| samples[*at].iter().zip(&sample).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        let nearest =
            (0..SNAPSHOTS).min_by(|a, b| distance(a).total_cmp(&distance(b))).ok_or("there is no snapshot")?;
        let (inputs, mut exact) = (ranges.inputs(&sample)?, snapshots.field(nearest)?);
        rig.device.synchronize()?;
        let start = Instant::now();
        problem = problem.tolerance(LOOSE);
        problem.solve(&mut exact, &inputs)?;
        rig.device.synchronize()?;
        full_ms += 1e3 * start.elapsed().as_secs_f64() / TESTS as f64;
        problem = problem.tolerance(1e-6);
        problem.solve(&mut exact, &inputs)?;

        let (ms, field) =
            rig.timer.median(|| Ok(rig.device.synchronize()?), || Ok(model.field(&model.solve(&sample)?, 0)?))?;
        let mut miss = field.into_vector();
        miss.add_scaled(-1.0, exact.vector())?;
        error = error.max(Field::from_vector(&space, miss)?.max_magnitude()? / exact.max_magnitude()?);
        reduced_ms += ms / TESTS as f64;
    }
    within("the error", error, 0.0, 0.1)?;
    report.exact("modes", model.size());
    report.exact("cells", model.sampled_cells());
    report.figure("full_ms", full_ms);
    report.figure("reduced_ms", reduced_ms);
    report.figure("speedup", full_ms / reduced_ms);
    report.exact("error", format_args!("{error:.2e}"));
    Ok(())
}
