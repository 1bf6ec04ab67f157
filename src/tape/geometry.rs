//! The map from the reference cell, as nodes of the graph.

use super::graph::{Graph, Id, Input, Level, Slot, Variable};
use super::tensor::Tensor;
use crate::element::CellType;
use crate::error::{Result, bail};
use crate::form::functions::position;
use crate::form::{Expr, Math};

/// Where a formula is evaluated.
#[derive(Clone, Copy)]
pub(crate) struct Setting {
    pub(crate) cell_type: CellType,
    pub(crate) space_dimension: usize,
    pub(crate) on_facet: bool,
}

impl Setting {
    /// The estimated degree of a product of `factors` entries of the Jacobian.
    pub(super) fn jacobian_degree(self, factors: usize) -> usize {
        let order = self.cell_type.order();
        // Off simplices a degree counts along each axis, and differentiation lowers it along one axis only.
        if self.cell_type.shape().is_simplex() { factors * (order - 1) } else { (factors * order).saturating_sub(1) }
    }
}

#[derive(Clone)]
pub(super) struct Geometry {
    pub(super) setting: Setting,
    /// ∂xᵢ/∂ξⱼ.
    pub(super) jacobian: Tensor,
    /// ∂ξᵢ/∂xⱼ: the pseudo-inverse, on an embedded mesh.
    pub(super) inverse: Tensor,
    /// The physical measure of the cell or the facet for a unit of reference measure.
    pub(super) scale: Id,
    normal: Option<Tensor>,
}

impl Geometry {
    pub(super) fn new(graph: &mut Graph, setting: Setting) -> Result<Self> {
        let (space, dimension) = (setting.space_dimension, setting.cell_type.dimension());
        let level = if setting.cell_type.is_affine() { Level::Cell } else { Level::Point };
        let jacobian = Tensor::new([space, dimension], |index| {
            let slot = Slot { component: index / dimension, derivative: 1 + index % dimension };
            graph.input(Input::Sample(position(), slot), level)
        })?;
        let tangents = jacobian.transpose()?;
        let mut normal = match (dimension, space) {
            (2, 3) => Some(tangents.at(0)?.cross(graph, &tangents.at(1)?)?),
            (1, 2) => Some(Tensor { shape: vec![2], entries: vec![jacobian.get(1, 0), graph.neg(jacobian.get(0, 0))] }),
            _ => None,
        };
        let (inverse, mut scale) = if space == dimension {
            let det = jacobian.det(graph)?;
            (jacobian.inverse(graph)?, graph.math(Math::Abs, det))
        } else if let (2, Some(across)) = (dimension, &normal) {
            // The dual basis, from cross products: forming JᵀJ would square the condition number of a thin cell.
            let duals = [tangents.at(1)?.cross(graph, across)?, across.cross(graph, &tangents.at(0)?)?];
            let square = across.inner(graph, across)?;
            (Tensor::stack(&[&duals[0], &duals[1]])?.map(|entry| graph.over(entry, square)), across.norm(graph))
        } else {
            let square = tangents.inner(graph, &tangents)?;
            (tangents.map(|entry| graph.over(entry, square)), tangents.norm(graph))
        };
        if setting.on_facet {
            // Nanson's formula, which holds for either orientation of the cell.
            let reference = Tensor::new([dimension], |axis| graph.input(Input::ReferenceNormal(axis), Level::Call))?;
            let outward = reference.dot(graph, &inverse)?;
            let stretch = outward.norm(graph);
            scale = graph.mul(scale, stretch);
            normal = Some(outward);
        }
        Ok(Self { setting, jacobian, inverse, scale, normal })
    }

    pub(super) fn normal(&self, graph: &mut Graph) -> Result<Tensor> {
        let Some(direction) = &self.normal else {
            bail!(
                Form,
                "normal() has a value on this mesh only in an integral over facets, with ds(), and not in a cell, at a node or in a constraint"
            );
        };
        let length = direction.norm(graph);
        Tensor::new(&direction.shape[..], |axis| {
            let unit = graph.over(direction.entries[axis], length);
            graph.variable(Variable::Normal(axis), unit)
        })
    }

    /// A slot, along physical axes, of the position or of a coefficient, whose basis has this order.
    pub(super) fn slot(&self, graph: &mut Graph, symbol: Expr, order: usize, slot: Slot) -> Id {
        if let Some(piola) = super::piola::piola_of(symbol) {
            return self.piola_slot(graph, symbol, piola, order, slot);
        }
        let mut sample = |derivative: usize| {
            let constant = order == 0 || (order == 1 && derivative > 0 && self.setting.cell_type.shape().is_simplex());
            let level = if constant { Level::Cell } else { Level::Point };
            graph.input(Input::Sample(symbol, Slot { derivative, ..slot }), level)
        };
        let value = match slot.derivative.checked_sub(1) {
            None => sample(0),
            Some(axis) => {
                let terms: Vec<_> =
                    (0..self.inverse.shape[0]).map(|k| (sample(k + 1), self.inverse.get(k, axis))).collect();
                graph.dot(terms)
            }
        };
        graph.variable(Variable::Slot(symbol, slot), value)
    }
}
