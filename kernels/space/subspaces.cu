// The subspaces of a space whose unknowns are moments.

// One coordinate of each of n nodes, from that of the first. A thread owns a node, and moves 16 bytes.
KERNEL take_axis(u64 n, const double *positions, u64 axes, u64 axis, double *coordinates) {
    const u64 node = thread_index();
    if (node < n) coordinates[node] = positions[node * axes + axis] - positions[axis];
}
