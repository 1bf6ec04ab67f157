//! Principal values in the graph, by Jacobi's rotations.
//!
//! The closed formula for a 3 × 3 matrix loses half the digits of values that are nearly equal. A fixed number of
//! rotations has no such case, needs no branch, and gives the directions too.

use super::graph::{Graph, ONE, ZERO};
use super::tensor::Tensor;
use crate::error::{Result, bail};
use crate::form::{Math, Spectral};

/// The sweeps over a 3 × 3 matrix. Convergence is quadratic, and reaches rounding in four.
const SWEEPS: usize = 5;

/// Far below the rounding of entries that are scaled to 1. It keeps a rotation defined where there is nothing to rotate.
const TINY: f64 = 1e-100;

impl Tensor {
    pub(super) fn spectral(&self, graph: &mut Graph, function: Spectral) -> Result<Self> {
        let equivalent = matches!(function, Spectral::VonMises | Spectral::Tresca);
        let n = match (&self.shape[..], function) {
            ([2, 2], Spectral::InPlane) => return Ok(self.clone()),
            (_, Spectral::InPlane) => bail!(Form, "with_out_of_plane needs a 2 x 2 matrix, but got {self}"),
            ([2, 2], _) if equivalent => bail!(
                Form,
                "a 2 x 2 stress does not say what acts across its plane; take the material's full_stress, or write \
                 with_out_of_plane(stress, across), where across is 0 for plane stress"
            ),
            (&[n @ (2 | 3), m], _) if n == m => n,
            _ => bail!(Form, "principal values and equivalent stresses need a 2 x 2 or 3 x 3 matrix, but got {self}"),
        };
        let mut a = self.sym(graph)?;
        if equivalent {
            // A pressure changes neither, and would cost them digits.
            a.entries[4] = graph.sub(a.entries[4], a.entries[0]);
            a.entries[8] = graph.sub(a.entries[8], a.entries[0]);
            a.entries[0] = ZERO;
        }
        // With entries of at most 1, no square overflows, and none that matters underflows.
        let largest = a.entries.iter().fold(ZERO, |largest, &entry| {
            let size = graph.math(Math::Abs, entry);
            graph.select(largest, size, size, largest)
        });
        let scale = graph.select(ZERO, largest, largest, ONE);
        let mut a = a.map(|entry| graph.div(entry, scale));
        if function == Spectral::VonMises {
            let (difference, three) = (graph.sub(a.get(1, 1), a.get(2, 2)), graph.literal(3.0));
            let shear = graph.dot([a.get(0, 1), a.get(0, 2), a.get(1, 2)].map(|entry| (entry, entry)));
            let square = graph.dot([(difference, difference), (a.get(1, 1), a.get(2, 2)), (three, shear)]);
            let root = graph.math(Math::Sqrt, square);
            return Ok(graph.mul(scale, root).into());
        }
        let mut directions = Self::identity(n)?;
        let pairs: &[_] = if n == 2 { &[(0, 1)] } else { &[(0, 1), (1, 2), (0, 2)] };
        for &pair in pairs.iter().cycle().take(if n == 2 { 1 } else { 3 * SWEEPS }) {
            rotate(graph, &mut a, &mut directions, pair);
        }
        // Each row is a value and then its direction.
        let row = |i: usize| [&[a.get(i, i)], &directions.entries[i * n..][..n]].concat();
        let mut rows = Vec::from_iter((0..n).map(row));
        for &(i, j) in [(0, 1), (0, 2), (1, 2)].iter().filter(|&&(_, j)| j < n) {
            let (first, second) = (rows[i].clone(), rows[j].clone());
            for k in 0..=n {
                rows[i][k] = graph.select(first[0], second[0], second[k], first[k]);
                rows[j][k] = graph.select(first[0], second[0], first[k], second[k]);
            }
        }
        match function {
            Spectral::Values => Self::new([n], |i| graph.mul(scale, rows[i][0])),
            Spectral::Directions => Self::new([n, n], |entry| rows[entry / n][1 + entry % n]),
            _ => {
                let spread = graph.sub(rows[0][0], rows[2][0]);
                Ok(graph.mul(scale, spread).into())
            }
        }
    }
}

/// Turns axes `p` and `q` of a symmetric matrix by the least angle that clears the entry between them, and those rows
/// of `directions` with them.
fn rotate(graph: &mut Graph, a: &mut Tensor, directions: &mut Tensor, (p, q): (usize, usize)) {
    let (n, off) = (a.shape[0], a.get(p, q));
    if off == ZERO {
        return;
    }
    let (gap, twice, tiny) = (graph.sub(a.get(q, q), a.get(p, p)), graph.add(off, off), graph.literal(TINY));
    let square = graph.dot([(gap, gap), (twice, twice)]);
    let terms = [graph.math(Math::Abs, gap), graph.math(Math::Sqrt, square), tiny];
    let (divisor, minus_twice) = (graph.sum(terms), graph.neg(twice));
    let signed = graph.select(gap, ZERO, minus_twice, twice);
    let tangent = graph.div(signed, divisor);
    let square = graph.dot([(ONE, ONE), (tangent, tangent)]);
    let secant = graph.math(Math::Sqrt, square);
    let cosine = graph.div(ONE, secant);
    let (sine, shift) = (graph.mul(tangent, cosine), graph.mul(tangent, off));
    let (minus_sine, diagonal) = (graph.neg(sine), [graph.sub(a.get(p, p), shift), graph.add(a.get(q, q), shift)]);
    for matrix in [&mut *a, directions] {
        for k in 0..n {
            let (x, y) = (matrix.get(p, k), matrix.get(q, k));
            matrix.entries[p * n + k] = graph.dot([(cosine, x), (minus_sine, y)]);
            matrix.entries[q * n + k] = graph.dot([(sine, x), (cosine, y)]);
        }
    }
    for (i, value) in [p, q].into_iter().zip(diagonal) {
        (a.entries[i * n + i], a.entries[i * n + p + q - i]) = (value, ZERO);
        (0..n).for_each(|k| a.entries[k * n + i] = a.entries[i * n + k]);
    }
}
