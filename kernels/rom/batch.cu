// The steady answers of a reduced model for many samples. A block owns a sample: it sums the terms into shared memory,
// eliminates there, and writes the state. It reads 8 bytes of the cache for each entry of each term, or half of that if
// the matrix is symmetric and definite.

struct Sizes {
    // The functions, and the last of them that are modes. The others are lifts.
    u64 width, size;
    u64 matrices, loads, lifts;
    // The entries that a block has in shared memory, and in `room`.
    u64 shared, room;
};

constexpr u32 PANEL = 4;

// The terms, with the weights of one sample.
struct System {
    const Sizes &sizes;
    const double *__restrict__ matrices, *__restrict__ loads, *__restrict__ weights;

    __device__ double sum(const double *__restrict__ first, u64 stride) const {
        double sum = 0;
#pragma unroll 8
        for (u32 term = 0; term < (u32)sizes.matrices; ++term) sum += weights[term] * first[term * stride];
        return sum;
    }

    // In the row of a mode, and the column of any function.
    __device__ double entry(u32 row, u32 column) const {
        return sum(matrices + column * sizes.width + sizes.lifts + row, sizes.width * sizes.width);
    }

    __device__ double right(u32 row) const {
        const double *own = weights + sizes.matrices;
        double sum = 0;
        for (u32 term = 0; term < sizes.loads; ++term) sum += own[term] * loads[term * sizes.width + sizes.lifts + row];
        for (u32 lift = 0; lift < sizes.lifts; ++lift) sum -= own[sizes.loads + lift] * entry(row, lift);
        return sum;
    }
};

// A lower triangle of order n is packed by columns, with the right-hand side as row n. This plus a row is an entry's
// place.
INLINE u32 start(u32 n, u32 column) { return column * (n + 1) - column * (column + 1) / 2; }

// L D Lᵀ, a panel at a time. It leaves L D below the diagonal and D⁻¹ on it, and gives up at a pivot that is not
// positive. `panel` holds that part of L, by rows.
INLINE bool eliminate_definite(u32 n, double *a, double *panel) {
    for (u32 k = 0; k < n; k += PANEL) {
        // Every thread factors the panel's corner for itself. The last is filled up with the identity.
        const u32 m = min(PANEL, n - k);
        double corner[PANEL][PANEL], inverses[PANEL], own[PANEL];
#pragma unroll
        for (u32 c = 0; c < PANEL; ++c) {
#pragma unroll
            for (u32 r = c; r < PANEL; ++r) {
                corner[r][c] = r < m ? a[start(n, k + c) + k + r] : r == c;
#pragma unroll
                for (u32 e = 0; e < c; ++e) corner[r][c] -= corner[r][e] * (corner[c][e] * inverses[e]);
            }
            if (!(corner[c][c] > 0)) return false;
            inverses[c] = 1 / corner[c][c];
        }
        __syncthreads();
        for (u32 i = k + threadIdx.x; i <= n; i += blockDim.x) {
#pragma unroll
            for (u32 c = 0; c < PANEL; ++c) {
                own[c] = 0;
                if (c < m && k + c <= i) {
                    own[c] = a[start(n, k + c) + i];
#pragma unroll
                    for (u32 e = 0; e < c; ++e) own[c] -= own[e] * (corner[c][e] * inverses[e]);
                    a[start(n, k + c) + i] = i == k + c ? inverses[c] : own[c];
                }
                panel[PANEL * i + c] = own[c] * inverses[c];
            }
        }
        __syncthreads();
        // A lane owns a row, and the warps share out the columns. The runs of rows end at the last, which is the
        // longest.
        for (int last = n; last >= (int)(k + PANEL); last -= 32) {
            const int i = last - 31 + (int)(threadIdx.x % 32);
            if (i < (int)(k + PANEL)) continue;
#pragma unroll
            for (u32 c = 0; c < PANEL; ++c) own[c] = a[start(n, k + c) + i];
#pragma unroll 2
            for (u32 j = k + PANEL + threadIdx.x / 32; j <= min((u32)i, n - 1); j += blockDim.x / 32) {
                double value = a[start(n, j) + i];
#pragma unroll
                for (u32 c = 0; c < PANEL; ++c) value -= own[c] * panel[PANEL * j + c];
                a[start(n, j) + i] = value;
            }
        }
        __syncthreads();
    }
    return true;
}

// Writes the solution unless the matrix is not positive definite.
INLINE bool solve_definite(const System &system, const double *__restrict__ triangles, double *work, double *x) {
    const u32 n = system.sizes.size, entries = n * (n + 3) / 2;
    double *panel = work, *a = work + PANEL * (n + 1);
#pragma unroll 4
    for (u32 at = threadIdx.x; at < entries; at += blockDim.x) a[at] = system.sum(triangles + at, entries);
    __syncthreads();
    for (u32 j = threadIdx.x; j < n; j += blockDim.x) a[start(n, j) + n] = system.right(j);
    __syncthreads();
    if (!eliminate_definite(n, a, panel)) return false;
    if (threadIdx.x >= 32) return true;
    for (u32 j = threadIdx.x; j < n; j += 32) panel[j] = a[start(n, j) + n];
    for (u32 k = n; k-- > 0;) {
        __syncwarp();
        const double value = panel[k] * a[start(n, k) + k];
        for (u32 j = threadIdx.x; j < k; j += 32) panel[j] -= value * a[start(n, j) + k];
        if (threadIdx.x == 0) x[k] = value;
    }
    return true;
}

// Elimination with the largest entry of each column as its pivot.
INLINE void eliminate(u32 n, u32 step, double *a) {
    __shared__ u32 chosen;
    for (u32 k = 0; k < n; ++k) {
        if (threadIdx.x < 32) {
            u32 best = k;
            for (u32 i = k + threadIdx.x; i < n; i += 32)
                best = fabs(a[k * step + i]) > fabs(a[k * step + best]) ? i : best;
            for (int gap = 16; gap > 0; gap /= 2) {
                const u32 other = __shfl_down_sync(ALL_LANES, best, gap);
                best = fabs(a[k * step + other]) > fabs(a[k * step + best]) ? other : best;
            }
            if (threadIdx.x == 0) chosen = best;
        }
        __syncthreads();
        for (u32 j = k + threadIdx.x; j <= n; j += blockDim.x) {
            const double own = a[j * step + k];
            a[j * step + k] = a[j * step + chosen];
            a[j * step + chosen] = own;
        }
        __syncthreads();
        for (u32 i = k + 1 + threadIdx.x % 32; i < n; i += 32) {
            const double factor = a[k * step + i] / a[k * step + k];
            for (u32 j = k + 1 + threadIdx.x / 32; j <= n; j += blockDim.x / 32)
                a[j * step + i] -= factor * a[j * step + k];
        }
        __syncthreads();
    }
}

// The system lies by columns, an odd step apart, with the right-hand side as the last.
INLINE void solve_any(const System &system, double *a, double *x) {
    const u32 n = system.sizes.size, step = n | 1;
    double *right = a + n * step;
    for (u32 j = threadIdx.x / 32; j < n; j += blockDim.x / 32)
        for (u32 i = threadIdx.x % 32; i < n; i += 32) a[j * step + i] = system.entry(i, system.sizes.lifts + j);
    for (u32 i = threadIdx.x; i < n; i += blockDim.x) right[i] = system.right(i);
    __syncthreads();
    eliminate(n, step, a);
    for (u32 k = n; threadIdx.x < 32 && k-- > 0;) {
        const double value = right[k] / a[k * step + k];
        for (u32 i = threadIdx.x; i < k; i += 32) right[i] -= value * a[k * step + i];
        if (threadIdx.x == 0) x[k] = value;
        __syncwarp();
    }
}

// Only a symmetric model has `triangles`. `room` holds what shared memory cannot. `failed` gets the first sample that
// has no solution.
KERNEL solve_reduced(const Sizes sizes, u64 first, u64 count, const double *__restrict__ matrices,
                     const double *__restrict__ triangles, const double *__restrict__ loads,
                     const double *__restrict__ all_weights, double *room, double *states, u64 *failed) {
    for (u64 sample = blockIdx.x; sample < count; sample += gridDim.x) {
        const double *weights = all_weights + sample * (sizes.matrices + sizes.loads + sizes.lifts);
        const System system{sizes, matrices, loads, weights};
        double *state = states + sample * sizes.width, *x = state + sizes.lifts;
        // Each call is compiled for its own kind of memory.
        const bool solved =
            triangles && (sizes.shared ? solve_definite(system, triangles, dynamic_shared<double>(), x)
                                       : solve_definite(system, triangles, room + blockIdx.x * sizes.room, x));
        __syncthreads();
        if (!solved && room) solve_any(system, room + blockIdx.x * sizes.room, x);
        if (!solved && !room) solve_any(system, dynamic_shared<double>(), x);
        __syncthreads();
        for (u32 at = threadIdx.x; at < sizes.width; at += blockDim.x) {
            if (at < sizes.lifts) state[at] = weights[sizes.matrices + sizes.loads + at];
            else if (!isfinite(state[at])) atomicMin(failed, first + sample);
        }
    }
}
