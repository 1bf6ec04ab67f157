// Symmetric matrices from square ones.

// Copies the upper triangle of a matrix to the lower one, or with `mean` writes (A + A^T) / 2 to `to`. A block whose
// image is not in the pattern becomes zero. A warp takes a row and a thread owns a line of a block; it moves 16 to 24
// bytes a value.
KERNEL mirror(u64 rows, u32 width, bool mean, const BlockRows matrix, double *to) {
    const u64 row = thread_index() / 32;
    if (row >= rows) return;
    for (u64 line = matrix.offsets[row] * width + threadIdx.x % 32; line < matrix.offsets[row + 1] * width;
         line += 32) {
        const u32 column = matrix.indices[line / width], i = line % width;
        if (!mean && column > row) return;
        const i64 image = matrix.find(column, (u32)row);
        for (u32 j = 0; j < (mean || column < row ? width : i); ++j) {
            const double other = image < 0 ? 0 : matrix.values[(image * width + j) * width + i];
            to[line * width + j] = mean && image >= 0 ? 0.5 * matrix.values[line * width + j] + 0.5 * other : other;
        }
    }
}
