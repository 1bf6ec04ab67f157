//! Solves Poisson's equation, -div grad u = F, on any mesh, with u fixed on groups and no flux elsewhere.
//!
//! ```text
//! cargo run --release --example poisson -- meshes/lshape.msh --fix wall=0 --source 1 --order 2 --at -0.5,0.5
//! cargo run --release --example poisson -- meshes/bracket.msh --fix bolt1=20 --source 0.1 --order 2 --out heat.vtu
//! cargo run --release --example poisson -- --help
//! ```

use std::error::Error;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use gusset::Region;
use gusset::prelude::*;

/// Solves -div grad u = F on a mesh, and prints the integral of u.
#[derive(Parser)]
#[command(name = "poisson", override_usage = "poisson <MESH> --fix <GROUP=VALUE>... [OPTIONS]")]
pub struct Options {
    /// A .msh file of format 2, 4.0 or 4.1, text or binary, or a .inp deck of Abaqus or CalculiX
    mesh: PathBuf,
    /// Fixes u on a group, given by name, tag or DIM:TAG. A tag that cells share with a boundary means the boundary.
    /// Where groups meet, the later one wins. For a name that begins with a dash, write --fix=-x=0
    #[arg(long, value_name = "GROUP=VALUE", required = true, num_args = 1.., value_parser = fixed_value)]
    fix: Vec<(String, f64)>,
    /// The source, a constant
    #[arg(long, value_name = "F", default_value_t = 0.0, allow_hyphen_values = true, value_parser = number)]
    source: f64,
    /// The order of the Lagrange elements
    #[arg(long, value_name = "P", default_value_t = 1, allow_negative_numbers = true)]
    order: usize,
    /// Prints u at this point. Coordinates that are constant over the mesh may be left out
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = point)]
    at: Option<Box<[f64]>>,
    /// Writes u to this VTU file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

/// Solves the problem and prints the results to `output`.
pub fn solve(device: &Device, options: &Options, output: &mut impl Write) -> Result<(), Box<dyn Error>> {
    // ANCHOR: space
    let mesh = Mesh::read(device, &options.mesh)?;
    let space = Space::new(&mesh, Element::lagrange(options.order))?;
    // ANCHOR_END: space

    // ANCHOR: forms
    let (u, v, f) = (space.trial(), space.test(), parameter("source"));
    let stiffness = inner(grad(u), grad(v)) * dx();
    let load = f * v * dx();
    // ANCHOR_END: forms

    // ANCHOR: solve
    let mut fixed = Vec::new();
    for (group, value) in &options.fix {
        fixed.push(Dirichlet::new(region(&mesh, group)?, *value).overriding());
    }
    let mut problem = LinearProblem::new(&space, stiffness, load, &fixed)?.tolerance(1e-12);
    let solution = problem.solve(&Inputs::new().scalar(f, options.source))?;
    // ANCHOR_END: solve

    // ANCHOR: results
    let integral = solution.integral(dx())?[0];
    let value_at = options.at.as_ref().map(|point| solution.at(point)).transpose()?;
    if let Some(path) = &options.out {
        Vtu::new(&mesh).field("u", &solution).write(path)?;
    }
    // ANCHOR_END: results
    // `{:?}` prints every digit that a number has, with an exponent if it is very large or small.
    writeln!(output, "integral = {integral:?}")?;
    if let Some(value) = value_at {
        writeln!(output, "value_at = {:?}", value[0])?;
    }
    Ok(())
}

/// The group that `text` stands for: a name if the mesh has it, or else a tag or DIM:TAG.
fn region(mesh: &Mesh, text: &str) -> Result<Region, String> {
    let groups = mesh.groups();
    if let Some(name) = [text, text.trim()].into_iter().find(|&name| groups.iter().any(|g| g.name() == Some(name))) {
        return Ok(name.into());
    }
    if let Some((dimension, tag)) = text.trim().split_once(':')
        && let (Ok(dimension), Ok(tag)) = (dimension.parse::<usize>(), tag.parse::<i32>())
    {
        return Ok((dimension, tag).into());
    }
    // The library's error for an unknown name lists the groups that exist.
    let Ok(tag) = text.trim().parse::<i32>() else { return Ok(text.into()) };
    let dimensions: Vec<_> = groups.iter().filter(|g| g.tag() == Some(tag)).map(|g| g.dimension()).collect();
    match dimensions[..] {
        [] => Ok(text.into()),
        [only] => Ok((only, tag).into()),
        [lower, top] if top == mesh.dimension() => Ok((lower, tag).into()),
        [.., last] => {
            Err(format!("tag {tag} stands in the dimensions {dimensions:?}: choose one, as in --fix {last}:{tag}=0"))
        }
    }
}

fn number(text: &str) -> Result<f64, String> {
    text.trim().parse().ok().filter(|x: &f64| x.is_finite()).ok_or_else(|| format!("{text:?} is not a finite number"))
}

fn point(text: &str) -> Result<Box<[f64]>, String> {
    text.split(',').map(number).collect()
}

/// A name may hold '=' and a number cannot, so the last one parts them.
fn fixed_value(text: &str) -> Result<(String, f64), String> {
    let (group, value) = text.rsplit_once('=').ok_or("write it as GROUP=VALUE, such as left=0")?;
    Ok((group.to_owned(), number(value)?))
}

fn main() -> ExitCode {
    let options = Options::parse();
    match Device::auto().map_err(Into::into).and_then(|device| solve(&device, &options, &mut device.stdout())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
