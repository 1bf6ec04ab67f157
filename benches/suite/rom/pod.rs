//! The decomposition alone, on snapshots that another program can be given too.

use std::path::Path;

use gusset::prelude::*;
use gusset::rom::{Parameters, Pod, Reduction, Snapshots};

use crate::Result;
use crate::reference::within;
use crate::report::{Report, Timer};
use crate::rig::Rig;
use crate::solve::SAMPLES;

const REFINEMENTS: usize = 3;
const SNAPSHOTS: usize = 200;
const MODES: usize = 50;

pub fn run(rig: &Rig, shrink: f64, file: Option<&Path>, report: &Report) -> Result<()> {
    let levels = REFINEMENTS.saturating_sub(shrink.log2().ceil() as usize);
    let mesh = Mesh::read(&rig.device, "meshes/thermalblock.msh")?.refined_by(levels)?;
    let space = Space::new(&mesh, Element::lagrange(1))?;
    let (v, mut ranges, mut conduction) = (space.test(), Parameters::new(), Form::zero());
    for block in (1..=9).map(|j| format!("block{j}")) {
        ranges = ranges.logarithmic(parameter(&block), 0.1, 1.0);
        conduction += parameter(&block) * inner(grad(space.trial()), grad(v)) * dx().on(block);
    }
    let mut snapshots = Snapshots::new(&space);
    Reduction::linear(&space, conduction, v * dx(), Dirichlet::zero("wall"), &ranges)?
        .sweep(&ranges.low_discrepancy(SNAPSHOTS)?, &mut snapshots)?;
    file.into_iter().try_for_each(|file| snapshots.write_npy(file))?;

    let timer = Timer { samples: rig.timer.samples.or(Some(SAMPLES)) };
    let (ms, basis) =
        timer.median(|| Ok(rig.device.synchronize()?), || Ok(Pod::new().count(MODES).basis(&snapshots)?))?;
    let mut squares = [0.0; MODES];
    for index in 0..SNAPSHOTS {
        let snapshot = gusset::Dense::from_columns(&[snapshots.field(index)?.vector()])?;
        let parts = basis.vectors().inner_products(&snapshot)?.to_vec::<f64>()?;
        squares.iter_mut().zip(parts).for_each(|(sum, part)| *sum += part * part);
    }
    let values = basis.singular_values();
    for (square, &value) in squares.iter().zip(values) {
        within("a mode's share of the snapshots", square.sqrt(), value, 1e-12 * values[0])?;
    }
    report.time("basis", ms, 8 * space.unknowns() * (SNAPSHOTS + MODES), rig.bandwidth);
    report.exact("unknowns", space.unknowns());
    report.exact("first_value", values[0]);
    report.exact("last_value", values[SNAPSHOTS - 1]);
    Ok(())
}
