//! The group `rom`: reduced models of a thermal block and of the rubber part, and a decomposition alone.

mod block;
mod pod;
mod rubber;

use crate::report::Report;
use crate::rig::Rig;
use crate::{Options, Result};

pub const WORKLOADS: &[&str] = &["block", "rubber", "pod"];

pub fn run(rig: &Rig, name: &str, options: &Options, report: &Report) -> Result<()> {
    rig.describe(report);
    match name {
        "block" => block::run(rig, options.shrink, report),
        "rubber" => rubber::run(rig, options.shrink, report),
        _ => pod::run(rig, options.shrink, options.snapshots.as_deref(), report),
    }
}
