//! The group `analysis`: one figure on each workload, so that `--only` runs it alone.

mod modes;
pub mod rubber;
mod transient;

use crate::Result;
use crate::report::Report;
use crate::rig::Rig;
use crate::workloads::Workload;

pub const WORKLOADS: &[&str] = &["part-heat", "part-rubber", "part-solid"];

/// Measures a figure, checks it, and prints it under `analysis.WORKLOAD`.
type Figure = fn(&Rig, Workload, &Report) -> Result<()>;

const FIGURES: &[(&str, Figure)] =
    &[("part-solid", modes::figure), ("part-rubber", rubber::newton_step), ("part-heat", transient::time_step)];

pub fn run(rig: &Rig, workload: Workload, report: &Report) -> Result<()> {
    let (_, figure) = FIGURES.iter().find(|(name, _)| *name == workload.name).ok_or("the workload has no figure")?;
    rig.describe(report);
    figure(rig, workload, report)
}
