// The aggregation of a graph's nodes round roots that are at least three edges apart. aggregates.rs describes it.
// In every kernel a thread owns a node, and reads 8 bytes for each of its edges while it has work left.

constexpr u32 OUT = 0, ROOT = NONE;

struct Graph {
    u64 nodes;
    const u64 *offsets;
    const u32 *indices;

    // The largest value at a node and its neighbours.
    INLINE u32 largest(u64 node, const u32 *values) const {
        u32 largest = values[node];
        for (u64 edge = offsets[node]; edge < offsets[node + 1]; ++edge) largest = max(largest, values[indices[edge]]);
        return largest;
    }
};

// Gives a rank of its own to each node that is free and has enough free neighbours.
KERNEL nominate(const Graph graph, const u32 *__restrict__ roots, u32 least, u32 *ranks, u32 *seen) {
    const u64 node = thread_index();
    if (node >= graph.nodes) return;
    u32 free = 0;
    if (roots[node] == NONE)
        for (u64 edge = graph.offsets[node]; edge < graph.offsets[node + 1] && free < least; ++edge)
            free += roots[graph.indices[edge]] == NONE;
    ranks[node] = free >= least ? scramble((u32)node + 1) : OUT;
    seen[node] = roots[node] == NONE;
}

// The highest rank within one edge of each free node.
KERNEL spread(const Graph graph, const u32 *__restrict__ ranks, u32 *seen) {
    const u64 node = thread_index();
    if (node < graph.nodes && seen[node] != OUT && seen[node] != ROOT) seen[node] = graph.largest(node, ranks);
}

// Makes a node a root if its rank is the highest within two edges, and puts it out if a root is that near.
KERNEL decide(const Graph graph, const u32 *__restrict__ seen, u32 *ranks, u32 round, u32 *last_open_round) {
    const u64 node = thread_index();
    if (node >= graph.nodes || ranks[node] == OUT || ranks[node] == ROOT) return;
    const u32 highest = graph.largest(node, seen);
    if (highest == ranks[node]) ranks[node] = ROOT;
    else if (highest == ROOT) ranks[node] = OUT;
    else *last_open_round = round;
}

// Gives each free node to the root that it is or touches.
KERNEL claim(const Graph graph, const u32 *__restrict__ ranks, u32 *roots) {
    const u64 node = thread_index();
    if (node >= graph.nodes || roots[node] != NONE) return;
    u32 root = ranks[node] == ROOT ? (u32)node : NONE;
    for (u64 edge = graph.offsets[node]; edge < graph.offsets[node + 1] && root == NONE; ++edge)
        if (ranks[graph.indices[edge]] == ROOT) root = graph.indices[edge];
    roots[node] = root;
}

// Gives each free node to the aggregate that pulls it most. The graph is the whole matrix's.
KERNEL join(const Graph graph, const u16 *__restrict__ weights, const u16 *__restrict__ peaks, u32 slack,
            const u32 *__restrict__ roots, u32 *__restrict__ joined, u32 round, u32 *last_open_round) {
    const u64 node = thread_index();
    if (node >= graph.nodes) return;
    u32 best = roots[node], most = 0;
    if (best == NONE && peaks[node] > 0) {
        const u64 first = graph.offsets[node], end = graph.offsets[node + 1];
        const int floor = max((int)peaks[node] - (int)slack, 0);
        for (u64 edge = first; edge < end; ++edge) {
            const u32 root = weights[edge] > floor ? roots[graph.indices[edge]] : NONE;
            if (root == NONE || root == best) continue;
            u32 pull = 0;
            for (u64 other = edge; other < end; ++other)
                if (weights[other] > floor && roots[graph.indices[other]] == root) pull += weights[other] - floor;
            if (pull > most) best = root, most = pull;
        }
        if (best == NONE) *last_open_round = round;
    }
    joined[node] = best;
}

// Replaces each node's root by the root's number, and gives a node with none a number of its own past the last.
KERNEL number(u64 nodes, const u32 *__restrict__ numbers, u32 *roots) {
    const u64 node = thread_index();
    if (node < nodes) roots[node] = roots[node] == NONE ? numbers[nodes] + (u32)node : numbers[roots[node]];
}
