//! The values that constraints give at each solve, and the check that they agree.

use nalgebra::Vector3;

use super::combination::sparse_rows;
use super::describe;
use super::elimination::Condition;
use crate::assembly::{Inputs, Interpolator};
use crate::device::Buffer;
use crate::error::{Result, bail};
use crate::form::Expr;
use crate::space::Space;
use crate::sparse::Matrix;
use crate::vector::Vector;

/// Values agree within the first share of the largest that their constraints give. A formula such as sin πx may give
/// nothing but rounding error on a boundary, so they also agree within the second share of its largest on the mesh.
const AGREE: f64 = 1e-6;
const ROUNDING: f64 = 1e-10;

/// An expression at some nodes.
struct Source {
    owner: usize,
    /// Its first entry among all values.
    first: usize,
    part: Space,
    formula: (Expr, usize),
    nodes: Buffer<u32>,
    value: Interpolator,
}

/// The number 1, and then the values of all constraints, one after another.
pub(super) struct Values {
    space: Space,
    /// What messages call each constraint.
    pub(super) names: Vec<String>,
    sources: Vec<Source>,
    len: usize,
    /// The conditions, and the matrix of their terms.
    conditions: Option<(Vec<Condition>, Matrix)>,
}

impl Values {
    pub(super) fn new(space: &Space) -> Self {
        Self { space: space.clone(), names: Vec::new(), sources: Vec::new(), len: 1, conditions: None }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The index of the number 1.
    pub(super) fn one(&self) -> u32 {
        0
    }

    /// The constraint that was named last.
    pub(super) fn owner(&self) -> usize {
        self.names.len() - 1
    }

    /// Adds `width` components of an expression at each of some nodes of a part, and gives the index of the first.
    pub(super) fn add(&mut self, part: &Space, (expr, width): (Expr, usize), nodes: &[u32]) -> Result<u32> {
        let nodes = part.mesh().device().upload(nodes)?;
        let (value, first) = (Interpolator::for_nodes(part, expr, width, &nodes)?, self.len);
        self.len += nodes.len() * width;
        if self.len > u32::MAX as usize {
            bail!(Unsupported, "the constraints give more than {} values; merge those that overlap", u32::MAX);
        }
        self.sources.push(Source {
            owner: self.owner(),
            first,
            part: part.clone(),
            formula: (expr, width),
            nodes,
            value,
        });
        Ok(first as u32)
    }

    pub(super) fn require(&mut self, conditions: Vec<Condition>) -> Result<()> {
        let rows = conditions.iter().map(|condition| condition.terms.iter().copied());
        self.conditions = sparse_rows(self.space.mesh().device(), self.len, rows)?.map(|terms| (conditions, terms));
        Ok(())
    }

    /// All values, if they meet the conditions.
    pub(super) fn evaluate(&self, inputs: &Inputs) -> Result<Vector> {
        let mut all = self.space.mesh().device().scratch(self.len)?;
        all.write(0, &[1.0])?;
        for Source { owner, first, nodes, value, .. } in &self.sources {
            let own = value.at_nodes(Some(nodes), inputs).map_err(|cause| cause.within(&self.names[*owner]))?;
            all.copy_range(*first, &own, 0..own.len())?;
        }
        let all = Vector::from_buffer(all);
        if let Some((conditions, terms)) = &self.conditions {
            let gaps = terms.multiply(&all)?;
            if gaps.max_abs()? != 0.0 {
                self.weigh(conditions, &gaps.to_vec()?, &all, inputs)?;
            }
        }
        Ok(all)
    }

    pub(super) fn formulas(&self) -> Vec<Expr> {
        self.sources.iter().map(|source| source.formula.0).collect()
    }

    /// Where one of the formulas is evaluated.
    pub(super) fn places(&self, formula: usize) -> Result<Vec<Vector3<f64>>> {
        let Source { part, nodes, .. } = &self.sources[formula];
        part.places_of(&nodes.to_host()?)
    }

    /// The values with other formulas, or with 0 where there is none, and with another number for 1. Nothing is checked.
    pub(super) fn replaced(&self, formulas: &[Option<Expr>], unit: f64, inputs: &Inputs) -> Result<Vector> {
        let mut all = self.space.mesh().device().zeros(self.len)?;
        all.write(0, &[unit])?;
        for (Source { first, part, formula: (_, width), nodes, .. }, formula) in self.sources.iter().zip(formulas) {
            let Some(formula) = *formula else { continue };
            let own = Interpolator::for_nodes(part, formula, *width, nodes)?.at_nodes(Some(nodes), inputs)?;
            all.copy_range(*first, &own, 0..own.len())?;
        }
        Ok(Vector::from_buffer(all))
    }

    /// Refuses a gap that is large for the values that it comes from.
    fn weigh(&self, conditions: &[Condition], gaps: &[f64], all: &Vector, inputs: &Inputs) -> Result<()> {
        let ends = self.sources.iter().skip(1).map(|source| source.first).chain([self.len]);
        let allowed = self.sources.iter().zip(ends).map(|(source, end)| {
            Ok((AGREE * Vector::from_buffer(all.buffer().slice(source.first..end)?).max_abs()?, false))
        });
        let mut allowed = [Ok((AGREE, true))].into_iter().chain(allowed).collect::<Result<Vec<_>>>()?;
        let source_of = |value: u32| self.sources.partition_point(|source| source.first <= value as usize);
        for (condition, gap) in conditions.iter().zip(gaps) {
            let is_small = |allowed: &[(f64, bool)]| {
                gap.abs() <= condition.terms.iter().map(|&(at, by)| by.abs() * allowed[source_of(at)].0).sum::<f64>()
            };
            if is_small(&allowed) {
                continue;
            }
            for source in condition.terms.iter().map(|&(value, _)| source_of(value)) {
                let (bound, is_widened) = &mut allowed[source];
                // A formula need not be finite away from its region.
                if !std::mem::replace(is_widened, true)
                    && let Ok(everywhere) = self.sources[source - 1].value.at_nodes(None, inputs)
                {
                    *bound = bound.max(ROUNDING * Vector::from_buffer(everywhere).max_abs()?);
                }
            }
            if !is_small(&allowed) {
                let names = Vec::from_iter(condition.owners.iter().map(|&owner| self.names[owner].as_str()));
                let who = match &names[..] {
                    [one] => format!("{one} contradicts itself"),
                    [first, rest @ ..] if rest.len() <= 5 => format!("{first} conflicts with {}", rest.join(" and ")),
                    _ => format!("{} conflicts with {} others", names[names.len() - 1], names.len() - 1),
                };
                bail!(
                    Argument,
                    "{who}: they disagree by {:.3e} on {}; make them agree there, or say which of two Dirichlet \
                     constraints holds with .overriding()",
                    gap.abs(),
                    describe::unknown(&self.space, condition.unknown as usize)?
                );
            }
        }
        Ok(())
    }
}
