//! cuSOLVER's reduction to bidiagonal form and its Householder products, where that library is installed.

use std::ptr::null_mut;
use std::sync::OnceLock;

use cudarc::cusolver::sys::cublasOperation_t::CUBLAS_OP_N as PLAIN;
use cudarc::cusolver::sys::cublasSideMode_t::CUBLAS_SIDE_LEFT as LEFT;
use cudarc::cusolver::sys::{self, cusolverStatus_t as Status};

use super::handles::Handles;
use super::{Buffer, Gpu};
use crate::error::{Result, bail, error};

/// The largest order whose entries cuSOLVER's 32-bit integers can count.
const LARGEST_ORDER: usize = 46_340;

fn check(status: Status) -> Result<()> {
    match status {
        Status::CUSOLVER_STATUS_SUCCESS => Ok(()),
        Status::CUSOLVER_STATUS_ALLOC_FAILED => Err(error!(OutOfMemory, "the GPU is too full for cuSOLVER")),
        _ => Err(error!(Device, "cuSOLVER failed with {status:?}")),
    }
}

impl Gpu {
    /// Makes calls with the GPU's one cuSOLVER handle, which no other thread uses meanwhile.
    fn with_cusolver(&self, calls: impl FnOnce(sys::cusolverDnHandle_t) -> Result<()>) -> Result<()> {
        static INSTALLED: OnceLock<bool> = OnceLock::new();
        static HANDLES: Handles = Handles::new();
        // SAFETY: this only tries to load the library. Any other call would panic without it.
        if !INSTALLED.get_or_init(|| unsafe { sys::is_culib_present() }) {
            bail!(
                Device,
                "cuSOLVER (libcusolver) was not found, and a dense SVD on a GPU needs it: put it and the libraries that \
                 it uses (cuBLAS, cuSPARSE and nvJitLink) on the library path, or run on the CPU with GUSSET_DEVICE=cpu"
            );
        }
        let create = || {
            let mut handle = null_mut();
            // SAFETY: the library is present. The handle and the stream live as long as the process.
            unsafe {
                check(sys::cusolverDnCreate(&mut handle))?;
                check(sys::cusolverDnSetStream(handle, self.stream.cast()))?;
            }
            Ok(handle)
        };
        HANDLES.with(self, create, calls)
    }

    /// An error unless cuSOLVER is installed and can reduce a square matrix of this order.
    pub(crate) fn check_reducible(&self, order: usize) -> Result<()> {
        if order > LARGEST_ORDER {
            bail!(
                Unsupported,
                "the shorter side is {order}, and a dense SVD on a GPU takes at most {LARGEST_ORDER}; use Svd::randomised"
            );
        }
        self.with_cusolver(|_| Ok(()))
    }

    /// Queues LAPACK's `gebrd` on a square matrix. It writes the diagonal, the entries above that, and the factors of
    /// the left and of the right reflectors.
    pub(crate) fn bidiagonalise(&self, matrix: &mut Buffer<f64>, results: &mut [Buffer<f64>; 4]) -> Result<()> {
        let order = results[0].len();
        self.check_reducible(order)?;
        assert!(matrix.len() == order * order && results.iter().all(|result| result.len() == order));
        let (device, n, mut len) = (matrix.device(), order as i32, 0);
        let [a, d, e, left, right] = [&*matrix, &results[0], &results[1], &results[2], &results[3]].map(pointer);
        // SAFETY: the assertion shows the sizes, and the workspace has that which was asked for.
        self.with_cusolver(|handle| unsafe {
            check(sys::cusolverDnDgebrd_bufferSize(handle, n, n, &mut len))?;
            let (work, info) = (device.scratch(len as usize + 1)?, device.scratch::<i32>(1)?);
            check(sys::cusolverDnDgebrd(
                handle,
                n,
                n,
                a,
                n,
                d,
                e,
                left,
                right,
                pointer(&work),
                len,
                info.address(0) as _,
            ))
        })
    }

    /// Queues LAPACK's `ormqr`: multiplies the rows of `block` from `skip` on by the reflectors that lie below the
    /// diagonal of the same rows of a square matrix.
    pub(crate) fn reflect(
        &self,
        matrix: &Buffer<f64>,
        factors: &Buffer<f64>,
        skip: usize,
        block: &mut Buffer<f64>,
    ) -> Result<()> {
        let order = factors.len();
        assert!(matrix.len() == order * order && block.len() <= matrix.len() && skip < order && order <= LARGEST_ORDER);
        let [m, n, leading] = [order - skip, block.len() / order, order].map(|count| count as i32);
        let (a, tau, c, mut len) = (matrix.address(skip) as _, pointer(factors), block.address(skip) as *mut f64, 0);
        // SAFETY: the assertion shows the sizes, and the workspace has that which was asked for.
        self.with_cusolver(|handle| unsafe {
            check(sys::cusolverDnDormqr_bufferSize(
                handle, LEFT, PLAIN, m, n, m, a, leading, tau, c, leading, &mut len,
            ))?;
            let (work, info) = (block.device().scratch(len as usize + 1)?, block.device().scratch::<i32>(1)?);
            let (work, info) = (pointer(&work), info.address(0) as _);
            check(sys::cusolverDnDormqr(handle, LEFT, PLAIN, m, n, m, a, leading, tau, c, leading, work, len, info))
        })
    }
}

fn pointer(buffer: &Buffer<f64>) -> *mut f64 {
    buffer.address(0) as _
}
