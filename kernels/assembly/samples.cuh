// An expression at `per_column` points of each column from `first` on. With `own`, each sample has a point of its own
// in the sources' bases; otherwise all columns share theirs.
//
// A thread owns one of the `count` samples. Reads its cell's nodes through the cache, and writes each value once.
KERNEL assemble(Inputs in, const u32 *cells, u64 first, u64 count, u64 per_column, bool own, double *values,
                u32 *bad_column) {
    const u64 index = thread_index();
    if (index >= count) return;
    const u32 column = (u32)(first + index / per_column);
    Cell cell;
    begin_cell(cell, in, cells, column);
    double out[OUTPUTS > 0 ? OUTPUTS : 1];
    cell.evaluate(in, (int)(own ? index : index % per_column), {}, out);
#pragma unroll
    for (int i = 0; i < OUTPUTS; ++i)
        if (!store(values + index * OUTPUTS + i, out[i], false)) atomicMin(bad_column, column);
}
