// The strength of each coupling in a matrix of R x R blocks with M modes. strength.rs describes the measure.

#ifndef R
#define R 3
#define M 6
#endif

// 32 times the binary logarithm of a positive number, plus a constant. It is 0 for any other.
INLINE u32 loudness(double value) {
    if (!(value > 0)) return 0;
    const u32 bits = (u32)(__double_as_longlong(value) >> 36), fraction = bits & 0xffff;
    return min((bits + (fraction * (0x10000 - fraction) >> 16) * 355 / 1024 + 1024) >> 11, 0xffffu);
}

// The weight of each block, and each row's largest, or 0 if the row is to have no aggregate. Eight threads own a row.
// They read each value once and the modes from the cache, and write 2 bytes a block.
KERNEL weigh_blocks(u64 rows, const BlockRows matrix, const double *__restrict__ modes, u32 translations,
                    double dominant, u64 longest, u16 *__restrict__ weights, u16 *__restrict__ peaks) {
    const u64 row = thread_index() / 8, first = matrix.offsets[min(row, rows)],
              end = matrix.offsets[min(row + 1, rows)];
    double excess[M] = {};
    u32 peak = 0;
    for (u64 entry = first + threadIdx.x % 8; entry < end; entry += 8) {
        const u64 column = matrix.indices[entry];
        const double *a = matrix.values + entry * (R * R);
        double pull = 0;
#pragma unroll
        for (u32 m = 0; m < M; ++m) {
            if (m >= translations) break;
            double energy = 0;
            for (int i = 0; i < R; ++i) {
                double force = 0;
                for (int j = 0; j < R; ++j) force += a[i * R + j] * modes[(column * R + j) * M + m];
                energy += modes[(row * R + i) * M + m] * force;
            }
            excess[m] += column == row ? -dominant * energy : fmax(-energy, 0.0);
            pull -= energy;
        }
        const u32 weight = column == row ? 0 : loudness(pull);
        weights[entry] = (u16)weight;
        peak = max(peak, weight);
    }
    bool coupled = false;
#pragma unroll
    for (u32 m = 0; m < M; ++m) coupled |= sum_over_lanes<8>(excess[m]) > 0;
    for (int step = 4; step > 0; step /= 2) peak = max(peak, __shfl_xor_sync(ALL_LANES, peak, step));
    if (row < rows && threadIdx.x % 8 == 0) peaks[row] = (u16)(coupled && end - first <= longest ? peak : 0);
}

// The couplings that are strong for both their nodes. A thread owns a row, and reads 6 bytes a block.
KERNEL list_strong(u64 rows, const BlockRows matrix, const u16 *__restrict__ weights, const u16 *__restrict__ peaks,
                   u32 slack, const Listing out) {
    const u64 row = thread_index();
    if (row >= rows || peaks[row] == 0) return;
    const u32 own = peaks[row];
    u32 count = 0;
    for (u64 entry = matrix.offsets[row]; entry < matrix.offsets[row + 1]; ++entry) {
        const u32 weight = weights[entry], column = matrix.indices[entry], other = weight > 0 ? peaks[column] : 0;
        if (other > 0 && 2 * (weight + slack) >= own + other) out.put(row, count++, column);
    }
    out.close(row, count);
}
