//! Nedelec and Raviart-Thomas elements: vector functions on a simplex, whose unknowns are moments on its entities.
//!
//! Each functional directs its entity from the lower local vertices to the higher. So two cells that both list their
//! vertices in ascending order of their global numbers agree on the functionals that they share, with no signs.

use std::ops::Range;
use std::sync::OnceLock;

use nalgebra::{DMatrix, Matrix3, Vector3};

use super::{CellType, Element, Family, Rule, Shape, Value};
use crate::error::{Result, bail};

/// How a vector on the reference cell becomes one in space, where J is the Jacobian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Piola {
    /// J⁻ᵀ v, which keeps tangential moments: Nedelec's elements.
    Covariant,
    /// J v / det J, which keeps normal moments: Raviart and Thomas's.
    Contravariant,
}

impl Element {
    /// Nedelec's edge elements of the first kind, of order 1 or 2, on triangles and tetrahedra: vectors whose tangential
    /// part is continuous, for forms with [`curl`](crate::curl). A tetrahedron has 6 or 20 unknowns.
    pub const fn nedelec(order: usize) -> Self {
        Self { family: Family::Nedelec, ..Self::lagrange(order) }
    }

    /// Raviart-Thomas elements of order 1 or 2, on triangles and tetrahedra: vectors whose normal part is continuous,
    /// for forms with [`div`](crate::div). A tetrahedron has 4 or 15 unknowns, and the divergence lies in
    /// `Element::discontinuous(order - 1)`.
    pub const fn raviart_thomas(order: usize) -> Self {
        Self { family: Family::RaviartThomas, ..Self::lagrange(order) }
    }

    /// The map of an element whose unknowns are moments, and `None` where they are values at nodes.
    pub(crate) fn piola(&self) -> Option<Piola> {
        match self.family {
            Family::Nedelec => Some(Piola::Covariant),
            Family::RaviartThomas => Some(Piola::Contravariant),
            _ => None,
        }
    }

    /// Whether the basis, or a part's, is that of a cell whose vertices are in ascending order of their global numbers.
    pub(crate) fn needs_sorted_vertices(&self) -> bool {
        self.piola().is_some() || self.parts().unwrap_or_default().iter().any(Self::needs_sorted_vertices)
    }

    /// The shape of a function's value on a mesh with this many coordinates.
    pub(crate) fn shape_in(&self, dimension: usize) -> Vec<usize> {
        if let Some((_, last)) = self.part_components(dimension).pop() {
            return vec![last.end];
        }
        self.piola().map_or_else(|| self.value_shape(), |_| vec![dimension])
    }

    pub(super) fn check_vectorial(&self) -> Result<()> {
        let Some(piola) = self.piola() else { return Ok(()) };
        let (name, order) = (piola.family(), self.order);
        if order == 0 {
            bail!(Argument, "the lowest order of a {name} element is 1, not 0");
        }
        if order > VectorBasis::MAX_ORDER {
            bail!(Unsupported, "a {name} element has order 1 or 2, not {order}; refine the mesh instead");
        }
        if self.value != Value::Scalar {
            bail!(Argument, "a {name} element is a vector already; leave out .vector(..) or .tensor(..)");
        }
        Ok(())
    }
}

impl Piola {
    /// The name of the elements, for messages.
    pub(crate) fn family(self) -> &'static str {
        match self {
            Self::Covariant => "Nedelec",
            Self::Contravariant => "Raviart-Thomas",
        }
    }

    /// The number of components of the derivative that the map keeps: the curl, or the divergence.
    pub(crate) fn exterior_components(self, dimension: usize) -> usize {
        if (self, dimension) == (Self::Covariant, 3) { 3 } else { 1 }
    }

    /// The layer and the slot of a quantity in [`VectorBasis::layer`].
    pub(crate) fn place(self, dimension: usize, quantity: Quantity) -> (usize, usize) {
        let apart = self.exterior_components(dimension) > 1;
        match quantity {
            Quantity::Value(component) => (0, 1 + component),
            Quantity::Exterior(component) if apart => (1, 1 + component),
            Quantity::Exterior(_) => (0, 0),
            Quantity::Gradient(component, axis) => (1 + usize::from(apart) + component, 1 + axis),
        }
    }
}

/// One scalar of a vector function on the reference cell.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Quantity {
    /// A component.
    Value(usize),
    /// A component of the curl of a covariant function, or the divergence of a contravariant one.
    Exterior(usize),
    /// The derivative of a component along an axis.
    Gradient(usize, usize),
}

/// Vector functions on a reference simplex, each of which is 1 under its own functional and 0 under the others.
#[derive(Debug)]
pub(crate) struct VectorBasis {
    pub(crate) piola: Piola,
    shape: Shape,
    moments: Vec<Moment>,
    /// Function `n` is the sum over `m` of `weights[(m, n)]` times `modes[m]`.
    modes: Vec<Mode>,
    weights: DMatrix<f64>,
}

/// The integral, over an entity's own reference cell, of a function's product with a direction and a weight.
#[derive(Debug)]
struct Moment {
    /// The dimension and the index.
    entity: (usize, usize),
    direction: Vector3<f64>,
    /// The weight is this vertex's barycentric coordinate in the entity, or else 1.
    vertex: Option<usize>,
}

/// The function (offset + slope x) times one coordinate, or times 1.
#[derive(Debug)]
struct Mode {
    offset: Vector3<f64>,
    slope: Matrix3<f64>,
    factor: Option<usize>,
}

/// The functionals of a basis as sums over points.
pub(crate) struct Functionals {
    pub(crate) points: Vec<[f64; 3]>,
    /// The points of each functional. Those of one entity share them.
    pub(crate) ranges: Vec<Range<usize>>,
    /// `[functional][point]`: the vector by which the function's value is multiplied, and zero outside the range.
    pub(crate) weights: Vec<[f64; 3]>,
}

impl Mode {
    /// The value and the gradient.
    fn at(&self, point: [f64; 3]) -> (Vector3<f64>, Matrix3<f64>) {
        let linear = self.offset + self.slope * Vector3::from(point);
        let Some(axis) = self.factor else { return (linear, self.slope) };
        let mut gradient = self.slope * point[axis];
        (0..3).for_each(|component| gradient[(component, axis)] += linear[component]);
        (linear * point[axis], gradient)
    }
}

/// A basis of the element's space: the vectors of degree `order - 1`, and those of degree `order` that are across the
/// position or along it.
fn modes(piola: Piola, dimension: usize, order: usize) -> Vec<Mode> {
    let coordinates = || (0..dimension).map(Some);
    let lower = Vec::from_iter(std::iter::once(None).chain(coordinates().filter(|_| order == 2)));
    let top = if order == 2 { coordinates().collect() } else { vec![None] };
    let mut modes = Vec::new();
    for offset in (0..dimension).map(|axis| Vector3::ith(axis, 1.0)) {
        modes.extend(lower.iter().map(|&factor| Mode { offset, slope: Matrix3::zeros(), factor }));
    }
    let slopes = match piola {
        Piola::Contravariant => vec![Matrix3::from_fn(|i, j| f64::from(i == j && i < dimension))],
        Piola::Covariant => {
            (if dimension == 2 { 2 } else { 0 }..3).map(|axis| Vector3::ith(axis, 1.0).cross_matrix()).collect()
        }
    };
    for slope in slopes {
        modes.extend(top.iter().map(|&factor| Mode { offset: Vector3::zeros(), slope, factor }));
    }
    // The three modes xᵢ (eᵢ × x) add up to zero, and the last mode is one of them.
    if (piola, dimension, order) == (Piola::Covariant, 3, 2) {
        modes.pop();
    }
    modes
}

/// An entity's lowest vertex, and the vectors from there to its others in ascending order.
fn ascending_frame(shape: Shape, (dimension, index): (usize, usize)) -> (Vector3<f64>, Vec<Vector3<f64>>) {
    let mut vertices = shape.entities(dimension)[index].to_vec();
    vertices.sort_unstable();
    let point = |&vertex: &u8| Vector3::from(shape.vertices()[vertex as usize]);
    (point(&vertices[0]), vertices[1..].iter().map(|vertex| point(vertex) - point(&vertices[0])).collect())
}

/// The moments along each edge or through each facet, and at order 2 the means on the entities of the next dimension.
fn moments(piola: Piola, shape: Shape, order: usize) -> Vec<Moment> {
    let lowest = if piola == Piola::Covariant { 1 } else { shape.dimension() - 1 };
    let entities = |dimension| (0..shape.entities(dimension).len()).map(move |index| (dimension, index));
    let mut moments = Vec::new();
    for entity in entities(lowest) {
        let (_, axes) = ascending_frame(shape, entity);
        let direction = match piola {
            Piola::Covariant => axes[0],
            Piola::Contravariant => axes[0].cross(axes.get(1).unwrap_or(&Vector3::z())),
        };
        let vertices = if order == 2 { (0..=lowest).map(Some).collect() } else { vec![None] };
        moments.extend(vertices.into_iter().map(|vertex| Moment { entity, direction, vertex }));
    }
    for entity in entities(lowest + 1).filter(|_| order == 2) {
        let (_, axes) = ascending_frame(shape, entity);
        moments.extend(axes.into_iter().map(|direction| Moment { entity, direction, vertex: None }));
    }
    moments
}

impl VectorBasis {
    pub(crate) const MAX_ORDER: usize = 2;

    /// The least degree of quadrature for the moments of a function that may be no polynomial.
    pub(crate) const MOMENT_DEGREE: usize = 8;

    /// The basis of an element on cells with this many coordinates, or `None` if its unknowns are values at nodes.
    pub(crate) fn on(element: Element, cell_type: CellType, space_dimension: usize) -> Result<Option<&'static Self>> {
        type Orders = [OnceLock<VectorBasis>; VectorBasis::MAX_ORDER];
        static CACHE: [Orders; 4] = [const { [const { OnceLock::new() }; _] }; _];
        let Some(piola) = element.piola() else { return Ok(None) };
        element.check_vectorial()?;
        let (name, shape) = (piola.family(), cell_type.shape());
        if !matches!(shape, Shape::Triangle | Shape::Tetrahedron) {
            bail!(Unsupported, "a {name} element takes no {cell_type} cells; use triangles or tetrahedra alone");
        }
        if space_dimension != shape.dimension() {
            bail!(Unsupported, "a {name} element takes no surface in 3D; give a flat mesh two coordinates a node");
        }
        let cache = &CACHE[2 * piola as usize + shape.dimension() - 2][element.order - 1];
        Ok(Some(cache.get_or_init(|| Self::new(piola, shape, element.order))))
    }

    fn new(piola: Piola, shape: Shape, order: usize) -> Self {
        let (moments, modes) = (moments(piola, shape, order), modes(piola, shape.dimension(), order));
        let mut basis = Self { piola, shape, moments, modes, weights: DMatrix::zeros(0, 0) };
        let Functionals { points, weights, .. } = basis.functionals(2 * order);
        let values = DMatrix::from_fn(basis.len(), basis.modes.len(), |n, m| {
            let terms = points.iter().zip(&weights[n * points.len()..]);
            terms.map(|(&point, &weight)| basis.modes[m].at(point).0.dot(&Vector3::from(weight))).sum::<f64>()
        });
        // The weights are whole numbers, so rounding removes the error of the quadrature and of the inversion.
        basis.weights = values.try_inverse().expect("the moments determine the functions").map(f64::round);
        basis
    }

    pub(crate) fn len(&self) -> usize {
        self.moments.len()
    }

    /// The dimension and index of the entity of each function. Those of one entity are adjacent.
    pub(crate) fn owners(&self) -> Vec<(usize, usize)> {
        self.moments.iter().map(|moment| moment.entity).collect()
    }

    /// The functions of an entity and its boundary, which are those with a trace there.
    pub(crate) fn closure(&self, dimension: usize, index: usize) -> Vec<usize> {
        let vertices = self.shape.entities(dimension)[index];
        let within = |(dimension, index): (usize, usize)| {
            self.shape.entities(dimension)[index].iter().all(|vertex| vertices.contains(vertex))
        };
        (0..self.len()).filter(|&function| within(self.moments[function].entity)).collect()
    }

    /// The functionals, with quadrature of this degree.
    pub(crate) fn functionals(&self, degree: usize) -> Functionals {
        let (mut points, mut ranges, mut terms) = (Vec::new(), Vec::new(), Vec::new());
        for moments in self.moments.chunk_by(|a, b| a.entity == b.entity) {
            let entity = moments[0].entity;
            let rule = Rule::cell(self.shape.entity_shape(entity.0, entity.1), degree);
            let ((origin, axes), first) = (ascending_frame(self.shape, entity), points.len());
            let place = |own: &[f64; 3]| axes.iter().zip(own).fold(origin, |sum, (axis, &step)| sum + axis * step);
            points.extend(rule.points.iter().map(|own| <[f64; 3]>::from(place(own))));
            for moment in moments {
                ranges.push(first..points.len());
                terms.push(Vec::from_iter(rule.points.iter().zip(&rule.weights).map(|(&[x, y, z], weight)| {
                    let share = moment.vertex.map_or(1.0, |vertex| [1.0 - x - y - z, x, y, z][vertex]);
                    <[f64; 3]>::from(moment.direction * (weight * share))
                })));
            }
        }
        let mut weights = vec![[0.0; 3]; self.len() * points.len()];
        for ((row, range), terms) in weights.chunks_mut(points.len()).zip(&ranges).zip(&terms) {
            row[range.clone()].copy_from_slice(terms);
        }
        Functionals { points, ranges, weights }
    }

    /// The table `[point][function]` of the four quantities that [`Piola::place`] puts in a layer, or zeros.
    ///
    /// Kernels contract four numbers for each function, so a form that reads several layers takes several passes.
    pub(crate) fn layer(&self, layer: usize, points: &[[f64; 3]]) -> Vec<[f64; 4]> {
        let dimension = self.shape.dimension();
        let quantities = (0..dimension)
            .map(Quantity::Value)
            .chain((0..self.piola.exterior_components(dimension)).map(Quantity::Exterior))
            .chain((0..dimension * dimension).map(|entry| Quantity::Gradient(entry / dimension, entry % dimension)));
        let placed = quantities.map(|quantity| (quantity, self.piola.place(dimension, quantity)));
        let placed = Vec::from_iter(placed.filter(|(_, place)| place.0 == layer));
        let mut table = vec![[0.0; 4]; points.len() * self.len()];
        for (&point, rows) in points.iter().zip(table.chunks_mut(self.len())) {
            for (m, (value, gradient)) in self.modes.iter().map(|mode| mode.at(point)).enumerate() {
                for &(quantity, (_, slot)) in &placed {
                    let term = match (quantity, self.piola) {
                        (Quantity::Value(component), _) => value[component],
                        (Quantity::Gradient(component, axis), _) => gradient[(component, axis)],
                        (Quantity::Exterior(_), Piola::Contravariant) => gradient.trace(),
                        (Quantity::Exterior(component), Piola::Covariant) => {
                            let about = if dimension == 2 { 2 } else { component };
                            let (i, j) = ((about + 1) % 3, (about + 2) % 3);
                            gradient[(j, i)] - gradient[(i, j)]
                        }
                    };
                    rows.iter_mut().enumerate().for_each(|(n, row)| row[slot] += self.weights[(m, n)] * term);
                }
            }
        }
        table
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_function_is_one_under_its_own_functional_alone() {
        let elements = [1, 2].map(|order| [Element::nedelec(order), Element::raviart_thomas(order)]).concat();
        for (cell_type, sizes) in [(CellType::Tri3, [3, 3, 8, 8]), (CellType::Tet4, [6, 4, 20, 15])] {
            for (&element, size) in elements.iter().zip(sizes) {
                let basis = VectorBasis::on(element, cell_type, cell_type.dimension()).unwrap().unwrap();
                assert_eq!(basis.len(), size);
                let Functionals { points, weights, .. } = basis.functionals(7);
                let table = basis.layer(0, &points);
                for (functional, function) in (0..size * size).map(|pair| (pair / size, pair % size)) {
                    let terms = weights[functional * points.len()..].iter().zip(table[function..].iter().step_by(size));
                    let moment: f64 = terms.map(|(w, v)| w[0] * v[1] + w[1] * v[2] + w[2] * v[3]).sum();
                    assert!((moment - f64::from(functional == function)).abs() < 1e-13, "{element:?} on {cell_type}");
                }
            }
        }
    }
}
