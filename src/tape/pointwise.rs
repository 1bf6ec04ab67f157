//! An integrand as a function of the values and derivatives at one point, for reduced models.
//!
//! Two coefficients stand for the test function and for the solution. All else that varies in space is data.

use std::collections::BTreeMap;

use super::differentiate::Seeds;
use super::formula::{Formula, Varying};
use super::geometry::Setting;
use super::graph::{Graph, Id, Input, Node, ONE, Slot, Variable, ZERO};
use super::integrand::rule_degree;
use super::lower::Lowering;
use super::steps::Tape;
use crate::error::Result;
use crate::form::{Expr, Integral, Side};

/// A pivot may fall short of zero by this share of its diagonal entry, as rounding makes those of a singular matrix do.
const SLACK: f64 = 1e-11;

/// A value or a derivative of a function: its side, its part and its slot.
type Place = (Option<Side>, usize, Slot);

/// The sum of the integrands that share a domain and a quadrature degree.
pub(crate) struct Pointwise {
    graph: Graph,
    setting: Setting,
    pub(crate) degree: usize,
    scale: Id,
    integrand: Id,
    tests: Vec<(Place, Id)>,
    states: Vec<(Place, Id)>,
    data: Vec<Id>,
    /// What multiplies each of the tests.
    factors: Vec<Id>,
    /// The derivative of a factor by a state, where it is not zero.
    slopes: Vec<([usize; 2], Id)>,
}

/// What can be sampled at the points.
#[derive(Clone, Copy)]
pub(crate) enum Sampled {
    /// The integrand, times the measure.
    Integrand,
    /// The test function's values and derivatives, times the measure.
    Tests,
    States,
    Data,
    /// Something other than 0 wherever the symmetric part of the slopes has a negative eigenvalue.
    Indefinite,
}

/// The function that a variable belongs to, of two that each have these parts, and its place there.
fn owner(graph: &Graph, id: Id, functions: &[Vec<Expr>; 2]) -> Option<(usize, Place)> {
    match graph.node(id) {
        Node::Variable(Variable::Sided(side, whole), _) => {
            owner(graph, whole, functions).map(|(function, (_, part, slot))| (function, (Some(side), part, slot)))
        }
        Node::Variable(Variable::Slot(symbol, slot), _) => (0..2).find_map(|function| {
            Some((function, (None, functions[function].iter().position(|&part| part == symbol)?, slot)))
        }),
        _ => None,
    }
}

impl Pointwise {
    /// Lowers integrals that are linear in the first of the coefficients.
    pub(crate) fn lower(integrals: &[Integral], setting: Setting, functions: [Expr; 2]) -> Result<Vec<Self>> {
        let (mut lowering, mut sums) = (Lowering::new(setting, [None, None])?, BTreeMap::new());
        for integral in integrals {
            let value = lowering.lower(integral.integrand, Some(integral.site))?;
            let integrand = lowering.settle(value.tensor.scalar("an integrand")?)?;
            let sum =
                sums.entry(rule_degree(integral, value.degree, value.order.or(Some(0)), setting)?).or_insert(ZERO);
            *sum = lowering.graph.add(*sum, integrand);
        }
        let functions = functions.map(|whole| [whole.part_coefficients(), vec![whole]].concat());
        let pointwise = |(degree, integrand)| {
            let mut graph = lowering.graph.clone();
            let places = |graph: &Graph, roots: &[Id], function: usize| {
                let owned = graph.formula(roots).into_iter().filter_map(|id| Some((owner(graph, id, &functions)?, id)));
                Vec::from_iter(owned.filter(|it| it.0.0 == function).map(|((_, place), id)| (place, id)))
            };
            let along = |id: Id| Seeds::from_iter([(id, ONE)]);
            let tests = places(&graph, &[integrand], 0);
            let factors = Vec::from_iter(tests.iter().map(|test| graph.forward(&[integrand], &along(test.1))[0]));
            let (states, mut slopes) = (places(&graph, &factors, 1), Vec::new());
            for (state, &(_, id)) in states.iter().enumerate() {
                let own = graph.forward(&factors, &along(id)).into_iter().enumerate();
                slopes.extend(own.filter(|it| it.1 != ZERO).map(|(test, slope)| ([test, state], slope)));
            }
            let is_data = |&id: &Id| match graph.node(id) {
                Node::Input(input) => !matches!(input, Input::Parameter(_)),
                node => matches!(node, Node::Variable(..)) && owner(&graph, id, &functions).is_none(),
            };
            let (data, scale) =
                (graph.formula(&factors).into_iter().filter(is_data).collect(), lowering.geometry.scale);
            Self { graph, setting, degree, scale, integrand, tests, states, data, factors, slopes }
        };
        Ok(sums.into_iter().map(pointwise).filter(|it| !it.tests.is_empty()).collect())
    }

    /// Whether the integrand depends on the solution.
    pub(crate) fn has_states(&self) -> bool {
        !self.states.is_empty()
    }

    pub(crate) fn tape(&self, sampled: Sampled) -> Result<Tape> {
        let mut graph = self.graph.clone();
        let outputs = match sampled {
            Sampled::Integrand => vec![graph.mul(self.integrand, self.scale)],
            Sampled::Tests => self.tests.iter().map(|test| graph.mul(test.1, self.scale)).collect(),
            Sampled::States => self.states.iter().map(|state| state.1).collect(),
            Sampled::Data => self.data.clone(),
            Sampled::Indefinite => vec![self.negative_pivots(&mut graph)],
        };
        Tape::new(&graph, &outputs, self.setting)
    }

    /// The number of negative pivots in Gaussian elimination.
    fn negative_pivots(&self, graph: &mut Graph) -> Id {
        let mut places = Vec::from_iter(self.tests.iter().chain(&self.states).map(|it| it.0));
        places.sort();
        places.dedup();
        let mut rows = vec![vec![ZERO; places.len()]; places.len()];
        for &([test, state], slope) in &self.slopes {
            let [i, j] =
                [self.tests[test].0, self.states[state].0].map(|it| places.partition_point(|other| *other < it));
            for (i, j) in [(i, j), (j, i)] {
                rows[i][j] = graph.add(rows[i][j], slope);
            }
        }
        let (raise, least, mut count) = (graph.literal(1.0 + SLACK), graph.literal(1e-300), ZERO);
        for (k, row) in rows.iter_mut().enumerate() {
            row[k] = graph.dot([(raise, row[k]), (least, ONE)]);
        }
        for k in 0..places.len() {
            let (pivot, negative) = (rows[k].clone(), graph.select(rows[k][k], ZERO, ONE, ZERO));
            count = graph.add(count, negative);
            for (i, row) in rows.iter_mut().enumerate().skip(k + 1) {
                let factor = graph.div(pivot[i], pivot[k]);
                for (entry, &above) in row.iter_mut().zip(&pivot).skip(i) {
                    let term = graph.mul(factor, above);
                    *entry = graph.sub(*entry, term);
                }
            }
        }
        count
    }

    /// The factor of each test. Its inputs are the parameters, the data and the states.
    pub(crate) fn factors(&self, varying: Varying) -> Result<Formula> {
        self.formula(&self.factors, varying)
    }

    /// The slopes, with the same inputs, and the test and the state of each.
    pub(crate) fn slopes(&self, varying: Varying) -> Result<(Formula, Vec<[usize; 2]>)> {
        let (pairs, slopes): (_, Vec<_>) = self.slopes.iter().copied().unzip();
        Ok((self.formula(&slopes, varying)?, pairs))
    }

    /// The distinct coefficients of a form that is linear in the solution, or does not hold it. Those of one class
    /// multiply the same parts and orders of derivative, and so have one unit.
    pub(crate) fn coefficients(&self, varying: Varying) -> Result<(Formula, Vec<usize>)> {
        let class = |(_, part, slot): Place| 2 * part + usize::from(slot.derivative > 0);
        let slopes = self
            .slopes
            .iter()
            .map(|&([test, state], id)| (id, class(self.tests[test].0) << 16 | class(self.states[state].0)));
        let factors = self.factors.iter().zip(&self.tests).map(|(&id, test)| (id, class(test.0)));
        let distinct: BTreeMap<_, _> = if self.has_states() { slopes.collect() } else { factors.collect() };
        let (outputs, classes): (Vec<_>, _) = distinct.into_iter().unzip();
        Ok((self.formula(&outputs, varying)?, classes))
    }

    fn formula(&self, outputs: &[Id], varying: Varying) -> Result<Formula> {
        let inputs = || self.data.iter().copied().chain(self.states.iter().map(|state| state.1));
        Formula::new(&self.graph, outputs, varying, &|id| Ok(inputs().position(|it| it == id).expect("all are listed")))
    }
}
