//! The two sides of an interior facet.
//!
//! A formula is lowered as if on the plus cell. Its restriction to the minus cell is a copy whose inputs are that
//! cell's, and a restricted argument has its side in its component. The factors then fall into four ordinary integrands.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::differentiate::Seeds;
use super::factors::Factors;
use super::geometry::{Over, Setting};
use super::graph::{Graph, Id, Input, Level, Node, Slot, TEST, Variable};
use super::lower::Lowering;
use super::tensor::Tensor;
use crate::element::Element;
use crate::error::{Result, bail};
use crate::form::{Op, Side, Unary};

/// What an argument's component gains on the plus side. It gains twice that on the minus side.
const SIDED: usize = 1 << 16;

/// The side of an argument's slot, and the slot without it. One that has no side is on the plus side.
fn side_of(slot: Slot) -> (Side, Slot) {
    (
        if slot.component < 2 * SIDED { Side::Plus } else { Side::Minus },
        Slot { component: slot.component % SIDED, ..slot },
    )
}

impl Graph {
    /// A copy of some nodes, in which `leaf` gives the copies of those whose operands do not count.
    fn copy(&mut self, roots: &[Id], nodes: Vec<Id>, mut leaf: impl FnMut(&mut Self, Id) -> Option<Id>) -> Vec<Id> {
        let mut copies = FxHashMap::default();
        for id in nodes {
            let copy = leaf(self, id).unwrap_or_else(|| self.rebuild(id, |operand| copies[&operand]));
            copies.insert(id, copy);
        }
        roots.iter().map(|root| copies[root]).collect()
    }

    /// The value on the minus cell of a node that is made of the plus cell's inputs.
    pub(super) fn carry(&mut self, root: Id, setting: Setting) -> Id {
        // What is constant in a cell of one type need not be in the other.
        let least = if setting.over == Over::Interior(setting.cell_type) { Level::Cell } else { Level::Point };
        let input = |graph: &mut Self, id: Id| match graph.node(id) {
            Node::Input(Input::Sample(symbol, slot)) => {
                Some(graph.input(Input::Sample(symbol.beyond(), slot), graph.level(id).max(least)))
            }
            Node::Input(Input::Direction(_, axis)) => {
                Some(graph.input(Input::Direction(Side::Minus, axis), Level::Call))
            }
            Node::Input(_) => Some(id),
            _ => None,
        };
        self.copy(&[root], self.reachable(&[root], |_| true), input)[0]
    }

    /// Formulas on one side. What has a side in them keeps it.
    fn restrict(&mut self, roots: &[Id], side: Side, setting: Setting) -> Vec<Id> {
        let leaf = |graph: &mut Self, id: Id| match graph.node(id) {
            Node::Argument(which, slot) if slot.component < SIDED => {
                Some(graph.argument(which, Slot { component: slot.component + SIDED * (1 + side as usize), ..slot }))
            }
            Node::Variable(Variable::Sided(..) | Variable::FacetSize, _) => Some(id),
            Node::Argument(..) | Node::Input(_) | Node::Literal(_) => Some(id),
            Node::Variable(_, value) => {
                let value = if side == Side::Minus { graph.carry(value, setting) } else { value };
                Some(graph.variable(Variable::Sided(side, id), value))
            }
            _ => None,
        };
        self.copy(roots, self.formula(roots), leaf)
    }

    /// Each restricted variable or argument in some formulas, with its side and what it restricts.
    fn sided(&mut self, roots: &[Id]) -> Vec<(Id, Side, Id)> {
        let formula = self.formula(roots);
        let sided = |id| match self.node(id) {
            Node::Variable(Variable::Sided(side, whole), _) => Some((id, side, whole)),
            Node::Argument(which, slot) if slot.component >= SIDED => {
                let (side, whole) = side_of(slot);
                Some((id, side, self.argument(which, whole)))
            }
            _ => None,
        };
        formula.into_iter().filter_map(sided).collect()
    }

    /// The [`formula`](Self::formula) of a node, and whatever has a restriction in it.
    pub(super) fn formula_on_any_side(&mut self, root: Id) -> Vec<Id> {
        let mut nodes = self.formula(&[root]);
        nodes.extend(self.sided(&[root]).into_iter().map(|(_, _, whole)| whole));
        nodes
    }
}

/// What makes a slot of a function differ between the two sides, in words.
fn jumps(element: Element, slot: Slot) -> Option<&'static str> {
    match slot.derivative {
        0 if element.is_continuous() && !element.needs_sorted_vertices() => None,
        0 => Some(""),
        _ => Some("a derivative of "),
    }
}

impl Lowering {
    pub(super) fn restrict(&mut self, value: &Tensor, side: Side) -> Result<Tensor> {
        let setting = self.geometry.setting;
        if !matches!(setting.over, Over::Interior(_)) {
            bail!(Form, "plus, minus, jump and average need two sides, which only an integral with di() has");
        }
        Ok(Tensor { shape: value.shape.clone(), entries: self.graph.restrict(&value.entries, side, setting) })
    }

    /// Adds the derivatives of what is restricted in a value to the seeds of its gradient, axis by axis.
    pub(super) fn seed_sided_gradient(&mut self, value: &Tensor, seeds: &mut [Seeds]) -> Result<()> {
        for (id, side, whole) in self.graph.sided(&value.entries) {
            let gradient = self.unary(Unary::Grad, &whole.into())?;
            for (seeds, derivative) in seeds.iter_mut().zip(self.restrict(&gradient, side)?.entries) {
                seeds.insert(id, derivative);
            }
        }
        Ok(())
    }

    /// Gives each restricted variable in an integrand the restriction of its variable's seed.
    pub(super) fn seed_sides(&mut self, integrand: Id, seeds: &mut Seeds) {
        for (id, side, whole) in self.graph.sided(&[integrand]) {
            if let Some(&seed) = seeds.get(&whole) {
                seeds.insert(id, self.graph.restrict(&[seed], side, self.geometry.setting)[0]);
            }
        }
    }

    /// On interior facets, takes what is continuous from the plus side, and refuses anything else that has no side.
    pub(super) fn settle(&mut self, integrand: Id) -> Result<Id> {
        let setting = self.geometry.setting;
        if !matches!(setting.over, Over::Interior(_)) {
            return Ok(integrand);
        }
        for id in self.graph.formula(&[integrand]) {
            let name = match self.graph.node(id) {
                Node::Argument(which, slot) if slot.component < SIDED => {
                    let (element, role) =
                        if which == TEST { (self.arguments[0], "test") } else { (self.arguments[1], "trial") };
                    element.and_then(|element| jumps(element, slot)).map(|what| format!("{what}the {role} function"))
                }
                Node::Variable(Variable::Slot(symbol, slot), _) => match symbol.op() {
                    Op::Function(_, element) => jumps(*element, slot),
                    _ => jumps(Element::lagrange(1), slot),
                }
                .map(|what| format!("{what}{symbol:?}")),
                Node::Variable(Variable::Normal(_), _) => Some("normal()".into()),
                Node::Variable(Variable::Size, _) => Some("cell_size()".into()),
                Node::Variable(Variable::Height, _) => Some("cell_height()".into()),
                _ => None,
            };
            if let Some(name) = name {
                bail!(Form, "{name} has two values on an interior facet; choose with plus, minus, jump or average");
            }
        }
        Ok(self.graph.restrict(&[integrand], Side::Plus, setting)[0])
    }
}

/// The factors for each side of the test and the trial function.
pub(super) fn by_sides(factors: Factors) -> BTreeMap<[Side; 2], Factors> {
    let mut split = BTreeMap::<_, Factors>::new();
    for ((test, trial), factor) in factors {
        let [(first, test), (second, trial)] = [test, trial].map(side_of);
        split.entry([first, second]).or_default().insert((test, trial), factor);
    }
    split
}
