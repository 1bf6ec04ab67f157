// The inverse of a matrix's diagonal, or of its diagonal blocks.

// What is found, as in jacobi.rs.
enum { NOT_FINITE, ZERO, NEGATIVE, POSITIVE, SINGULAR, INDEFINITE, LARGEST, SMALLEST };

constexpr double LEAST_NORMAL = 2.2250738585072014e-308;

// What an entry and its mirror image have in common.
INLINE double shared_part(double a, double b) { return (a < 0) != (b < 0) ? 0.0 : fabs(b) < fabs(a) ? b : a; }

// Inverts the part that each `width` x `width` block on the diagonal shares with its transpose, where `width` is 1 or
// the matrix's `size`. A fixed unknown gets a row of the identity. A thread owns a block: it searches one row's
// columns, and moves 16 bytes a value.
KERNEL invert_diagonal(u64 count, u64 width, u64 size, const u64 *offsets, const u32 *indices, const double *values,
                       const u8 *fixed, double least_pivot, double *inverses, u64 *found) {
    if (thread_index() >= count) return;
    const u64 first = thread_index() * width, node = first / size, end = offsets[node + 1];
    const u64 entry = lower_bound(indices, offsets[node], end, node);
    const bool stored = entry < end && indices[entry] == node;
    const double *block = values + entry * size * size + first % size * (size + 1);
    double *a = inverses + first * width;
    bool usable = true;
    for (u64 i = 0; i < width; ++i) {
        for (u64 j = 0; j < width; ++j) {
            const bool free = !fixed[first + i] && !fixed[first + j];
            a[i * width + j] = !free    ? (i == j ? 1.0 : 0.0)
                               : stored ? shared_part(block[i * size + j], block[j * size + i])
                                        : 0.0;
        }
        if (fixed[first + i]) continue;
        const double d = a[i * width + i];
        const int kind = !isfinite(d) ? NOT_FINITE : fabs(d) < LEAST_NORMAL ? ZERO : d < 0 ? NEGATIVE : POSITIVE;
        raise_to(found + kind, ~(first + i));
        usable &= kind == POSITIVE;
        if (kind != POSITIVE) continue;
        raise_to(found + LARGEST, (u64)__double_as_longlong(d));
        raise_to(found + SMALLEST, ~(u64)__double_as_longlong(d));
    }
    for (u64 k = 0; usable && k < width; ++k) {
        if (fixed[first + k]) continue;
        const double pivot = a[k * width + k], least = least_pivot * block[k * (size + 1)];
        if (!(pivot > least)) {
            raise_to(found + (pivot < -least ? INDEFINITE : SINGULAR), ~(first + k));
            return;
        }
        a[k * width + k] = 1;
        for (u64 j = 0; j < width; ++j) a[k * width + j] /= pivot;
        for (u64 i = 0; i < width; ++i) {
            if (i == k) continue;
            const double factor = a[i * width + k];
            a[i * width + k] = 0;
            for (u64 j = 0; j < width; ++j) a[i * width + j] -= factor * a[k * width + j];
        }
    }
}

// The inverse of each entry of `diagonal`, or of its magnitude, with a stand-in for a zero as jacobi.rs describes.
// A thread owns a row. It moves 16 bytes, and reads the whole row for a stand-in.
KERNEL invert_any_diagonal(u64 n, u64 size, const u64 *offsets, const u32 *indices, const double *values,
                           const double *diagonal, bool keep_signs, double *inverses, u64 *found) {
    const u64 row = thread_index(), node = row / size;
    if (row >= n) return;
    double d = keep_signs ? diagonal[row] : fabs(diagonal[row]);
    if (fabs(d) < LEAST_NORMAL) {
        double complement = 0, plain = 0;
        for (u64 entry = offsets[node]; entry < offsets[node + 1]; ++entry)
            for (u64 j = 0; j < size; ++j) {
                const double a = fabs(values[(entry * size + row % size) * size + j]);
                const double other = fabs(diagonal[indices[entry] * size + j]);
                if (other >= LEAST_NORMAL) complement += a / other * a;
                plain += a;
            }
        d = complement >= LEAST_NORMAL && isfinite(complement) ? complement : plain;
    }
    const bool usable = fabs(d) >= LEAST_NORMAL && isfinite(d);
    inverses[row] = usable ? 1 / d : 1.0;
    if (!usable) return;
    raise_to(found + LARGEST, (u64)__double_as_longlong(fabs(d)));
    raise_to(found + SMALLEST, ~(u64)__double_as_longlong(fabs(d)));
}

// x = weight D^-1 b. A thread owns an unknown, and moves 8 (2 + width) bytes.
KERNEL divide(u64 n, u32 width, double weight, const double *__restrict__ inverses, const double *__restrict__ b,
              double *__restrict__ x) {
    const u64 i = thread_index();
    if (i >= n) return;
    const double *own = b + (width == 1 ? i : i - i % width);
    double sum = 0;
    for (u32 j = 0; j < width; ++j) sum += inverses[i * width + j] * own[j];
    x[i] = weight * sum;
}
