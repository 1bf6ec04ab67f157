// Moving components between vectors that are stored node by node.

// Copies `width` components of each of `count` nodes. Node i is read at from[i * from_size + from_first] and written at
// to[nodes[i] * to_size + to_first], or in place i if `nodes` is null. A thread owns a value, and moves 16 to 20 bytes.
KERNEL copy_components(u64 count, u64 width, const double *from, u64 from_size, u64 from_first, const u32 *nodes,
                       double *to, u64 to_size, u64 to_first) {
    const u64 i = thread_index() / width, k = thread_index() % width;
    if (i < count) to[(nodes ? nodes[i] : i) * to_size + to_first + k] = from[i * from_size + from_first + k];
}

// Marks `width` components of each listed node, from `first` on. A thread owns a mark, and moves 5 bytes.
KERNEL mark_components(u64 count, u64 width, const u32 *nodes, u8 *marks, u64 size, u64 first) {
    const u64 i = thread_index() / width, k = thread_index() % width;
    if (i < count) marks[nodes[i] * size + first + k] = 1;
}
