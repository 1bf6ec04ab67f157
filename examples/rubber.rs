//! A rubber bar, clamped at one end and twisted at the other. Units are millimetres and newtons.
//!
//! ```text
//! cargo run --release --example rubber
//! cargo run --release --example rubber -- --cells 12 --degrees 270 --out fine.vtu
//! GUSSET_DEVICE=cpu cargo run --release --example rubber
//! ```

use std::error::Error;
use std::io::Write;
use std::path::PathBuf;

use clap::Parser;
use gusset::prelude::*;

/// Twists a rubber bar in steps, and prints the torque and the axial force after each.
#[derive(Parser)]
#[command(name = "rubber")]
pub struct Options {
    /// The cells across the bar
    #[arg(long, value_name = "N", default_value_t = 5)]
    cells: u16,
    /// The angle by which the end turns
    #[arg(long, value_name = "ANGLE", default_value_t = 180.0, allow_negative_numbers = true)]
    degrees: f64,
    /// The number of equal steps
    #[arg(long, value_name = "N", default_value_t = 12)]
    steps: usize,
    /// The VTU file to write
    #[arg(long, value_name = "FILE", default_value = "rubber.vtu")]
    out: PathBuf,
}

/// Solves the problem and prints a table, and then `name = value` lines, to `output`.
pub fn solve(device: &Device, options: &Options, output: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let n = usize::from(options.cells);
    // ANCHOR: physics
    let mesh = Mesh::grid(device, CellType::Hex8, &[3 * n, n, n], &[40.0, 10.0, 10.0])?;
    let space = Space::new(&mesh, Element::lagrange(2).vector(3))?;
    let (u, rubber) = (space.coefficient("u"), Hyperelastic::mooney_rivlin(0.4, 0.1, 20.0));
    // ANCHOR_END: physics

    // ANCHOR: ends
    let degrees = parameter("degrees");
    let (angle, y, z) = (degrees * 1f64.to_radians(), position().at(1) - 5.0, position().at(2) - 5.0);
    let turn = vector((0.0, y * cos(angle) - z * sin(angle) - y, y * sin(angle) + z * cos(angle) - z));
    let ends = [Dirichlet::zero("xmin"), Dirichlet::new("xmax", turn)];
    // ANCHOR_END: ends

    // ANCHOR: solve
    let mut problem = NonlinearProblem::from_energy(&space, rubber.energy(u, dx()), u, &ends)?;
    let (mut displacement, mut rows) = (Field::zeros(&space)?, Vec::new());
    let steps = LoadSteps::new(degrees, 0.0, options.degrees).count(options.steps);
    problem.solve_steps(&mut displacement, &Inputs::new(), steps, |step| {
        let (torque, force) = (step.reactions().moment("xmin", &[0.0, 5.0, 5.0])?, step.reactions().force("xmin")?);
        rows.push((step.load(), -torque[0], -force[0], step.report().iterations()));
        Ok(())
    })?;
    // ANCHOR_END: solve
    writeln!(output, "degrees       torque  axial_force  iterations")?;
    for (degrees, torque, force, iterations) in rows {
        writeln!(output, "{degrees:7.1} {torque:12.6} {force:12.6} {iterations:11}")?;
    }
    writeln!(output, "device = {device}\nunknowns = {}\n{}", space.unknowns(), problem.report())?;

    // ANCHOR: write
    let scalars = Space::new(&mesh, Element::lagrange(2))?;
    let von_mises = project(&scalars, rubber.von_mises(u), &Inputs::new().field(u, &displacement))?;
    Vtu::new(&mesh).field("displacement", &displacement).field("von_mises", &von_mises).write(&options.out)?;
    // ANCHOR_END: write
    let written = if device.rank_count() > 1 { options.out.with_extension("pvtu") } else { options.out.clone() };
    Ok(writeln!(output, "output = {}", written.display())?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let (options, device) = (Options::parse(), Device::auto()?);
    solve(&device, &options, &mut device.stdout())
}
