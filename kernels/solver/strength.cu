// The strength of each coupling in a matrix of R x R blocks with M modes. strength.rs describes the measure.

#ifndef R
#define R 3
#define M 6
#endif

// The pull of each block in a given unit, and each row's largest, or 0 if the row is left to the smoother. Eight
// threads own a row. They read each value once and the modes from the cache, and write 4 bytes a block.
KERNEL measure_pulls(u64 rows, const BlockRows matrix, const double *__restrict__ modes, u32 translations,
                     double per_unit, double dominant, u64 longest, float *__restrict__ pulls,
                     float *__restrict__ peaks) {
    const u64 row = thread_index() / 8, first = matrix.offsets[min(row, rows)],
              end = matrix.offsets[min(row + 1, rows)];
    double excess[M] = {};
    float peak = 0;
    for (u64 entry = first + threadIdx.x % 8; entry < end; entry += 8) {
        const u64 column = matrix.indices[entry];
        const double *a = matrix.values + entry * (R * R);
        double sum = 0;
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
            sum -= energy;
        }
        const float pull = column == row ? 0.0f : (float)(sum * per_unit);
        pulls[entry] = pull;
        peak = fmaxf(peak, pull);
    }
    bool coupled = false;
#pragma unroll
    for (u32 m = 0; m < M; ++m) coupled |= sum_over_lanes<8>(excess[m]) > 0;
    for (int step = 4; step > 0; step /= 2) peak = fmaxf(peak, __shfl_xor_sync(ALL_LANES, peak, step));
    if (row < rows && threadIdx.x % 8 == 0) peaks[row] = coupled && end - first <= longest ? peak : 0.0f;
}

// Takes each push that is felt off the pulls of the pushing node's partners. `net` starts as a copy of the pulls. LANES
// threads, one or a warp, own a row. They read 4 bytes a block, and the row of each node that pushes it.
template <int LANES>
INLINE void cancel_pushes(u64 rows, const BlockRows &matrix, const float *pulls, const float *peaks, float felt,
                          float close, float *net, double *shares) {
    const u64 row = thread_index() / LANES;
    if (row >= rows) return;
    const float peak = peaks[row];
    float pushed = 0, pulled = 0;
    for (u64 entry = matrix.offsets[row]; entry < matrix.offsets[row + 1] && peak > 0; ++entry) {
        const float push = pulls[entry];
        pulled += fmaxf(push, 0.0f);
        if (!(push < -felt * peak)) continue;
        pushed -= push;
        const u32 pusher = matrix.indices[entry];
        const float least = close * peaks[pusher];
        const u64 first = matrix.offsets[pusher] + threadIdx.x % LANES,
                  end = least > 0 ? matrix.offsets[pusher + 1] : 0;
        const auto for_partners = [&](auto visit) {
            for (u64 other = first; other < end; other += LANES) {
                const i64 found = pulls[other] >= least ? matrix.find(row, matrix.indices[other]) : -1;
                if (found >= 0 && pulls[found] > 0) visit(found);
            }
        };
        u32 count = 0;
        for_partners([&](i64) { count += 1; });
        count = sum_over_lanes<LANES>(count);
        if (count > 0) for_partners([&](i64 found) { net[found] += push / count; });
        if (LANES > 1) __syncwarp();
    }
    if (threadIdx.x % LANES == 0) shares[row] = pushed > 0 ? fminf(pushed / pulled, 1.0f) : 0.0f;
}

KERNEL cancel_by_threads(u64 rows, const BlockRows matrix, const float *__restrict__ pulls,
                         const float *__restrict__ peaks, double felt, double close, float *net, double *shares) {
    cancel_pushes<1>(rows, matrix, pulls, peaks, (float)felt, (float)close, net, shares);
}

KERNEL cancel_by_warps(u64 rows, const BlockRows matrix, const float *__restrict__ pulls,
                       const float *__restrict__ peaks, double felt, double close, float *net, double *shares) {
    cancel_pushes<32>(rows, matrix, pulls, peaks, (float)felt, (float)close, net, shares);
}

// Gives each pull the lesser of what is left of it in its two rows, and finds the peaks again. Eight threads own a row.
// They move 16 bytes a block, and search the rows that are pushed.
KERNEL settle_pulls(u64 rows, const BlockRows matrix, const float *__restrict__ net, const double *__restrict__ shares,
                    double least_left, float *__restrict__ pulls, const float *__restrict__ old_peaks,
                    float *__restrict__ peaks) {
    const u64 row = thread_index() / 8, end = matrix.offsets[min(row + 1, rows)];
    float peak = 0;
    for (u64 entry = matrix.offsets[min(row, rows)] + threadIdx.x % 8; entry < end; entry += 8) {
        if (!(pulls[entry] > 0)) continue;
        const u32 column = matrix.indices[entry];
        const i64 image = shares[column] != 0 ? matrix.find(column, (u32)row) : -1;
        pulls[entry] = fmaxf(fminf(net[entry], net[image < 0 ? entry : image]), (float)least_left * pulls[entry]);
        peak = fmaxf(peak, pulls[entry]);
    }
    for (int step = 4; step > 0; step /= 2) peak = fmaxf(peak, __shfl_xor_sync(ALL_LANES, peak, step));
    if (row < rows && threadIdx.x % 8 == 0) peaks[row] = old_peaks[row] > 0 ? peak : 0.0f;
}

// The couplings that are strong for both their nodes. A thread owns a row, and reads 8 bytes a block.
KERNEL list_strong(u64 rows, const BlockRows matrix, const float *__restrict__ pulls, const float *__restrict__ peaks,
                   double ratio, const Listing out) {
    const u64 row = thread_index();
    if (row >= rows || peaks[row] == 0) return;
    const double least = ratio * ratio * peaks[row];
    u32 count = 0;
    for (u64 entry = matrix.offsets[row]; entry < matrix.offsets[row + 1]; ++entry) {
        const u32 column = matrix.indices[entry];
        const double pull = pulls[entry], other = pull > 0 ? peaks[column] : 0.0f;
        if (other > 0 && pull * pull >= least * other) out.put(row, count++, column);
    }
    out.close(row, count);
}
