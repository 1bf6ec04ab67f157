//! A formula of plain numbers, which needs no mesh and can be stored.

use super::geometry::Setting;
use super::graph::{Arithmetic, Graph, Id, Input, Node, Slot, Variable, implementation, select};
use super::lower::Lowering;
use crate::element::CellType;
use crate::error::{Result, bail};
use crate::form::{Expr, Math, Op};

/// The points that go through a step together.
const LANES: usize = 32;

/// A stored step names its operation by its place here. The tables may only grow at their ends.
const ARITHMETIC: [Arithmetic; 6] = {
    use Arithmetic::*;
    [Add, Sub, Mul, Div, Pow, Atan2]
};
const FUNCTIONS: [Math; 13] = {
    use Math::*;
    [Abs, Sqrt, Exp, Ln, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh]
};

/// An operand is the index of an earlier step.
#[derive(Clone, Copy)]
enum Step {
    Literal(f64),
    Input(usize),
    Neg(usize),
    Math(Math, usize),
    Binary(Arithmetic, usize, usize),
    Select([usize; 4]),
}

#[derive(Clone)]
pub(crate) struct Formula {
    steps: Vec<Step>,
    outputs: Vec<usize>,
}

/// The parameters that are a formula's first inputs, and the value of any other.
#[derive(Clone, Copy)]
pub(crate) struct Varying<'a> {
    pub(crate) symbols: &'a [Expr],
    pub(crate) constant: &'a dyn Fn(Expr) -> Result<f64>,
}

/// Where a formula of parameters and the position is lowered.
fn anywhere(axes: usize) -> Setting {
    Setting::in_cell([CellType::Line2, CellType::Tri3, CellType::Tet4][axes - 1], axes)
}

#[inline(always)]
fn each<const N: usize>(to: &mut [f64; N], value: impl Fn(usize) -> f64) {
    to.iter_mut().enumerate().for_each(|(lane, to)| *to = value(lane));
}

impl Formula {
    /// The numbers in a stored step.
    pub(crate) const WORDS: usize = 5;

    /// `place` numbers the variables, whose inputs follow the parameters.
    pub(super) fn new(
        graph: &Graph,
        outputs: &[Id],
        varying: Varying,
        place: &dyn Fn(Id) -> Result<usize>,
    ) -> Result<Self> {
        graph.check()?;
        let order = graph.formula(outputs);
        let step_of = |id: Id| order.partition_point(|&other| other < id);
        let step = |&id: &Id| {
            Ok(match graph.node(id) {
                Node::Literal(bits) => Step::Literal(f64::from_bits(bits)),
                Node::Input(Input::Parameter(symbol)) => match varying.symbols.iter().position(|&it| it == symbol) {
                    Some(index) => Step::Input(index),
                    None => Step::Literal((varying.constant)(symbol)?),
                },
                Node::Input(_) | Node::Variable(..) | Node::Argument(..) => {
                    Step::Input(varying.symbols.len() + place(id)?)
                }
                Node::Neg(a) => Step::Neg(step_of(a)),
                Node::Math(math, a) => Step::Math(math, step_of(a)),
                Node::Binary(op, a, b) => Step::Binary(op, step_of(a), step_of(b)),
                Node::Select(all) => Step::Select(all.map(step_of)),
            })
        };
        let steps = order.iter().map(step).collect::<Result<_>>()?;
        Ok(Self { steps, outputs: outputs.iter().map(|&id| step_of(id)).collect() })
    }

    /// The entries of expressions of the parameters and of a position, whose coordinates are the last inputs.
    pub(crate) fn of_entries(exprs: &[Expr], axes: usize, varying: Varying) -> Result<Self> {
        let (mut lowering, mut outputs) = (Lowering::new(anywhere(axes), [None, None])?, Vec::new());
        for &expr in exprs {
            outputs.extend(lowering.lower(expr, None)?.tensor.entries);
        }
        let graph = &lowering.graph;
        Self::new(graph, &outputs, varying, &|id| match graph.node(id) {
            Node::Variable(Variable::Slot(symbol, Slot { component, derivative: 0 }), _)
                if *symbol.op() == Op::Position =>
            {
                Ok(component)
            }
            _ => bail!(
                Unsupported,
                "a value at nodes that holds a field must be a sum of terms, each a function of the parameters times a \
                 formula without them"
            ),
        })
    }

    /// The shape of an expression of parameters.
    pub(crate) fn shape_of(expr: Expr, axes: usize) -> Result<Vec<usize>> {
        Ok(Lowering::new(anywhere(axes), [None, None])?.lower(expr, None)?.tensor.shape)
    }

    pub(crate) fn output_count(&self) -> usize {
        self.outputs.len()
    }

    /// The inputs that it reads.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = usize> {
        self.steps.iter().filter_map(|&step| if let Step::Input(index) = step { Some(index) } else { None })
    }

    /// The outputs at `count` points, as `[output][point]`. The first inputs are the same at all of them, and the others
    /// are `[input][point]`, in one array after another.
    pub(crate) fn evaluate(&self, scalars: &[f64], arrays: &[&[f64]], count: usize) -> Vec<f64> {
        let mut values = vec![0.0; self.outputs.len() * count];
        let arrays = Vec::from_iter(arrays.iter().flat_map(|array| array.chunks_exact(count.max(1))));
        match count {
            0 => {}
            1 => self.run::<1>(scalars, &arrays, count, &mut values),
            _ => self.run::<LANES>(scalars, &arrays, count, &mut values),
        }
        values
    }

    fn run<const N: usize>(&self, scalars: &[f64], arrays: &[&[f64]], count: usize, values: &mut [f64]) {
        let mut registers = vec![[0.0; N]; self.steps.len()];
        for first in (0..count).step_by(N) {
            let len = N.min(count - first);
            for (at, &step) in self.steps.iter().enumerate() {
                let (known, later) = registers.split_at_mut(at);
                let to = &mut later[0];
                match step {
                    Step::Literal(value) => *to = [value; N],
                    Step::Input(index) => match index.checked_sub(scalars.len()) {
                        None => *to = [scalars[index]; N],
                        Some(index) => to[..len].copy_from_slice(&arrays[index][first..first + len]),
                    },
                    Step::Neg(a) => each(to, |lane| -known[a][lane]),
                    Step::Math(math, a) => *to = known[a].map(implementation(math).1),
                    Step::Binary(op, a, b) => {
                        let (a, b) = (&known[a], &known[b]);
                        match op {
                            Arithmetic::Add => each(to, |lane| a[lane] + b[lane]),
                            Arithmetic::Sub => each(to, |lane| a[lane] - b[lane]),
                            Arithmetic::Mul => each(to, |lane| a[lane] * b[lane]),
                            op => each(to, |lane| op.apply(a[lane], b[lane])),
                        }
                    }
                    Step::Select(all) => each(to, |lane| select(all.map(|at| known[at][lane]))),
                }
            }
            for (values, &output) in values.chunks_exact_mut(count).zip(&self.outputs) {
                values[first..first + len].copy_from_slice(&registers[output][..len]);
            }
        }
    }

    /// A code and four operands for each step, and then for each output. The book lists the codes.
    pub(crate) fn words(&self) -> Vec<f64> {
        let code = |base: usize, place: Option<usize>| base + place.expect("the tables are whole");
        let step = |&step: &Step| {
            let words = match step {
                Step::Literal(value) => return [0.0, value, 0.0, 0.0, 0.0],
                Step::Input(index) => [1, index, 0, 0, 0],
                Step::Neg(a) => [3, a, 0, 0, 0],
                Step::Select([a, b, c, d]) => [4, a, b, c, d],
                Step::Binary(op, a, b) => [code(100, ARITHMETIC.iter().position(|&it| it == op)), a, b, 0, 0],
                Step::Math(math, a) => [code(200, FUNCTIONS.iter().position(|&it| it == math)), a, 0, 0, 0],
            };
            words.map(|word| word as f64)
        };
        let outputs = self.outputs.iter().map(|&output| [2.0, output as f64, 0.0, 0.0, 0.0]);
        self.steps.iter().map(step).chain(outputs).flatten().collect()
    }

    /// The formula of these [`words`](Self::words), if they are one that has at most so many inputs.
    pub(crate) fn from_words(words: &[f64], inputs: usize) -> Option<Self> {
        let (mut steps, mut outputs) = (Vec::new(), Vec::new());
        for words in words.as_chunks::<{ Self::WORDS }>().0 {
            let [code, a, b, c, d] = words.map(|word| word as usize);
            if code > 1 && a.max(b).max(c).max(d) >= steps.len() {
                return None;
            }
            match code {
                0 => steps.push(Step::Literal(words[1])),
                1 if a < inputs => steps.push(Step::Input(a)),
                2 => outputs.push(a),
                3 => steps.push(Step::Neg(a)),
                4 => steps.push(Step::Select([a, b, c, d])),
                100..200 => steps.push(Step::Binary(*ARITHMETIC.get(code - 100)?, a, b)),
                _ => steps.push(Step::Math(*FUNCTIONS.get(code.checked_sub(200)?)?, a)),
            }
        }
        Some(Self { steps, outputs })
    }
}
