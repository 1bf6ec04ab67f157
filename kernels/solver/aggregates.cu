// The aggregation of a graph's nodes round roots that lie apart. aggregates.rs describes it. In every kernel a thread
// owns a node, and reads 8 bytes for each of its edges while it has work left.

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

    INLINE bool has_edges(u64 node) const { return offsets[node + 1] > offsets[node]; }
};

// Gives a rank of its own to each node that has an edge.
KERNEL nominate(const Graph graph, u32 *ranks) {
    const u64 node = thread_index();
    if (node < graph.nodes) ranks[node] = graph.has_edges(node) ? scramble((u32)node + 1) : OUT;
}

// The largest value within one edge. Unless it is `fresh`, a result that is already OUT or ROOT stays so.
KERNEL spread(const Graph graph, const u32 *__restrict__ values, bool fresh, u32 *seen) {
    const u64 node = thread_index();
    if (node < graph.nodes && (fresh || (seen[node] != OUT && seen[node] != ROOT)))
        seen[node] = graph.largest(node, values);
}

// Makes a node a root if its rank is the highest that its neighbours see, and puts it out if they see a root.
KERNEL decide(const Graph graph, const u32 *__restrict__ seen, u32 *ranks, u32 round, u32 *last_open_round) {
    const u64 node = thread_index();
    if (node >= graph.nodes || ranks[node] == OUT || ranks[node] == ROOT) return;
    const u32 highest = graph.largest(node, seen);
    if (highest == ranks[node]) ranks[node] = ROOT;
    else if (highest == ROOT) ranks[node] = OUT;
    else *last_open_round = round;
}

// Gives each node to the root that it is or touches.
KERNEL claim(const Graph graph, const u32 *__restrict__ ranks, u32 *roots) {
    const u64 node = thread_index();
    if (node >= graph.nodes) return;
    u32 root = ranks[node] == ROOT ? (u32)node : NONE;
    for (u64 edge = graph.offsets[node]; edge < graph.offsets[node + 1] && root == NONE; ++edge)
        if (ranks[graph.indices[edge]] == ROOT) root = graph.indices[edge];
    roots[node] = root;
}

// Gives each free node to the aggregate that pulls it most. The graph is the whole matrix's.
KERNEL join(const Graph graph, const float *__restrict__ pulls, const float *__restrict__ peaks, double ratio,
            const u32 *__restrict__ roots, u32 *__restrict__ joined, u32 *open) {
    const u64 node = thread_index();
    if (node >= graph.nodes) return;
    u32 best = roots[node];
    if (best == NONE && peaks[node] > 0) {
        const u64 first = graph.offsets[node], end = graph.offsets[node + 1];
        const float least = (float)ratio * peaks[node];
        float most = 0;
        for (u64 edge = first; edge < end; ++edge) {
            const u32 root = pulls[edge] > least ? roots[graph.indices[edge]] : NONE;
            if (root == NONE || root == best) continue;
            float pull = 0;
            for (u64 other = edge; other < end; ++other)
                if (pulls[other] > least && roots[graph.indices[other]] == root) pull += pulls[other];
            if (pull > most) best = root, most = pull;
        }
        if (best == NONE) *open = 1;
    }
    joined[node] = best;
}

// Replaces each node's root by the root's number, and gives a node with none a number of its own past the last.
KERNEL number(u64 nodes, const u32 *__restrict__ numbers, u32 *roots) {
    const u64 node = thread_index();
    if (node < nodes) roots[node] = roots[node] == NONE ? numbers[nodes] + (u32)node : numbers[roots[node]];
}

// Counts the nodes that have an edge and no mark.
KERNEL count_unmarked(const Graph graph, const u32 *__restrict__ marks, u32 *count) {
    const u64 node = thread_index();
    const u32 sum = block_sum<u32>(node < graph.nodes && graph.has_edges(node) && marks[node] == 0);
    if (threadIdx.x == 0 && sum > 0) atomicAdd(count, sum);
}
