// The mapped product of tables, row by row: its pattern, its values, and the places of its entries.

// One block of left * right^T. The left table is known by its transpose. Null actions are all 1.
struct Factors {
    const u32 *offsets, *positions, *right;
    const double *actions;
    u64 left_arity, right_arity;
};

// The sum over some blocks; with `upper`, only its part above the diagonal.
struct Product {
    const Factors *blocks;
    u64 count, upper;
};

struct __align__(16) FourColumns {
    u32 at[4];
};

// The most columns that one thread sorts, and the threads in a block of such.
constexpr u32 CAPACITY = 32, THREADS = 128;
// A row with more terms than this is given a block, not a warp.
constexpr u64 MANY_TERMS = 8192;
// Each thread's share of the bitmap of a long row.
constexpr u32 WORDS = 8;

// The entries of the tally: rows listed from the front, rows listed from the back, and the greatest length.
constexpr u32 LONG_ROWS = 0, HUGE_ROWS = 1, LONGEST_ROW = 2;

// Calls visit(column, action) for each term of a row, by block, then cell, then local position, while `going` holds.
template <typename Visit> INLINE void for_terms(const Product &product, u64 row, const bool &going, Visit visit) {
    const u32 lowest = product.upper ? (u32)row + 1 : 0;
    for (u32 index = 0; index < product.count; ++index) {
        const Factors block = product.blocks[index];
        const u32 arity = (u32)block.left_arity, width = (u32)block.right_arity;
        const u32 *positions = block.positions + block.offsets[row];
        const u32 length = block.offsets[row + 1] - block.offsets[row];
        if (arity == 4 && width == 4 && !block.actions) {
            const FourColumns *right = reinterpret_cast<const FourColumns *>(block.right);
            // Four cells are fetched before any is used, to hide the two dependent loads that each takes.
            for (u32 k = 0; k < length && going; k += 4) {
                FourColumns cells[4];
#pragma unroll
                for (u32 c = 0; c < 4; ++c) cells[c] = right[positions[min(k + c, length - 1)] / 4];
#pragma unroll
                for (u32 term = 0; term < 16; ++term) {
                    const u32 column = cells[term / 4].at[term % 4];
                    if (k + term / 4 < length && column >= lowest) visit(column, 1.0);
                }
            }
            continue;
        }
        for (u32 k = 0; k < length && going; ++k) {
            const u32 position = positions[k], cell = position / arity, a = position - cell * arity;
            const u32 *columns = block.right + (u64)cell * width;
            for (u32 b = 0; b < width; ++b) {
                const u32 column = columns[b];
                const double action = block.actions ? block.actions[a * width + b] : 1.0;
                if (action != 0.0 && column >= lowest) visit(column, action);
            }
        }
    }
}

// Counts and parks, as [slot][row], the sorted columns of each row that has at most `width`, and lists the other rows.
// A thread owns a row, and keeps it in shared memory. Reads 4 bytes a cell of the row and 4 a term, and writes 4 a
// column.
KERNEL sort_short_rows(Product product, u64 rows, u64 width, u32 *counts, u32 *parked, u32 *listed, u32 *tally) {
    __shared__ u32 lists[CAPACITY * THREADS];
    const u64 row = thread_index();
    u32 *list = lists + threadIdx.x;
    u32 length = 0;
    if (row < rows) {
        for (u32 slot = 0; slot < CAPACITY; ++slot) list[slot * THREADS] = NONE;
        bool fits = true;
        for_terms(product, row, fits, [&](u32 column, double) {
            u32 *place = list;
#pragma unroll
            for (u32 step = CAPACITY / 2; step > 0; step /= 2)
                if (place[(step - 1) * THREADS] < column) place += step * THREADS;
            if (*place == column) return;
            if (length == (u32)width) {
                fits = false;
                return;
            }
#pragma unroll 1
            for (u32 *hole = list + length * THREADS; hole != place; hole -= THREADS) *hole = *(hole - THREADS);
            *place = column;
            ++length;
        });
        if (fits) {
            counts[row] = length;
            for (u32 slot = 0; slot < length; ++slot) parked[slot * rows + row] = list[slot * THREADS];
        } else {
            u64 terms = 0;
            for (u32 index = 0; index < product.count; ++index) {
                const Factors &block = product.blocks[index];
                terms += (block.offsets[row + 1] - block.offsets[row]) * block.right_arity;
            }
            if (terms <= MANY_TERMS) listed[atomicAdd(tally + LONG_ROWS, 1u)] = (u32)row;
            else listed[rows - 1 - atomicAdd(tally + HUGE_ROWS, 1u)] = (u32)row;
        }
    }
    for (int step = 16; step > 0; step /= 2) length = max(length, __shfl_down_sync(ALL_LANES, length, step));
    if (threadIdx.x % 32 == 0) atomicMax(tally + LONGEST_ROW, length);
}

// Copies the parked rows into place, through a tile so that reads and writes both coalesce. A warp owns 32 rows. Moves
// 8 bytes a column.
KERNEL unpark_rows(const u32 *__restrict__ parked, u64 rows, u64 width, const u64 *__restrict__ offsets,
                   u32 *__restrict__ indices) {
    __shared__ u32 tile[THREADS][CAPACITY + 1];
    __shared__ u64 starts[THREADS];
    const u64 row = thread_index();
    const u64 start = row < rows ? offsets[row] : 0, full = row < rows ? offsets[row + 1] - start : 0;
    const u32 length = full <= width ? (u32)full : 0;
#pragma unroll 8
    for (u32 slot = 0; slot < length; ++slot) tile[threadIdx.x][slot] = parked[slot * rows + row];
    tile[threadIdx.x][CAPACITY] = length;
    starts[threadIdx.x] = start;
    __syncthreads();
    const u32 lane = threadIdx.x % 32, first = threadIdx.x - lane;
    for (u32 other = first; other < first + 32; ++other)
        if (lane < tile[other][CAPACITY]) indices[starts[other] + lane] = tile[other][lane];
}

// Counts the columns of each listed row or, given offsets, writes them. A block owns a row. It marks a window of
// columns in a bitmap, reads them off in order, and moves the window to the least column beyond it. Reads 8 bytes a
// term for each window, from the cache after the first, and writes 4 a column.
KERNEL __launch_bounds__(512)
    mark_long_rows(Product product, const u32 *listed, u32 *counts, u32 *tally, const u64 *offsets, u32 *indices) {
    __shared__ u32 warp_counts[32], warp_beyond[32];
    u32 *bitmap = dynamic_shared<u32>(), *mine = bitmap + threadIdx.x * WORDS;
    const u64 row = listed[blockIdx.x];
    const u32 window = blockDim.x * WORDS * 32, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    u32 length = 0;
    for (u32 low = product.upper ? (u32)row + 1 : 0; low != NONE;) {
        for (u32 word = 0; word < WORDS; ++word) mine[word] = 0;
        __syncthreads();
        u32 beyond = NONE;
        for (u32 index = 0; index < product.count; ++index) {
            const Factors block = product.blocks[index];
            const u32 arity = (u32)block.left_arity, width = (u32)block.right_arity;
            // A few lanes share each cell, so that the loads of its columns coalesce.
            const u32 team = width > 32 ? 32 : width > 16 ? 8 : width > 4 ? 2 : 1;
            const u64 end = block.offsets[row + 1];
            for (u64 k = (u64)block.offsets[row] + threadIdx.x / team; k < end; k += blockDim.x / team) {
                const u32 position = block.positions[k], cell = position / arity, a = position - cell * arity;
                for (u32 b = threadIdx.x % team; b < width; b += team) {
                    const u32 column = block.right[(u64)cell * width + b];
                    if (column < low || (block.actions && block.actions[a * width + b] == 0.0)) continue;
                    if (column - low < window) atomicOr(bitmap + (column - low) / 32, 1u << (column - low) % 32);
                    else beyond = min(beyond, column);
                }
            }
        }
        __syncthreads();

        u32 count = 0;
        for (u32 word = 0; word < WORDS; ++word) count += __popc(mine[word]);
        u32 sum = count;
        for (u32 step = 1; step < 32; step *= 2) {
            const u32 earlier = __shfl_up_sync(ALL_LANES, sum, step);
            beyond = min(beyond, __shfl_up_sync(ALL_LANES, beyond, step));
            if (lane >= step) sum += earlier;
        }
        if (lane == 31) warp_counts[warp] = sum, warp_beyond[warp] = beyond;
        __syncthreads();
        u32 place = length + sum - count;
        for (u32 other = 0; other < blockDim.x / 32; ++other) {
            if (other < warp) place += warp_counts[other];
            length += warp_counts[other];
            beyond = min(beyond, warp_beyond[other]);
        }
        if (offsets && count > 0) {
            u32 *out = indices + offsets[row] + place;
            for (u32 word = 0; word < WORDS; ++word)
                for (u32 bits = mine[word]; bits != 0; bits &= bits - 1)
                    *out++ = low + (threadIdx.x * WORDS + word) * 32 + __ffs(bits) - 1;
        }
        low = beyond;
    }
    if (threadIdx.x == 0 && !offsets) {
        counts[row] = length;
        atomicMax(tally + LONGEST_ROW, length);
    }
}

// Adds the action of each term to its entry. A thread owns a row. Reads 4 bytes a cell of the row and 4 a term, and
// updates 8 a term in the cache.
KERNEL sum_actions(Product product, u64 rows, const u64 *offsets, const u32 *indices, double *values) {
    const u64 row = thread_index();
    if (row >= rows) return;
    const u64 start = offsets[row], end = offsets[row + 1];
    for_terms(product, row, true,
              [&](u32 column, double action) { values[lower_bound(indices, start, end, column)] += action; });
}

struct Arities {
    u64 left, right, pairs;
};

// The place in the pattern of the entry that each pair of local positions names in each cell. A thread owns a place.
// Reads 8 bytes and searches a row, and writes 4.
KERNEL find_places(const u64 *offsets, const u32 *indices, const u32 *left, const u32 *right, const u32 *pairs,
                   Arities arities, bool upper, u64 n, u32 *places) {
    const u64 i = thread_index();
    if (i >= n) return;
    const u32 cell = (u32)i / (u32)arities.pairs, pair = (u32)i % (u32)arities.pairs;
    const u32 a = left[cell * arities.left + pairs[2 * pair]], b = right[cell * arities.right + pairs[2 * pair + 1]];
    const u64 row = upper ? min(a, b) : a;
    places[i] = (u32)lower_bound(indices, offsets[row], offsets[row + 1], upper ? max(a, b) : b);
}
