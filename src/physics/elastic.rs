//! What linearly elastic materials share: small strains, and the forms that follow from a law.

use super::body::Body;
use crate::form::Expr;
use crate::form::functions::{grad, sym};

impl Body {
    /// The small strain as a 3 × 3 matrix, inside a cell. Under plane stress, the strain across the sheet is left at 0.
    #[track_caller]
    pub(super) fn strain(&self, u: Expr) -> Expr {
        self.complete(sym(grad(self.displacement(u))), u)
    }
}

/// The methods of every linearly elastic solid. The type has a field `body`, and two methods: `law`, from a 3 × 3 elastic
/// strain to its stress, and `free_strain`, the 3 × 3 thermal strain if there is one.
macro_rules! elastic_methods {
    () => {
        /// The same material as a thin sheet in 2D, with no stress across it.
        #[must_use]
        pub fn plane_stress(mut self) -> Self {
            self.body.state = State::PlaneStress;
            self
        }

        $crate::physics::body::solid_methods!();

        /// The small strain of a displacement, in the shape of [`stress`](Self::stress).
        #[track_caller]
        pub fn strain(&self, displacement: Expr) -> Expr {
            self.body.working_part(self.body.up_to_axis(self.body.strain(displacement)))
        }

        /// The Cauchy stress for a displacement: a 3 × 3 matrix, or in a plane state its part in the plane.
        ///
        /// With a thermal strain it is not linear in the displacement. [`stiffness`](Self::stiffness) and
        /// [`thermal_load`](Self::thermal_load) are then its two terms.
        #[track_caller]
        pub fn stress(&self, displacement: Expr) -> Expr {
            self.body.working_part(self.full_stress(displacement))
        }

        /// The Cauchy stress as a 3 × 3 matrix in every state. Under plane strain it has the stress along the body.
        #[track_caller]
        pub fn full_stress(&self, displacement: Expr) -> Expr {
            self.law(self.elastic_part(self.body.up_to_axis(self.body.strain(displacement))))
        }

        /// The von Mises stress of the [`full_stress`](Self::full_stress).
        #[track_caller]
        pub fn von_mises(&self, displacement: Expr) -> Expr {
            $crate::form::functions::von_mises(self.full_stress(displacement))
        }

        /// The stiffness form ε(u) : C : ε(v).
        #[track_caller]
        pub fn stiffness(&self, u: Expr, v: Expr, measure: Measure) -> Form {
            self.body.cell_integral(inner(self.law(self.body.strain(u)), self.body.strain(v)), measure)
        }

        /// The load ε₀ : C : ε(v) of the thermal strain ε₀. It is zero if there is none.
        #[track_caller]
        pub fn thermal_load(&self, v: Expr, measure: Measure) -> Form {
            let Some(free) = self.free_strain() else { return Form::zero() };
            self.body.cell_integral(inner(self.law(free), self.body.strain(v)), measure)
        }

        /// The stored energy of a displacement, less its thermal strain.
        #[track_caller]
        pub fn energy(&self, displacement: Expr, measure: Measure) -> Form {
            let strain = self.elastic_part(self.body.strain(displacement));
            self.body.cell_integral(0.5 * inner(self.law(strain), strain), measure)
        }

        #[track_caller]
        fn elastic_part(&self, strain: Expr) -> Expr {
            let Some(free) = self.free_strain() else { return strain };
            strain - free
        }
    };
}
pub(super) use elastic_methods;
