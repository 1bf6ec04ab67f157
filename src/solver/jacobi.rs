//! The Jacobi and block Jacobi preconditioners, and what a matrix's diagonal shows to be wrong with it.

use rayon::prelude::*;

use super::{INDEFINITE_ADVICE, Preconditioner};
use crate::device::{Argument, Buffer, Grid, Ranks, Source, source};
use crate::error::{Error, Result, bail, error};
use crate::sparse::Matrix;
use crate::vector::{CHUNK, Vector, grain};

const KERNELS: Source = source!("solver/jacobi.cu");

/// A pivot below this share of its diagonal entry is rounding error.
const LEAST_PIVOT: f64 = 32.0 * f64::EPSILON;

// What the set-up finds. Each slot holds the complement of the first unknown that shows it, or 0, so that findings
// merge by their maximum. The last two hold the bits of the largest diagonal entry, and the complement of the
// smallest's.
const NOT_FINITE: usize = 0;
const ZERO: usize = 1;
const NEGATIVE: usize = 2;
const POSITIVE: usize = 3;
const SINGULAR: usize = 4;
const INDEFINITE: usize = 5;
const LARGEST: usize = 6;
const SMALLEST: usize = 7;
type Found = [u64; SMALLEST + 1];

/// The inverses of the blocks on a matrix's diagonal.
pub(crate) struct Jacobi {
    /// The side of a block: 1, or the unknowns of a node.
    pub(super) width: usize,
    pub(super) inverses: Buffer<f64>,
    /// The largest entry of the diagonal, which stands for the matrix's unit.
    pub(super) largest: f64,
    pub(super) smallest: f64,
}

impl Jacobi {
    /// Inverts the diagonal of a square matrix. Unknowns that are marked `fixed` take no part: their rows and columns
    /// are zero off the diagonal, and so is their right-hand side. The inverses are of use only if the findings are
    /// positive.
    pub(super) fn survey(matrix: &Matrix, kind: Preconditioner, fixed: &Buffer<u8>) -> Result<(Self, Findings)> {
        let (device, size, n) = (matrix.device(), matrix.block().0, matrix.local_rows());
        assert!(matrix.block().1 == size && matrix.local_columns() == n && fixed.len() == n);
        let width = if kind == Preconditioner::BlockJacobi { size } else { 1 };
        let mut inverses = device.scratch(n * width)?;
        // The rows of ghosts are not whole, so they take no part either.
        let passed = matrix.halo().map(|halo| {
            let mut marks = fixed.to_host()?.into_owned();
            halo.ghosts().into_iter().for_each(|(_, node)| marks[node as usize * size..][..size].fill(1));
            device.upload(marks)
        });
        let passed = passed.transpose()?;
        let fixed = passed.as_ref().unwrap_or(fixed);
        let found: Found = if let Some(gpu) = device.gpu() {
            let (found, count) = (device.zeros::<u64>(SMALLEST + 1)?, n / width);
            let (offsets, indices, values) = (&matrix.pattern().offsets, &matrix.pattern().indices, matrix.values());
            // SAFETY: the shapes are checked above, and a block is read only where the pattern has it.
            unsafe {
                gpu.kernel(KERNELS, "invert_diagonal", &[])?.launch(
                    Grid::over(count),
                    &[&count, &width, &size, offsets, indices, values, fixed, &LEAST_PIVOT, &inverses, &found],
                )?;
            }
            found.to_host()?.as_chunks().0[0]
        } else {
            (inverses.host_mut().par_chunks_mut(width * width).enumerate().with_min_len(grain(16 * width * width)))
                .map(|(index, inverse)| invert(matrix, index * width, &fixed.host()[index * width..][..width], inverse))
                .reduce(Found::default, |a, b| std::array::from_fn(|k| a[k].max(b[k])))
        };
        let (jacobi, anywhere) = Self::from_parts(matrix, width, inverses, found)?;
        Ok((jacobi, Findings { here: found, anywhere, ranks: matrix.ranks() }))
    }

    /// Gives also the findings of all ranks together.
    fn from_parts(matrix: &Matrix, width: usize, mut inverses: Buffer<f64>, mut found: Found) -> Result<(Self, Found)> {
        matrix.halo().iter().try_for_each(|halo| halo.update(&mut inverses))?;
        matrix.ranks().fold(&mut found, u64::max)?;
        let [largest, smallest] =
            if found[LARGEST] == 0 { [1.0; 2] } else { [found[LARGEST], !found[SMALLEST]].map(f64::from_bits) };
        Ok((Self { width, inverses, largest, smallest }, found))
    }

    /// Inverts a diagonal that is not positive. A symmetric matrix gets the magnitudes, since MINRES needs them positive.
    ///
    /// A zero in row i gives way to the sum of aᵢⱼ² / |aⱼⱼ|, which is the size of a saddle point's Schur complement, or
    /// else to the sum of the row's magnitudes.
    pub(super) fn of_any_diagonal(matrix: &Matrix) -> Result<Self> {
        let (device, pattern, size, n) = (matrix.device(), matrix.pattern(), matrix.block().0, matrix.local_rows());
        let (mut inverses, keep_signs) = (device.scratch(n)?, !matrix.is_symmetric());
        let diagonal = matrix.diagonal()?;
        if let Some(gpu) = device.gpu() {
            let found = device.zeros::<u64>(SMALLEST + 1)?;
            let common: [&dyn Argument; 6] =
                [&n, &size, &pattern.offsets, &pattern.indices, matrix.values(), diagonal.buffer()];
            // SAFETY: the matrix is square, and the arrays have an entry for each row.
            unsafe {
                gpu.kernel(KERNELS, "invert_any_diagonal", &[])?
                    .launch(Grid::over(n), &[&common[..], &[&keep_signs, &inverses, &found]].concat())?;
            }
            return Ok(Self::from_parts(matrix, 1, inverses, found.to_host()?.as_chunks().0[0])?.0);
        }
        let entries = |row: usize| {
            let blocks = pattern.host_entries(row / size).zip(pattern.host_row(row / size));
            blocks.flat_map(move |(entry, &node)| {
                (node as usize * size..).zip(&matrix.values().host()[(entry * size + row % size) * size..][..size])
            })
        };
        let diagonal = diagonal.buffer().host();
        let mut found = Found::default();
        for (row, inverse) in inverses.host_mut().iter_mut().enumerate() {
            let complement = || {
                let terms = entries(row).filter(|it| diagonal[it.0].is_normal());
                Some(terms.map(|(j, a)| (a / diagonal[j] * a).abs()).sum::<f64>()).filter(|sum| sum.is_normal())
            };
            let d = match diagonal[row] {
                d if !d.is_normal() => complement().unwrap_or_else(|| entries(row).map(|it| it.1.abs()).sum()),
                d if keep_signs => d,
                d => d.abs(),
            };
            *inverse = if d.is_normal() { d.recip() } else { 1.0 };
            if d.is_normal() {
                found[LARGEST] = found[LARGEST].max(d.abs().to_bits());
                found[SMALLEST] = found[SMALLEST].max(!d.abs().to_bits());
            }
        }
        Ok(Self::from_parts(matrix, 1, inverses, found)?.0)
    }

    /// z = M⁻¹ r.
    pub(super) fn apply(&self, r: &Vector, z: &mut Vector) -> Result<()> {
        divide(1.0, &self.inverses, r, z)
    }

    /// z = M⁻¹ r on the CPU, for whole blocks from unknown `first` on.
    pub(super) fn apply_from(&self, first: usize, r: &[f64], z: &mut [f64]) {
        divide_run(1.0, self.width, &self.inverses.host()[first * self.width..], r, z);
    }
}

/// x = weight D⁻¹ b, given the inverses of the diagonal blocks.
pub(super) fn divide(weight: f64, inverses: &Buffer<f64>, b: &Vector, x: &mut Vector) -> Result<()> {
    let n = b.local_len();
    // A rank may have no unknowns.
    let width = inverses.len().checked_div(n).unwrap_or(1);
    assert!(x.local_len() == n && inverses.len() == n * width);
    if let Some(gpu) = b.device().gpu() {
        let kernel = gpu.kernel(KERNELS, "divide", &[])?;
        // SAFETY: the lengths are checked above.
        return unsafe {
            kernel.launch(Grid::over(n), &[&n, &(width as u32), &weight, inverses, b.buffer(), x.buffer()])
        };
    }
    let run = CHUNK / width * width;
    let chunks = x.buffer_mut().host_mut().par_chunks_mut(run).zip(b.buffer().host().par_chunks(run));
    let chunks = chunks.zip(inverses.host().par_chunks(run * width)).with_min_len(grain(run * width));
    chunks.for_each(|((x, b), inverses)| divide_run(weight, width, inverses, b, x));
    Ok(())
}

fn divide_run(weight: f64, width: usize, inverses: &[f64], b: &[f64], x: &mut [f64]) {
    match width {
        // A literal width unrolls the loops over a block.
        1 => multiply_blocks(weight, 1, inverses, b, x),
        2 => multiply_blocks(weight, 2, inverses, b, x),
        3 => multiply_blocks(weight, 3, inverses, b, x),
        width => multiply_blocks(weight, width, inverses, b, x),
    }
}

#[inline(always)]
fn multiply_blocks(weight: f64, width: usize, inverses: &[f64], b: &[f64], x: &mut [f64]) {
    for ((b, x), inverse) in
        b.chunks_exact(width).zip(x.chunks_exact_mut(width)).zip(inverses.chunks_exact(width * width))
    {
        for (x, row) in x.iter_mut().zip(inverse.chunks_exact(width)) {
            *x = weight * (1..width).fold(row[0] * b[0], |sum, j| sum + row[j] * b[j]);
        }
    }
}

/// What a matrix's diagonal shows.
pub(super) struct Findings {
    /// On this rank, and on any.
    here: Found,
    anywhere: Found,
    ranks: Ranks,
}

/// The error for an unknown that has no equation.
pub(super) fn undetermined(place: &str) -> Error {
    error!(
        Singular,
        "nothing determines {place}: the matrix is zero there, and so singular; check that the bilinear form covers \
         every cell and component with a coefficient that is not zero, or constrain the rest"
    )
}

impl Findings {
    fn first(&self, slot: usize) -> Option<usize> {
        (self.here[slot] != 0).then_some(!self.here[slot] as usize)
    }

    /// The words for the first unknown that shows something, on any rank.
    fn place(&self, slot: usize, describe: impl Fn(usize) -> Result<String>) -> Result<Option<String>> {
        self.ranks.first_words(self.first(slot).map(describe).transpose()?)
    }

    /// Whether each block is positive definite.
    pub(super) fn are_positive(&self) -> bool {
        [NOT_FINITE, ZERO, NEGATIVE, SINGULAR, INDEFINITE].iter().all(|&slot| self.anywhere[slot] == 0)
    }

    /// Whether each entry is negative.
    pub(super) fn are_negative(&self) -> bool {
        self.anywhere[NEGATIVE] != 0 && [NOT_FINITE, ZERO, POSITIVE].iter().all(|&slot| self.anywhere[slot] == 0)
    }

    /// Refuses what no method solves: an entry that is not finite, or a first zero whose whole row in `matrix` is zero.
    pub(super) fn check_usable(
        &self,
        matrix: Option<&Matrix>,
        describe: impl Fn(usize) -> Result<String>,
    ) -> Result<()> {
        if let Some(place) = self.place(NOT_FINITE, &describe)? {
            bail!(NotFinite, "the matrix is NaN or infinite at {place}; check the coefficients there");
        }
        let (Some(matrix), Some(at)) = (matrix, self.first(ZERO)) else { return Ok(()) };
        let size = matrix.block().0;
        let ends = matrix.pattern().offsets.read(at / size..at / size + 2)?;
        let blocks = matrix.values().read(ends[0] as usize * size * size..ends[1] as usize * size * size)?;
        if blocks.chunks(size).skip(at % size).step_by(size).flatten().all(|&value| value == 0.0) {
            return Err(undetermined(&describe(at)?));
        }
        Ok(())
    }

    /// Refuses a matrix that cannot be positive definite.
    pub(super) fn check(&self, describe: impl Fn(usize) -> Result<String>) -> Result<()> {
        self.check_usable(None, &describe)?;
        let first = |slot: usize| self.place(slot, &describe);
        if let Some(place) = first(ZERO)? {
            bail!(
                Unsupported,
                "the matrix is indefinite or singular, with a zero on its diagonal at {place}; {INDEFINITE_ADVICE}"
            );
        }
        if self.are_negative() {
            bail!(
                Unsupported,
                "the matrix is negative, and CG, Cholesky and multigrid need it positive definite; change the sign of \
                 both sides, or check that each coefficient is positive and Poisson's ratio below 0.5"
            );
        }
        if let Some(place) = first(NEGATIVE)?.or(first(INDEFINITE)?) {
            bail!(Unsupported, "the matrix is indefinite, with negative stiffness at {place}; {INDEFINITE_ADVICE}");
        }
        if let Some(place) = first(SINGULAR)? {
            bail!(
                Singular,
                "nothing resists some combination of {place} with the node's other components; add a term to the \
                 bilinear form that does, or constrain it"
            );
        }
        Ok(())
    }
}

/// Inverts the diagonal block that starts at unknown `first` into `a`, by Gauss-Jordan.
///
/// Of an entry and its mirror image only what they share counts. The inverse is then symmetric, and a skew or one-way
/// coupling of any strength does not make the block look indefinite.
fn invert(matrix: &Matrix, first: usize, fixed: &[u8], a: &mut [f64]) -> Found {
    let (pattern, size, width) = (matrix.pattern(), matrix.block().0, fixed.len());
    let node = first / size;
    let entry = pattern.host_row(node).binary_search(&(node as u32)).map(|at| pattern.host_entries(node).start + at);
    let block = entry.map(|entry| &matrix.values().host()[entry * size * size + first % size * (size + 1)..]);
    let given = |i: usize, j: usize| match block.map(|block| (block[i * size + j], block[j * size + i])) {
        Ok((a, b)) if (a < 0.0) == (b < 0.0) => {
            if b.abs() < a.abs() {
                b
            } else {
                a
            }
        }
        _ => 0.0,
    };
    for (at, a) in a.iter_mut().enumerate() {
        let (i, j) = (at / width, at % width);
        *a = if fixed[i] == 0 && fixed[j] == 0 { given(i, j) } else { f64::from(i == j) };
    }
    let mut found = Found::default();
    let free = (0..width).filter(|&i| fixed[i] == 0);
    for i in free.clone().rev() {
        let kind = match given(i, i) {
            d if !d.is_finite() => NOT_FINITE,
            d if !d.is_normal() => ZERO,
            ..0.0 => NEGATIVE,
            d => {
                found[LARGEST] = found[LARGEST].max(d.to_bits());
                found[SMALLEST] = found[SMALLEST].max(!d.to_bits());
                POSITIVE
            }
        };
        found[kind] = !((first + i) as u64);
    }
    if found[..POSITIVE] != [0; POSITIVE] {
        return found;
    }
    for k in free {
        let (pivot, least) = (std::mem::replace(&mut a[k * width + k], 1.0), LEAST_PIVOT * given(k, k));
        if pivot.is_nan() || pivot <= least {
            found[if pivot < -least { INDEFINITE } else { SINGULAR }] = !((first + k) as u64);
            break;
        }
        a[k * width..][..width].iter_mut().for_each(|a| *a /= pivot);
        for i in (0..width).filter(|&i| i != k) {
            let factor = std::mem::take(&mut a[i * width + k]);
            for j in 0..width {
                a[i * width + j] -= factor * a[k * width + j];
            }
        }
    }
    found
}
