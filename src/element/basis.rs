//! Nodal bases on the reference cells.

mod portable;

use std::sync::OnceLock;

use nalgebra::DMatrix;
pub(crate) use portable::source_with_basis;

use super::jacobi::polynomial;
use super::{CellType, Lattice, Shape};
use crate::error::{Result, bail};

/// Scalar functions on a reference cell, each of which is 1 at its own node and 0 at the others.
#[derive(Debug)]
pub(crate) struct Basis {
    shape: Shape,
    order: usize,
    nodes: Vec<[f64; 3]>,
    formula: Formula,
}

#[derive(Debug)]
enum Formula {
    /// A function is the product of the lattice's planes that lie between its node and each facet.
    /// These are the numbers of such planes, for each node and each of [`Shape::bounds`].
    Product(Vec<[usize; 6]>),
    /// Pyramids and serendipity cells have no such product. Function `n` is the sum over modes `m` of
    /// `weights[(m, n)]` times the [`mode`] of `degrees[m]`.
    Modal { degrees: Vec<[usize; 3]>, weights: DMatrix<f64> },
}

impl Basis {
    /// Past this order, interpolation on equispaced nodes amplifies errors too much to be of use.
    pub(crate) const MAX_ORDER: usize = 10;

    pub(super) fn check_order(order: usize) -> Result<()> {
        let most = Self::MAX_ORDER;
        if order > most {
            bail!(Unsupported, "an element's order is at most {most}, not {order}; refine the mesh instead");
        }
        Ok(())
    }

    /// The basis on the points of a [`Lattice`], in its order. Order 0 is the constant, with its node at the centroid.
    pub(crate) fn lagrange(shape: Shape, order: usize) -> Result<&'static Self> {
        type Orders = [OnceLock<Basis>; Basis::MAX_ORDER + 1];
        static CACHE: [Orders; Shape::ALL.len()] = [const { [const { OnceLock::new() }; _] }; _];
        Self::check_order(order)?;
        Ok(CACHE[shape as usize][order].get_or_init(|| {
            let nodes = if order == 0 { vec![shape.centroid()] } else { Lattice::new(shape, order).points().to_vec() };
            Self::new(shape, order, nodes, false)
        }))
    }

    /// The basis that maps the reference cell to a cell of this type, with nodes in Gmsh's order.
    pub(crate) fn geometry(cell_type: CellType) -> &'static Self {
        use CellType::{Hex20, Prism15, Pyramid13, Quad8};
        static CACHE: [OnceLock<Basis>; CellType::ALL.len()] = [const { OnceLock::new() }; _];
        CACHE[cell_type as usize].get_or_init(|| {
            let serendipity = matches!(cell_type, Quad8 | Hex20 | Prism15 | Pyramid13);
            Self::new(cell_type.shape(), cell_type.order(), cell_type.reference_nodes(), serendipity)
        })
    }

    fn new(shape: Shape, order: usize, nodes: Vec<[f64; 3]>, serendipity: bool) -> Self {
        let formula = if serendipity || shape == Shape::Pyramid {
            let degrees = mode_degrees(shape, order, serendipity);
            let values = DMatrix::from_fn(nodes.len(), degrees.len(), |n, m| mode(shape, degrees[m], nodes[n])[0]);
            let weights = values.try_inverse().expect("the nodes of every basis determine its functions");
            Formula::Modal { degrees, weights }
        } else {
            let planes = |node| {
                std::array::from_fn(|b| {
                    shape.bounds().get(b).map_or(0, |c| (order as f64 * bound(c, node)).round() as usize)
                })
            };
            Formula::Product(nodes.iter().map(planes).collect())
        };
        Self { shape, order, nodes, formula }
    }

    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn nodes(&self) -> &[[f64; 3]] {
        &self.nodes
    }

    /// The table `[point][node][value, then a derivative for each of the cell's dimensions]`.
    ///
    /// A pyramid's gradients have no one limit at its apex; there they are the limit from the middle of the base.
    pub(crate) fn tabulate(&self, points: &[[f64; 3]]) -> Vec<f64> {
        let width = 1 + self.shape.dimension();
        let mut table = vec![0.0; points.len() * self.len() * width];
        for (point, rows) in points.iter().zip(table.chunks_exact_mut(self.len() * width)) {
            let rows = rows.chunks_exact_mut(width);
            match &self.formula {
                Formula::Product(planes) => {
                    let factors = self.factors(point);
                    for (row, planes) in rows.zip(planes) {
                        row[0] = 1.0;
                        for ((c, factors), &count) in self.shape.bounds().iter().zip(&factors).zip(planes) {
                            let (value, slope) = factors[count];
                            for axis in 1..width {
                                row[axis] = row[axis] * value + row[0] * slope * f64::from(c[axis]);
                            }
                            row[0] *= value;
                        }
                    }
                }
                Formula::Modal { degrees, weights } => {
                    let modes: Vec<_> = degrees.iter().map(|&degrees| mode(self.shape, degrees, *point)).collect();
                    for (row, weights) in rows.zip(weights.as_slice().chunks_exact(modes.len())) {
                        for (slot, entry) in row.iter_mut().enumerate() {
                            *entry = modes.iter().zip(weights).map(|(mode, weight)| mode[slot] * weight).sum();
                        }
                    }
                }
            }
        }
        table
    }

    /// For each bound and each count, the product of that many planes and its derivative with respect to the bound.
    /// It is scaled to be 1 on the next plane.
    fn factors(&self, point: &[f64; 3]) -> [[(f64, f64); Self::MAX_ORDER + 1]; 6] {
        let mut factors = [[(1.0, 0.0); _]; _];
        let order = self.order as f64;
        for (c, factors) in self.shape.bounds().iter().zip(&mut factors) {
            let steps = order * bound(c, point);
            for count in 1..=self.order {
                let ((value, slope), distance) = (factors[count - 1], steps - (count - 1) as f64);
                factors[count] = (value * distance / count as f64, (slope * distance + value * order) / count as f64);
            }
        }
        factors
    }
}

fn bound(c: &[i32; 4], point: &[f64; 3]) -> f64 {
    point.iter().zip(&c[1..]).fold(f64::from(c[0]), |sum, (x, &c)| sum + x * f64::from(c))
}

/// The degrees of the modes that span a pyramid's space, or a quadratic serendipity cell's.
fn mode_degrees(shape: Shape, order: usize, serendipity: bool) -> Vec<[usize; 3]> {
    let range = |axis| 0..=if axis < shape.dimension() { order } else { 0 };
    let all = range(2).flat_map(|k| range(1).flat_map(move |j| range(0).map(move |i| [i, j, k])));
    all.filter(|&[i, j, k]| {
        let (complete, quadratic_factors) = match shape {
            Shape::Pyramid => (i.max(j) + k <= order, i / 2 + j / 2),
            Shape::Prism => (i + j <= order, (i + j) / 2 + k / 2),
            _ => (true, i / 2 + j / 2 + k / 2),
        };
        complete && (!serendipity || quadratic_factors <= 1)
    })
    .collect()
}

/// The value and gradient of a product of Legendre polynomials, or on a pyramid of one of the orthogonal rational
/// functions of Bergot, Cohen and Duruflé. Those are polynomials on each facet, so they match the neighbouring cells.
fn mode(shape: Shape, [i, j, k]: [usize; 3], [x, y, z]: [f64; 3]) -> [f64; 4] {
    if shape != Shape::Pyramid {
        let ((f, df), (g, dg), (h, dh)) = (polynomial(i, 0, x), polynomial(j, 0, y), polynomial(k, 0, z));
        return [f * g * h, df * g * h, f * dg * h, f * g * dh];
    }
    let (width, m) = (1.0 - z, i.max(j));
    let (a, b) = if width.abs() < 1e-14 { (0.5, 0.5) } else { (x / width, y / width) };
    let ((f, df), (g, dg), (h, dh)) = (polynomial(i, 0, a), polynomial(j, 0, b), polynomial(k, 2 * m + 2, z));
    if m == 0 {
        return [h, 0.0, 0.0, dh];
    }
    let power = (1..m).fold(1.0, |power, _| power * width);
    let upward = (a * df * g + b * f * dg - m as f64 * f * g) * h + f * g * width * dh;
    [f * g * h * width, df * g * h, f * dg * h, upward].map(|entry| entry * power)
}
