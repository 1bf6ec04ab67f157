//! The moments of a Nedelec or Raviart-Thomas space as directions at points, so that two boundaries can be paired.

use std::ops::Range;

use nalgebra::{DMatrix, DVector, Matrix3, Vector3};

use crate::assembly::{Inputs, Interpolator};
use crate::element::Element;
use crate::error::{Result, bail};
use crate::form::functions::{dot, parameter, position, vector};
use crate::space::Space;

/// Directions agree within this share of their length, and so do the points of one facet's moments.
const AGREE: f64 = 1e-5;

/// On an affine field, a moment is the dot product of a direction with the value at a point.
pub(super) struct Directed {
    pub(super) points: Vec<Vector3<f64>>,
    /// The moments at each point: one, or the two of a facet.
    pub(super) moments: Vec<Range<usize>>,
    directions: Vec<Vector3<f64>>,
}

impl Directed {
    pub(super) fn of(space: &Space, moments: &[u32]) -> Result<Self> {
        let (axes, listed) = (space.mesh().space_dimension(), space.mesh().device().upload(moments)?);
        let named = |name: &str| [0, 1, 2].map(|axis| parameter(format!("{name} {axis} of an affine field")));
        let (unit, slope, base) = (named("direction"), named("slope"), parameter("base of an affine field"));
        let [along, rise] = [unit, slope].map(|[x, y, z]| if axes == 2 { vector((x, y)) } else { vector((x, y, z)) });
        let affine = Interpolator::new(space, (base + dot(rise, position())) * along, 1)?;
        // Those of the unit vector of an axis, times a coordinate or else 1.
        let moments_of = |axis: usize, coordinate: Option<usize>| -> Result<Vec<f64>> {
            let inputs = (0..axes).fold(Inputs::new().scalar(base, f64::from(coordinate.is_none())), |inputs, k| {
                inputs.scalar(unit[k], f64::from(k == axis)).scalar(slope[k], f64::from(Some(k) == coordinate))
            });
            Ok(affine.at_nodes(Some(&listed), &inputs)?.to_host()?.into_owned())
        };
        let (mut directions, mut places) =
            (vec![Vector3::zeros(); moments.len()], vec![Vector3::zeros(); moments.len()]);
        for axis in 0..axes {
            directions.iter_mut().zip(moments_of(axis, None)?).for_each(|(direction, moment)| direction[axis] = moment);
        }
        for (axis, coordinate) in (0..axes * axes).map(|at| (at / axes, at % axes)) {
            for ((place, direction), moment) in
                places.iter_mut().zip(&directions).zip(moments_of(axis, Some(coordinate))?)
            {
                place[coordinate] += direction[axis] / direction.norm() * (moment / direction.norm());
            }
        }
        let mut all = Self { points: Vec::new(), moments: Vec::new(), directions };
        let has_pairs = axes == 3 && space.element() == Element::nedelec(2);
        for (at, place) in places.into_iter().enumerate() {
            match all.points.last().zip(all.moments.last_mut()) {
                Some((last, moments)) if has_pairs && (place - last).norm() <= AGREE * all.directions[at].norm() => {
                    moments.end += 1;
                }
                _ => {
                    all.points.push(place);
                    all.moments.push(at..at + 1);
                }
            }
        }
        Ok(all)
    }

    /// The factors by which the moments at one of these points make up a moment of their image under a map.
    pub(super) fn factors(&self, point: usize, linear: Matrix3<f64>, image: &Self, moment: usize) -> Result<Vec<f64>> {
        let (own, scale) = (&self.directions[self.moments[point].clone()], image.directions[moment].norm());
        let turned = DMatrix::from_fn(3, own.len(), |axis, k| (linear * own[k])[axis] / scale);
        let wanted = DVector::from_fn(3, |axis, _| image.directions[moment][axis] / scale);
        let factors = turned.tr_mul(&turned).lu().solve(&turned.tr_mul(&wanted));
        // The boundaries are copies, so an edge is an edge of the other, its reverse, or the sum of two.
        let Some(factors) =
            factors.map(|all| all.map(f64::round)).filter(|all| (&turned * all - wanted).norm() <= AGREE)
        else {
            bail!(
                Unsupported,
                "the map turns or stretches the edges of the boundary; a Nedelec or Raviart-Thomas field repeats under \
                 Periodic::translation, Periodic::rotation or the rigid maps of a mesh's file"
            );
        };
        Ok(factors.as_slice().to_vec())
    }
}
