//! Nedelec and Raviart-Thomas functions in the graph: their Piola maps, and their exact curl and divergence.
//!
//! A reference slot of such a function is a place in its basis's layers: the component is the layer, and the derivative
//! is the slot there.

use std::collections::BTreeMap;

use super::differentiate::Seeds;
use super::factors::Factors;
use super::geometry::{Geometry, Setting};
use super::graph::{Graph, Id, Input, Level, Node, ONE, Slot, TEST, Variable, ZERO};
use super::lower::Lowering;
use super::tensor::Tensor;
use crate::element::{Element, Piola, Quantity, VectorBasis};
use crate::error::{Result, bail};
use crate::form::{Expr, Op, Unary};

/// The derivative of the slot, along physical axes, that is a component of the curl of a Nedelec function or the
/// divergence of a Raviart-Thomas one.
pub(super) const EXTERIOR: usize = 4;

/// For the test and the trial function, the layer of its basis that some factors read, if it has layers.
pub(crate) type Layers = [Option<usize>; 2];

impl Setting {
    /// The shape of the value of an element's functions, if the cells can carry them.
    pub(super) fn shape_of(self, element: Element) -> Result<Vec<usize>> {
        VectorBasis::on(element, self.cell_type, self.space_dimension)?;
        Ok(element.shape_in(self.space_dimension))
    }
}

/// The map of a coefficient, if it has one.
pub(super) fn piola_of(symbol: Expr) -> Option<Piola> {
    if let Op::Function(_, element) = symbol.op() { element.piola() } else { None }
}

impl Geometry {
    /// The determinant of the Jacobian, with its sign.
    fn determinant(&self, graph: &mut Graph) -> Id {
        self.jacobian.det(graph).expect("an embedded mesh carries no Piola map")
    }

    /// The entry of a map's matrix.
    fn map_entry(&self, graph: &mut Graph, piola: Piola, row: usize, column: usize) -> Id {
        match piola {
            Piola::Covariant => self.inverse.get(column, row),
            Piola::Contravariant => {
                let determinant = self.determinant(graph);
                graph.over(self.jacobian.get(row, column), determinant)
            }
        }
    }

    /// A slot along physical axes, as a sum of reference quantities times weights. A gradient holds on affine cells.
    fn piola_terms(&self, graph: &mut Graph, piola: Piola, slot: Slot) -> Vec<(Quantity, Id)> {
        let (dimension, row) = (self.setting.space_dimension, slot.component);
        match slot.derivative {
            0 => (0..dimension).map(|k| (Quantity::Value(k), self.map_entry(graph, piola, row, k))).collect(),
            EXTERIOR if piola.exterior_components(dimension) > 1 => (0..dimension)
                .map(|k| (Quantity::Exterior(k), self.map_entry(graph, Piola::Contravariant, row, k)))
                .collect(),
            EXTERIOR => {
                let determinant = self.determinant(graph);
                vec![(Quantity::Exterior(0), graph.div(ONE, determinant))]
            }
            derivative => Vec::from_iter((0..dimension * dimension).map(|entry| {
                let (k, axis) = (entry / dimension, entry % dimension);
                let map = self.map_entry(graph, piola, row, k);
                (Quantity::Gradient(k, axis), graph.mul(map, self.inverse.get(axis, derivative - 1)))
            })),
        }
    }

    /// A slot, along physical axes, of a coefficient with this map and order.
    pub(super) fn piola_slot(&self, graph: &mut Graph, symbol: Expr, piola: Piola, order: usize, slot: Slot) -> Id {
        let level = if order == 1 && slot.derivative > 0 { Level::Cell } else { Level::Point };
        let terms = Vec::from_iter(self.piola_terms(graph, piola, slot).into_iter().map(|(quantity, weight)| {
            let (component, derivative) = piola.place(self.setting.space_dimension, quantity);
            (graph.input(Input::Sample(symbol, Slot { component, derivative }), level), weight)
        }));
        let value = graph.dot(terms);
        graph.variable(Variable::Slot(symbol, slot), value)
    }

    /// The vector on the reference cell that a map turns into this one.
    pub(super) fn pull_vector(&self, graph: &mut Graph, piola: Piola, value: &Tensor) -> Result<Tensor> {
        if piola == Piola::Covariant {
            return value.dot(graph, &self.jacobian);
        }
        let determinant = self.determinant(graph);
        Ok(self.inverse.dot(graph, value)?.map(|entry| graph.mul(determinant, entry)))
    }

    /// Moves the slots of each argument that has a Piola map to the reference cell, and splits the factors by the
    /// layers that they then read. No part is empty.
    pub(super) fn split_layers(
        geometries: &[Self; 2],
        graph: &mut Graph,
        factors: Factors,
        elements: [Option<Element>; 2],
    ) -> BTreeMap<Layers, Factors> {
        let mut split = BTreeMap::from_iter((!factors.is_empty()).then_some(([None; 2], factors)));
        for (side, element) in elements.into_iter().enumerate() {
            let Some(piola) = element.and_then(|element| element.piola()) else { continue };
            for (mut layers, factors) in std::mem::take(&mut split) {
                for (slots, factor) in factors {
                    let mut slots = <[Slot; 2]>::from(slots);
                    for (quantity, weight) in geometries[side].piola_terms(graph, piola, slots[side]) {
                        let (layer, derivative) = piola.place(geometries[side].setting.space_dimension, quantity);
                        (layers[side], slots[side]) = (Some(layer), Slot { component: 0, derivative });
                        let sum = split.entry(layers).or_default().entry(slots.into()).or_insert(ZERO);
                        *sum = graph.dot([(*sum, ONE), (weight, factor)]);
                    }
                }
            }
        }
        split
    }
}

/// A function in a formula.
#[derive(Clone, Copy, PartialEq)]
enum Function {
    Argument(u8),
    Coefficient(Expr),
}

impl Lowering {
    fn slot_of(&mut self, function: Function, element: Element, slot: Slot) -> Id {
        match function {
            Function::Argument(which) => self.graph.argument(which, slot),
            Function::Coefficient(symbol) => self.geometry.slot(&mut self.graph, symbol, element.order(), slot),
        }
    }

    /// For each axis, what stands for the derivatives of the functions in `a` that have a Piola map, in a gradient of
    /// which only the curl or the divergence is wanted, as `kept` says.
    ///
    /// Where `a` is a scalar times such a function plus other terms, any gradient with the right curl or divergence
    /// serves. Those follow from the reference cell's on a curved cell too, which the whole gradient does not.
    pub(super) fn exterior_seeds(&mut self, a: &Tensor, kept: Option<Piola>) -> Result<Vec<Seeds>> {
        let (Setting { space_dimension: dimension, cell_type, .. }, mut functions) =
            (self.geometry.setting, Vec::new());
        for id in self.graph.formula(&a.entries) {
            let found = match self.graph.node(id) {
                Node::Argument(which, Slot { derivative: 0, .. }) => {
                    self.arguments[usize::from(which != TEST)].map(|element| (Function::Argument(which), element))
                }
                Node::Variable(Variable::Slot(symbol, Slot { derivative: 0, .. }), _) => match symbol.op() {
                    Op::Function(_, element) => Some((Function::Coefficient(symbol), *element)),
                    _ => None,
                },
                _ => None,
            };
            functions.extend(found.filter(|found| !functions.contains(found)));
        }
        let mut seeds = vec![Seeds::default(); dimension];
        for (function, element) in functions {
            let Some(piola) = element.piola() else { continue };
            let values =
                (0..dimension).map(|component| self.slot_of(function, element, Slot { component, derivative: 0 }));
            let values = Vec::from_iter(values);
            if kept != Some(piola) || !self.only_scales(a, &values) {
                if !cell_type.is_affine() {
                    let (name, exact) = (piola.family(), if piola == Piola::Covariant { "curl" } else { "div" });
                    bail!(
                        Unsupported,
                        "on {cell_type} cells the only derivative of a {name} function is {exact}, of it or of its sums and \
                         scalar multiples; for another, use straight cells, or project it onto a Lagrange space first"
                    );
                }
                continue;
            }
            for (axis, seeds) in seeds.iter_mut().enumerate() {
                for (component, &value) in values.iter().enumerate() {
                    let exterior = match (piola, dimension, component, axis) {
                        (Piola::Contravariant, _, 0, 0) | (Piola::Covariant, 2, 1, 0) => Some(0),
                        (Piola::Covariant, 3, ..) if component == (axis + 1) % 3 => Some((axis + 2) % 3),
                        _ => None,
                    };
                    let slot = exterior.map(|component| Slot { component, derivative: EXTERIOR });
                    seeds.insert(value, slot.map_or(ZERO, |slot| self.slot_of(function, element, slot)));
                }
            }
        }
        Ok(seeds)
    }

    /// Whether the derivative of each row of `a` by a vector with these entries is a multiple of the identity.
    fn only_scales(&mut self, a: &Tensor, vector: &[Id]) -> bool {
        let width = vector.len();
        if a.shape.last() != Some(&width) {
            return false;
        }
        let by = |&entry: &Id| self.graph.forward(&a.entries, &Seeds::from_iter([(entry, ONE)]));
        let columns = Vec::from_iter(vector.iter().map(by));
        columns.iter().enumerate().all(|(j, column)| {
            column.iter().enumerate().all(|(i, &id)| id == if i % width == j { columns[0][i - j] } else { ZERO })
        })
    }

    /// The curl or the divergence of a direction in which a coefficient with this map moves.
    pub(super) fn exterior(&mut self, piola: Piola, direction: &Tensor) -> Result<Tensor> {
        self.unary(if piola == Piola::Covariant { Unary::Curl } else { Unary::Div }, direction)
    }
}
