// The product of a matrix of R x K blocks and one of K x C blocks.

#ifndef R
#define R 6
#define K 3
#define C 6
#endif

// The rows of the right factor in which a thread keeps its place.
constexpr int HELD = 8;

// The product's pattern. A group of `lanes` threads owns a row, and merges the rows of the right factor that it names:
// each round takes the least column that is left. A thread keeps its place in HELD of those rows and searches any
// others, so no row is too long. It reads each term's 4 bytes, mostly from the cache.
KERNEL merge_rows(u64 rows, u32 lanes, const BlockRows left, const BlockRows right, const Listing out) {
    const u64 row = thread_index() / lanes;
    const u32 lane = threadIdx.x % lanes;
    const u64 first = left.offsets[min(row, rows)] + lane, end = left.offsets[min(row + 1, rows)];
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
    for (u32 floor = 0;;) {
        u32 least = NONE;
#pragma unroll
        for (int k = 0; k < HELD; ++k) least = min(least, head[k]);
        for (u64 entry = first + HELD * lanes; entry < end; entry += lanes) {
            const u64 *ends = right.offsets + left.indices[entry];
            const u32 *columns = right.indices + ends[0], length = (u32)(ends[1] - ends[0]);
            if (length == 0 || columns[length - 1] < floor) continue;
            const u32 place = search_sorted(columns, length, floor);
            least = min(least, columns[place + (columns[place] < floor)]);
        }
        for (u32 step = lanes / 2; step > 0; step /= 2) least = min(least, __shfl_xor_sync(ALL_LANES, least, step));
        if (!__any_sync(ALL_LANES, least != NONE)) break;
        if (least == NONE) continue;
        if (lane == 0) out.put(row, count, least);
        count += 1;
        floor = least + 1;
#pragma unroll
        for (int k = 0; k < HELD; ++k)
            if (head[k] == least) head[k] = --remaining[k] > 0 ? *++at[k] : NONE;
    }
    if (row < rows && lane == 0) out.close(row, count);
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
