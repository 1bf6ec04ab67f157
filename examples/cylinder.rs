//! Steady flow round a cylinder in a channel: the DFG benchmark 2D-1. Units are metres, kilograms and seconds.
//!
//! ```text
//! cargo run --release --example cylinder
//! cargo run --release --example cylinder -- --refine 2 --out fine.vtu
//! GUSSET_DEVICE=cpu cargo run --release --example cylinder -- --reynolds 40
//! ```

use std::error::Error;
use std::io::Write;
use std::path::PathBuf;

use clap::Parser;
use gusset::prelude::*;

const HEIGHT: f64 = 0.41;
const DIAMETER: f64 = 0.1;
/// The mean speed of the inflow.
const SPEED: f64 = 0.2;

/// Solves for the flow, prints the cylinder's drag and lift, and writes the velocity and the pressure.
#[derive(Parser)]
#[command(name = "cylinder")]
pub struct Options {
    /// The mean speed times the diameter, over the viscosity
    #[arg(long, value_name = "NUMBER", default_value_t = 20.0, value_parser = positive)]
    reynolds: f64,
    /// Cuts each cell into four, this many times
    #[arg(long, value_name = "N", default_value_t = 0)]
    refine: usize,
    /// The VTU file to write
    #[arg(long, value_name = "FILE", default_value = "cylinder.vtu")]
    out: PathBuf,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_normal() && *number > 0.0).ok_or("it must be a positive number")
}

/// Solves the problem and prints `name = value` lines to `output`.
pub fn solve(device: &Device, options: &Options, output: &mut impl Write) -> Result<(), Box<dyn Error>> {
    // ANCHOR: space
    let mesh = Mesh::read(device, "meshes/dfg.msh")?.refined_by(options.refine)?;
    let space = Space::new(&mesh, Element::mixed([Element::lagrange(2).vector(2), Element::lagrange(1)]))?;
    // ANCHOR_END: space

    // ANCHOR: physics
    let fluid = Fluid::new(SPEED * DIAMETER / options.reynolds).density(1.0).laplacian();
    let (w, y) = (space.coefficient("w"), position().at(1) / HEIGHT);
    let residual = fluid.navier_stokes(w.split(), space.test().split(), dx());
    let constraints = [
        Dirichlet::new("inlet", vector((6.0 * SPEED * y * (1.0 - y), 0.0))).part(0),
        Dirichlet::zero("walls").part(0),
        Dirichlet::zero("cylinder").part(0),
    ];
    // ANCHOR_END: physics

    // ANCHOR: solve
    let mut problem = NonlinearProblem::new(&space, residual, w, &constraints)?;
    let mut flow = Field::zeros(&space)?;
    problem.solve(&mut flow, &Inputs::new())?;
    writeln!(output, "{}", problem.report())?;
    // ANCHOR_END: solve

    // ANCHOR: results
    let (velocity, pressure) = (flow.part(0)?, flow.part(1)?);
    let (reaction, scale) = (problem.reaction("cylinder")?, -2.0 / (SPEED * SPEED * DIAMETER));
    writeln!(output, "drag = {:.7}\nlift = {:.7}", scale * reaction[0], scale * reaction[1])?;
    writeln!(output, "pressure_drop = {:.7}", pressure.at(&[0.15, 0.2])?[0] - pressure.at(&[0.25, 0.2])?[0])?;
    Vtu::new(&mesh).field("velocity", &velocity).field("pressure", &pressure).write(&options.out)?;
    // ANCHOR_END: results
    let written = if device.rank_count() > 1 { options.out.with_extension("pvtu") } else { options.out.clone() };
    writeln!(output, "output = {}", written.display())?;
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let (options, device) = (Options::parse(), Device::auto()?);
    writeln!(device.stdout(), "device = {device}\ndevice_reason = {}", device.reason())?;
    solve(&device, &options, &mut device.stdout())
}
