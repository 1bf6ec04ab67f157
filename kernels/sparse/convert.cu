// Conversions that stay in CSR: to f32, to tiles of equal work, to scalar entries, and to the transpose.

// The values times `scale`, in f32. Only a negative zero, which marks a gap, gives a negative zero. A thread owns a
// value, and moves 12 bytes.
KERNEL round_values(u64 n, double scale, const double *__restrict__ from, float *__restrict__ to) {
    const u64 i = thread_index();
    if (i >= n) return;
    const float rounded = (float)(from[i] * scale);
    to[i] = rounded == 0 && from[i] != 0 ? 0.0f : rounded;
}

// The first row whose end, plus one for each row before it, is not below `place`.
INLINE u64 row_at(u64 rows, const u64 *offsets, u64 place) {
    u64 first = 0;
    for (u64 end = rows; first < end;) {
        const u64 middle = (first + end) / 2;
        if (offsets[middle + 1] + middle < place) first = middle + 1;
        else end = middle;
    }
    return first;
}

// The row in which each tile of entries and row ends starts. A thread owns a tile, and searches the offsets.
KERNEL find_tiles(u64 n, u64 tile, u64 rows, const u64 *offsets, u32 *first_rows) {
    if (thread_index() < n) first_rows[thread_index()] = (u32)row_at(rows, offsets, thread_index() * tile);
}

// Scalar CSR with 32-bit offsets, from block CSR. Eight threads own a scalar row, and move 20 bytes a value.
KERNEL expand_blocks(u64 rows, u32 height, u32 width, const u64 *__restrict__ offsets, const u32 *__restrict__ indices,
                     const double *__restrict__ values, u32 *__restrict__ to_offsets, u32 *__restrict__ to_indices,
                     double *__restrict__ to_values) {
    const u64 line = thread_index() / 8, row = line / height, i = line % height;
    if (row >= rows) return;
    const u64 first = offsets[row];
    const u32 length = (u32)(offsets[row + 1] - first) * width, start = (u32)(first * height * width + i * length);
    if (thread_index() == 0) to_offsets[0] = 0;
    if (threadIdx.x % 8 == 0) to_offsets[line + 1] = start + length;
    for (u32 k = threadIdx.x % 8; k < length; k += 8) {
        const u64 entry = first + k / width;
        to_indices[start + k] = indices[entry] * width + k % width;
        to_values[start + k] = values[(entry * height + i) * width + k % width];
    }
}

// The transpose's offsets in 64 bits, and its longest row. A thread owns one of the n offsets, and moves 12 bytes.
KERNEL widen_offsets(u64 n, const u32 *__restrict__ from, u64 *__restrict__ to, u32 *longest) {
    const u64 i = thread_index();
    if (i >= n) return;
    to[i] = from[i];
    if (i > 0 && from[i] - from[i - 1] > *longest) atomicMax(longest, from[i] - from[i - 1]);
}

// The row of each block. Four threads own a row, and write 4 bytes a block.
KERNEL find_owners(u64 rows, const u64 *__restrict__ offsets, u32 *__restrict__ owners) {
    const u64 row = thread_index() / 4;
    if (row >= rows) return;
    for (u64 entry = offsets[row] + threadIdx.x % 4; entry < offsets[row + 1]; entry += 4) owners[entry] = (u32)row;
}

// The transpose's values, given each block's position in the matrix. A thread owns one of the n values, and moves 16
// bytes.
KERNEL transpose_blocks(u64 n, const u32 *__restrict__ positions, u32 height, u32 width,
                        const double *__restrict__ from, double *__restrict__ to) {
    const u64 value = thread_index();
    if (value >= n) return;
    const u32 size = height * width, at = value % size;
    to[value] = from[(u64)positions[value / size] * size + at % height * width + at / height];
}
