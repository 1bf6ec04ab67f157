//! Gaussian elimination of linear equations between unknowns, on the host.
//!
//! Each equation makes one unknown depend on others and on given values, unless those before it have decided all its
//! unknowns. What is left of it is then a condition on the values. So a corner that three periodic constraints reach
//! needs no care, and a contradiction is found whatever its length.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::error::{Result, bail};

/// A sum of factors has cancelled if it is below this share of its terms.
const CANCELLED: f64 = 1e-9;

/// The most free unknowns that one may depend on. They all become coupled in the matrix.
const MOST_MASTERS: usize = 2000;

/// The most substitutions: this many, and the second number more for each term of an equation.
const WORK: (usize, usize) = (20_000_000, 100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Term {
    Unknown(u32),
    /// An entry of the [`Values`](super::values::Values).
    Value(u32),
}

/// An unknown that a Dirichlet constraint sets to a value.
#[derive(Clone, Copy)]
pub(super) struct Prescribed {
    pub unknown: u32,
    pub value: u32,
    pub owner: usize,
}

/// An unknown that is the sum of its terms.
pub(super) struct Dependent {
    pub unknown: u32,
    pub terms: Vec<(Term, f64)>,
    owner: usize,
}

/// A sum of values that is zero unless some constraints contradict each other.
pub(super) struct Condition {
    /// An unknown that they concern.
    pub unknown: u32,
    pub terms: Vec<(u32, f64)>,
    pub owners: BTreeSet<usize>,
}

pub(super) struct Elimination {
    /// By ascending unknown.
    pub prescribed: Vec<Prescribed>,
    /// The terms of each hold no unknown that was a dependent before it.
    pub dependents: Vec<Dependent>,
    pub conditions: Vec<Condition>,
    places: FxHashMap<u32, usize>,
    /// The constraint of each prescribed value that has entered an equation.
    givers: FxHashMap<u32, usize>,
    work_left: usize,
}

impl Elimination {
    pub(super) fn new(prescribed: Vec<Prescribed>, conditions: Vec<Condition>) -> Self {
        let (places, givers) = (FxHashMap::default(), FxHashMap::default());
        Self { prescribed, dependents: Vec::new(), conditions, places, givers, work_left: WORK.0 }
    }

    /// Adds the equation that the terms sum to zero. Its first is an unknown, which by preference becomes the dependent.
    pub(super) fn add(&mut self, terms: &[(Term, f64)], owner: usize) -> Result<()> {
        let Some(&(Term::Unknown(first), _)) = terms.first() else { unreachable!("an equation has an unknown") };
        self.work_left += WORK.1 * terms.len();
        let mut owners = BTreeSet::from([owner]);
        let mut terms = self.expand(terms, &mut owners)?;
        let weighed = terms.iter().enumerate().filter_map(|(at, &(term, factor))| match term {
            Term::Unknown(unknown) => Some((at, unknown, factor.abs() * if unknown == first { 2.0 } else { 1.0 })),
            Term::Value(_) => None,
        });
        if let Some((at, unknown, _)) =
            weighed.max_by(|a, b| a.2.total_cmp(&b.2).then((a.1 == first).cmp(&(b.1 == first))))
        {
            let (_, pivot) = terms.remove(at);
            terms.iter_mut().for_each(|(_, factor)| *factor /= -pivot);
            self.places.insert(unknown, self.dependents.len());
            self.dependents.push(Dependent { unknown, terms, owner });
        } else if !terms.is_empty() {
            let terms =
                Vec::from_iter(terms.into_iter().map(|(Term::Value(at) | Term::Unknown(at), factor)| (at, factor)));
            owners.extend(terms.iter().filter_map(|term| self.givers.get(&term.0)));
            self.conditions.push(Condition { unknown: first, terms, owners });
        }
        Ok(())
    }

    /// Leaves each dependent with free unknowns and values alone, and sorts them by unknown.
    pub(super) fn finish(&mut self) -> Result<()> {
        for at in (0..self.dependents.len()).rev() {
            let terms = std::mem::take(&mut self.dependents[at].terms);
            self.dependents[at].terms = self.expand(&terms, &mut BTreeSet::new())?;
        }
        self.dependents.sort_unstable_by_key(|dependent| dependent.unknown);
        self.places.clear();
        Ok(())
    }

    /// The same sum, in free unknowns and values. The constraints that took part are added to `owners`.
    fn expand(&mut self, terms: &[(Term, f64)], owners: &mut BTreeSet<usize>) -> Result<Vec<(Term, f64)>> {
        // Dependents come first, the earliest in front: its terms can only bring in later ones.
        let mut sums = BTreeMap::<(usize, Term), (f64, f64)>::new();
        let mut expanded = Vec::new();
        let (mut terms, mut factor) = (terms, 1.0);
        loop {
            let Some(left) = self.work_left.checked_sub(terms.len()) else {
                bail!(
                    Unsupported,
                    "the ties form chains too long to resolve; tie each unknown to a common one instead"
                );
            };
            self.work_left = left;
            for &(mut term, weight) in terms {
                let mut place = usize::MAX;
                if let Term::Unknown(unknown) = term {
                    if let Ok(at) = self.prescribed.binary_search_by_key(&unknown, |it| it.unknown) {
                        term = Term::Value(self.prescribed[at].value);
                        self.givers.insert(self.prescribed[at].value, self.prescribed[at].owner);
                    }
                    place = self.places.get(&unknown).copied().unwrap_or(place);
                }
                let (sum, size) = sums.entry((place, term)).or_default();
                (*sum, *size) = (*sum + factor * weight, *size + (factor * weight).abs());
            }
            (terms, factor) = loop {
                let Some(((place, term), (sum, size))) = sums.pop_first() else { return limited(expanded) };
                if !size.is_finite() {
                    bail!(NotFinite, "the factors of the ties multiply to more than f64 holds; scale them");
                }
                match self.dependents.get(place) {
                    _ if sum.abs() <= CANCELLED * size => {}
                    Some(dependent) => {
                        owners.insert(dependent.owner);
                        break (&dependent.terms, sum);
                    }
                    None => expanded.push((term, sum)),
                }
            };
        }
    }
}

fn limited(terms: Vec<(Term, f64)>) -> Result<Vec<(Term, f64)>> {
    let count = terms.partition_point(|(term, _)| matches!(term, Term::Unknown(_)));
    if count > MOST_MASTERS {
        bail!(
            Unsupported,
            "an equation couples {count} unknowns, and the limit is {MOST_MASTERS}; impose it with a term of the form"
        );
    }
    Ok(terms)
}

#[cfg(test)]
mod tests {
    use super::Term::{Unknown, Value};
    use super::*;

    #[test]
    fn a_loop_of_equations_leaves_one_condition() {
        // x0 = v0, x1 = 2 x2, x2 = x3 + x0, x3 = x1 / 2 + v1: so v0 + v1 = 0, and x3 is free.
        let mut all = Elimination::new(vec![Prescribed { unknown: 0, value: 0, owner: 0 }], Vec::new());
        all.add(&[(Unknown(1), 1.0), (Unknown(2), -2.0)], 1).unwrap();
        all.add(&[(Unknown(2), 1.0), (Unknown(3), -1.0), (Unknown(0), -1.0)], 2).unwrap();
        all.add(&[(Unknown(3), 1.0), (Unknown(1), -0.5), (Value(1), -1.0)], 3).unwrap();
        all.finish().unwrap();
        let rows = Vec::from_iter(all.dependents.iter().map(|it| (it.unknown, it.terms.clone())));
        let half = [(Unknown(3), 1.0), (Value(0), 1.0)];
        assert_eq!(rows, [(1, half.map(|(term, factor)| (term, 2.0 * factor)).to_vec()), (2, half.to_vec())]);
        let [Condition { terms, owners, .. }] = &all.conditions[..] else { panic!("there is one condition") };
        assert_eq!((&terms[..], owners.len()), (&[(0, -1.0), (1, -1.0)][..], 4));
    }

    #[test]
    fn a_long_chain_is_resolved_in_either_direction() {
        for forward in [true, false] {
            let mut all = Elimination::new(Vec::new(), Vec::new());
            for at in 0..20_000 {
                let [a, b] = if forward { [at, at + 1] } else { [at + 1, at] };
                all.add(&[(Unknown(a), 1.0), (Unknown(b), -1.0)], 0).unwrap();
            }
            all.finish().unwrap();
            assert!(all.dependents.iter().all(|it| it.terms == [(Unknown(if forward { 20_000 } else { 0 }), 1.0)]));
        }
    }
}
