//! A basis as plain numbers, from which a kernel evaluates it at any point.

use super::{Basis, Formula, Shape};

/// Embeds a file under `kernels/` after `element/basis.cuh`, as a `Source`.
macro_rules! source_with_basis {
    ($path:literal) => {
        $crate::device::Source {
            path: $path,
            text: concat!(
                include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/element/basis.cuh")),
                include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $path))
            ),
        }
    };
}
pub(crate) use source_with_basis;

/// Small counts as the digits of one number, four bits each and the first lowest.
fn packed(counts: &[usize]) -> f64 {
    const { assert!(Basis::MAX_ORDER < 16) };
    counts.iter().rfold(0, |all, count| all << 4 | count) as f64
}

impl Basis {
    /// The `struct Basis` of `element/basis.cuh`, and after it each node's planes, or else each mode's degrees and the
    /// weights as `[node][mode]`.
    pub(crate) fn portable(&self) -> Vec<f64> {
        let (modes, rest) = match &self.formula {
            Formula::Product(planes) => (0, Vec::from_iter(planes.iter().map(|planes| packed(planes)))),
            Formula::Modal { degrees, weights } => {
                (degrees.len(), degrees.iter().map(|degrees| packed(degrees)).chain(weights.iter().copied()).collect())
            }
        };
        let bounds = self.shape.bounds();
        let sizes = [self.order, self.len(), bounds.len(), modes, usize::from(self.shape == Shape::Pyramid)];
        let planes = (0..6).flat_map(|index| bounds.get(index).unwrap_or(&[0; 4]).map(f64::from));
        sizes.into_iter().map(|size| size as f64).chain(planes).chain(rest).collect()
    }
}
