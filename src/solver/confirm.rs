//! The loop that all methods share: run one, check the true residual, and run it again on what is left.

use super::direct::Factors;
use super::equations::Equations;
use super::krylov::{Guard, Patience, Run};
use super::monitor::Monitor;
use super::{Criterion, Method, Preconditioner, Solver, Stop};
use crate::error::{Result, bail};
use crate::vector::{Vector, exponent, power_of_two};

/// c ε in the test ‖r‖ ≤ c ε ‖|A||x|‖.
const ROUNDING: f64 = 8.0 * f64::EPSILON;

/// The preconditioned residual must come within this factor of the tolerance too. Otherwise a stiff region or a penalty
/// would hide the error in a soft one.
const SCALED_SLACK: f64 = 10.0;

/// Where the diagonal spans more than this, Jacobi's residual must be smaller in proportion. A stiff part that lies in
/// soft material shows in it only by the inverse of the contrast.
const PLAIN_CONTRAST: f64 = 1e3;

/// A huge x passes the test of rounding although the system has no solution. So above this relative residual, x must
/// also stay put while the residual is solved for once more, by the share below.
const TRUSTED: f64 = 1e-8;
const TRIAL: f64 = 1e-3;
/// The share of x that a correction for rounding errors alone may have, unless the matrix is singular.
pub(super) const SETTLED: f64 = 0.05;

/// The part of a load in the null space that is rounding error under any tolerance.
const BALANCED: f64 = 1e-12;

/// A guess is dropped if its residual is this many times that of zero, since its rounding errors would stay.
const WILD: f64 = 1e8;

/// The most times that BiCGStab starts again after a breakdown that brought no progress.
const FRESH_STARTS: usize = 4;

/// The test that a solution passed, or the reason why a method has none.
pub(super) type Outcome = std::result::Result<Criterion, Stop>;

/// What improves a solution.
pub(super) enum Engine<'a> {
    Factors(&'a Factors),
    /// It stalls at the `deadline`, counted like the solver's limit.
    Krylov {
        method: Method,
        patience: Patience,
        deadline: usize,
    },
}

/// A right-hand side, scaled near the square root of A's unit. Then b · x is near 1, and neither vector nears the ends of
/// f64's range.
pub(super) struct Task<'a> {
    solver: &'a Solver,
    b: &'a Vector,
    /// The power of two that scales b and x.
    shift: i32,
    /// Whether the null space is that of the transpose too, so that b must be orthogonal to it.
    pub(super) symmetric: bool,
    /// The norm of the scaled b.
    pub(super) load: f64,
    /// The scaled b, until the first run takes it.
    first: Option<Vector>,
    /// The scaled solution so far. None stands for zero.
    pub(super) x: Option<Vector>,
}

impl<'a> Task<'a> {
    /// `largest` is the largest magnitude in `b`, which is finite and not zero.
    pub(super) fn new(
        solver: &'a Solver,
        equations: &mut Equations,
        (b, largest): (&'a Vector, f64),
        guess: Option<&Vector>,
    ) -> Result<Self> {
        let symmetric = match equations.operator() {
            Some(operator) => operator.matrix().is_symmetric(),
            None => solver.method.is_some_and(Method::needs_symmetry),
        };
        if equations.operator().is_none() {
            equations.probe(&shifted(b.try_clone()?, -exponent(largest))?, symmetric)?;
        }
        let shift = exponent(equations.unit) - exponent(largest);
        let mut first = shifted(b.try_clone()?, shift)?;
        let load = first.norm()?;
        let share = if symmetric { equations.null.remove_from(&mut first)? / load } else { 0.0 };
        if share > solver.tolerance.max(BALANCED) {
            bail!(
                Singular,
                "the system is singular and has no solution: the right-hand side is inconsistent, with {share:.1e} of its \
                 norm in the null space, where the tolerance allows {:.1e}; balance the load, so that sources and \
                 fluxes, or forces and moments, add up to zero on each free body, or raise the tolerance",
                solver.tolerance.max(BALANCED)
            );
        }
        let x = guess.map(|guess| shifted(guess.try_clone()?, shift)).transpose()?;
        Ok(Self { solver, b, shift, symmetric, load, first: Some(first), x })
    }

    /// The solution in the units of b.
    pub(super) fn into_solution(self) -> Result<Vector> {
        let x = self.x.expect("a task that has converged has a solution");
        let magnitude = x.max_abs()?.log10() - f64::from(self.shift) * std::f64::consts::LOG10_2;
        let x = shifted(x, -self.shift)?;
        if magnitude.abs() > 300.0 && !x.max_abs()?.is_normal() {
            bail!(
                NotFinite,
                "the solution is of the order of 1e{magnitude:.0}, outside the range of f64; use other units"
            );
        }
        Ok(x)
    }

    fn right_side(&self, equations: &Equations) -> Result<Vector> {
        let mut b = shifted(self.b.try_clone()?, self.shift)?;
        if self.symmetric {
            equations.null.remove_from(&mut b)?;
        }
        Ok(b)
    }

    /// Takes the null space out of x, and turns the scaled b into the true residual.
    fn residual(&mut self, equations: &mut Equations, mut b: Vector) -> Result<(Vector, f64)> {
        let Some(x) = &mut self.x else { return Ok((b, self.load)) };
        equations.null.remove_from(x)?;
        equations.subtract_product(x, &mut b)?;
        if self.symmetric {
            equations.null.remove_from(&mut b)?;
        }
        let norm = b.norm()?;
        Ok((b, norm))
    }

    /// Whether the energy of x is all rounding error, as it is for the huge x that CG finds for a singular matrix.
    fn has_no_energy(&self, equations: &Equations, method: Method) -> Result<bool> {
        let (Some(x), Method::Cg) = (&self.x, method) else { return Ok(false) };
        equations.is_rounding(x.dot(&self.right_side(equations)?)?, x)
    }

    /// The share of ‖M⁻¹ b‖ that ‖M⁻¹ r‖ must reach.
    fn reduction(&self, equations: &Equations) -> f64 {
        let contrast = match (equations.preconditioner, &equations.jacobi) {
            (Preconditioner::Jacobi | Preconditioner::BlockJacobi, Some(jacobi)) => jacobi.smallest / jacobi.largest,
            _ => 1.0,
        };
        (SCALED_SLACK * self.solver.tolerance * (PLAIN_CONTRAST * contrast).min(1.0)).max(f64::EPSILON)
    }

    /// The norm that ‖M⁻¹ r‖ must reach.
    fn guard(&self, equations: &mut Equations) -> Result<f64> {
        Ok(self.reduction(equations) * equations.preconditioned_norm(&self.right_side(equations)?)?)
    }

    /// Improves x until it passes a test, or the engine gives up.
    pub(super) fn converge(
        &mut self,
        equations: &mut Equations,
        engine: Engine,
        monitor: &mut Monitor,
    ) -> Result<Outcome> {
        let (&Solver { tolerance, max_iterations, restart, .. }, load) = (self.solver, self.load);
        let (method, direct) = (monitor.method, matches!(engine, Engine::Factors(_)));
        let b = self.first.take().map_or_else(|| self.right_side(equations), Ok)?;
        self.x.take_if(|_| direct);
        let (mut r, mut norm) = self.residual(equations, b)?;
        if norm.is_nan() || norm > WILD * load {
            (self.x, r, norm) = (None, self.right_side(equations)?, load);
        }
        monitor.confirm(norm);
        // The margin lets the true residual pass although it has drifted a little from the recurrence's.
        let mut goal = 0.9 * tolerance.max(f64::EPSILON) * load;
        let mut guard = match self.x {
            Some(_) if method == Method::Cg => Guard::Norm(self.guard(equations)?),
            _ => Guard::Share(self.reduction(equations)),
        };
        let mut doubts = Doubts { on_trial: false, settled: false, guard: None, last: f64::INFINITY };
        for round in 0.. {
            let (correction, stop) = match engine {
                Engine::Factors(factors) => factors.correct(&r, monitor)?,
                Engine::Krylov { method, patience, deadline } => {
                    let limit = max_iterations.min(deadline).saturating_sub(monitor.iterations());
                    let run =
                        Run { method, restart, symmetric: self.symmetric, residual: goal, guard, limit, patience };
                    match run.iterate(equations, r, monitor)? {
                        (correction, Stop::AtLimit) if deadline < max_iterations => (correction, Stop::Stalled),
                        end => end,
                    }
                }
            };
            if matches!(stop, Stop::Cancelled | Stop::NotFinite) {
                return Ok(Err(stop));
            }
            let moved = if doubts.on_trial { correction.norm()? } else { 0.0 };
            match &mut self.x {
                Some(x) => x.add_scaled(1.0, &{ correction })?,
                None => self.x = Some(correction),
            }
            let before = norm;
            (r, norm) = self.residual(equations, self.right_side(equations)?)?;
            monitor.confirm(norm);
            if !norm.is_finite() {
                return Ok(Err(Stop::NotFinite));
            }

            // The other recurrences can end this way on a solution, or short of one that a new start finds.
            let soft = method != Method::Cg && matches!(stop, Stop::Stalled | Stop::Breakdown | Stop::Singular);
            let (ended_well, within) = (stop == Stop::Converged || soft, norm <= tolerance * load);
            if !(ended_well && within) && self.has_no_energy(equations, method)? {
                return Ok(Err(Stop::Singular));
            }
            if !ended_well {
                return Ok(Err(stop));
            }
            let x = self.x.as_ref().expect("a correction has been added");
            if doubts.on_trial && moved > SETTLED * x.norm()? {
                return Ok(Err(Stop::Singular));
            }
            let floor = if within { 0.0 } else { ROUNDING * equations.magnitude(x)? };
            guard = Guard::Norm(f64::INFINITY);
            if within || norm <= floor {
                let suspect = !within && norm > TRUSTED * load;
                let further = match engine {
                    Engine::Factors(factors) if suspect && factors.is_singular() => Err(Stop::Singular),
                    Engine::Factors(_) => Ok(None),
                    _ if method == Method::Cg && equations.operator().is_some() => Ok(None),
                    _ => doubts.weigh(self, equations, (&r, suspect), method, stop)?,
                };
                match further {
                    Ok(None) => return Ok(Ok(if within { Criterion::Tolerance } else { Criterion::Rounding })),
                    Ok(Some(share)) => goal = share * norm,
                    Err(stop) => return Ok(Err(stop)),
                }
                continue;
            }
            let hopeful = match stop {
                Stop::Stalled => false,
                _ if norm <= 0.75 * before => true,
                Stop::Breakdown => round < FRESH_STARTS,
                _ => stop == Stop::Converged && round == 0,
            };
            if !hopeful {
                let singular = matches!(engine, Engine::Factors(factors) if factors.is_singular());
                return Ok(Err(match stop {
                    _ if singular => Stop::Singular,
                    Stop::Converged => Stop::Stalled,
                    stop => stop,
                }));
            }
            (goal, doubts.on_trial) = (0.5 * floor.max(tolerance * load), false);
        }
        unreachable!("the rounds have no end")
    }
}

/// The checks of a solution that has passed a test, where its method has not made them on the way as CG does.
struct Doubts {
    /// Whether the latest run was to show that x stays put, and whether one has.
    on_trial: bool,
    settled: bool,
    /// The norm that ‖M⁻¹ r‖ must reach, and its latest value.
    guard: Option<f64>,
    last: f64,
}

impl Doubts {
    /// The share to which one more run must bring the residual, if one is needed.
    fn weigh(
        &mut self,
        task: &Task,
        equations: &mut Equations,
        (r, suspect): (&Vector, bool),
        method: Method,
        stop: Stop,
    ) -> Result<std::result::Result<Option<f64>, Stop>> {
        if std::mem::take(&mut self.on_trial) {
            if stop != Stop::Converged {
                return Ok(Err(stop));
            }
            self.settled = true;
        }
        self.on_trial = suspect && !self.settled;
        let trial = self.on_trial.then_some(TRIAL);
        if method == Method::Cg {
            return Ok(Ok(trial));
        }
        let mut guard = *self.guard.get_or_insert(self.guard.map_or_else(|| task.guard(equations), Ok)?);
        if let Some(x) = task.x.as_ref().filter(|_| equations.preconditioner != Preconditioner::Custom) {
            guard = guard.max(ROUNDING * x.norm()?);
        }
        let scaled = equations.preconditioned_norm(r)?;
        let falls = scaled < 0.5 * std::mem::replace(&mut self.last, scaled);
        Ok(match stop {
            _ if scaled <= guard => Ok(trial),
            _ if falls => Ok(Some((0.5 * guard / scaled).max(1e-10).min(trial.unwrap_or(1.0)))),
            // What a run that converges does not lower is rounding error.
            Stop::Converged => Ok(trial),
            stop => Err(stop),
        })
    }
}

/// Multiplies by two to a power that may itself be outside the range of f64.
fn shifted(mut vector: Vector, shift: i32) -> Result<Vector> {
    let first = shift.clamp(-1022, 1022);
    for part in [first, shift - first].into_iter().filter(|&part| part != 0) {
        vector.scale(power_of_two(part))?;
    }
    Ok(vector)
}
