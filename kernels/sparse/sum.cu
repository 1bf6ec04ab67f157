// The sum of two square block CSR matrices, whose patterns and blocks may differ. It has the left one's blocks.

// The first column of a row that is not below `least`, or NONE.
INLINE u32 first_from(const BlockRows &matrix, u64 row, u64 least) {
    const u32 *columns = matrix.indices + matrix.offsets[row];
    const u32 count = (u32)(matrix.offsets[row + 1] - matrix.offsets[row]);
    if (count == 0 || columns[count - 1] < least) return NONE;
    const u32 at = search_sorted(columns, count, (u32)least);
    return columns[at + (columns[at] < least)];
}

// Lists the blocks of `width` that hold an entry of either matrix. A thread owns a row of blocks, and searches the rows
// that meet it once for each block that it lists, at 4 bytes a step.
KERNEL unite_rows(u64 rows, u64 width, u64 right_width, BlockRows left, BlockRows right, Listing out) {
    const u64 row = thread_index();
    if (row >= rows) return;
    u32 count = 0;
    for (u64 least = 0; least < rows;) {
        u64 next = first_from(left, row, least);
        for (u64 other = row * width / right_width; other * right_width < (row + 1) * width; ++other) {
            const u32 found = first_from(right, other, least * width / right_width);
            if (found != NONE) next = min(next, max(least, found * right_width / width));
        }
        if (next == NONE) break;
        out.put(row, count++, (u32)next);
        least = next + 1;
    }
    out.close(row, count);
}

INLINE double entry_of(const BlockRows &matrix, u64 width, u64 i, u64 j) {
    const i64 at = matrix.find(i / width, (u32)(j / width));
    return at < 0 ? 0.0 : matrix.values[(at * width + i % width) * width + j % width];
}

// sum = left + factor * right. A warp owns a row of blocks. Each value takes two searches, and moves 24 bytes.
KERNEL add_rows(u64 rows, u64 width, u64 right_width, BlockRows left, double factor, BlockRows right, BlockRows sum) {
    const u64 row = thread_index() / 32, size = width * width;
    if (row >= rows) return;
    for (u64 at = sum.offsets[row] * size + threadIdx.x % 32; at < sum.offsets[row + 1] * size; at += 32) {
        const u64 i = row * width + at % size / width, j = sum.indices[at / size] * width + at % width;
        sum.values[at] = entry_of(left, width, i, j) + factor * entry_of(right, right_width, i, j);
    }
}
