//! The map from the reference cell, as nodes of the graph.

use super::graph::{Graph, Id, Input, Level, ONE, Slot, Variable};
use super::tensor::Tensor;
use crate::element::CellType;
use crate::error::{Result, bail};
use crate::form::functions::position;
use crate::form::{Expr, Math, Op, Side};

/// For the plus and the minus side, on the reference cell: the unit normal of the facet and the ratio of its measure to
/// that of its own reference cell, or the vector along the edge.
pub(crate) type Directions = [[f64; 4]; 2];

/// What part of a cell a formula is evaluated over.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Over {
    Cell,
    Facet,
    /// A facet, with a cell of this type on its minus side.
    Interior(CellType),
    Edge,
    Point,
}

/// Where a formula is evaluated.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Setting {
    pub(crate) cell_type: CellType,
    pub(crate) space_dimension: usize,
    pub(crate) over: Over,
    /// Whether cells are seen with their vertices in ascending order, and so some in a mirror.
    pub(crate) sorted: bool,
}

impl Setting {
    /// Inside a cell, as the mesh has it.
    pub(crate) fn in_cell(cell_type: CellType, space_dimension: usize) -> Self {
        Self { cell_type, space_dimension, over: Over::Cell, sorted: false }
    }

    /// The same from the minus side, if there is one.
    pub(super) fn beyond(self) -> Self {
        match self.over {
            Over::Interior(cell_type) => Self { cell_type, over: Over::Interior(self.cell_type), ..self },
            _ => self,
        }
    }

    /// The type of cell, on either side, whose functions need the higher degree.
    pub(super) fn hardest_type(self) -> CellType {
        std::cmp::max_by_key(self.cell_type, self.beyond().cell_type, |it| (!it.shape().is_simplex(), it.order()))
    }

    /// The estimated degree of a product of `factors` entries of the Jacobian.
    pub(super) fn jacobian_degree(self, factors: usize) -> usize {
        let (order, shape) = (self.hardest_type().order(), self.hardest_type().shape());
        // Off simplices a degree counts along each axis, and differentiation lowers it along one axis only.
        if shape.is_simplex() { factors * (order - 1) } else { (factors * order).saturating_sub(1) }
    }

    /// The estimated degree of the measure.
    pub(super) fn measure_degree(self) -> usize {
        match self.over {
            // Arc length is a root, and edges are few.
            Over::Edge => 12 * (self.cell_type.order() - 1),
            _ => self.jacobian_degree(self.cell_type.dimension()),
        }
    }
}

#[derive(Clone)]
pub(super) struct Geometry {
    pub(super) setting: Setting,
    /// ∂xᵢ/∂ξⱼ.
    pub(super) jacobian: Tensor,
    /// ∂ξᵢ/∂xⱼ: the pseudo-inverse, on an embedded mesh.
    pub(super) inverse: Tensor,
    /// The physical measure of what is integrated over, for a unit of reference measure.
    pub(super) scale: Id,
    /// That of the cell.
    volume: Id,
    /// Over the facet, if there is one.
    height: Option<Id>,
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
        let (volume, mut height) = (scale, None);
        let mut direction = |entry: usize| graph.input(Input::Direction(Side::Plus, entry), Level::Call);
        match setting.over {
            Over::Cell => {}
            Over::Facet | Over::Interior(_) => {
                // Nanson's formula, which holds for either orientation of the cell.
                let (reference, own) = (Tensor::new([dimension], &mut direction)?, direction(3));
                let outward = reference.dot(graph, &inverse)?;
                let stretch = outward.norm(graph);
                scale = graph.mul(scale, stretch);
                let slope = graph.mul(own, stretch);
                (normal, height) = (Some(outward), Some(graph.div(ONE, slope)));
            }
            Over::Edge => {
                let reference = Tensor::new([dimension], direction)?;
                scale = jacobian.dot(graph, &reference)?.norm(graph);
            }
            Over::Point => scale = ONE,
        }
        Ok(Self { setting, jacobian, inverse, scale, volume, height, normal })
    }

    /// The map of the cell on one side. The setting and the measure stay the plus side's.
    pub(super) fn on(&self, graph: &mut Graph, side: Side) -> Self {
        let mut map = |tensor: &Tensor| match side {
            Side::Plus => tensor.clone(),
            Side::Minus => tensor.map(|entry| graph.carry(entry, self.setting)),
        };
        Self { jacobian: map(&self.jacobian), inverse: map(&self.inverse), ..self.clone() }
    }

    pub(super) fn size(&self, graph: &mut Graph) -> Id {
        let exponent = graph.literal(1.0 / self.setting.cell_type.dimension() as f64);
        let size = graph.pow(self.volume, exponent);
        graph.variable(Variable::Size, size)
    }

    pub(super) fn height(&self, graph: &mut Graph) -> Result<Id> {
        let Some(height) = self.height else {
            bail!(Form, "cell_height() has a value only on a facet, under ds() or di(); elsewhere use cell_size()");
        };
        Ok(graph.variable(Variable::Height, height))
    }

    pub(super) fn facet_size(&self, graph: &mut Graph) -> Result<Id> {
        if self.height.is_none() {
            bail!(Form, "facet_size() has a value only on a facet, under ds() or di(); elsewhere use cell_size()");
        }
        let stretch = graph.input(Input::Direction(Side::Plus, 3), Level::Call);
        let measure = graph.mul(self.scale, stretch);
        let size = match self.setting.cell_type.dimension() {
            1 => bail!(Form, "the facets of a mesh of lines are points, and have no facet_size(); use cell_height()"),
            2 => measure,
            _ => graph.math(Math::Sqrt, measure),
        };
        Ok(graph.variable(Variable::FacetSize, size))
    }

    /// −1 if the cell is seen in a mirror, and otherwise 1.
    pub(super) fn orientation(&self, graph: &mut Graph) -> Id {
        let sample = Input::Sample(Expr::symbol(Op::Orientation), Slot::default());
        if self.setting.sorted { graph.input(sample, Level::Cell) } else { ONE }
    }

    pub(super) fn normal(&self, graph: &mut Graph) -> Result<Tensor> {
        let Some(direction) = &self.normal else {
            bail!(
                Form,
                "normal() has a value on this mesh only in an integral over facets, with ds() or di(), and not in a cell, on an edge, at a node or in a constraint"
            );
        };
        let length = direction.norm(graph);
        // The outward normal of a facet is the same in a mirror, and that of the cell itself is not.
        let sign = if self.height.is_some() { ONE } else { self.orientation(graph) };
        let length = graph.mul(sign, length);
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
