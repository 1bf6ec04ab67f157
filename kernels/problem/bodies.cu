// The connected components of a matrix's graph, by a union-find in which a node's parent is never above it. So each
// root is its component's first node, whatever the order of the threads.

// Each node is its own parent. A thread owns a node, and writes 4 bytes.
KERNEL start_forest(u64 nodes, u32 *parents) {
    if (thread_index() < nodes) parents[thread_index()] = (u32)thread_index();
}

// A node's root. Halving the path races with other threads, but only ever replaces an ancestor by another.
INLINE u32 find_root(volatile u32 *parents, u32 node) {
    for (u32 parent = parents[node]; parent != node;) {
        const u32 above = parents[parent];
        if (above != parent) parents[node] = above;
        node = parent;
        parent = above;
    }
    return node;
}

// Joins the two nodes of each block that is not zero, or of those below the diagonal if the matrix is symmetric. A
// thread owns a row, and reads at least 12 bytes for each such block.
KERNEL join_nodes(u64 nodes, u64 size, bool symmetric, const u64 *__restrict__ offsets, const u32 *__restrict__ indices,
                  const double *__restrict__ values, u32 *parents) {
    const u64 row = thread_index();
    if (row >= nodes) return;
    u32 mine = (u32)row;
    for (u64 entry = offsets[row]; entry < offsets[row + 1] && (indices[entry] < row || !symmetric); ++entry) {
        u64 k = 0;
        while (k < size && values[entry * size + k] == 0) ++k;
        if (k == size) continue;
        u32 other = find_root(parents, indices[entry]);
        for (mine = find_root(parents, mine); mine != other;) {
            const u32 low = min(mine, other), high = max(mine, other);
            const u32 seen = atomicCAS(&parents[high], high, low);
            mine = low;
            other = seen == high ? low : find_root(parents, seen);
        }
    }
}

// Each node's root, and whether the node starts a body: a root that has a free unknown. A thread owns a node, and moves
// 12 bytes and its marks.
KERNEL find_roots(u64 nodes, u64 width, const u8 *fixed, u32 *parents, u32 *roots, u32 *starts) {
    const u64 node = thread_index();
    if (node >= nodes) return;
    bool free = false;
    for (u64 i = 0; i < width; ++i) free |= !fixed[node * width + i];
    roots[node] = find_root(parents, (u32)node);
    starts[node] = free && roots[node] == node;
}

// Replaces each node's root by its body, and lists each body's first node. A thread owns a node, and moves 8 bytes.
KERNEL number_bodies(u64 nodes, const u32 *starts, const u32 *numbers, u32 *labels, u32 *firsts) {
    const u64 node = thread_index();
    if (node >= nodes) return;
    const u32 root = labels[node];
    labels[node] = starts[root] ? numbers[root] : NONE;
    if (starts[node]) firsts[numbers[node]] = (u32)node;
}
