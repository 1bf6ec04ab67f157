// What each level of multigrid does with its diagonal, and the prolongation from a lower order.

// The diagonal at each unknown that is coupled to another, and 0 at the others. A thread owns an unknown, and reads its
// line up to the first coupling.
KERNEL read_scales(u64 unknowns, u32 width, const BlockRows matrix, double *__restrict__ scales) {
    const u64 unknown = thread_index(), row = unknown / width;
    if (unknown >= unknowns) return;
    const u32 line = unknown % width;
    bool coupled = false;
    for (u64 entry = matrix.offsets[row]; entry < matrix.offsets[row + 1] && !coupled; ++entry)
        for (u32 j = 0; j < width; ++j)
            coupled |=
                matrix.values[(entry * width + line) * width + j] != 0 && (matrix.indices[entry] != row || j != line);
    const i64 own = coupled ? matrix.find(row, (u32)row) : -1;
    scales[unknown] = own < 0 ? 0 : fabs(matrix.values[(own * width + line) * width + line]);
}

// Clears the modes where the scale is zero. With `constants` they are first set to one for each component. A thread
// owns one of the n values, and moves up to 16 bytes.
KERNEL clear_modes(u64 n, u32 count, bool constants, const double *__restrict__ scales, double *__restrict__ modes) {
    const u64 at = thread_index();
    if (at >= n) return;
    if (scales[at / count] == 0) modes[at] = 0;
    else if (constants) modes[at] = at / count % count == at % count;
}

// The coarse scales, sums of the fine ones times the restriction's squares. A `share` of each is added to the coarse
// diagonal. Eight threads own a coarse unknown, and read the restriction once.
KERNEL restrict_scales(u64 unknowns, u32 height, u32 width, const BlockRows restriction,
                       const double *__restrict__ fine, double share, const BlockRows coarse,
                       double *__restrict__ scales, u8 *__restrict__ dead) {
    const u64 unknown = min(thread_index() / 8, unknowns - 1), row = unknown / height;
    const u32 line = unknown % height;
    double sum = 0;
    for (u64 entry = restriction.offsets[row] + threadIdx.x % 8; entry < restriction.offsets[row + 1]; entry += 8)
        for (u32 j = 0; j < width; ++j) {
            const double value = restriction.values[(entry * height + line) * width + j];
            sum += value * value * fine[(u64)restriction.indices[entry] * width + j];
        }
    sum = sum_over_lanes<8>(sum);
    if (thread_index() != 8 * unknown) return;
    scales[unknown] = sum;
    dead[unknown] = sum == 0;
    const i64 own = coarse.find(row, (u32)row);
    if (own >= 0) coarse.values[(own * height + line) * height + line] += share * sum;
}

// Noise times the root of each scale. A thread owns an unknown, and moves 16 bytes.
KERNEL fill_noise(u64 n, const double *__restrict__ scales, double *__restrict__ noise) {
    const u64 i = thread_index();
    if (i < n) noise[i] = (int)scramble((u32)i + 1) / 2147483648.0 * sqrt(scales[i]);
}

// Repeats a scalar interpolation on the diagonals of blocks, but for unknowns that have no scale on the fine level
// or, unless `nodes` is null, on the coarse one. A thread owns a line of a row of blocks, and writes 8 bytes a value.
KERNEL repeat_weights(u64 unknowns, u32 width, const BlockRows scalar, const u32 *__restrict__ nodes,
                      const double *__restrict__ scales, double *__restrict__ values) {
    const u64 unknown = thread_index(), row = unknown / width;
    if (unknown >= unknowns) return;
    const u32 line = unknown % width;
    for (u64 entry = scalar.offsets[row]; entry < scalar.offsets[row + 1]; ++entry) {
        const u64 node = nodes ? nodes[scalar.indices[entry]] : row;
        const bool is_free = scales[unknown] != 0 && scales[node * width + line] != 0;
        for (u32 j = 0; j < width; ++j)
            values[(entry * width + line) * width + j] = is_free && j == line ? scalar.values[entry] : 0;
    }
}
