//! Elements that are made of several others.

use std::ops::Range;
use std::sync::Mutex;

use super::{Element, Value};
use crate::error::{Result, bail};

/// The most parts. A form is compiled once for each pair of them.
const MOST_PARTS: usize = 8;

impl Element {
    /// From two to eight elements side by side, such as a velocity and a pressure. None of them may be mixed itself.
    ///
    /// Its value is one vector: the components of each part in turn. [`Expr::split`](crate::Expr::split) takes that apart
    /// in a form, and [`Field::part`](crate::Field::part) in a result. Its order is the highest of its parts'.
    ///
    /// ```
    /// use gusset::prelude::*;
    ///
    /// let mesh = Mesh::grid(&Device::auto()?, CellType::Tri3, &[2, 2], &[1.0, 1.0])?;
    /// let space = Space::new(&mesh, Element::mixed([Element::lagrange(2).vector(2), Element::lagrange(1)]))?;
    /// let ([u, p], [v, q]) = (space.trial().split(), space.test().split());
    /// let stokes = (inner(grad(u), grad(v)) - p * div(v) - q * div(u)) * dx();
    /// let matrix = assemble_matrix(&space, stokes, &Inputs::new())?;
    /// assert!(matrix.rows() == 2 * 25 + 9 && matrix.is_symmetric());
    /// # gusset::Result::Ok(())
    /// ```
    pub fn mixed(parts: impl IntoIterator<Item = Element>) -> Self {
        // Each distinct list is stored once and for good, so that an element stays `Copy`.
        static LISTS: Mutex<Vec<&'static [Element]>> = Mutex::new(Vec::new());
        let parts = Vec::from_iter(parts.into_iter().take(MOST_PARTS + 1));
        let mut lists = LISTS.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let parts = lists.iter().copied().find(|list| **list == parts[..]).unwrap_or_else(|| {
            lists.push(parts.leak());
            lists[lists.len() - 1]
        });
        Self { value: Value::Mixed(parts), ..Self::lagrange(parts.iter().map(Self::order).max().unwrap_or(0)) }
    }

    /// The parts, if it is mixed.
    pub(crate) fn parts(&self) -> Option<&'static [Element]> {
        if let Value::Mixed(parts) = self.value { Some(parts) } else { None }
    }

    /// Each part with the place of its components in the whole value, on a mesh with this many coordinates.
    pub(crate) fn part_components(&self, dimension: usize) -> Vec<(Element, Range<usize>)> {
        let mut end = 0;
        Vec::from_iter(self.parts().unwrap_or_default().iter().map(|&part| {
            let start = end;
            end += part.shape_in(dimension).iter().product::<usize>();
            (part, start..end)
        }))
    }
}

impl Value {
    /// The shape that replaces this one. A mixed element takes none, and is left with no parts, which a space refuses.
    pub(super) const fn reshaped(self, shape: Self) -> Self {
        if let Self::Mixed(_) = self { Self::Mixed(&[]) } else { shape }
    }
}

pub(super) const fn components(parts: &[Element]) -> usize {
    match parts {
        [] => 0,
        [first, rest @ ..] => first.components().saturating_add(components(rest)),
    }
}

/// Refuses parts that make no mixed element.
pub(super) fn check(parts: &[Element]) -> Result<()> {
    if !(2..=MOST_PARTS).contains(&parts.len()) || parts.iter().any(|part| part.parts().is_some()) {
        bail!(
            Argument,
            "a mixed element needs from 2 to {MOST_PARTS} parts, none of them mixed; list them all in one Element::mixed, \
             and call vector or tensor on the parts and not on the whole"
        );
    }
    parts.iter().try_for_each(Element::check)
}
