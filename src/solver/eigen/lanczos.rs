//! The values around a shift, by block Lanczos with thick restarts on (K − p M)⁻¹ M, whose values are θ = 1 / (λ − p).
//!
//! The block is wider than the count, so that no copy of a repeated value is lost. The pole p is the shift, unless that
//! is so near to a value that its θ would swamp the others.

use nalgebra::DMatrix;

use super::block::{Weights, combine, combine_into, inner, map_columns, multiply, room};
use super::pencil::{Matrices, Pair, Pencil, accept, stagnated, too_few};
use super::small::{eigen, generalised, whiten};
use super::workspace::Trial;
use super::{Run, Stall, Workspace};
use crate::dense::{Dense, View};
use crate::error::{Result, bail};
use crate::solver::Prepared;
use crate::sparse::Operator;
use crate::vector::Vector;

const GUARDS: usize = 2;

/// The blocks that the basis holds, and those that a restart keeps.
const BLOCKS: usize = 8;
const KEPT: usize = 3;

/// The steps before the Ritz values are believed, and those without progress after which the solve gives up.
const LEAST_STEPS: usize = 4;
const PATIENCE: usize = 40;

/// A pole that lies on a value moves by this many of that value's rounding errors.
const NUDGE: f64 = 1e4;

/// The ratio of the largest θ to the last wanted one from which the pole moves if the tolerance needs that, and the one
/// from which it always does. It moves to this share of the way to the last wanted value.
const UNEVEN: f64 = 1e2;
const SWAMPED: f64 = 1e4;
const SHARE: f64 = 0.03;

/// The most poles that are tried, and the most among them at which the matrix may be singular.
const POLES: usize = 12;
const REFUSALS: usize = 3;

/// The times that the true residuals may fail where those of the recurrence pass.
const RETRIES: usize = 4;

pub(super) fn around(
    pencil: &Pencil,
    workspace: &mut Workspace,
    run: &mut Run,
    shift: f64,
    above: bool,
) -> Result<Vec<Pair>> {
    run.report.method = "shift-invert Lanczos";
    let solver = &run.settings.solver.clone().tolerance(1e-5 * run.settings.tolerance.min(1e-6));
    let load = &pencil.matrices.mass.multiply(&pencil.masses.noise(1, -1, 0)?.column(0)?)?;
    let (mut offset, mut refusals) = (0.0f64, 0);
    for poles in 1..=POLES {
        // Going up, the pole passes only values that are wanted. Going down from 0, it leaves the matrix definite.
        let pole = if above { shift + offset } else { shift - offset };
        let trial = Trial { shift: pole, solver, load, definite: false };
        let outcome = workspace.with_inverse(pencil, run, trial, |prepared, motion, run| {
            let rounding = rounding(pencil.matrices, &motion, pole)?;
            Lanczos { pencil, shift, above, pole, rounding, may_move: poles < POLES / 2 + refusals }
                .solve(prepared, run)
        })?;
        offset = match outcome {
            Ok(End::Found(pairs)) => return Ok(pairs),
            Ok(End::Move(offset)) => offset,
            Err(cause) if refusals == REFUSALS => {
                return Err(cause.within(format!(
                    "K − σ M cannot be solved at or near σ = {shift:e}. If some motion has neither stiffness nor mass, \
                     as a constant pressure may, constrain it. The last trial ended with"
                )));
            }
            Err(_) => {
                refusals += 1;
                let least = NUDGE * f64::EPSILON * (pencil.scale + shift.abs());
                (1.3 * offset).max(least * 100f64.powi(refusals as i32 - 1))
            }
        };
    }
    bail!(NotConverged, "no pole near {shift:e} is apart from the eigenvalues, after {POLES} trials; try another shift")
}

/// The rounding error of a value near the pole, from a motion in which the modes of such values prevail.
fn rounding(matrices: Matrices, motion: &Vector, pole: f64) -> Result<f64> {
    let mut motion = motion.try_clone()?;
    motion.scale(motion.norm()?.recip())?;
    let [energy, mass] =
        [matrices.stiffness, matrices.mass].map(|it| motion.dot_magnitudes(&it.multiply_magnitudes(&motion)?));
    Ok(f64::EPSILON * (energy? / mass? + pole.abs()))
}

enum End {
    Found(Vec<Pair>),
    /// The pole should be this far from the shift.
    Move(f64),
}

/// The inner product in which the operator is symmetric: M, or K where M is indefinite.
struct Metric<'a> {
    operator: &'a Operator<'a>,
    /// Where they are zero so is the basis. Those entries of a mode follow from the others, by one more solve.
    weights: &'a Weights,
    is_mass: bool,
}

/// Orthonormal columns, and their products with the metric.
type Block = [Dense; 2];

impl Metric<'_> {
    /// What is new in a block, up to `most` columns. Gives `None` if the metric shows itself to be indefinite.
    fn extend(&self, [basis, images]: [View; 2], block: &Dense, most: usize) -> Result<Option<Block>> {
        // The squares are relative to the weights, in which M is near 1 unless it is singular.
        let (least, negative) = (if self.is_mass { 1e-10 } else { 4.0 * f64::EPSILON }, -1e-10);
        let project = |block: View| combine_into(-1.0, basis, &inner(images, block)?, 1.0, block);
        let mut block = block.try_clone()?;
        project(block.view_mut())?;
        block = self.weights.orthonormalise(block)?;
        let mut second = false;
        loop {
            project(block.view_mut())?;
            let image = multiply(self.operator, block.view())?;
            let spectrum = eigen(&inner(block.view(), image.view())?)?;
            if spectrum.0.last().is_some_and(|&square| square < negative) {
                return Ok(None);
            }
            let by = whiten(&spectrum, least);
            let by = by.columns_range(..by.ncols().min(most)).into_owned();
            block = combine(block.view(), &by)?;
            if second || spectrum.0[..by.ncols()].iter().all(|&square| square > 1e-2) {
                return Ok(Some([block, combine(image.view(), &by)?]));
            }
            second = true;
        }
    }
}

/// An approximate value of the operator.
#[derive(Clone, Copy)]
struct Ritz {
    index: usize,
    theta: f64,
    /// The norm of its residual, relative to θ.
    residual: f64,
}

struct Lanczos<'a> {
    pencil: &'a Pencil<'a>,
    shift: f64,
    above: bool,
    pole: f64,
    rounding: f64,
    may_move: bool,
}

/// How a run of the recurrence ends.
enum Stop {
    /// With the Ritz vectors of the wanted values.
    Converged(Dense),
    Move(f64),
    Indefinite,
}

impl Lanczos<'_> {
    fn solve(&self, prepared: &mut Prepared, run: &mut Run) -> Result<End> {
        let Pencil { matrices, mass, masses, stiffnesses, .. } = self.pencil;
        if let Some(end) = self.in_metric(&Metric { operator: mass, weights: masses, is_mass: true }, prepared, run)? {
            return Ok(end);
        }
        let metric = Metric { operator: &Operator::new(matrices.stiffness)?, weights: stiffnesses, is_mass: false };
        match self.in_metric(&metric, prepared, run)? {
            Some(end) => Ok(end),
            None => bail!(
                Unsupported,
                "K and M in K x = λ M x both have directions of negative energy, so the values need not be real; one \
                 of them must be positive, so check their signs, or change the sign of both"
            ),
        }
    }

    /// Gives `None` if the metric is indefinite.
    fn in_metric(&self, metric: &Metric, prepared: &mut Prepared, run: &mut Run) -> Result<Option<End>> {
        let (count, width) = (run.count, (run.count + GUARDS).min(metric.weights.support()?));
        let mut start = metric.weights.noise(width, -1, 1)?;
        run.report.block = width;
        for failures in 0.. {
            let ritz = match self.recur(metric, &start, 0.03f64.powi(failures as i32), prepared, run)? {
                Stop::Converged(ritz) => ritz,
                Stop::Move(offset) => return Ok(Some(End::Move(offset))),
                Stop::Indefinite => return Ok(None),
            };
            // One more solve damps the roughness that K would magnify, and fills in the unknowns that have no mass.
            let modes = self.invert(multiply(&self.pencil.mass, ritz.view())?.view(), prepared, run)?;
            let (modes, reach) = self.separate(modes, metric)?;
            let mut pairs = self.pencil.judge(modes.view(), run.settings.tolerance, reach)?;
            let passed = accept(&mut pairs, failures == RETRIES, run.settings.tolerance);
            if passed && pairs.len() == count && pairs.iter().all(|pair| self.distance(pair.value).is_some()) {
                return Ok(Some(End::Found(pairs)));
            }
            if failures == RETRIES {
                pairs
                    .iter_mut()
                    .filter(|pair| self.distance(pair.value).is_none())
                    .for_each(|pair| pair.criterion = None);
                return Err(stagnated(&pairs, run, "a shift nearer to the wanted values"));
            }
            start.view_mut().column_range(0..modes.columns()).assign(modes.view())?;
        }
        unreachable!("the retries have an end")
    }

    /// (K − p M)⁻¹ times each column.
    fn invert(&self, loads: View, prepared: &mut Prepared, run: &mut Run) -> Result<Dense> {
        run.report.solves += loads.columns();
        let mut solutions = map_columns(loads, 0..loads.columns(), |load| prepared.solve(load))?;
        solutions.view_mut().weigh_rows(self.pencil.free.buffer(), 0)?;
        Ok(solutions)
    }

    /// The Ritz vectors of K and M themselves in the span of some modes, and the [reach](Pencil::reach) of their values.
    fn separate(&self, mut modes: Dense, metric: &Metric) -> Result<(Dense, f64)> {
        let Matrices { stiffness, mass, .. } = self.pencil.matrices;
        let (view, device) = (modes.view_mut(), stiffness.device());
        view.assign_scaled(
            view,
            Some(&device.upload(Vec::from_iter(view.norms()?.iter().map(|it| it.recip())))?),
            1.0,
        )?;
        let [energies, masses] = [stiffness, mass]
            .map(|matrix| inner(view, map_columns(view, 0..view.columns(), |mode| matrix.multiply(mode))?.view()));
        let (energies, masses) = (energies?, masses?);
        let (ratios, by) =
            if metric.is_mass { generalised(&energies, &masses) } else { generalised(&masses, &energies) }?;
        let values = ratios.into_iter().map(|ratio| if metric.is_mass { ratio } else { ratio.recip() });
        Ok((combine(view, &by)?, self.pencil.reach(values, self.pole)))
    }

    /// How far a value is from the shift, if it may be wanted.
    fn distance(&self, value: f64) -> Option<f64> {
        let margin = 16.0 * self.rounding + 1e-10 * self.pole.abs();
        let finite = (value - self.pole).abs() < 1e10 * (self.rounding / f64::EPSILON).max(self.pencil.scale);
        (finite && (!self.above || value > self.shift + margin)).then_some((value - self.shift).abs())
    }

    fn value(&self, theta: f64) -> f64 {
        self.pole + theta.recip()
    }

    /// Iterates from a block until the wanted Ritz values have converged, to goals that are tightened by `strictness`.
    fn recur(
        &self,
        metric: &Metric,
        start: &Dense,
        strictness: f64,
        prepared: &mut Prepared,
        run: &mut Run,
    ) -> Result<Stop> {
        let (count, tolerance, width, whole) =
            (run.count, run.settings.tolerance, start.columns(), metric.weights.support()?);
        let capacity = whole.min(BLOCKS * width.max(6));
        let mut blocks = [room(start.view(), capacity)?, room(start.view(), capacity)?];
        let [basis, images] = blocks.each_mut().map(Dense::view_mut);
        let first = |len: usize| [basis, images].map(|block| block.column_range(0..len));
        let (mut projected, mut len, mut stall) = (DMatrix::zeros(capacity, capacity), 0, Stall::default());
        let Some(mut next) = metric.extend(first(0), start, whole)? else { return Ok(Stop::Indefinite) };
        let mut done = 0;
        for step in 1.. {
            run.advance(done)?;
            let new = len..len + next[0].columns();
            basis.column_range(new.clone()).assign(next[0].view())?;
            images.column_range(new.clone()).assign(next[1].view())?;
            len = new.end;
            let [columns, image] = next;
            let loads = if metric.is_mass { image } else { multiply(&self.pencil.mass, columns.view())? };
            let mut mapped = self.invert(loads.view(), prepared, run)?;
            metric.weights.weigh(mapped.view_mut(), 0)?;
            let parts = inner(first(len)[1], mapped.view())?;
            for (i, j) in (0..len).flat_map(|i| new.clone().map(move |j| (i, j))) {
                projected[(i, j)] = parts[(i, j - new.start)];
                if i < new.start {
                    projected[(j, i)] = projected[(i, j)];
                }
            }
            let Some(extension) = metric.extend(first(len), &mapped, whole - len)? else { return Ok(Stop::Indefinite) };
            next = extension;
            let is_exhausted = next[0].columns() == 0;

            let (thetas, vectors) = eigen(&DMatrix::from_fn(len, len, |i, j| projected[(i, j)]))?;
            let ends = DMatrix::from_fn(new.len(), len, |i, j| vectors[(new.start + i, j)] / thetas[j]);
            let residuals = &inner(next[1].view(), mapped.view())? * &ends;
            let norm = |j: usize| (0..residuals.nrows()).fold(0.0, |norm: f64, i| norm.hypot(residuals[(i, j)]));
            let mut all =
                Vec::from_iter((0..len).map(|index| Ritz { index, theta: thetas[index], residual: norm(index) }));
            all.sort_by(|a, b| b.theta.abs().total_cmp(&a.theta.abs()));
            let distance = |ritz: &Ritz| self.distance(self.value(ritz.theta));
            let mut ranked = Vec::from_iter(all.iter().filter_map(|ritz| Some((distance(ritz)?, *ritz))));
            ranked.sort_by(|a, b| a.0.total_cmp(&b.0));

            let excesses = Vec::from_iter(ranked.iter().take(count).map(|(_, ritz)| {
                let goal = strictness * self.rounding.max(0.1 * tolerance * self.value(ritz.theta).abs());
                ritz.residual / ritz.theta.abs() / goal
            }));
            done = excesses.iter().filter(|&&excess| excess <= 1.0).count();
            if step >= LEAST_STEPS || is_exhausted {
                let last = ranked.get(count - 1);
                if let Some(offset) = all.first().and_then(|top| self.better_offset(top, last, tolerance)) {
                    return Ok(Stop::Move(offset));
                }
                let stalled = last.is_some() && stall.record(&excesses) > PATIENCE;
                match last {
                    None if is_exhausted || step > PATIENCE => {
                        let kind = if self.above { "finite ones above the shift" } else { "finite ones" };
                        return Err(too_few(ranked.len(), count, kind, "ask for fewer, or check the shift and M"));
                    }
                    Some(&(limit, _)) if stalled || done == count && self.has_none_within(limit, &ranked[count..]) => {
                        // Only the values nearest to the pole are sure to be found.
                        if 2.0 * self.offset() > limit && self.offset() > 10.0 * NUDGE * self.rounding {
                            return Ok(Stop::Move((SHARE * limit).max(NUDGE * self.rounding)));
                        }
                        let by = vectors.select_columns(ranked[..count].iter().map(|(_, ritz)| &ritz.index));
                        return Ok(Stop::Converged(combine(first(len)[0], &by)?));
                    }
                    _ => {}
                }
            }

            if len + next[0].columns() > capacity {
                // The unwanted values nearest to the pole are kept too, or each cycle would have to find them again.
                let most = capacity * KEPT / BLOCKS;
                let mut kept = Vec::from_iter(ranked.iter().take(most - width).map(|(_, ritz)| ritz.index));
                let others = Vec::from_iter(all.iter().map(|ritz| ritz.index).filter(|index| !kept.contains(index)));
                kept.extend(others.into_iter().take(width));
                for block in first(len) {
                    block.column_range(0..kept.len()).assign(combine(block, &vectors.select_columns(&kept))?.view())?;
                }
                len = kept.len();
                projected.fill(0.0);
                kept.iter().enumerate().for_each(|(at, &index)| projected[(at, at)] = thetas[index]);
            }
        }
        unreachable!("the steps have a limit")
    }

    fn offset(&self) -> f64 {
        (self.pole - self.shift).abs()
    }

    /// Whether the values that come next can no longer come nearer to the shift than `limit`.
    fn has_none_within(&self, limit: f64, others: &[(f64, Ritz)]) -> bool {
        others.iter().take(GUARDS).all(|(_, Ritz { theta, residual, .. })| {
            let nearest = self.distance(self.value(theta * (1.0 + residual)));
            *residual < 1e-4 || residual / theta.abs() < self.rounding || nearest.is_some_and(|it| it >= limit)
        })
    }

    /// Where the pole should go, given the largest θ, and the last wanted value with its distance from the shift.
    fn better_offset(&self, top: &Ritz, last: Option<&(f64, Ritz)>, tolerance: f64) -> Option<f64> {
        let (gap, offset) = (top.theta.abs().recip(), self.offset());
        if offset == 0.0 && gap < 0.1 * NUDGE * self.rounding {
            return Some(NUDGE * self.rounding);
        }
        let &(limit, Ritz { theta, .. }) = last.filter(|_| self.may_move)?;
        let ratio = (top.theta / theta).abs();
        let too_coarse = ratio * self.rounding > 0.1 * tolerance * self.value(theta).abs();
        // While one θ swamps the others, their estimates are rough, so the pole goes in steps.
        let better = (SHARE * limit).min(SWAMPED * gap.max(offset));
        let better = if (0.5 * offset..2.0 * offset).contains(&better) { 1.7 * offset } else { better };
        (ratio > SWAMPED || ratio > UNEVEN && too_coarse).then_some(better)
    }
}
