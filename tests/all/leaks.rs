//! A long run holds no more memory at its end than early on.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use cudarc::driver::sys;
use gusset::prelude::*;

use crate::child::alone;
use crate::common::devices;

const WARM_UP: usize = 500;
const STEPS: usize = 10_000;

/// The bytes in use in the memory pool of this thread's GPU, by the driver's count. Some GPUs have no pool.
fn pooled() -> usize {
    let (mut gpu, mut pool, mut bytes) = (0, std::ptr::null_mut(), 0u64);
    // SAFETY: a GPU is open, so the driver is present, and each call writes one live local of the size that it expects.
    unsafe {
        sys::cuCtxGetDevice(&mut gpu).result().unwrap();
        if sys::cuDeviceGetDefaultMemPool(&mut pool, gpu).result().is_ok() {
            let used = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT;
            sys::cuMemPoolGetAttribute(pool, used, (&raw mut bytes).cast()).result().unwrap();
        }
    }
    bytes as usize
}

/// The bytes in use on the C heap, which CUDA's driver shares with Rust, those in a GPU's pool, and those that the
/// library counts on the device. That count leaves out the buffers that a graph keeps.
fn held(device: &Device) -> [usize; 3] {
    device.synchronize().unwrap();
    device.reset_peak_memory();
    // SAFETY: the call only reads the allocator's counts.
    let heap = unsafe { libc::mallinfo2() };
    [heap.uordblks + heap.hblkhd, if device.is_gpu() { pooled() } else { 0 }, device.peak_memory()]
}

/// Each step has a size and a parameter of its own, and is followed by what a program reads after a step.
fn assert_level(element: Element, problem: impl Fn(&Space, Dirichlet) -> gusset::Result<TransientProblem>) {
    // Blocks that a thread's cache keeps would count as in use.
    alone("export GLIBC_TUNABLES=glibc.malloc.tcache_count=0", || {
        for device in devices() {
            let mesh = Mesh::grid(&device, CellType::Tri3, &[3, 3], &[1.0, 1.0]).unwrap();
            let (space, swing) = (Space::new(&mesh, element).unwrap(), parameter("swing"));
            let mut problem = problem(&space, Dirichlet::new("xmin", swing * sin(time()))).unwrap();
            let probes = Probes::new(&mesh, [[0.1, 0.5]]).unwrap();
            let mut run = |steps: usize| {
                for _ in 0..steps {
                    let wobble = (problem.steps() as f64).sin();
                    problem.step(0.01 + 0.001 * wobble, &Inputs::new().scalar(swing, 1.0 + 1e-3 * wobble)).unwrap();
                    assert!(probes.values(problem.solution()).unwrap()[0].abs() < 3.0);
                    assert!(problem.reaction("xmin").unwrap()[0].is_finite());
                }
                assert!(problem.solution().integral(dx()).unwrap()[0].abs() > 1e-3);
                held(&device)
            };
            let (early, late) = (run(WARM_UP), run(STEPS));
            // One number kept for each step would be 80,000 bytes.
            let level = late[0] < early[0] + 2 * STEPS && late[1] < early[1] + 2 * STEPS && late[2] == early[2];
            assert!(level, "{device} held {early:?}, and then {late:?}");
        }
    });
}

fn forms(space: &Space) -> (Form, Form, Form) {
    let (u, v) = (space.trial(), space.test());
    (u * v * dx(), inner(grad(u), grad(v)) * dx(), cos(time()) * v * dx())
}

#[test]
fn ten_thousand_implicit_steps_leak_nothing() {
    assert_level(Element::lagrange(2), |space, wall| {
        let ((mass, stiffness, load), solver) = (forms(space), Solver::new().preconditioner(Preconditioner::Multigrid));
        Ok(TransientProblem::first_order(space, mass, stiffness, load, wall)?.solver(solver))
    });
}

#[test]
fn ten_thousand_nonlinear_steps_leak_nothing() {
    assert_level(Element::lagrange(1), |space, wall| {
        let ([u, rate], v) = (["u", "rate"].map(|name| space.coefficient(name)), space.test());
        TransientProblem::nonlinear(
            space,
            (rate * v + (1.0 + u * u) * inner(grad(u), grad(v))) * dx(),
            &[u, rate],
            wall,
        )
    });
}

#[test]
fn ten_thousand_explicit_steps_leak_nothing() {
    assert_level(Element::lagrange(1), |space, wall| {
        let (mass, stiffness, load) = forms(space);
        Ok(TransientProblem::second_order(space, mass, mass, stiffness, load, wall)?.scheme(Scheme::Explicit))
    });
}
