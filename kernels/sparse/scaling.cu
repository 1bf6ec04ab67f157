// Scaling the rows of a matrix of scalars.

// Each value times its row's factor, or with `as_mask` times 1 where that is not zero. A thread owns a row, which is
// short, and moves 16 bytes a value.
KERNEL scale_rows(u64 rows, const BlockRows from, const double *factors, bool as_mask, double *values) {
    const u64 row = thread_index();
    if (row >= rows) return;
    const double factor = as_mask && factors[row] != 0.0 ? 1.0 : factors[row];
    for (u64 entry = from.offsets[row]; entry < from.offsets[row + 1]; ++entry)
        values[entry] = factor * from.values[entry];
}
