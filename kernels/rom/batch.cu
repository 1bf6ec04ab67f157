// The steady answers of a reduced model for many samples. A block owns a sample: it sums the terms into shared memory,
// eliminates there, and writes the state. It reads 8 bytes of the cache for each entry of each term, or half of that if
// the matrix is symmetric.

struct Sizes {
    // The functions, and the last of them that are modes. The others are lifts.
    u64 width, size;
    u64 matrices, loads, lifts;
    u64 is_symmetric;
};

// The system by columns, `step` apart, with the right-hand side as the last. With `upper`, only that triangle is
// filled.
INLINE void sum_terms(const Sizes &sizes, const double *__restrict__ matrices, const double *__restrict__ loads,
                      const double *__restrict__ weights, bool upper, u32 step, double *a) {
    const u32 n = sizes.size, lane = threadIdx.x % 32, terms = sizes.matrices;
    const u64 area = sizes.width * sizes.width;
    const auto entry = [&](u32 row, u32 column) {
        const double *from = matrices + column * sizes.width + sizes.lifts + row;
        double sum = 0;
#pragma unroll 8
        for (u32 term = 0; term < terms; ++term) sum += weights[term] * from[term * area];
        return sum;
    };
    for (u32 j = threadIdx.x / 32; j < n; j += blockDim.x / 32)
        for (u32 i = lane; i < (upper ? j + 1 : n); i += 32) a[j * step + i] = entry(i, sizes.lifts + j);
    for (u32 i = threadIdx.x; i < n; i += blockDim.x) {
        double sum = 0;
        for (u32 term = 0; term < sizes.loads; ++term)
            sum += weights[terms + term] * loads[term * sizes.width + sizes.lifts + i];
        for (u32 lift = 0; lift < sizes.lifts; ++lift) sum -= weights[terms + sizes.loads + lift] * entry(i, lift);
        a[n * step + i] = sum;
    }
    __syncthreads();
}

// Elimination in the upper triangle, with no pivoting. It gives up at a pivot that is not positive.
INLINE bool eliminate_definite(u32 n, u32 step, double *a) {
    for (u32 k = 0; k < n; ++k) {
        const double pivot = a[k * step + k];
        if (!(pivot > 0)) return false;
        const double inverse = 1 / pivot;
        for (u32 first = k + 1; first < n; first += 32) {
            const u32 i = first + threadIdx.x % 32;
            const double factor = i < n ? a[i * step + k] * inverse : 0;
#pragma unroll 4
            for (u32 j = first + threadIdx.x / 32; j <= n; j += blockDim.x / 32)
                if (i <= j && i < n) a[j * step + i] -= factor * a[j * step + k];
        }
        __syncthreads();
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

// `room` holds a system for each block if shared memory cannot. `failed` gets the first sample that has no solution.
KERNEL solve_reduced(const Sizes sizes, u64 first, u64 count, const double *__restrict__ matrices,
                     const double *__restrict__ loads, const double *__restrict__ all_weights, double *room,
                     double *__restrict__ states, u64 *failed) {
    const u32 n = sizes.size, step = n | 1;
    const auto solve = [&](double *a, u64 sample) {
        const double *weights = all_weights + sample * (sizes.matrices + sizes.loads + sizes.lifts);
        sum_terms(sizes, matrices, loads, weights, sizes.is_symmetric, step, a);
        if (!sizes.is_symmetric || !eliminate_definite(n, step, a)) {
            __syncthreads();
            if (sizes.is_symmetric) sum_terms(sizes, matrices, loads, weights, false, step, a);
            eliminate(n, step, a);
        }
        double *state = states + sample * sizes.width, *right = a + n * step;
        for (u32 lift = threadIdx.x; lift < sizes.lifts; lift += blockDim.x)
            state[lift] = weights[sizes.matrices + sizes.loads + lift];
        for (u32 k = n; threadIdx.x < 32 && k-- > 0;) {
            const double value = right[k] / a[k * step + k];
            for (u32 i = threadIdx.x; i < k; i += 32) right[i] -= value * a[k * step + i];
            if (threadIdx.x == 0) state[sizes.lifts + k] = value;
            if (threadIdx.x == 0 && !isfinite(value)) atomicMin(failed, first + sample);
            __syncwarp();
        }
        __syncthreads();
    };
    for (u64 sample = blockIdx.x; sample < count; sample += gridDim.x) {
        // Each call is compiled for its own kind of memory.
        if (room) solve(room + (u64)blockIdx.x * step * (n + 1), sample);
        else solve(dynamic_shared<double>(), sample);
    }
}
