// Work on several vectors in one pass, and on vectors as diagonal matrices.

constexpr int MOST_TERMS = 5;
constexpr int PAIRS = MOST_TERMS * (MOST_TERMS + 1) / 2;

// Factors and the vectors that they scale. Those that are not in use are null.
struct Terms {
    struct {
        double factor;
        const double *x;
    } term[MOST_TERMS];
};

// The sum of the terms. A thread owns an entry, and moves 8 bytes for each vector.
KERNEL sum_terms(u64 n, Terms terms, double *sums) {
    const u64 i = thread_index();
    if (i >= n) return;
    double sum = 0;
#pragma unroll
    for (int k = 0; k < MOST_TERMS; ++k)
        if (terms.term[k].x) sum += terms.term[k].factor * terms.term[k].x[i];
    sums[i] = sum;
}

// The dot products of the first `count` terms with each other. A block owns a partial sum of each pair, and reads 8
// bytes an entry of each vector.
KERNEL multiply_pairs(u64 n, u64 count, Terms terms, double *partials) {
    double sums[PAIRS] = {};
    for (u64 i = thread_index(); i < n; i += (u64)gridDim.x * blockDim.x) {
        double values[MOST_TERMS];
#pragma unroll
        for (int k = 0; k < MOST_TERMS; ++k)
            values[k] = terms.term[k].x ? terms.term[k].factor * terms.term[k].x[i] : 0;
#pragma unroll
        for (int k = 0; k < MOST_TERMS; ++k)
#pragma unroll
            for (int j = 0; j <= k; ++j) sums[k * (k + 1) / 2 + j] += values[k] * values[j];
    }
#pragma unroll
    for (int pair = 0; pair < PAIRS; ++pair) {
        const double sum = pair < count * (count + 1) / 2 ? block_sum(sums[pair]) : 0;
        if (threadIdx.x == 0) partials[(u64)blockIdx.x * PAIRS + pair] = sum;
    }
}

// Sets `count` entries to 1, a stride apart. A thread owns one, and writes 8 bytes.
KERNEL set_ones(u64 count, u64 first, u64 stride, double *values) {
    const u64 i = thread_index();
    if (i < count) values[first + i * stride] = 1.0;
}

// The complement of the first index whose value is not positive and whose mark, if there are marks, is zero. A thread
// owns an entry, and reads 9 bytes.
KERNEL first_not_positive(u64 n, const double *values, const u8 *marks, u64 *found) {
    const u64 i = thread_index();
    if (i < n && !(values[i] > 0.0) && !(marks && marks[i])) raise_to(found, ~i);
}
