//! The calls of faer's sparse factorisations.
//!
//! They run on one thread, since faer does not promise the same bits on more. They see the transpose, because a matrix's
//! rows are faer's columns.

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::perm::PermRef;
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::cholesky::{
    LdltRef, LltRef, SymbolicCholesky, SymmetricOrdering, factorize_symbolic_cholesky,
};
use faer::sparse::linalg::lu::{LuRef, LuSymbolicParams, NumericLu, SymbolicLu, factorize_symbolic_lu};
use faer::sparse::linalg::{LuError, SupernodalThreshold, amd, qr};
use faer::{Conj, MatMut, Par, Side};

use super::scaled::Scaled;
use crate::error::{Error, Result, error};
use crate::solver::Method;

/// The upper triangle is the authority, and it is the transpose's lower one.
const SIDE: Side = Side::Lower;

/// The times that a multiply-add counts in a simplicial factorisation, which has no dense kernels.
const SIMPLICIAL: f64 = 10.0;

/// A long column becomes a pivot only where the others are this share of it. Refinement makes up for the lost digits.
const RELUCTANCE: f64 = 1.0 / 1_048_576.0;

/// The order of elimination and the shape of the factors, which depend on the pattern alone.
pub(super) enum Symbolic {
    Symmetric(SymbolicCholesky<usize>),
    /// With the factor by which each column is weighed in the choice of pivots.
    General(SymbolicLu<usize>, Vec<f64>),
}

pub(super) enum Numeric {
    Cholesky(Vec<f64>),
    Ldlt(Vec<f64>),
    Lu(Box<NumericLu<usize, f64>>),
}

/// What a factorisation takes. For LU these are bounds, which hold unless a long column becomes a pivot early.
#[derive(Clone, Copy)]
pub(super) struct Cost {
    pub(super) multiply_adds: f64,
    pub(super) bytes: f64,
}

fn host_is_full<T>(_: T) -> Error {
    error!(OutOfMemory, "the host has no room for the factorisation; use an iterative method, or a coarser mesh")
}

fn workspace(need: StackReq) -> Result<MemBuffer> {
    MemBuffer::try_new(need).map_err(host_is_full)
}

impl Symbolic {
    /// Orders the unknowns, and goes on to the rest of the analysis if `accept` takes the cost.
    pub(super) fn new(
        matrix: &Scaled,
        method: Method,
        accept: &dyn Fn(Cost) -> Result<bool>,
    ) -> Result<Option<(Self, Cost)>> {
        let (pattern, n) = (matrix.pattern(), matrix.len());
        if method == Method::Lu {
            let (symbolic, cost) = analyse_lu(matrix)?;
            return Ok(accept(cost)?.then_some((symbolic, cost)));
        }
        let (mut order, mut inverse) = (vec![0; n], vec![0; n]);
        let mut memory = workspace(amd::order_scratch::<usize>(n, matrix.values.len()))?;
        let work = amd::order(&mut order, &mut inverse, pattern, Default::default(), MemStack::new(&mut memory));
        let work = work.map_err(host_is_full)?;
        // A division for each entry of L. Supernodes pad it, and have their indices and their workspace.
        let cost = Cost { multiply_adds: work.n_mult_subs_ldl, bytes: 12.0 * (work.n_div + n as f64) };
        if !accept(cost)? {
            return Ok(None);
        }
        let order = SymmetricOrdering::Custom(PermRef::new_checked(&order, &inverse, n));
        let symbolic = factorize_symbolic_cholesky(pattern, SIDE, order, Default::default()).map_err(host_is_full)?;
        Ok(Some((Self::Symmetric(symbolic), cost)))
    }

    pub(super) fn suits(&self, method: Method) -> bool {
        matches!(self, Self::General(..)) == (method == Method::Lu)
    }

    /// Factorises the matrix with these values. Gives `None` if a pivot is missing, or is not positive for Cholesky.
    pub(super) fn factorise(&self, matrix: &Scaled, values: &[f64], method: Method) -> Result<Option<Numeric>> {
        let a = matrix.transposed(values);
        let symbolic = match self {
            Self::Symmetric(symbolic) => symbolic,
            Self::General(symbolic, weights) => {
                let weighed = Vec::from_iter(values.iter().zip(a.row_idx()).map(|(value, &j)| value * weights[j]));
                let a = matrix.transposed(&weighed);
                let mut memory = workspace(symbolic.factorize_numeric_lu_scratch::<f64>(Par::Seq, Default::default()))?;
                let (mut lu, stack) = (Box::<NumericLu<_, _>>::default(), MemStack::new(&mut memory));
                return match symbolic.factorize_numeric_lu(&mut lu, a, Par::Seq, stack, Default::default()) {
                    Ok(_) => Ok(Some(Numeric::Lu(lu))),
                    Err(LuError::SymbolicSingular { .. }) => Ok(None),
                    Err(LuError::Generic(cause)) => Err(host_is_full(cause)),
                };
            }
        };
        let mut l = bytemuck::allocation::try_zeroed_vec(symbolic.len_val()).map_err(host_is_full)?;
        Ok(if method == Method::Cholesky {
            let mut memory = workspace(symbolic.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default()))?;
            let (plain, stack) = (Default::default(), MemStack::new(&mut memory));
            let done = symbolic.factorize_numeric_llt(&mut l, a, SIDE, plain, Par::Seq, stack, Default::default());
            done.is_ok().then_some(Numeric::Cholesky(l))
        } else {
            let mut memory = workspace(symbolic.factorize_numeric_ldlt_scratch::<f64>(Par::Seq, Default::default()))?;
            let (plain, stack) = (Default::default(), MemStack::new(&mut memory));
            let done = symbolic.factorize_numeric_ldlt(&mut l, a, SIDE, plain, Par::Seq, stack, Default::default());
            done.is_ok().then_some(Numeric::Ldlt(l))
        })
    }

    /// The solution by these factors, which this analysis has made.
    pub(super) fn substitute(&self, numeric: &Numeric, mut b: Vec<f64>) -> Result<Vec<f64>> {
        let mut memory = workspace(match self {
            Self::Symmetric(symbolic) => symbolic.solve_in_place_scratch::<f64>(1, Par::Seq),
            Self::General(symbolic, _) => symbolic.solve_transpose_in_place_scratch::<f64>(1, Par::Seq),
        })?;
        let (n, stack) = (b.len(), MemStack::new(&mut memory));
        let x = MatMut::from_column_major_slice_mut(&mut b, n, 1);
        match (self, numeric) {
            (Self::Symmetric(symbolic), Numeric::Cholesky(l)) => {
                LltRef::new(symbolic, l).solve_in_place_with_conj(Conj::No, x, Par::Seq, stack);
            }
            (Self::Symmetric(symbolic), Numeric::Ldlt(l)) => {
                LdltRef::new(symbolic, l).solve_in_place_with_conj(Conj::No, x, Par::Seq, stack);
            }
            (Self::General(symbolic, weights), Numeric::Lu(lu)) => {
                LuRef::new_unchecked(symbolic, lu).solve_transpose_in_place_with_conj(Conj::No, x, Par::Seq, stack);
                b.iter_mut().zip(weights).for_each(|(x, weight)| *x *= weight);
            }
            _ => unreachable!("the factors come from another analysis"),
        }
        Ok(b)
    }
}

/// Supernodal LU makes room for any pivots, so one long column, such as a multiplier's, makes its factors dense. Then the
/// simplicial kind is used, and the long columns are weighed down so that they become pivots last.
fn analyse_lu(matrix: &Scaled) -> Result<(Symbolic, Cost)> {
    let (pattern, n) = (matrix.pattern(), matrix.len());
    let (most, mut settings) = (10 * n.isqrt(), LuSymbolicParams::default());
    (settings.colamd_params.dense_row, settings.colamd_params.dense_col) = [most as f64 / n.max(1) as f64; 2].into();
    let symbolic = factorize_symbolic_lu(pattern, settings).map_err(host_is_full)?;
    let (cost, long) = (bound_lu(pattern, symbolic.col_perm())?, matrix.long_columns(most));
    if long.contains(&true) {
        let (mut offsets, mut indices) = (vec![0], Vec::new());
        for row in 0..n {
            indices.extend(pattern.row_idx_of_col(row).filter(|&column| !long[column]));
            offsets.push(indices.len());
        }
        let short =
            bound_lu(SymbolicSparseColMatRef::new_checked(n, n, &offsets, None, &indices), symbolic.col_perm())?;
        let short = Cost { multiply_adds: SIMPLICIAL * short.multiply_adds, bytes: 2.0 * short.bytes };
        if short.multiply_adds < cost.multiply_adds {
            settings.supernodal_flop_ratio_threshold = SupernodalThreshold::FORCE_SIMPLICIAL;
            let weights = Vec::from_iter(long.into_iter().map(|long| if long { RELUCTANCE } else { 1.0 }));
            return Ok((
                Symbolic::General(factorize_symbolic_lu(pattern, settings).map_err(host_is_full)?, weights),
                short,
            ));
        }
    }
    Ok((Symbolic::General(symbolic, vec![1.0; n]), cost))
}

/// Whatever the pivots, L and U each fit the pattern of the Cholesky factor of AᵀA.
fn bound_lu(pattern: SymbolicSparseColMatRef<usize>, order: PermRef<usize>) -> Result<Cost> {
    let n = pattern.nrows();
    let mirrored = pattern.to_row_major().map_err(host_is_full)?;
    let mut memory = workspace(StackReq::any_of(&[
        qr::col_etree_scratch::<usize>(n, n),
        qr::postorder_scratch::<usize>(n),
        qr::column_counts_aat_scratch::<usize>(n, n),
    ]))?;
    let ([mut parents, mut post, mut counts, mut firsts], stack) =
        ([(); 4].map(|()| vec![0; n]), MemStack::new(&mut memory));
    let tree = qr::col_etree(pattern, Some(order), &mut parents, stack);
    qr::postorder(&mut post, tree, stack);
    qr::column_counts_ata(&mut counts, &mut firsts, mirrored.as_ref().transpose(), Some(order), tree, &post, stack);
    let counts = || counts.iter().map(|&count| count as f64);
    Ok(Cost { multiply_adds: counts().map(|count| count * count).sum(), bytes: 16.0 * counts().sum::<f64>() })
}
