// Products with diagonal matrices.

// The diagonal of A W A, for a matrix of scalars, in `count` rows from `top` on. Eight threads own a row, and search
// the row of each of its columns that has a weight.
KERNEL sum_round_trips(u64 count, u64 top, const BlockRows matrix, const double *weights, double *sums) {
    const u64 index = thread_index() / 8, row = top + index;
    double sum = 0;
    if (index < count)
        for (u64 entry = matrix.offsets[row] + threadIdx.x % 8; entry < matrix.offsets[row + 1]; entry += 8) {
            const u32 column = matrix.indices[entry];
            const i64 back = weights[column] == 0 ? -1 : matrix.find(column, (u32)row);
            if (back >= 0) sum += matrix.values[entry] * weights[column] * matrix.values[back];
        }
    sum = sum_over_lanes<8>(sum);
    if (index < count && threadIdx.x % 8 == 0) sums[index] = sum;
}

// Multiplies each value by the factors of its row and its column, where those are not null, and a value on the diagonal
// by `own` too. Eight threads own a scalar row, and move 28 bytes a value.
KERNEL scale_entries(u64 n, u32 width, const BlockRows matrix, const double *rows, const double *columns, double own) {
    const u64 row = thread_index() / 8, node = row / width;
    if (row >= n) return;
    const u64 first = matrix.offsets[node];
    const u32 length = (u32)(matrix.offsets[node + 1] - first) * width;
    for (u32 k = threadIdx.x % 8; k < length; k += 8) {
        const u64 entry = first + k / width, column = (u64)matrix.indices[entry] * width + k % width;
        matrix.values[(entry * width + row % width) * width + k % width] *=
            (rows ? rows[row] : 1.0) * (columns ? columns[column] : 1.0) * (row == column ? own : 1.0);
    }
}
