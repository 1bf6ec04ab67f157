// Work on the entries of dense blocks. A block of 256 threads owns a piece of one column.

// Entry (i, j) is number i * down + j * across from the base, and has `size` bytes.
struct View {
    u8 *base;
    u64 rows, columns, down, across, size;
};

constexpr u64 PIECE = 2048;

// The nearest 16-bit float, or the largest. Scaling by 2^-112 lines the two exponent ranges up, subnormals included.
INLINE u16 to_half(float value) {
    const u32 bits = __float_as_uint(fminf(fabsf(value), 65504.0f) * __uint_as_float(15u << 23));
    return (__float_as_uint(value) >> 16 & 0x8000) | (bits + 0xfff + (bits >> 13 & 1)) >> 13;
}

INLINE double load(const View &x, u64 i, u64 j) {
    const u64 at = i * x.down + j * x.across;
    return x.size == 8 ? ((const double *)x.base)[at] : ((const float *)x.base)[at];
}

INLINE void store(const View &x, u64 i, u64 j, double value) {
    const u64 at = i * x.down + j * x.across;
    if (x.size == 8) ((double *)x.base)[at] = value;
    else if (x.size == 4) ((float *)x.base)[at] = value;
    else ((u16 *)x.base)[at] = to_half(value);
}

// The column and the first row of this thread. Where a source is stored by rows, neighbouring blocks take neighbouring
// columns, so that they share its sectors in the cache.
struct Place {
    u64 row, column;
};
INLINE Place place(const View &x) {
    const u32 pieces = (x.rows + PIECE - 1) / PIECE, columns = x.columns;
    if (x.down == 1) return {blockIdx.x % pieces * PIECE + threadIdx.x, blockIdx.x / pieces};
    return {blockIdx.x / columns * PIECE + threadIdx.x, blockIdx.x % columns};
}

// to(i, j) = from(i, j) * factors[j] * factor, where `factors` may be null and the two may be one block. Each entry is
// read once and written once.
KERNEL assign(View to, View from, const double *factors, double factor) {
    const Place at = place(from);
    const double first = factors ? factors[at.column] : 1.0;
    double values[PIECE / 256];
#pragma unroll
    for (u32 k = 0; k < PIECE / 256; ++k)
        if (at.row + 256 * k < to.rows) values[k] = load(from, at.row + 256 * k, at.column);
#pragma unroll
    for (u32 k = 0; k < PIECE / 256; ++k)
        if (at.row + 256 * k < to.rows) store(to, at.row + 256 * k, at.column, values[k] * first * factor);
}

// Writes `diagonal` on the diagonal and zeros elsewhere.
KERNEL fill(View to, double diagonal) {
    const Place at = place(to);
    for (u64 i = at.row; i < min(to.rows, at.row + PIECE); i += 256)
        store(to, i, at.column, i == at.column ? diagonal : 0.0);
}

// Adds `amplitude` times a hash in (-1, 1) of the seed and the position, where the rows start at `first_row`. Each
// entry is read once and written once.
KERNEL add_noise(View x, double amplitude, u64 first_row, u64 seed) {
    const Place at = place(x);
    for (u64 i = at.row; i < min(x.rows, at.row + PIECE); i += 256) {
        u64 bits = (first_row + i + 1) * 0x9e3779b97f4a7c15 + (at.column + (seed << 32)) * 0xd1342543de82ef95;
        bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
        store(x, i, at.column, load(x, i, at.column) + amplitude * ((i64)(bits ^ bits >> 31) * 0x1p-63));
    }
}

// The sum of (scale * x)² over each piece, by columns. Each entry is read once.
KERNEL squares(View x, double scale, double *partials) {
    const Place at = place(x);
    double sum = 0;
#pragma unroll
    for (u32 k = 0; k < PIECE / 256; ++k) {
        const double value = at.row + 256 * k < x.rows ? scale * load(x, at.row + 256 * k, at.column) : 0.0;
        sum += value * value;
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) partials[blockIdx.x] = sum;
}

// to = keep * to + the sum of the columns of `parts`, each of which is a block of to's shape. A thread owns an entry,
// and reads it once from each part. The sum is compensated, so its error does not grow with the number of parts.
KERNEL add_up(View to, double keep, View parts) {
    const u64 at = thread_index();
    if (at >= parts.rows) return;
    const u64 i = at % to.rows, j = at / to.rows;
    double sum = keep == 0 ? 0.0 : keep * load(to, i, j), lost = 0;
#pragma unroll 16
    for (u64 part = 0; part < parts.columns; ++part) {
        const double term = load(parts, at, part), next = sum + term;
        lost += term - (next - sum);
        sum = next;
    }
    store(to, i, j, isfinite(sum) ? sum + lost : sum);
}

// Multiplies each row by the square root of its weight, taken `halves` times, from -1 to 2. A row whose weight is zero
// is cleared. Each entry is read once and written once.
KERNEL weigh_rows(View x, const double *weights, double halves) {
    const Place at = place(x);
    for (u64 i = at.row; i < min(x.rows, at.row + PIECE); i += 256) {
        const double weight = weights[i];
        const double factor = halves == 2 ? weight : halves == 0 ? 1.0 : halves > 0 ? sqrt(weight) : 1.0 / sqrt(weight);
        store(x, i, at.column, weight > 0 ? factor * load(x, i, at.column) : 0.0);
    }
}
