// Conversion to DIA and HDC. diagonals.rs describes the arrays, and bands.rs the choice of diagonals.

constexpr u32 BAND = 256;

// Marks each diagonal that has an entry, counted from the lower left corner. A thread owns a row, and reads 4 bytes an
// entry.
KERNEL mark_diagonals(u64 rows, const u64 *__restrict__ offsets, const u32 *__restrict__ indices, u32 *marks) {
    const u64 row = thread_index();
    if (row >= rows) return;
    for (u64 entry = offsets[row]; entry < offsets[row + 1]; ++entry) {
        u32 *mark = marks + (rows - 1 - row + indices[entry]);
        if (!*mark) *mark = 1;
    }
}

// Gives every band the same `count` diagonals. A thread owns one of the n shifts, and writes 4 bytes.
KERNEL repeat_diagonals(u64 n, u64 rows, u64 count, const u32 *diagonals, int *shifts) {
    if (thread_index() < n) shifts[thread_index()] = (int)((i64)diagonals[thread_index() % count] - (i64)(rows - 1));
}

// The constants of bands.rs.
struct Costs {
    u64 place, entry, sparsest, longest;
};

// Merges the rows of this thread block's band, and calls `found(shift, entries)` in every thread for each diagonal with
// at least `least` entries, in ascending order. Counts by hash pass over most of the others unseen.
template <typename F> INLINE void merge_rows(const u32 *columns, u32 length, u32 least, F found) {
    constexpr u32 BUCKETS = 4096;
    __shared__ u32 buckets[BUCKETS], lowest[BAND / 32];
    const auto key = [&](u32 k) { return columns[k] + (BAND - 1 - threadIdx.x); };
    const auto bucket = [&](u32 k) { return buckets + key(k) * 2654435761u / (u32)((1ull << 32) / BUCKETS); };
    for (u32 k = threadIdx.x; k < BUCKETS; k += BAND) buckets[k] = 0;
    __syncthreads();
    for (u32 k = 0; k < length; ++k) atomicAdd(bucket(k), 1u);
    __syncthreads();
    for (u32 k = 0;;) {
        while (k < length && *bucket(k) < least) ++k;
        const u32 mine = k < length ? key(k) : NONE;
        u32 next = mine;
        for (int step = 16; step > 0; step /= 2) next = min(next, __shfl_xor_sync(ALL_LANES, next, step));
        if (threadIdx.x % 32 == 0) lowest[threadIdx.x / 32] = next;
        if ((u32)__syncthreads_count(mine != NONE) < least) return;
        for (u32 warp = 0; warp < BAND / 32; ++warp) next = min(next, lowest[warp]);
        const u32 entries = __syncthreads_count(mine == next);
        if (entries >= least) found((int)((i64)next - (BAND - 1) - (i64)blockIdx.x * BAND), entries);
        k += mine == next;
    }
}

// The entries of this thread's row that count towards diagonals.
INLINE u32 counted_length(u64 rows, const u64 *offsets, u64 longest) {
    const u64 length = offsets[min(thread_index() + 1, rows)] - offsets[min(thread_index(), rows)];
    return length <= longest ? (u32)length : 0;
}

// For each band, the fewest entries that a kept diagonal has, the number kept, and how many of those store values. A
// thread block owns a band, and reads 4 bytes an entry.
KERNEL weigh_diagonals(u64 rows, const u64 *__restrict__ offsets, const u32 *__restrict__ indices, const Costs costs,
                       bool symmetric, u32 *thresholds, u32 *counts, u32 *stored) {
    const u64 height = min((u64)BAND, rows - (u64)blockIdx.x * BAND);
    const u32 length = counted_length(rows, offsets, costs.longest);
    const u32 least[2] = {(u32)((height * costs.place + costs.entry - 1) / costs.entry),
                          (u32)((height + costs.sparsest - 1) / costs.sparsest)};
    u32 kept[2] = {}, own[2] = {}, held[2] = {};
    merge_rows(indices + offsets[min(thread_index(), rows)], length, least[1], [&](int shift, u32 entries) {
        for (int rule = 0; rule < 2; ++rule)
            if (entries >= least[rule]) kept[rule] += 1, own[rule] += !symmetric || shift >= 0, held[rule] += entries;
    });
    const u32 all = block_sum(length);
    if (threadIdx.x != 0) return;
    const bool loose = 16 * (all - held[0]) > all && 8 * (all - held[1]) <= all;
    thresholds[blockIdx.x] = loose ? least[1] : least[0];
    counts[blockIdx.x] = loose ? kept[1] : kept[0];
    stored[blockIdx.x] = loose ? own[1] : own[0];
}

// The shifts of the kept diagonals. A thread block owns a band, and reads 4 bytes an entry.
KERNEL list_diagonals(u64 rows, const u64 *__restrict__ offsets, const u32 *__restrict__ indices, const Costs costs,
                      const u32 *thresholds, const u32 *starts, int *shifts) {
    u32 next = starts[blockIdx.x];
    if (next == starts[blockIdx.x + 1]) return;
    const u32 length = counted_length(rows, offsets, costs.longest);
    merge_rows(indices + offsets[min(thread_index(), rows)], length, thresholds[blockIdx.x], [&](int shift, u32) {
        if (threadIdx.x == 0) shifts[next++] = shift;
    });
}

// The arrays of `Bands`. `sources` is null unless the form is symmetric.
struct Bands {
    const u32 *starts, *segments;
    const int *shifts;
    u32 *sources;
    // The segment that is all gaps.
    u64 blank;
};

// For each diagonal below the main one, the two segments that hold its mirror image. A warp owns a band, and writes 8
// bytes a diagonal.
KERNEL link_mirrors(u64 count, const Bands bands) {
    const u64 band = thread_index() / 32;
    if (band >= count) return;
    for (u64 d = bands.starts[band] + threadIdx.x % 32; d < bands.starts[band + 1]; d += 32)
        for (int side = 0; side < 2; ++side) {
            const int shift = bands.shifts[d];
            const i64 other = (i64)band + (shift >> 8) + side;
            u64 segment = bands.blank;
            if (shift < 0 && other >= 0) {
                const u64 end = bands.starts[other + 1],
                          at = lower_bound(bands.shifts, bands.starts[other], end, -shift);
                if (at < end && bands.shifts[at] == -shift) segment = bands.segments[other + 1] - (end - at);
            }
            bands.sources[2 * d + side] = (u32)segment;
        }
}

// Walks this thread's row. It calls `place(segment, entry, is_held)` for each segment of the band, and `rest(entry)`
// for each entry that no diagonal holds.
template <typename P, typename F>
INLINE void walk_row(u64 rows, const u64 *offsets, const u32 *indices, const Bands &bands, P place, F rest) {
    const u64 row = thread_index(), end = offsets[min(row + 1, rows)], last = bands.starts[blockIdx.x + 1];
    u64 entry = offsets[min(row, rows)];
    for (u64 d = bands.starts[blockIdx.x]; d < last; ++d) {
        const int shift = bands.shifts[d];
        const i64 column = (i64)row + shift;
        while (entry < end && (i64)indices[entry] < column) rest(entry++);
        const bool is_held = entry < end && (i64)indices[entry] == column;
        if (!bands.sources || shift >= 0) place(bands.segments[blockIdx.x + 1] - (last - d), entry, is_held);
        else if (is_held && bands.sources[2 * d + ((u32)shift % BAND + threadIdx.x) / BAND] == bands.blank) rest(entry);
        entry += is_held;
    }
    while (entry < end) rest(entry++);
}

// The length of each row's remainder, and whether a band has any. A thread owns a row, and reads 4 bytes an entry.
KERNEL count_rest(u64 rows, const u64 *__restrict__ offsets, const u32 *__restrict__ indices, const Bands bands,
                  u32 *__restrict__ counts, u32 *__restrict__ has_rest) {
    u32 count = 0;
    walk_row(rows, offsets, indices, bands, [](u64, u64, bool) {}, [&](u64) { ++count; });
    if (thread_index() < rows) counts[thread_index()] = count;
    const bool any = __syncthreads_or(count > 0);
    if (threadIdx.x == 0) has_rest[blockIdx.x] = any;
}

// Copies each block to its segment or to the remainder, and marks the gaps. In the symmetric form, what lies below the
// main diagonal is taken from above it. A thread owns a row, and moves 16 bytes a stored value and 4 a block.
KERNEL fill(u64 rows, const u64 *__restrict__ offsets, const u32 *__restrict__ indices, const Bands bands, u32 height,
            u32 width, const double *__restrict__ from, double *__restrict__ to, const u32 *__restrict__ rest_offsets,
            u32 *__restrict__ rest_indices) {
    const u64 row = thread_index(), size = height * width;
    const auto copy = [&](u64 entry, double *block, u64 stride) {
        const u64 column = indices[entry];
        const bool below = bands.sources && column < row, on = bands.sources && column == row;
        if (below) entry = min(lower_bound(indices, offsets[column], offsets[column + 1], (u32)row), offsets[rows] - 1);
        for (u32 i = 0; i < height; ++i)
            for (u32 j = 0; j < width; ++j) {
                const double a = from[entry * size + (below || (on && j < i) ? j * width + i : i * width + j)];
                block[(i * width + j) * stride] = a == 0 ? 0.0 : a;
            }
    };
    const auto place = [&](u64 segment, u64 entry, bool is_held) {
        double *block = to + segment * size * BAND + threadIdx.x;
        if (is_held) return copy(entry, block, BAND);
        for (u64 k = 0; k < size; ++k) block[k * BAND] = -0.0;
    };
    if (blockIdx.x == 0) place(bands.blank, 0, false);
    u64 next = rest_offsets ? rest_offsets[min(row, rows)] : 0;
    walk_row(rows, offsets, indices, bands, place, [&](u64 entry) {
        copy(entry, to + ((bands.blank + 1) * BAND + next) * size, 1);
        rest_indices[next++] = indices[entry];
    });
}
