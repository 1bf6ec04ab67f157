// The product of a matrix of R x K blocks and one of K x C blocks.

#ifndef R
#define R 6
#define K 3
#define C 6
#endif

// The rows of the right factor in which a thread keeps its place.
constexpr int HELD = 8;

// The product's pattern. A group of `lanes` threads owns a row, and merges the rows of the right factor that it names:
// each round takes the least column that is left. A row that names more than HELD for each thread is added to
// `long_rows` instead, after their count. It reads each term's 4 bytes, mostly from the cache.
KERNEL merge_rows(u64 rows, u32 lanes, const BlockRows left, const BlockRows right, u32 *long_rows, const Listing out) {
    const u64 row = thread_index() / lanes;
    const u32 lane = threadIdx.x % lanes;
    const u64 start = left.offsets[min(row, rows)], first = start + lane;
    const bool is_long = left.offsets[min(row + 1, rows)] - start > HELD * lanes;
    const u64 end = is_long ? start : left.offsets[min(row + 1, rows)];
    if (is_long && lane == 0) long_rows[1 + atomicAdd(long_rows, 1u)] = (u32)row;
    const u32 *at[HELD];
    u32 remaining[HELD], head[HELD];
#pragma unroll
    for (int k = 0; k < HELD; ++k) {
        const bool held = first + k * lanes < end;
        const u64 *ends = right.offsets + (held ? left.indices[first + k * lanes] : 0);
        at[k] = right.indices + ends[0];
        remaining[k] = held ? (u32)(ends[1] - ends[0]) : 0;
        head[k] = remaining[k] > 0 ? *at[k] : NONE;
    }
    u32 count = 0;
    for (;;) {
        u32 least = NONE;
#pragma unroll
        for (int k = 0; k < HELD; ++k) least = min(least, head[k]);
        for (u32 step = lanes / 2; step > 0; step /= 2) least = min(least, __shfl_xor_sync(ALL_LANES, least, step));
        if (!__any_sync(ALL_LANES, least != NONE)) break;
        if (least == NONE) continue;
        if (lane == 0) out.put(row, count, least);
        count += 1;
#pragma unroll
        for (int k = 0; k < HELD; ++k)
            if (head[k] == least) head[k] = --remaining[k] > 0 ? *++at[k] : NONE;
    }
    if (row < rows && lane == 0 && !is_long) out.close(row, count);
}

// The pattern of the listed rows. A block of 256 threads owns a row, and marks its columns in a bitmap, one window of
// columns after another. It reads each term's 4 bytes once for each window.
KERNEL mark_rows(const BlockRows left, const BlockRows right, const u32 *long_rows, const Listing out) {
    constexpr u32 WORDS = 4, WINDOW = 256 * WORDS * 32;
    __shared__ u32 bitmap[256 * WORDS], counts[8], next;
    const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    for (u32 listed = blockIdx.x; listed < long_rows[0]; listed += gridDim.x) {
        const u64 row = long_rows[1 + listed];
        u32 total = 0;
        for (u32 base = 0; base != NONE;) {
            for (u32 k = 0; k < WORDS; ++k) bitmap[threadIdx.x * WORDS + k] = 0;
            if (threadIdx.x == 0) next = NONE;
            __syncthreads();
            u32 beyond = NONE;
            for (u64 entry = left.offsets[row] + threadIdx.x / 4; entry < left.offsets[row + 1]; entry += 64) {
                const u64 *ends = right.offsets + left.indices[entry];
                for (u64 term = ends[0] + threadIdx.x % 4; term < ends[1]; term += 4) {
                    const u32 column = right.indices[term], bit = column - base;
                    if (column < base) continue;
                    if (bit < WINDOW) atomicOr(bitmap + bit / 32, 1u << bit % 32);
                    else beyond = min(beyond, column);
                }
            }
            if (beyond != NONE) atomicMin(&next, beyond);
            __syncthreads();
            u32 own = 0;
            for (u32 k = 0; k < WORDS; ++k) own += __popc(bitmap[threadIdx.x * WORDS + k]);
            u32 place = own;
            for (u32 step = 1; step < 32; step *= 2) {
                const u32 before = __shfl_up_sync(ALL_LANES, place, step);
                place += lane >= step ? before : 0;
            }
            if (lane == 31) counts[warp] = place;
            __syncthreads();
            place += total - own;
            for (u32 other = 0; other < 8; ++other) {
                place += other < warp ? counts[other] : 0;
                total += counts[other];
            }
            for (u32 word = threadIdx.x * WORDS; word < (threadIdx.x + 1) * WORDS; ++word)
                for (u32 bits = bitmap[word]; bits; bits &= bits - 1)
                    out.put(row, place++, base + word * 32 + __ffs(bits) - 1);
            base = next;
            __syncthreads();
        }
        if (threadIdx.x == 0) out.close(row, total);
    }
}

// The product's values, or with `upper` those from the diagonal on. A group of `lanes` threads takes a row, and a
// thread owns a block, or a line of a large one. It looks for its column in each row of the right factor that the left
// one names, so the sums stay in registers and keep their order. It writes each value once; the factors come from the
// cache.
KERNEL multiply_rows(u64 rows, u32 lanes, bool upper, const BlockRows left, const BlockRows right,
                     const BlockRows out) {
    constexpr int LINES = R * C <= 36 ? R : 1, PARTS = R / LINES;
    const u64 row = thread_index() / lanes;
    if (row >= rows) return;
    const u64 first = out.offsets[row], from = left.offsets[row], end = left.offsets[row + 1];
    const u32 count = (u32)(out.offsets[row + 1] - first);
    const u64 start = upper ? search_sorted(out.indices + first, count, (u32)row) : 0;
    for (u64 item = start * PARTS + thread_index() % lanes; item < (u64)count * PARTS; item += lanes) {
        const u32 column = out.indices[first + item / PARTS], line = item % PARTS * LINES;
        double sums[LINES][C] = {};
        for (u64 entry = from; entry < end; ++entry) {
            const i64 found = right.find(left.indices[entry], column);
            if (found < 0) continue;
            const double *a = left.values + (entry * R + line) * K, *b = right.values + found * (K * C);
            for (int k = 0; k < K; ++k)
                for (int i = 0; i < LINES; ++i)
                    for (int j = 0; j < C; ++j) sums[i][j] = fma(a[i * K + k], b[k * C + j], sums[i][j]);
        }
        double *to = out.values + ((first + item / PARTS) * R + line) * C;
        for (int i = 0; i < LINES; ++i)
            for (int j = 0; j < C; ++j) to[i * C + j] = sums[i][j];
    }
}
