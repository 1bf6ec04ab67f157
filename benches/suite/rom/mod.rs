//! The group `rom`: reduced models of a thermal block and of the rubber part.

mod block;
mod rubber;

use crate::Result;
use crate::report::Report;
use crate::rig::Rig;

pub const WORKLOADS: &[&str] = &["block", "rubber"];

pub fn run(rig: &Rig, name: &str, shrink: f64, report: &Report) -> Result<()> {
    rig.describe(report);
    if name == "block" { block::run(rig, shrink, report) } else { rubber::run(rig, shrink, report) }
}
