//! Forms, and values at nodes, as sums of terms that hold no parameter.

use nalgebra::{DMatrix, Vector3};

use super::Statement;
use super::elimination::Candidates;
use crate::assembly::{Inputs, MatrixAssembler, Quadrature, VectorAssembler};
use crate::error::Result;
use crate::form::{Affine, Expr, Form, Splitter};
use crate::rom::online::{Interpolant, Weights};
use crate::tape::{Formula, Sampled, Varying};
use crate::vector::Vector;

const UNSPLIT: &str = "the interpolation of a coefficient that does not split into terms";

/// Makes a vector from shares of some formulas, and the weight of what does not depend on them.
type Build<'a> = dyn Fn(&[Option<Expr>], f64, &Inputs) -> Result<Vector> + 'a;

/// A form's terms, ready to assemble.
pub(super) struct Terms<A> {
    pub(super) weights: Weights,
    /// Those that split off.
    pub(super) forms: Vec<Form>,
    assemblers: Vec<A>,
    /// What does not split, and the values at which it gives each further term.
    rest: Option<(A, Vec<Vec<f64>>)>,
}

impl<A> Terms<A> {
    /// Each term's assembler, and its inputs.
    pub(super) fn iter<'a, 'b>(&'a self, statement: &'a Statement<'b>) -> impl Iterator<Item = (&'a A, Inputs<'b>)> {
        let split = self.assemblers.iter().map(|assembler| (assembler, statement.inputs.clone()));
        split.chain(
            self.rest.iter().flat_map(move |(rest, all)| all.iter().map(move |values| (rest, statement.bind(values)))),
        )
    }
}

/// Up to so many of `count` places, ascending: one from each of equal runs, where no pattern of the mesh can hide it.
pub(super) fn spread(count: usize, most: usize) -> Vec<u32> {
    let (kept, mut generator) = (count.min(most), fastrand::Rng::with_seed(0));
    (0..kept).map(|run| generator.usize(run * count / kept..(run + 1) * count / kept) as u32).collect()
}

impl Statement<'_> {
    /// Runs some work with the parameters as formulas see them.
    pub(super) fn with_varying<T>(&self, work: impl FnOnce(Varying) -> Result<T>) -> Result<T> {
        let symbols = Vec::from_iter(self.varying().ranges.iter().map(|range| range.symbol));
        work(Varying { symbols: &symbols, constant: &|symbol| self.inputs.value_of(symbol) })
    }

    fn split<T>(&self, work: impl FnOnce(&mut Splitter) -> Result<Affine<T>>) -> Result<Affine<T>> {
        let shape_of = |expr| Formula::shape_of(expr, self.space.mesh().space_dimension());
        self.with_varying(|varying| work(&mut Splitter::new(varying.symbols, &shape_of)))
    }

    fn formula(&self, exprs: &[Expr]) -> Result<Formula> {
        self.with_varying(|varying| Formula::of_entries(exprs, self.space.mesh().space_dimension(), varying))
    }

    /// The coefficients that stand for the test function and for the solution.
    pub(super) fn functions(&self) -> [Expr; 2] {
        let own = |name| self.space.coefficient(Expr::internal_name(name));
        [own("test function"), self.unknown.unwrap_or(own("solution"))]
    }

    pub(super) fn quadratures(&self, form: Form) -> Result<Vec<Quadrature>> {
        let [test, solution] = self.functions();
        let form = form.substituted(&[(self.space.test(), test), (self.space.trial(), solution)])?;
        Quadrature::of(self.space.mesh(), form, [test, solution])
    }

    pub(super) fn matrix_terms(&self, form: Form) -> Result<Terms<MatrixAssembler>> {
        let noise = || self.space.extent().ones()?.with_random_signs();
        self.terms(
            form,
            |form| MatrixAssembler::new(&self.space, form),
            |it, inputs| it.assemble(inputs)?.multiply(&noise()?),
        )
    }

    pub(super) fn vector_terms(&self, form: Form) -> Result<Terms<VectorAssembler>> {
        self.terms(form, |form| VectorAssembler::new(&self.space, form), VectorAssembler::assemble)
    }

    /// `show` gives a vector by which two assemblies can be compared.
    fn terms<A>(
        &self,
        form: Form,
        compile: impl Fn(Form) -> Result<A>,
        show: impl Fn(&A, &Inputs) -> Result<Vector>,
    ) -> Result<Terms<A>> {
        let Affine { terms, rest } = self.split(|splitter| splitter.form(form))?;
        let (factors, forms): (Vec<_>, Vec<_>) = terms.into_iter().unzip();
        let weights = Weights { formula: self.formula(&factors)?, interpolant: Interpolant::default() };
        let assemblers = forms.iter().map(|&form| compile(form)).collect::<Result<_>>()?;
        let mut terms = Terms { weights, forms, assemblers, rest: None };
        let Some(rest) = rest else { return Ok(terms) };
        self.space.ranks().check_alone(UNSPLIT)?;
        let (assembler, sets) = (compile(rest)?, self.quadratures(rest)?);
        let candidates = |most: usize| {
            let candidates = sets.iter().map(|set| {
                let (formula, classes) = self.with_varying(|varying| set.pointwise.coefficients(varying))?;
                let cells =
                    spread(set.cells(), (most / (sets.len() * set.weights().len() * classes.len().max(1))).max(1));
                let (data, points) =
                    (set.probe(Sampled::Data)?.in_cells(&cells, &self.inputs)?, cells.len() * set.weights().len());
                Ok(Candidates { formula, classes, data: DMatrix::from_vec(points, data.len() / points, data) })
            });
            candidates.collect()
        };
        let values;
        (terms.weights.interpolant, values) =
            self.interpolate(&candidates, &|values| show(&assembler, &self.bind(values)))?;
        Ok(Terms { rest: Some((assembler, values)), ..terms })
    }

    /// The terms of a vector that is linear in some formulas. `places` are the points at which it evaluates one.
    pub(super) fn nodal_terms(
        &self,
        formulas: &[Expr],
        places: &dyn Fn(usize) -> Result<Vec<Vector3<f64>>>,
        build: &Build,
    ) -> Result<(Weights, Vec<Vector>)> {
        let Affine { terms, rest } = self.split(|splitter| splitter.formulas(formulas))?;
        let (mut factors, mut vectors, mut interpolant) = (Vec::new(), Vec::new(), Interpolant::default());
        for (factor, shares) in terms {
            let vector = build(&shares, f64::from(factor == Expr::from(1.0)), &self.inputs)?;
            if vector.max_abs()? != 0.0 {
                factors.push(factor);
                vectors.push(vector);
            }
        }
        if let Some(rest) = rest {
            self.space.ranks().check_alone(UNSPLIT)?;
            let (axes, shares) = (self.space.mesh().space_dimension(), rest.iter().flatten().count());
            let candidates = |most: usize| {
                let candidates =
                    rest.iter().enumerate().filter_map(|(at, share)| Some((at, (*share)?))).map(|(at, share)| {
                        let (formula, places) = (self.formula(&[share])?, places(at)?);
                        let kept = spread(places.len(), (most / (shares * formula.output_count())).max(1));
                        let data = DMatrix::from_fn(kept.len(), axes, |point, axis| places[kept[point] as usize][axis]);
                        Ok(Candidates { classes: vec![0; formula.output_count()], formula, data })
                    });
                candidates.collect()
            };
            let vector = |values: &[f64]| build(&rest, 0.0, &self.bind(values));
            let values;
            (interpolant, values) = self.interpolate(&candidates, &vector)?;
            for values in values {
                vectors.push(vector(&values)?);
            }
        }
        Ok((Weights { formula: self.formula(&factors)?, interpolant }, vectors))
    }
}
