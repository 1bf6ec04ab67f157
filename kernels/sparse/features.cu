// What surrounds each of a sample of a pattern's entries, for the choice of a format.
//
// A warp owns a sample, and writes its record of FIELDS words. Each lane looks at one row of the sample's tile, at
// eight rows of its window and at one far row, with a binary search in each: about 20 KB are read for a sample,
// whatever the size of the matrix. src/sparse/select/probe.rs says what the fields mean, and has the same steps for the
// CPU.

constexpr u32 TILE = 32, WINDOW = 256, SUMS = 7, FIELDS = 14;

INLINE u64 scramble(u64 key) { return (key + 1) * 0x9e3779b97f4a7c15ull >> 32; }

KERNEL probe(u64 samples, u64 rows, u64 entries, u32 sector_bits, const u64 *__restrict__ offsets,
             const u32 *__restrict__ indices, u32 *__restrict__ records) {
    const u64 sample = thread_index() / TILE, lane = thread_index() % TILE;
    if (sample >= samples) return;
    const u64 from = sample * entries / samples, to = (sample + 1) * entries / samples;
    const u64 entry = from + scramble(sample) % (to - from);
    const u64 row = lower_bound(offsets, 0, rows + 1, (i64)(entry + 1)) - 1, place = entry - offsets[row];
    const u32 column = indices[entry], line_bits = sector_bits + 2;
    const i64 shift = (i64)column - (i64)row;

    auto start = [&](u64 r) { return offsets[r < rows ? r : rows]; };
    auto within = [&](u64 r, i64 low, i64 high) {
        const u64 end = start(r + 1), first = lower_bound(indices, start(r), end, low);
        u32 count = 0;
        while (first + count < end && (i64)indices[first + count] < high) ++count;
        return count;
    };
    auto on_diagonal = [&](u64 r) { return within(r, (i64)r + shift, (i64)r + shift + 1); };
    auto distance = [](i64 a, i64 b) { return (u32)(a < b ? b - a : a - b); };

    const u64 own = row / TILE * TILE + lane, first = start(own), end = start(own + 1);
    const u64 window = row / WINDOW * WINDOW + lane * (WINDOW / TILE), jitter = scramble(sample * TILE + lane);
    const i64 sector = (i64)(column >> sector_bits) << sector_bits;
    const u32 length = offsets[row + 1] - offsets[row];
    u32 window_longest = 0, longer = 0, window_diagonal = 0;
    for (u64 r = window; r < window + WINDOW / TILE; ++r) {
        const u32 other = start(r + 1) - start(r);
        window_longest = max(window_longest, other);
        longer += other > length || (other == length && r < row);
        window_diagonal += on_diagonal(r);
    }
    u32 fields[FIELDS] = {
        (u32)min(end - first, 1ull << 26),
        window_diagonal,
        on_diagonal((lane * rows + jitter % rows) / TILE),
        within(own, sector, sector + (1 << sector_bits)),
        first + place < end && indices[first + place] >> line_bits == column >> line_bits,
        (u32)min(start(window + WINDOW / TILE) - start(window), 1ull << 26),
        longer,
        (u32)(end - first),
        window_longest,
        first + place < end ? distance(indices[first + place], column) : 0,
        (u32)row,
        length,
        distance(column, row),
        place == 0 || indices[entry - 1] >> line_bits != column >> line_bits,
    };
#pragma unroll
    for (u32 field = 0; field < FIELDS; ++field) {
        u32 value = fields[field];
        for (int step = 16; step > 0; step /= 2) {
            const u32 other = __shfl_down_sync(ALL_LANES, value, step);
            value = field < SUMS ? value + other : max(value, other);
        }
        if (lane == 0) records[sample * FIELDS + field] = value;
    }
}
