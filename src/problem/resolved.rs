//! Constraints on the unknowns of a space.
//!
//! A field that meets them is u = T û + g. Every vector has an entry for each unknown, and û is zero at the fixed ones.

use std::sync::Arc;

use super::components::{Components, clear, scatter};
use super::support::Support;
use super::{Constraints, Reactions};
use crate::assembly::Inputs;
use crate::device::Buffer;
use crate::error::{Result, bail};
use crate::space::{Field, Space};
use crate::vector::Vector;

pub(super) struct Resolved {
    pub(super) space: Space,
    pub(super) supports: Vec<Support>,
    /// The rows of blocks, in a matrix of the space, that hold a constrained unknown. They ascend.
    pub(super) rows: Buffer<u32>,
    /// The unknowns in a row of blocks.
    pub(super) width: usize,
    fixed: Buffer<u8>,
    fixed_count: usize,
}

impl Resolved {
    pub(super) fn new(space: &Space, constraints: &Constraints) -> Result<Arc<Self>> {
        let (device, width) = (space.mesh().device(), if space.is_mixed() { 1 } else { space.element().components() });
        if space.unknowns() > u32::MAX as usize {
            bail!(Unsupported, "a problem may have {} unknowns, and this one has {}", u32::MAX, space.unknowns());
        }
        let (mut fixed, mut supports, mut all) = (device.zeros(space.unknowns())?, Vec::new(), Vec::new());
        for constraint in &constraints.values {
            let support = Support::new(space, constraint).map_err(|cause| cause.within(constraint.name()))?;
            // SAFETY: the unknowns are the space's, and there is a mark for each.
            unsafe { Components::all(1).mark(&support.unknowns_on_device, &mut fixed)? };
            all.extend_from_slice(&support.unknowns);
            supports.push(support);
        }
        all.sort();
        all.dedup();
        let mut rows = Vec::from_iter(all.iter().map(|unknown| unknown / width as u32));
        rows.dedup();
        let rows = device.upload(rows)?;
        Ok(Arc::new(Self { space: space.clone(), supports, rows, width, fixed, fixed_count: all.len() }))
    }

    /// 1 for each unknown that is prescribed or depends on others, and 0 for the rest.
    pub(super) fn fixed(&self) -> &Buffer<u8> {
        &self.fixed
    }

    pub(super) fn free_count(&self) -> usize {
        self.fixed.len() - self.fixed_count
    }

    /// Sets a vector of the space to zero at the fixed unknowns.
    pub(super) fn clear(&self, vector: &mut Vector) -> Result<()> {
        clear(vector.buffer_mut(), &self.fixed)
    }

    /// r ← Tᵀ r, which is zero at the fixed unknowns.
    pub(super) fn restrict(&self, residual: &mut Vector) -> Result<()> {
        self.clear(residual)
    }

    /// x ← T x, whatever x holds at the fixed unknowns.
    pub(super) fn extend(&self, vector: &mut Vector) -> Result<()> {
        self.clear(vector)
    }

    /// u ← T u + g: the free unknowns stay, and the others follow.
    pub(super) fn impose(&self, vector: &mut Vector, inputs: &Inputs) -> Result<()> {
        let values = self.values(inputs)?;
        self.extend(vector)?;
        vector.add_scaled(1.0, &values)
    }

    /// A field's values, with zeros at the fixed unknowns. Messages call it `name`.
    pub(super) fn free_part(&self, field: &Field, name: &str) -> Result<Vector> {
        if !field.space().same_as(&self.space) {
            bail!(Argument, "{name} is a field of another space; project it onto the problem's");
        }
        let mut vector = field.vector().try_clone()?;
        self.clear(&mut vector)?;
        Ok(vector)
    }

    /// g, which meets the constraints and is zero at the free unknowns.
    pub(super) fn values(&self, inputs: &Inputs) -> Result<Vector> {
        let (mut all, one) = (Vector::zeros(self.fixed.device(), self.fixed.len())?, Components::all(1));
        for support in &self.supports {
            let values = support.values(inputs)?;
            // SAFETY: the unknowns are distinct and the space's.
            unsafe { scatter((&values, one), Some(&support.unknowns_on_device), (all.buffer_mut(), one))? };
        }
        Ok(all)
    }

    /// The entries of a vector of the space in the constrained [`rows`](Self::rows).
    pub(super) fn in_rows(&self, vector: &Vector) -> Result<Vector> {
        vector.check("the residual", self.fixed.device(), self.fixed.len())?;
        // SAFETY: the rows are the space's.
        unsafe { vector.buffer().gather(&self.rows, self.width) }.map(Vector::from_buffer)
    }

    /// The reactions in a residual that has not been [restricted](Self::restrict).
    pub(super) fn reactions(self: &Arc<Self>, residual: &Vector) -> Result<Reactions> {
        Ok(Reactions { constraints: self.clone(), residual: self.in_rows(residual)? })
    }
}
