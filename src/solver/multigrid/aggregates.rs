//! The division of a matrix's nodes into aggregates.
//!
//! Roots are chosen at least three strong edges apart, and each takes its neighbours. A second choice among the nodes
//! that are left fills the larger gaps, and the rest join the aggregate that pulls them most. A node becomes a root when
//! its rank, a fixed scramble of its number, is the highest within two edges, so no order of work changes the result.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::strength::{Strength, slack};
use super::{scramble, tune};
use crate::device::{Argument, Buffer, Grid, Source, source};
use crate::error::Result;
use crate::sparse::{Marks, Matrix, Pattern, Table};
use crate::vector::grain;

const KERNELS: Source = source!("solver/aggregates.cu");

/// The root of a node that has none yet.
const FREE: u32 = u32::MAX;

/// The ranks of nodes that are decided.
const OUT: u32 = 0;
const ROOT: u32 = u32::MAX;

/// The longest chain of nodes that join an aggregate through each other.
const JOINS: u32 = 8;

pub(super) struct Aggregates {
    pub(super) count: usize,
    /// The aggregate of each node. One that has none has a number of its own, from `count` on.
    pub(super) of_nodes: Table,
}

impl Aggregates {
    /// Aggregates over the pairs whose pull is at least `ratio` times their strongest.
    pub(super) fn new(matrix: &Matrix, strength: &Strength, ratio: f64) -> Result<Self> {
        let (device, nodes) = (matrix.device(), matrix.pattern().rows);
        let graph = strength.graph(matrix, ratio)?;
        let mut roots = device.scratch(nodes)?;
        roots.fill_bytes(0xff)?;
        // The free neighbours that a root needs, in the first choice and in the second.
        let second = (tune("SECOND", 0.3) * graph.mean_row()).round().max(1.0) as u32;
        for least in [1, second] {
            choose_roots(&graph, least, &mut roots)?;
        }
        drop(graph);
        let mut joined = device.scratch(nodes)?;
        for _ in 0..JOINS {
            let open = join(matrix.pattern(), strength, slack(tune("JOIN", 0.1)), &roots, &mut joined)?;
            std::mem::swap(&mut roots, &mut joined);
            if !open {
                break;
            }
        }
        let mut marks = Marks::new(device, nodes)?;
        marks.insert(&roots)?;
        let (numbers, count) = marks.0.offsets::<u32>()?;
        Table::check_size(count + nodes)?;
        if let Some(gpu) = device.gpu() {
            // SAFETY: a root is a node, and there is a number for each node and one more.
            unsafe { gpu.kernel(KERNELS, "number", &[])?.launch(Grid::over(nodes), &[&nodes, &numbers, &roots])? };
        } else {
            for_nodes(&mut roots, |node, root| match *root {
                FREE => *root = (count + node) as u32,
                _ => *root = numbers.host()[*root as usize],
            });
        }
        Ok(Self { count, of_nodes: Table::new(roots, 1, count + nodes)? })
    }
}

fn for_nodes(values: &mut Buffer<u32>, work: impl Fn(usize, &mut u32) + Sync + Send) {
    values.host_mut().par_iter_mut().enumerate().with_min_len(grain(8)).for_each(|(node, value)| work(node, value));
}

/// Launches a kernel with a thread for each node, and the graph before its other arguments.
///
/// # Safety
/// As for [`Kernel::launch`](crate::device::Kernel::launch), for the other arguments.
unsafe fn launch(graph: &Pattern, name: &'static str, arguments: &[&dyn Argument]) -> Result<()> {
    let gpu = graph.offsets.device().gpu().expect("only a GPU has kernels");
    let described = vec![graph.rows as u64, graph.offsets.address(0), graph.indices.address(0)];
    let arguments = [&[&described as &dyn Argument], arguments].concat();
    // SAFETY: by the contract.
    unsafe { gpu.kernel(KERNELS, name, &[])?.launch(Grid::over(graph.rows), &arguments) }
}

/// Chooses roots among the free nodes that have at least so many free neighbours, and gives them those neighbours.
fn choose_roots(graph: &Pattern, least: u32, roots: &mut Buffer<u32>) -> Result<()> {
    let device = graph.offsets.device();
    // `seen` is the highest rank within one edge of a free node, and OUT at the others, through which no path leads.
    let (mut ranks, mut seen) = (device.scratch::<u32>(graph.rows)?, device.scratch::<u32>(graph.rows)?);
    if device.is_gpu() {
        let last_open_round = device.zeros::<u32>(1)?;
        // SAFETY: every array has an entry for each node.
        unsafe {
            launch(graph, "nominate", &[roots, &least, &ranks, &seen])?;
            for round in 1u32.. {
                launch(graph, "spread", &[&ranks, &seen])?;
                launch(graph, "decide", &[&seen, &ranks, &round, &last_open_round])?;
                if round.is_multiple_of(4) && last_open_round.get(0)? != round {
                    break;
                }
            }
            return launch(graph, "claim", &[&ranks, roots]);
        }
    }
    let neighbours = |node: usize| graph.host_row(node).iter().map(|&other| other as usize);
    let largest =
        |node, values: &[u32]| neighbours(node).fold(values[node], |largest, other| largest.max(values[other]));
    let is_free = |node: usize| roots.host()[node] == FREE;
    for_nodes(&mut ranks, |node, rank| {
        let nominated =
            is_free(node) && neighbours(node).filter(|&other| is_free(other)).nth(least as usize - 1).is_some();
        *rank = if nominated { scramble(node as u32 + 1) } else { OUT };
    });
    for_nodes(&mut seen, |node, seen| *seen = is_free(node).into());
    let open = AtomicBool::new(true);
    while open.swap(false, Relaxed) {
        for_nodes(&mut seen, |node, seen| {
            if !matches!(*seen, OUT | ROOT) {
                *seen = largest(node, ranks.host());
            }
        });
        for_nodes(&mut ranks, |node, rank| {
            if matches!(*rank, OUT | ROOT) {
                return;
            }
            match largest(node, seen.host()) {
                highest if highest == *rank => *rank = ROOT,
                ROOT => *rank = OUT,
                _ if !open.load(Relaxed) => open.store(true, Relaxed),
                _ => {}
            }
        });
    }
    for_nodes(roots, |node, root| {
        if *root == FREE {
            let near = std::iter::once(node).chain(neighbours(node)).find(|&near| ranks.host()[near] == ROOT);
            *root = near.map_or(FREE, |near| near as u32);
        }
    });
    Ok(())
}

/// Gives each free node to the aggregate that pulls it most, through neighbours within `slack` of its strongest. Tells
/// whether a node is still waiting.
fn join(
    pattern: &Pattern,
    strength: &Strength,
    slack: u32,
    roots: &Buffer<u32>,
    joined: &mut Buffer<u32>,
) -> Result<bool> {
    if roots.device().is_gpu() {
        let (Strength { weights, peaks }, open) = (strength, roots.device().zeros::<u32>(1)?);
        // SAFETY: the weights are this pattern's, and the other arrays have an entry for each node.
        unsafe { launch(pattern, "join", &[weights, peaks, &slack, roots, joined, &1u32, &open])? };
        return Ok(open.get(0)? != 0);
    }
    let (roots, open) = (roots.host(), AtomicBool::new(false));
    for_nodes(joined, |node, best| {
        *best = roots[node];
        let peak = u32::from(strength.peaks.host()[node]);
        if *best != FREE || peak == 0 {
            return;
        }
        let floor = peak.saturating_sub(slack);
        let near = strength.host_row(pattern, node).filter(|&(_, weight)| weight > floor);
        let (pulls, mut most) = (near.map(|(other, weight)| (roots[other as usize], weight - floor)), 0);
        for (root, _) in pulls.clone() {
            if root == FREE || root == *best {
                continue;
            }
            let pull = pulls.clone().filter(|&(other, _)| other == root).map(|(_, pull)| pull).sum();
            if pull > most {
                (*best, most) = (root, pull);
            }
        }
        if *best == FREE {
            open.store(true, Relaxed);
        }
    });
    Ok(open.into_inner())
}
