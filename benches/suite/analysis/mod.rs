//! The group `analysis`: one figure on each workload, so that `--only` runs it alone.

mod modes;
pub mod rubber;
mod transient;

use crate::Result;
use crate::report::Report;
use crate::rig::Rig;
use crate::workloads::Workload;

pub const WORKLOADS: &[&str] = &["part-heat", "part-rubber", "part-solid"];

pub fn run(rig: &Rig, workload: Workload, report: &Report) -> Result<()> {
    rig.describe(report);
    match workload.name {
        "part-heat" => transient::time_step(rig, workload, report),
        "part-rubber" => rubber::newton_step(rig, workload, report),
        "part-solid" => modes::figure(rig, workload, report),
        name => Err(format!("the group `analysis` has no figure for {name}").into()),
    }
}
