//! Algebraic multigrid, with its set-up and its cycle on the device.
//!
//! A space of order two or more is first coarsened in its order. The rest is smoothed aggregation on blocks, with the
//! near-null space that the matrix carries. The work on patterns is done once, and new values repeat only the rest.

mod aggregates;
mod coarsest;
mod hierarchy;
mod level;
mod order;
mod prolongation;
mod scales;
mod smoother;
mod strength;
mod tentative;
mod transfer;

pub use hierarchy::Hierarchy;

use self::coarsest::Coarsest;
use self::hierarchy::Summary;
use self::level::{Level, Place, System, is_coarsest};
use self::scales::Scales;
use self::transfer::Guide;
use super::Jacobi;
use crate::device::{Source, source};
use crate::error::Result;
use crate::sparse::{Converted, Matrix, Operator};
use crate::vector::Vector;

const KERNELS: Source = source!("solver/levels.cu");

/// The cycles that a solve is expected to take, over which a level's format must pay for its conversion.
const PRODUCTS: usize = 30;

pub(super) fn tune(name: &str, default: f64) -> f64 {
    std::env::var(format!("MG_{name}")).ok().and_then(|value| value.parse().ok()).unwrap_or(default)
}

pub(super) fn lap(matrix: &Matrix, name: &str) {
    static LAST: std::sync::Mutex<Option<std::time::Instant>> = std::sync::Mutex::new(None);
    if tune("LAPS", 0.0) > 0.0 {
        matrix.device().synchronize().unwrap();
        let last = LAST.lock().unwrap().replace(std::time::Instant::now());
        eprint!(
            "{name} {:.2}{}",
            last.map_or(0.0, |last| last.elapsed().as_secs_f64() * 1e3),
            if name == "convert Ac" || name == "coarsest" { "\n" } else { " | " }
        );
    }
}

/// Whether a product with this matrix takes longer than its launch, so that f32 makes it faster.
fn is_large(matrix: &Matrix) -> bool {
    matrix.stored_entries() > 200_000
}

/// A fixed permutation of the 32-bit numbers that looks random, and keeps 0. The kernels have the same.
fn scramble(value: u32) -> u32 {
    let mixed = (0..3).fold(value, |value, _| (value ^ (value >> 15)).wrapping_mul(0x9e37_79b1));
    mixed ^ (mixed >> 16)
}

/// An approximate inverse of a square matrix, which is symmetric and positive definite if the matrix is.
pub(crate) struct Multigrid {
    /// What a careful hierarchy inverts in place of a matrix that is not symmetric.
    symmetric_part: Option<Converted>,
    top: Top,
    hierarchy: Hierarchy,
}

enum Top {
    Exact(Coarsest),
    Smoothed(Level),
}

impl Multigrid {
    /// Builds the hierarchy of an operator, given the inverses of its diagonal blocks.
    ///
    /// A `careful` one is slower. It stays in f64, bounds each spectrum safely, and is built on the symmetric part of the
    /// matrix, so its cycle converges however strong the rest is.
    pub(crate) fn new(operator: &Operator, jacobi: &Jacobi, careful: bool) -> Result<Self> {
        let matrix = operator.matrix();
        lap(matrix, "start");
        let scales = Scales::of(matrix)?;
        if is_coarsest(matrix) {
            let top = Top::Exact(Coarsest::new(matrix, &scales)?);
            return Ok(Self { symmetric_part: None, top, hierarchy: Hierarchy(vec![Summary::exact(matrix)]) });
        }
        let symmetric_part = (careful && !matrix.is_symmetric()).then(|| symmetric_part(matrix)).transpose()?;
        let system = system(operator, jacobi, &symmetric_part);
        let guide = Guide { modes: scales.modes(matrix)?, origin: matrix.origin().cloned(), aggregations: 0 };
        lap(matrix, "modes");
        let level = Level::new(system, scales, guide, Place { depth: 0, careful, twice: false })?;
        let hierarchy = summarise(&level, system);
        Ok(Self { symmetric_part, top: Top::Smoothed(level), hierarchy })
    }

    /// Takes in new values of the same matrix. The aggregates and all patterns stay. After an error it must be dropped.
    pub(crate) fn refresh(&mut self, operator: &Operator, jacobi: &Jacobi) -> Result<()> {
        let (matrix, scales) = (operator.matrix(), Scales::of(operator.matrix())?);
        match &mut self.top {
            Top::Exact(exact) => *exact = Coarsest::new(matrix, &scales)?,
            Top::Smoothed(level) => {
                self.symmetric_part = self.symmetric_part.take().map(|_| symmetric_part(matrix)).transpose()?;
                let system = system(operator, jacobi, &self.symmetric_part);
                level.fill(system, scales, None)?;
                self.hierarchy = summarise(level, system);
            }
        }
        Ok(())
    }

    /// z = M⁻¹ r, by one cycle from zero. On a GPU it only queues kernels, unless the operator is cuSPARSE's.
    pub(crate) fn apply(&mut self, operator: &Operator, jacobi: &Jacobi, r: &Vector, z: &mut Vector) -> Result<()> {
        match &mut self.top {
            Top::Exact(exact) => exact.solve(r, z),
            Top::Smoothed(level) => level.cycle(system(operator, jacobi, &self.symmetric_part), r, z, true),
        }
    }

    pub(crate) fn hierarchy(&self) -> Hierarchy {
        self.hierarchy.clone()
    }
}

fn symmetric_part(matrix: &Matrix) -> Result<Converted> {
    let mut part = Converted::new(matrix.symmetric_part()?);
    part.convert(4 * PRODUCTS, false)?;
    Ok(part)
}

fn system<'a>(operator: &'a Operator, jacobi: &'a Jacobi, symmetric_part: &'a Option<Converted>) -> System<'a> {
    System { multiplier: symmetric_part.as_ref().map_or_else(|| operator.multiplier(), Converted::multiplier), jacobi }
}

fn summarise(level: &Level, system: System) -> Hierarchy {
    let mut levels = Vec::new();
    level.summarise(system.multiplier, &mut levels);
    Hierarchy(levels)
}

/// Temporary: plain CG for tuning.
#[doc(hidden)]
pub fn trial(matrix: &mut Matrix, load: &Vector, fixed: &[u8]) -> Result<String> {
    let device = matrix.device().clone();
    let (fixed, mut r) = (device.upload(fixed)?, load.try_clone()?);
    matrix.eliminate(&fixed, &mut r)?;
    device.synchronize()?;
    let start = std::time::Instant::now();
    let jacobi = Jacobi::new(matrix, super::Preconditioner::BlockJacobi, &fixed, |_| Ok(String::new()))?;
    let operator = Operator::with_selector(matrix, &crate::sparse::Selector::new().products(150))?;
    device.synchronize()?;
    let convert = start.elapsed().as_secs_f64() * 1e3;
    let mut multigrid = Multigrid::new(&operator, &jacobi, tune("CAREFUL", 0.0) > 0.0)?;
    device.synchronize()?;
    let setup = start.elapsed().as_secs_f64() * 1e3;
    let zeros = || Vector::zeros(&device, matrix.rows());
    let (mut z, mut p, mut q, goal, mut rz, mut iterations) =
        (zeros()?, zeros()?, zeros()?, 1e-16 * r.dot(&r)?, 1.0, 0);
    while r.dot(&r)? > goal && iterations < tune("LIMIT", 300.0) as usize {
        multigrid.apply(&operator, &jacobi, &r, &mut z)?;
        let new = r.dot(&z)?;
        if new <= 0.0 {
            iterations += 9000;
            break;
        }
        p.combine(new / rz, 1.0, Some(&z))?;
        rz = new;
        operator.apply(&p, &mut q)?;
        r.add_scaled(-rz / p.dot(&q)?, &q)?;
        iterations += 1;
    }
    let total = start.elapsed().as_secs_f64() * 1e3;
    let h = multigrid.hierarchy();
    let text =
        if tune("LAPS", 0.0) > 0.0 { h.to_string() } else { format!("{:?} {:.2}", h.unknowns(), h.complexity()) };
    Ok(format!(
        "its {iterations} total {total:.1} = {convert:.1} + {:.1} + {:.1} {text}",
        setup - convert,
        total - setup
    ))
}
