// The moments of an expression: the unknowns of a Nedelec or Raviart-Thomas space. The tape gives a reference vector.
//
// A thread owns one listed moment, and sums it in its first cell of this block, if it has one and its range of points
// is not empty. Reads 16 bytes a moment, and that cell's nodes through the cache. Writes each value once.
KERNEL assemble(Inputs in, const u32 *nodes, u64 count, const u32 *incidence_offsets, const u32 *positions,
                const u32 *ranges, const double *weights, double *values, u32 *bad_cell) {
    const u64 index = thread_index();
    if (index >= count) return;
    const u64 node = nodes ? nodes[index] : index;
    if (incidence_offsets[node] == incidence_offsets[node + 1]) return;
    const u32 position = positions[incidence_offsets[node]], local = position % TEST_NODES;
    const u32 first = ranges[2 * local], end = ranges[2 * local + 1];
    if (first == end) return;
    Cell cell;
    begin_cell(cell, in, nullptr, position / TEST_NODES);
    double sum = 0.0;
#pragma unroll 1
    for (u32 point = first; point < end; ++point) {
        double out[OUTPUTS];
        cell.evaluate(in, point, {}, out);
#pragma unroll
        for (int i = 0; i < OUTPUTS; ++i) sum += out[i] * weights[(local * POINTS + point) * 3 + i];
    }
    if (!store(values + index, sum, false)) atomicMin(bad_cell, position / TEST_NODES);
}
