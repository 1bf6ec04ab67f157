//! Measures, and forms as sums of integrals.

use std::panic::Location;
use std::{fmt, ops};

use super::arena::{Arena, Interned};
use super::{Binary, Expr, Op, Site};
use crate::error::{Result, bail};
use crate::mesh::Region;

/// The most integrals in one form.
const MOST_INTEGRALS: usize = 10_000;

/// What an integral runs over.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Domain {
    pub(crate) kind: Kind,
    /// `None` is every cell, every boundary facet or every interior one.
    pub(crate) region: Option<Region>,
    /// The cells on the plus side.
    pub(crate) plus: Option<Region>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Cells,
    /// Facets, each from one side.
    Facets,
    /// Facets, from both sides.
    Interior,
    Edges,
    Points,
    /// The point whose coordinates have these bits.
    At(Vec<u64>),
}

/// Where and how to integrate: [`dx`], [`ds`], [`di`], [`dl`], [`dp`] or [`dirac`]. An expression times a measure is a
/// [`Form`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Measure {
    domain: Interned<Domain>,
    degree: Option<usize>,
}

fn intern(domain: Domain) -> Interned<Domain> {
    static ARENA: Arena<Domain> = Arena::new();
    ARENA.intern(domain)
}

fn measure(kind: Kind) -> Measure {
    Measure { domain: intern(Domain { kind, region: None, plus: None }), degree: None }
}

/// Integration over all cells.
pub fn dx() -> Measure {
    measure(Kind::Cells)
}

/// Integration over all boundary facets.
pub fn ds() -> Measure {
    measure(Kind::Facets)
}

/// Integration over all interior facets, each once and with both of its cells.
///
/// Whatever differs between the two needs a side: [`plus`](crate::plus), [`minus`](crate::minus), [`jump`](crate::jump)
/// or [`average`](crate::average). The plus cell is the one that the mesh lists first, unless [`Measure::on`] or
/// [`Measure::seen_from`] chooses it.
///
/// ```
/// use gusset::prelude::*;
///
/// let mesh = Mesh::grid(&Device::auto()?, CellType::Quad4, &[4, 4], &[1.0, 1.0])?;
/// let mesh = mesh.with_cell_group("near", |x| x[0] < 0.5)?;
/// let space = Space::new(&mesh, Element::discontinuous(0))?;
/// let (k, steps) = (space.coefficient("k"), Field::interpolate(&space, position().at(0), &Inputs::new())?);
/// let rise = assemble_scalar(&mesh, -jump(k) * di().seen_from("near"), &Inputs::new().field(k, &steps))?;
/// assert!((rise - 0.25).abs() < 1e-14);
/// # gusset::Result::Ok(())
/// ```
pub fn di() -> Measure {
    measure(Kind::Interior)
}

/// Integration by arc length along the edges of a group, each once: `dl().on("rim")`.
///
/// What jumps at an edge is taken from the first cell in the mesh that has the edge.
pub fn dl() -> Measure {
    measure(Kind::Edges)
}

/// The sum of the values at the points of a group, each once: `dp().on("tip")`.
///
/// What jumps at a point is taken from the first cell in the mesh that has the point.
pub fn dp() -> Measure {
    measure(Kind::Points)
}

/// The value at one point anywhere in the mesh, in the first cell that holds it. A point outside is an error.
pub fn dirac(point: &[f64]) -> Measure {
    measure(Kind::At(point.iter().map(|x| x.to_bits()).collect()))
}

impl Measure {
    /// Integrates over a group, or a union of groups, instead: its cells for [`dx`], its facets for [`ds`], those of
    /// its facets that lie between two cells for [`di`], its edges for [`dl`] and its points for [`dp`].
    ///
    /// Facets between two cells count once. Each connected sheet of them is seen from one side: that of the cell which
    /// the mesh lists first among all that touch it. For `di` that is the plus side.
    pub fn on(self, region: impl Into<Region>) -> Self {
        Self { domain: intern(Domain { region: Some(region.into()), ..self.domain.0.clone() }), ..self }
    }

    /// Puts a group of cells on the plus side of [`di`].
    ///
    /// With [`on`](Self::on), each facet must have just one of its cells in the group. Without it, the facets are those
    /// where the group meets other cells.
    pub fn seen_from(self, cells: impl Into<Region>) -> Self {
        Self { domain: intern(Domain { plus: Some(cells.into()), ..self.domain.0.clone() }), ..self }
    }

    /// Uses a quadrature rule that is exact for polynomials of this degree on the reference cell.
    ///
    /// The default is an estimate of the integrand's degree, curved geometry included, made before any [`derivative`].
    /// It is capped at 2p + 2, where p is the highest order of the integrand's elements and the geometry, or at 12 if
    /// the integrand has no element but coefficients of order 0.
    pub fn degree(self, degree: usize) -> Self {
        Self { degree: Some(degree), ..self }
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Cells => f.write_str("dx()"),
            Kind::Facets => f.write_str("ds()"),
            Kind::Interior => f.write_str("di()"),
            Kind::Edges => f.write_str("dl()"),
            Kind::Points => f.write_str("dp()"),
            Kind::At(point) => write!(f, "dirac(&{:?})", bytemuck::cast_slice::<u64, f64>(point)),
        }?;
        self.region.iter().try_for_each(|region| write!(f, ".on({region})"))?;
        self.plus.iter().try_for_each(|cells| write!(f, ".seen_from({cells})"))
    }
}

impl fmt::Debug for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.domain.0)?;
        self.degree.iter().try_for_each(|degree| write!(f, ".degree({degree})"))
    }
}

/// A sum of integrals. With a test and a trial function it assembles to a matrix, with a test function alone to a
/// vector, and with neither to a number.
///
/// Like an [`Expr`], it is a `Copy` handle that holds no data.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Form(Interned<(Term, usize)>);

/// A form's node, which is stored with its number of integrals.
#[derive(PartialEq, Eq, Hash)]
enum Term {
    Zero,
    Integral(Expr, Measure, Site),
    Sum(Form, Form),
    /// Each integrand as the first operand of an operation, before these.
    Map(Form, Op, Vec<Expr>, Site),
}

/// One integral of a form.
#[derive(Clone, Copy)]
pub(crate) struct Integral {
    pub(crate) integrand: Expr,
    pub(crate) domain: &'static Domain,
    pub(crate) degree: Option<usize>,
    pub(crate) site: Site,
}

impl Integral {
    /// The form of another integrand under the same measure.
    pub(crate) fn with(&self, integrand: Expr) -> Form {
        Form::new(Term::Integral(integrand, Measure { domain: Interned(self.domain), degree: self.degree }, self.site))
    }
}

impl Form {
    fn new(term: Term) -> Self {
        static ARENA: Arena<(Term, usize)> = Arena::new();
        let count = match term {
            Term::Zero => 0,
            Term::Integral(..) => 1,
            Term::Sum(a, b) => a.count().saturating_add(b.count()),
            Term::Map(form, ..) => form.count(),
        };
        Self(ARENA.intern((if count == 0 { Term::Zero } else { term }, count)))
    }

    fn count(self) -> usize {
        self.0.0.1
    }

    /// The form with no integral, which assembles to zeros: the load of a problem that has none.
    pub fn zero() -> Self {
        Self::new(Term::Zero)
    }

    /// The form whose integrands are these functions of this one's and their sites.
    pub(super) fn map_integrands(self, mut map: impl FnMut(Expr, Site) -> Result<Expr>) -> Result<Self> {
        self.integrals()?.iter().map(|integral| Ok(integral.with(map(integral.integrand, integral.site)?))).sum()
    }

    /// The same form, with each integrand over cells times the factor that `of` has for it, if any.
    pub(crate) fn times_on_cells(self, mut of: impl FnMut(Expr) -> Option<Expr>) -> Result<Self> {
        let integrals = self.integrals()?.into_iter().map(|Integral { integrand, domain, degree, site }| {
            let factor = (domain.kind == Kind::Cells).then(|| of(integrand)).flatten();
            let product = factor.map_or(integrand, |it| Expr::apply_at(site, Op::Binary(Binary::Mul), [it, integrand]));
            Self::new(Term::Integral(product, Measure { domain: Interned(domain), degree }, site))
        });
        Ok(integrals.sum())
    }

    /// Each integral as a form of its own.
    pub(crate) fn each_integral(self) -> Result<Vec<Self>> {
        let alone = |Integral { integrand, domain, degree, site }| {
            Self::new(Term::Integral(integrand, Measure { domain: Interned(domain), degree }, site))
        };
        Ok(self.integrals()?.into_iter().map(alone).collect())
    }

    /// The integrals, in the order written.
    pub(crate) fn integrals(self) -> Result<Vec<Integral>> {
        if self.count() > MOST_INTEGRALS {
            bail!(Unsupported, "a form may have {MOST_INTEGRALS} integrals, and this one has {}", self.count());
        }
        // Each form is visited, then finished once its integrals are the last ones in the list.
        let (mut integrals, mut work) = (Vec::<Integral>::new(), vec![(self, false)]);
        while let Some((form, visited)) = work.pop() {
            match form.0.0.0 {
                Term::Zero => {}
                Term::Integral(integrand, Measure { domain, degree }, site) => {
                    integrals.push(Integral { integrand, domain: domain.0, degree, site });
                }
                Term::Sum(a, b) => work.extend([(b, false), (a, false)]),
                Term::Map(inner, ..) if !visited => work.extend([(form, true), (inner, false)]),
                Term::Map(_, ref op, ref others, site) => {
                    for integral in integrals.iter_mut().rev().take(form.count()) {
                        integral.integrand =
                            Expr::apply_at(site, op.clone(), [&[integral.integrand], &others[..]].concat());
                    }
                }
            }
        }
        Ok(integrals)
    }
}

impl fmt::Debug for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Form").field("integrals", &self.count()).finish()
    }
}

/// The derivative of a form by a coefficient or a parameter, in a direction of the same shape.
///
/// In the direction of the test function it turns an energy into a residual, and in that of the trial function a
/// residual into its tangent.
///
/// ```
/// use gusset::prelude::*;
///
/// let mesh = Mesh::grid(&Device::auto()?, CellType::Quad4, &[4, 4], &[1.0, 1.0])?;
/// let space = Space::new(&mesh, Element::lagrange(2))?;
/// let u = space.coefficient("u");
/// let area = sqrt(1.0 + inner(grad(u), grad(u))) * dx();
/// let tangent = derivative(derivative(area, u, space.test()), u, space.trial());
///
/// let state = Field::interpolate(&space, position().at(0).powi(2), &Inputs::new())?;
/// assert!(assemble_matrix(&space, tangent, &Inputs::new().field(u, &state))?.is_symmetric());
/// # gusset::Result::Ok(())
/// ```
#[track_caller]
pub fn derivative(form: Form, by: Expr, direction: impl Into<Expr>) -> Form {
    Form::new(Term::Map(form, Op::Derivative, vec![by, direction.into()], Location::caller()))
}

macro_rules! factors {
    ($($Factor:ty),+) => {$(
        impl ops::Mul<Measure> for $Factor {
            type Output = Form;

            #[track_caller]
            fn mul(self, measure: Measure) -> Form {
                Form::new(Term::Integral(self.into(), measure, Location::caller()))
            }
        }

        impl ops::Mul<Form> for $Factor {
            type Output = Form;

            #[track_caller]
            fn mul(self, form: Form) -> Form {
                form * self
            }
        }
    )+};
}
factors!(Expr, f64);

macro_rules! scalings {
    ($($Trait:ident $method:ident),+) => {$(
        /// The scalar goes inside each integral.
        impl<T: Into<Expr>> ops::$Trait<T> for Form {
            type Output = Form;

            #[track_caller]
            fn $method(self, scalar: T) -> Form {
                Form::new(Term::Map(self, Op::Binary(Binary::$Trait), vec![scalar.into()], Location::caller()))
            }
        }
    )+};
}
scalings!(Mul mul, Div div);

impl ops::Add for Form {
    type Output = Form;

    fn add(self, other: Form) -> Form {
        Form::new(Term::Sum(self, other))
    }
}

impl ops::Neg for Form {
    type Output = Form;

    #[track_caller]
    fn neg(self) -> Form {
        self * -1.0
    }
}

impl ops::Sub for Form {
    type Output = Form;

    #[track_caller]
    fn sub(self, other: Form) -> Form {
        self + -other
    }
}

impl ops::AddAssign for Form {
    fn add_assign(&mut self, other: Form) {
        *self = *self + other;
    }
}

impl ops::SubAssign for Form {
    #[track_caller]
    fn sub_assign(&mut self, other: Form) {
        *self = *self - other;
    }
}

impl std::iter::Sum for Form {
    fn sum<I: Iterator<Item = Form>>(forms: I) -> Form {
        forms.fold(Form::zero(), ops::Add::add)
    }
}
