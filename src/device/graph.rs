//! CUDA graphs: a sequence of launches that is recorded once, and then queued by one call.
//!
//! The graph is built node by node, and no stream is captured. Other threads share the GPU's one stream, and this way
//! their work can neither enter a graph nor spoil its recording.

use std::cell::RefCell;
use std::ffi::c_void;
use std::ptr::{null, null_mut};

use cudarc::driver::sys::{self, CUresult};

use super::Gpu;
use crate::error::Result;

/// Launches, fills and copies in a fixed order, with fixed arguments.
pub(crate) struct Graph {
    gpu: &'static Gpu,
    nodes: sys::CUgraph,
    last: Option<sys::CUgraphNode>,
    /// Null until the recording has ended.
    executable: sys::CUgraphExec,
    /// The buffers that were dropped during the recording. The nodes still use them.
    kept: Vec<u64>,
}

/// One piece of work for a GPU.
pub(super) enum Node<'a> {
    Launch { function: sys::CUfunction, blocks: u32, threads: u32, shared: u32, arguments: &'a mut [*mut c_void] },
    Fill { address: u64, byte: u8, bytes: usize },
    Copy { to: u64, from: u64, bytes: usize },
}

thread_local! {
    static RECORDING: RefCell<Option<Graph>> = const { RefCell::new(None) };
}

/// Ends this thread's recording, also when its work fails or panics.
struct Ending;

impl Drop for Ending {
    fn drop(&mut self) {
        drop(RECORDING.take());
    }
}

impl Gpu {
    /// Records what `work` queues on this thread, and runs none of it. It may make and drop buffers, but must not move
    /// data to or from the host, or call a library.
    pub(crate) fn record(&'static self, work: impl FnOnce() -> Result<()>) -> Result<Graph> {
        let mut nodes = null_mut();
        // SAFETY: the call writes one handle, to a live local.
        self.call("start a graph", || unsafe { sys::cuGraphCreate(&mut nodes, 0) })?;
        let graph = Graph { gpu: self, nodes, last: None, executable: null_mut(), kept: Vec::new() };
        assert!(RECORDING.replace(Some(graph)).is_none(), "recordings do not nest");
        let _ending = Ending;
        work()?;
        let mut graph = RECORDING.take().expect("only this function ends a recording");
        // SAFETY: the graph is live, and the call writes one handle.
        self.call("finish a graph", || unsafe { sys::cuGraphInstantiateWithFlags(&mut graph.executable, nodes, 0) })?;
        Ok(graph)
    }

    /// Calls `change` if this thread is recording for this GPU.
    fn recording<T>(&self, change: impl FnOnce(&mut Graph) -> T) -> Option<T> {
        // A buffer may be dropped while its thread ends, when there is no recording any more.
        let changed = RECORDING
            .try_with(|graph| graph.borrow_mut().as_mut().filter(|graph| std::ptr::eq(graph.gpu, self)).map(change));
        changed.ok().flatten()
    }

    pub(super) fn is_recording(&self) -> bool {
        self.recording(|_| ()).is_some()
    }

    /// Hands an allocation to the graph that is being recorded, if there is one.
    pub(super) fn keep_for_graph(&self, address: u64) -> bool {
        self.recording(|graph| graph.kept.push(address)).is_some()
    }

    /// Adds work to the graph that is being recorded. With no such graph the result is `None`.
    ///
    /// # Safety
    /// The work would be sound to queue.
    pub(super) unsafe fn add_to_graph(&self, node: Node) -> Option<Result<()>> {
        // SAFETY: by the contract.
        self.recording(|graph| self.call("record its work", || unsafe { graph.add(node) }))
    }
}

impl Graph {
    /// # Safety
    /// The work would be sound to queue, and the GPU's context is current.
    unsafe fn add(&mut self, node: Node) -> CUresult {
        let (mut added, graph, context) = (null_mut(), self.nodes, self.gpu.context);
        let (after, count) = self.last.as_ref().map_or((null(), 0), |last| (std::ptr::from_ref(last), 1));
        // SAFETY: by the contract. The driver copies the parameters, and a kernel's arguments, before it returns.
        let status = unsafe {
            match node {
                Node::Launch { function, blocks, threads, shared, arguments } => {
                    let launch = sys::CUDA_KERNEL_NODE_PARAMS {
                        func: function,
                        gridDimX: blocks,
                        gridDimY: 1,
                        gridDimZ: 1,
                        blockDimX: threads,
                        blockDimY: 1,
                        blockDimZ: 1,
                        sharedMemBytes: shared,
                        kernelParams: arguments.as_mut_ptr(),
                        extra: null_mut(),
                        kern: null_mut(),
                        ctx: null_mut(),
                    };
                    sys::cuGraphAddKernelNode_v2(&mut added, graph, after, count, &launch)
                }
                Node::Fill { address: dst, byte, bytes: width } => {
                    let value = byte.into();
                    let fill = sys::CUDA_MEMSET_NODE_PARAMS { dst, pitch: 0, value, elementSize: 1, width, height: 1 };
                    sys::cuGraphAddMemsetNode(&mut added, graph, after, count, &fill, context)
                }
                Node::Copy { to, from, bytes } => {
                    sys::cuGraphAddMemcpyNode(&mut added, graph, after, count, &line(to, from, bytes), context)
                }
            }
        };
        self.last = Some(added);
        status
    }

    /// Queues the recorded work.
    ///
    /// # Safety
    /// The buffers that outlived the recording are still there, and nothing else uses those that the work writes.
    pub(crate) unsafe fn launch(&self) -> Result<()> {
        // SAFETY: by the contract.
        self.gpu.call("launch a graph", || unsafe { sys::cuGraphLaunch(self.executable, self.gpu.stream) })
    }
}

/// A copy within the GPU, as the one line of a box.
fn line(to: u64, from: u64, bytes: usize) -> sys::CUDA_MEMCPY3D {
    sys::CUDA_MEMCPY3D {
        srcXInBytes: 0,
        srcY: 0,
        srcZ: 0,
        srcLOD: 0,
        srcMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_DEVICE,
        srcHost: null(),
        srcDevice: from,
        srcArray: null_mut(),
        reserved0: null_mut(),
        srcPitch: 0,
        srcHeight: 0,
        dstXInBytes: 0,
        dstY: 0,
        dstZ: 0,
        dstLOD: 0,
        dstMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_DEVICE,
        dstHost: null_mut(),
        dstDevice: to,
        dstArray: null_mut(),
        reserved1: null_mut(),
        dstPitch: 0,
        dstHeight: 0,
        WidthInBytes: bytes,
        Height: 1,
        Depth: 1,
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handles and the kept buffers are this graph's. The driver lets launches that are queued finish.
        let destroyed = self.gpu.call("destroy a graph", || unsafe {
            self.kept.iter().for_each(|&address| self.gpu.free(address));
            if !self.executable.is_null() {
                sys::cuGraphExecDestroy(self.executable);
            }
            sys::cuGraphDestroy(self.nodes)
        });
        if let Err(cause) = destroyed {
            tracing::warn!("{cause}");
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::device::test_devices;
    use crate::error::bail;
    use crate::vector::Vector;

    #[test]
    fn a_graph_replays_its_own_threads_work_and_keeps_its_temporaries() {
        for device in test_devices() {
            let Some(gpu) = device.gpu() else { continue };
            let [mut x, mut other] = [(); 2].map(|()| Vector::from_slice(&device, &[1.0, 2.0]).unwrap());
            let graph = gpu.record(|| {
                let mut twice = Vector::zeros(&device, 2)?;
                twice.add_scaled(2.0, &x.try_clone()?)?;
                std::thread::scope(|scope| scope.spawn(|| other.scale(10.0)).join().unwrap())?;
                x.add_scaled(1.0, &twice)
            });
            let graph = graph.unwrap();
            assert_eq!(x.to_vec().unwrap(), [1.0, 2.0]);
            // SAFETY: `x` is alive.
            (0..2).for_each(|_| unsafe { graph.launch() }.unwrap());
            assert_eq!([x.to_vec().unwrap(), other.to_vec().unwrap()], [[9.0, 18.0], [10.0, 20.0]]);

            assert!(gpu.record(|| bail!(Argument, "the work fails")).is_err());
            x.scale(2.0).unwrap();
            assert_eq!(x.to_vec().unwrap(), [18.0, 36.0]);
        }
    }
}
