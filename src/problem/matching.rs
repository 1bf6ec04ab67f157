//! Pairs the points of one boundary with those of another.

use nalgebra::Vector3;

use super::describe::tuple;
use crate::error::{Result, bail};

/// Points coincide within this share of the extent of all, and beyond the rounding of their coordinates.
const TOLERANCE: f64 = 1e-6;

/// The longest side of the box round some points, and their largest coordinate.
pub(super) fn extent<'a>(points: impl Iterator<Item = &'a Vector3<f64>>) -> (f64, f64) {
    let (low, high) = points.map(|&x| (x, x)).reduce(|a, b| (a.0.inf(&b.0), a.1.sup(&b.1))).unwrap_or_default();
    ((high - low).amax(), high.amax().max(low.amax()))
}

/// For each of the `images` of the `points`, the one of the `targets` that it falls on. Each target must get one.
pub(super) fn pair(
    points: &[Vector3<f64>],
    images: &[Vector3<f64>],
    targets: &[Vector3<f64>],
    axes: usize,
) -> Result<Vec<usize>> {
    const REMEDY: &str = "check the map, and mesh one boundary as a copy of the other, as Gmsh's Periodic does";
    if points.len() != targets.len() {
        bail!(Mesh, "one boundary has {} nodes and the other {}; {REMEDY}", points.len(), targets.len());
    }
    let (size, reach) = extent(points.iter().chain(targets));
    let tolerance = TOLERANCE * size + 1e-12 * reach;
    // No mesh has many nodes in a plane across this direction, which is shorter than 1.
    let key = |x: &Vector3<f64>| x.dot(&Vector3::new(0.414_213_562, 0.577_215_665, 0.683_147_181));
    let mut order = Vec::from_iter(targets.iter().map(key).zip(0..targets.len()));
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut is_taken = vec![false; targets.len()];
    let target_of = |(point, image): (&Vector3<f64>, &Vector3<f64>)| {
        let words = |x: &Vector3<f64>| tuple(&x.as_slice()[..axes], size);
        let start = order.partition_point(|other| other.0 < key(image) - 2.0 * tolerance);
        let near = order[start..].iter().take_while(|other| other.0 <= key(image) + 2.0 * tolerance);
        let nearest = near.map(|&(_, at)| ((targets[at] - image).amax(), at)).min_by(|a, b| a.0.total_cmp(&b.0));
        let Some((_, at)) = nearest.filter(|&(gap, _)| gap <= tolerance) else {
            let (point, image) = (words(point), words(image));
            bail!(Mesh, "the node at {point} goes to {image}, where the other boundary has none; {REMEDY}");
        };
        if std::mem::replace(&mut is_taken[at], true) {
            bail!(Mesh, "two nodes go to {}, so they cannot be told apart; {REMEDY}", words(image));
        }
        Ok(at)
    };
    points.iter().zip(images).map(target_of).collect()
}
