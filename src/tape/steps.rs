//! The tape: the operations that some outputs need, in order of how often they run.

use rustc_hash::FxHashMap;

use super::geometry::{Directions, Setting};
use super::graph::{Graph, Id, Input, Level, Node, implementation, select};
use crate::element::{Basis, VectorBasis};
use crate::error::{Result, bail};
use crate::form::{Expr, Op, Side};

/// The most operations for each cell and point. NVRTC takes minutes over more.
const MOST_STEPS: usize = 50_000;

/// The position and the coefficients. Their addresses share a launch's 4 KB of arguments.
const MOST_SOURCES: usize = 65;

/// Steps that run once a call, then once a cell, then at each point. An operand is the index of an earlier step.
pub(crate) struct Tape {
    pub(super) steps: Vec<Node>,
    pub(super) cell_start: usize,
    pub(super) point_start: usize,
    pub(super) outputs: Vec<usize>,
    pub(crate) sources: Vec<Source>,
    pub(crate) setting: Setting,
}

/// The position, or a coefficient: values at the nodes of each cell, which the tape samples.
#[derive(Clone, Copy)]
pub(crate) struct Source {
    pub(crate) symbol: Expr,
    pub(crate) basis: SourceBasis,
    pub(crate) components: usize,
    /// Whether the basis is linear on a simplex, so that a reference derivative is a difference of two nodes.
    pub(crate) linear: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum SourceBasis {
    Nodal(&'static Basis),
    /// With the number of layers that the tape reads. A sample names its layer in place of a component.
    Layered(&'static VectorBasis, usize),
}

impl SourceBasis {
    /// The number of functions on a cell.
    #[inline]
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Nodal(basis) => basis.len(),
            Self::Layered(basis, _) => basis.len(),
        }
    }
}

impl Source {
    fn new(symbol: Expr, setting: Setting) -> Result<Self> {
        if let (Side::Minus, whole) = symbol.sided() {
            return Ok(Self { symbol, ..Self::new(whole, setting.beyond())? });
        }
        if let Op::Function(_, element) = symbol.op()
            && let Some(basis) = VectorBasis::on(*element, setting.cell_type, setting.space_dimension)?
        {
            return Ok(Self { symbol, basis: SourceBasis::Layered(basis, 0), components: 1, linear: false });
        }
        let shape = setting.cell_type.shape();
        let (basis, components) = match symbol.op() {
            Op::Function(_, element) => (Basis::lagrange(shape, element.order())?, element.components()),
            Op::Orientation => (Basis::lagrange(shape, 0)?, 1),
            _ => (Basis::geometry(setting.cell_type), setting.space_dimension),
        };
        Ok(Self { symbol, basis: SourceBasis::Nodal(basis), components, linear: basis.len() == shape.dimension() + 1 })
    }
}

impl Tape {
    pub(super) fn new(graph: &Graph, outputs: &[Id], setting: Setting) -> Result<Self> {
        graph.check()?;
        let mut order = graph.reachable(outputs, |_| true);
        order.sort_by_key(|&id| graph.level(id));
        let (mut steps, mut sources, mut step_of) = (Vec::new(), Vec::<Source>::new(), FxHashMap::default());
        let (mut cell_start, mut point_start) = (0, 0);
        for id in order {
            let node = graph.node(id).map(|operand| step_of[&operand]);
            if let Node::Variable(_, step) = node {
                step_of.insert(id, step);
                continue;
            }
            if let Node::Input(Input::Sample(symbol, _)) = node
                && sources.iter().all(|source| source.symbol != symbol)
            {
                sources.push(Source::new(symbol, setting)?);
            }
            if let Node::Input(Input::Sample(symbol, slot)) = node
                && let Some(source) = sources.iter_mut().find(|source| source.symbol == symbol)
                && let SourceBasis::Layered(_, layers) = &mut source.basis
            {
                *layers = (*layers).max(slot.component + 1);
            }
            step_of.insert(id, steps.len());
            steps.push(node);
            cell_start += usize::from(graph.level(id) < Level::Cell);
            point_start += usize::from(graph.level(id) < Level::Point);
        }
        if sources.len() > MOST_SOURCES {
            bail!(Unsupported, "the formula has more than {} coefficients, which is the limit", MOST_SOURCES - 1);
        }
        let count = steps.len() - cell_start;
        if count > MOST_STEPS {
            bail!(Unsupported, "the formula takes {count} operations at each point, and the limit is {MOST_STEPS}");
        }
        Ok(Self {
            steps,
            cell_start,
            point_start,
            outputs: outputs.iter().map(|id| step_of[id]).collect(),
            sources,
            setting,
        })
    }

    pub(crate) fn output_count(&self) -> usize {
        self.outputs.len()
    }

    /// The steps for each cell and point.
    pub(crate) fn operations(&self) -> usize {
        self.steps.len() - self.cell_start
    }

    /// Whether any step runs at each point.
    pub(crate) fn varies_in_cell(&self) -> bool {
        self.point_start < self.steps.len()
    }

    /// Whether the outputs depend on which facet the points lie on.
    pub(crate) fn reads_normal(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Node::Input(Input::Direction(..))))
    }

    pub(super) fn source_index(&self, symbol: Expr) -> usize {
        self.sources.iter().position(|source| source.symbol == symbol).expect("every sampled symbol is a source")
    }

    /// Runs the steps that are constant over a call, on the host.
    pub(crate) fn constants(
        &self,
        parameter: impl Fn(Expr) -> Result<f64>,
        directions: Directions,
    ) -> Result<Vec<f64>> {
        let mut values: Vec<f64> = Vec::with_capacity(self.cell_start);
        for &step in &self.steps[..self.cell_start] {
            values.push(match step {
                Node::Literal(bits) => f64::from_bits(bits),
                Node::Input(Input::Parameter(symbol)) => parameter(symbol)?,
                Node::Input(Input::Direction(side, entry)) => directions[side as usize][entry],
                Node::Neg(a) => -values[a],
                Node::Math(math, a) => implementation(math).1(values[a]),
                Node::Binary(op, a, b) => op.apply(values[a], values[b]),
                Node::Select(operands) => select(operands.map(|operand| values[operand])),
                other => unreachable!("{other:?} is not constant"),
            });
        }
        Ok(values)
    }
}
