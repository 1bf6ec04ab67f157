//! The resonances of a metal box of 1 × 0.8 × 0.6 metres.
//!
//! ```text
//! cargo run --release --example cavity
//! cargo run --release --example cavity -- --order 1 --refine 1
//! ```

use std::error::Error;
use std::io::Write;
use std::path::PathBuf;

use clap::Parser;
use gusset::prelude::*;

/// The speed of light, in metres a microsecond, so that frequencies are in megahertz.
const LIGHT: f64 = 299.792458;

/// Finds the lowest resonances of a metal box, and writes their electric fields.
#[derive(Parser)]
#[command(name = "cavity")]
pub struct Options {
    /// The number of resonances
    #[arg(long, value_name = "N", default_value_t = 8)]
    count: usize,
    /// The order of the Nedelec elements, 1 or 2
    #[arg(long, value_name = "P", default_value_t = 2)]
    order: usize,
    /// Cuts each cell into eight, this many times
    #[arg(long, value_name = "N", default_value_t = 0)]
    refine: usize,
    /// The VTU file to write
    #[arg(long, value_name = "FILE", default_value = "cavity.vtu")]
    out: PathBuf,
}

/// Solves the problem and prints `name = value` lines to `output`.
pub fn solve(device: &Device, options: &Options, output: &mut impl Write) -> Result<(), Box<dyn Error>> {
    // ANCHOR: physics
    let mesh = Mesh::read(device, "meshes/cavity.msh")?.refined_by(options.refine)?;
    let space = Space::new(&mesh, Element::nedelec(options.order))?;
    let (e, v) = (space.trial(), space.test());
    let (stiffness, mass) = (inner(curl(e), curl(v)) * dx(), inner(e, v) * dx());
    let walls = [Dirichlet::zero("pec")];
    // ANCHOR_END: physics

    // ANCHOR: solve
    let pairs = EigenProblem::new(&space, stiffness, mass, &walls)?.above(15.0).solve(options.count, &Inputs::new())?;
    writeln!(output, "{}", pairs.report())?;
    // ANCHOR_END: solve

    // ANCHOR: write
    let mut file = Vtu::new(&mesh);
    for ((number, mode), waves_a_metre) in (1..).zip(pairs.modes()).zip(pairs.frequencies()) {
        writeln!(output, "megahertz_{number} = {:.5}", LIGHT * waves_a_metre)?;
        file = file.field(format!("mode_{number}"), mode);
    }
    file.write(&options.out)?;
    // ANCHOR_END: write
    let written = if device.rank_count() > 1 { options.out.with_extension("pvtu") } else { options.out.clone() };
    Ok(writeln!(output, "output = {}", written.display())?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let (options, device) = (Options::parse(), Device::auto()?);
    solve(&device, &options, &mut device.stdout())
}
