//! The residual of a nonlinear problem, with the guards that keep its state admissible.

use rustc_hash::FxHashMap;

use super::stage::Stage;
use crate::assembly::{Inputs, VectorAssembler};
use crate::error::{Result, bail};
use crate::form::functions::det;
use crate::form::{Binary, Expr, Form, Math, Op, Role, Unary};
use crate::space::{Field, Space};
use crate::vector::Vector;

/// What must stay positive at the quadrature points of the residual's cells.
#[derive(Clone, Default)]
pub(super) struct Guards {
    pub(super) given: Vec<Expr>,
    /// Whether the determinants of deformation gradients are left free.
    pub(super) may_invert: bool,
}

pub(super) struct Residual {
    pub(super) form: Form,
    pub(super) unknown: Expr,
    /// The coefficients of its derivatives in time, and how they follow it in the present solve.
    pub(super) rates: Vec<Expr>,
    pub(super) stage: Stage,
    assembler: VectorAssembler,
    /// Whether a guard is in the form.
    pub(super) guarded: bool,
    /// Whether the unknown picks a branch, so that the residual may have kinks or jumps.
    pub(super) branches: bool,
}

impl Residual {
    pub(super) fn new(space: &Space, form: Form, (unknown, rates): (Expr, &[Expr]), guards: &Guards) -> Result<Self> {
        let symbols = [&[unknown], rates].concat();
        for (index, symbol) in symbols.iter().enumerate() {
            if !matches!(symbol.op(), Op::Function(Role::Coefficient(_), element) if *element == space.element()) {
                bail!(
                    Argument,
                    "the unknown is {symbol:?}, and must be a whole coefficient of the space; use Space::coefficient"
                );
            }
            if symbols[..index].contains(symbol) {
                bail!(Argument, "{symbol:?} stands for two of the unknowns; give each a name of its own");
            }
        }
        let integrals = form.integrals()?;
        let surveys = |symbol: Expr| integrals.iter().map(move |integral| Survey::new(integral.integrand, symbol));
        // On a surface or a curve, I + ∇u has a negative determinant after a half turn.
        let solid = !guards.may_invert && space.mesh().dimension() == space.mesh().space_dimension();
        let mut guarded = false;
        let with_guards = form.times_on_cells(|integrand| {
            let gradients = if solid { Survey::new(integrand, unknown).gradients } else { Vec::new() };
            let all = gradients.into_iter().map(det).chain(guards.given.iter().copied());
            let factor = all.map(|guard| Expr::apply(Op::Unary(Unary::Positive), [guard])).reduce(|a, b| a * b);
            guarded |= factor.is_some();
            factor
        })?;
        let assembler = VectorAssembler::new(space, with_guards)?;
        let highest = symbols[rates.len()];
        if !surveys(highest).any(|survey| survey.depends) {
            bail!(
                Form,
                "the residual does not hold {highest:?}; write it with the coefficient that is given as the unknown"
            );
        }
        let branches = symbols.into_iter().flat_map(surveys).any(|survey| survey.branches);
        Ok(Self { form, unknown, rates: rates.to_vec(), stage: Stage::default(), assembler, guarded, branches })
    }

    /// Runs some work with the inputs and a state.
    pub(super) fn with<T>(&self, state: &Field, inputs: &Inputs, work: impl FnOnce(&Inputs) -> Result<T>) -> Result<T> {
        self.stage.with((&self.rates, state), &inputs.clone().field(self.unknown, state), work)
    }

    /// The residual before constraints. A state that is not admissible is an error of kind `NotFinite`.
    pub(super) fn at(&self, state: &Field, inputs: &Inputs) -> Result<Vector> {
        self.with(state, inputs, |inputs| self.assembler.assemble(inputs))
    }

    /// What a state that is not admissible does.
    pub(super) fn fault(&self) -> &'static str {
        match self.guarded {
            true => "inverts a cell, breaks a guard or leaves a formula's domain",
            false => "leaves a formula's domain",
        }
    }
}

/// How an integrand holds the unknown.
#[derive(Default)]
struct Survey {
    depends: bool,
    branches: bool,
    /// The deformation gradients, I + ∇u or ∇(x + u).
    gradients: Vec<Expr>,
}

impl Survey {
    fn new(root: Expr, unknown: Expr) -> Self {
        let (mut survey, mut depends, mut work) = (Self::default(), FxHashMap::default(), vec![(root, false)]);
        while let Some((expr, ready)) = work.pop() {
            if depends.contains_key(&expr) {
                continue;
            } else if !ready {
                work.push((expr, true));
                work.extend(expr.operands().iter().map(|&operand| (operand, false)));
                continue;
            }
            let holds = |operands: &[Expr]| operands.iter().any(|operand| depends[operand]);
            let own = expr == unknown || holds(expr.operands());
            survey.branches |= match expr.op() {
                Op::IfLess => holds(&expr.operands()[..2]),
                Op::Unary(Unary::Math(Math::Abs)) | Op::Binary(Binary::Atan2) => own,
                _ => false,
            };
            survey.gradients.extend((own && is_deformation_gradient(expr)).then_some(expr));
            depends.insert(expr, own);
        }
        Self { depends: depends[&root], ..survey }
    }
}

fn is_deformation_gradient(expr: Expr) -> bool {
    let has_term = |sum: Expr, test: fn(&Op) -> bool| {
        *sum.op() == Op::Binary(Binary::Add) && sum.operands().iter().any(|term| test(term.op()))
    };
    match expr.op() {
        Op::Unary(Unary::Grad) => has_term(expr.operands()[0], |op| *op == Op::Position),
        _ => has_term(expr, |op| matches!(op, Op::Identity(_))) && has_term(expr, |op| *op == Op::Unary(Unary::Grad)),
    }
}
