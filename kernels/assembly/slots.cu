// Where each term of the product lands in its row. This runs once for a pattern, and every refill reads the result.

#ifndef SLOT_BYTES
#define SLOT_BYTES 1
#endif
#ifndef VERTICES
#define VERTICES 4
#endif

// The place of `column` among `length` ascending columns that lie `stride` apart.
INLINE u32 find(const u32 *columns, u32 stride, u32 length, u32 column) {
    u32 low = 0;
    for (; length > 1; length -= length / 2)
        if (columns[(low + length / 2) * stride] <= column) low += length / 2;
    return low;
}

// The slots for rows.cuh, as [trial node][incidence]. A thread owns one incidence's. Reads 8 bytes an incidence and,
// through the cache, its row and its cell; writes SLOT_BYTES a term.
KERNEL find_slots(const u32 *positions, u64 incidences, const u32 *test, u32 test_nodes, const u32 *trial,
                  u32 trial_nodes, const u64 *row_offsets, const u32 *indices, void *slots) {
    const u64 incidence = thread_index();
    if (incidence >= incidences) return;
    const u32 position = positions[incidence];
    const u64 row = test[position], start = row_offsets[row];
    const u32 length = (u32)(row_offsets[row + 1] - start);
    trial += (u64)(position / test_nodes) * trial_nodes;
    for (u32 b = 0; b < trial_nodes; ++b) {
        const u32 slot = find(indices + start, 1, length, trial[b]);
        const u64 place = b * incidences + incidence;
        if (SLOT_BYTES == 1) static_cast<u8 *>(slots)[place] = (u8)slot;
        else if (SLOT_BYTES == 2) static_cast<u16 *>(slots)[place] = (u16)slot;
        else static_cast<u32 *>(slots)[place] = slot;
    }
}

// Measures the slices of 32 rows for stars.cuh, and sorts those that have a cell into classes by their longest row,
// four entries a class. A warp owns a slice. `classes` holds a count and a width for each; the order within a class's
// list is arbitrary, and no result depends on it. Reads 12 bytes a row.
KERNEL measure_slices(const u32 *incidence_offsets, const u64 *row_offsets, u64 rows, u64 slices, u32 *groups,
                      u32 *classes, u32 *lists) {
    const u64 row = thread_index(), slice = row / 32;
    u32 depth = row < rows ? incidence_offsets[row + 1] - incidence_offsets[row] : 0;
    u32 width = row < rows ? (u32)(row_offsets[row + 1] - row_offsets[row]) : 0;
    for (int step = 16; step > 0; step /= 2) {
        depth = max(depth, __shfl_xor_sync(ALL_LANES, depth, step));
        width = max(width, __shfl_xor_sync(ALL_LANES, width, step));
    }
    if (row % 32 != 0 || slice >= slices) return;
    groups[slice] = (depth + 3) / 4;
    if (depth == 0) return;
    const u32 kind = (width - 1) / 4;
    lists[kind * slices + atomicAdd(classes + 2 * kind, 1u)] = (u32)slice;
    raise_to(classes + (2 * kind + 1), width);
}

// The codes for stars.cuh: the slots of a cell's vertices, a byte each, after an even permutation that puts the row's
// own vertex first. A thread owns a row's, and keeps the row's columns in shared memory. Reads 4 bytes an incidence and
// an entry, and the cells through the cache; writes 4 bytes an incidence.
KERNEL code_stars(const u32 *incidence_offsets, const u32 *positions, const u32 *table, const u64 *row_offsets,
                  const u32 *indices, u64 rows, const u64 *code_offsets, uint4 *codes) {
    const u64 row = thread_index(), slice = row / 32;
    if (slice * 32 >= rows) return;
    const u64 own = min(row, rows), next = min(row + 1, rows), start = row_offsets[own];
    const u32 length = (u32)(row_offsets[next] - start), end = incidence_offsets[next];
    u32 incidence = incidence_offsets[own], *columns = dynamic_shared<u32>() + threadIdx.x;
    if (incidence < end) {
#pragma unroll 8
        for (u32 slot = 0; slot < length; ++slot) columns[slot * blockDim.x] = __ldg(indices + start + slot);
    }
    const u32 diagonal = incidence < end ? find(columns, blockDim.x, length, (u32)row) : 0;
    for (u64 group = code_offsets[slice]; group < code_offsets[slice + 1]; ++group, incidence += 4) {
        u32 four[4] = {NONE, NONE, NONE, NONE}, others[4][VERTICES - 1], slots[4][VERTICES - 1] = {};
        if (incidence < end) {
#pragma unroll
            for (int k = 0; k < 4; ++k) {
                const u32 position = __ldg(positions + min(incidence + k, end - 1)), a = position % VERTICES;
                if constexpr (VERTICES == 4) {
                    const uint4 cell = __ldg(reinterpret_cast<const uint4 *>(table) + position / 4);
                    const uint4 paired = a & 2 ? make_uint4(cell.z, cell.w, cell.x, cell.y) : cell;
                    others[k][0] = a & 1 ? paired.x : paired.y;
                    others[k][1] = a & 1 ? paired.w : paired.z;
                    others[k][VERTICES - 2] = a & 1 ? paired.z : paired.w;
                } else {
#pragma unroll
                    for (int b = 1; b < VERTICES; ++b)
                        others[k][b - 1] = __ldg(table + (position - a) + (a + b) % VERTICES);
                }
            }
            // All searches advance together, which hides the latency of shared memory.
            for (u32 left = length; left > 1; left -= left / 2) {
#pragma unroll
                for (int i = 0; i < 4 * (VERTICES - 1); ++i) {
                    u32 &low = slots[i % 4][i / 4];
                    if (columns[(low + left / 2) * blockDim.x] <= others[i % 4][i / 4]) low += left / 2;
                }
            }
#pragma unroll
            for (int k = 0; k < 4; ++k) {
                u32 code = diagonal;
#pragma unroll
                for (int b = 1; b < VERTICES; ++b) code |= slots[k][b - 1] << 8 * b;
                if (incidence + k < end) four[k] = code;
            }
        }
        codes[group * 32 + row % 32] = make_uint4(four[0], four[1], four[2], four[3]);
    }
}
