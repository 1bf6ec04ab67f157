// The singular values and vectors of an upper bidiagonal matrix. src/dense/bidiagonal has the mathematics.

// The kind of number in `count_below`: 0 is double, 1 is Long and 2 is Wide.
#ifndef NUMBER
#define NUMBER 0
#endif
// The points that one thread of `count_below` takes.
#ifndef POINTS
#define POINTS 1
#endif

// A number of about 106 bits. Its products use __dmul_rn, which the compiler does not fuse with a later sum.
struct __align__(16) Long {
    double high, low;
};

// A magnitude in [1, 2) with a sign, and a power of two.
struct __align__(16) Wide {
    double fraction;
    i64 power;
};

// What belongs to a diagonal entry, and to the entry above it.
template <typename T> struct __align__(16) Row {
    T diagonal, above;
};

INLINE int raw_exponent(double value) { return (__double2hiint(value) >> 20 & 0x7ff) - 1023; }
INLINE double power_of_two(int exponent) { return __hiloint2double((exponent + 1023) << 20, 0); }
// The exponent of the factor that takes the larger magnitude to 2^500.
INLINE int recentre(double p, double q) { return min(500 - max(raw_exponent(p), raw_exponent(q)), 1023); }

INLINE void assign(double &number, double value) { number = value; }
INLINE double leading(double a) { return a; }
INLINE double times(double a, double b) { return a * b; }
INLINE double times_plus(double a, double b, double c) { return fma(a, b, c); }
INLINE int rescale(double &p, double &q) {
    const int shift = recentre(p, q);
    p *= power_of_two(shift), q *= power_of_two(shift);
    return shift;
}

INLINE void assign(Long &number, double value) { number = {value, 0}; }
INLINE double leading(Long a) { return a.high; }
INLINE Long negated(Long a) { return {-a.high, -a.low}; }
INLINE Long plus(Long a, Long b) {
    const double large = a.high + b.high, part = large - a.high;
    const double small = ((a.high - (large - part)) + (b.high - part)) + (a.low + b.low);
    const double high = large + small;
    return {high, small - (high - large)};
}
INLINE Long times(Long a, Long b) {
    const double high = __dmul_rn(a.high, b.high);
    return {high, fma(a.low, b.high, fma(a.high, b.low, fma(a.high, b.high, -high)))};
}
INLINE Long times_plus(Long a, Long b, Long c) { return plus(times(a, b), c); }
INLINE Long over(Long a, Long b) {
    const double inverse = __drcp_rn(b.high), high = __dmul_rn(a.high, inverse);
    return {high, __dmul_rn(fma(-high, b.low, fma(-high, b.high, a.high) + a.low), inverse)};
}
INLINE int rescale(Long &p, Long &q) {
    const int shift = recentre(p.high, q.high);
    const double factor = power_of_two(shift);
    p = {p.high * factor, p.low * factor}, q = {q.high * factor, q.low * factor};
    return shift;
}

INLINE Wide normalised(double value, i64 power) {
    if (value == 0) return {0, -(1ll << 61)};
    const int high = (__double2hiint(value) & ~0x7ff00000) | 0x3ff00000;
    return {__hiloint2double(high, __double2loint(value)), power + raw_exponent(value)};
}
INLINE double in_units(Wide a, i64 power) { return a.fraction * power_of_two((int)max(a.power - power, -1000ll)); }
INLINE void assign(Wide &number, double value) { number = normalised(value, 0); }
INLINE double leading(Wide a) { return a.fraction; }
INLINE Wide times(Wide a, Wide b) { return normalised(a.fraction * b.fraction, a.power + b.power); }
INLINE Wide times_plus(Wide a, Wide b, Wide c) {
    const Wide product = {a.fraction * b.fraction, a.power + b.power};
    const i64 power = max(product.power, c.power);
    return normalised(in_units(product, power) + in_units(c, power), power);
}
INLINE int rescale(Wide &, Wide &) { return 0; }

template <typename T> INLINE i64 power_of(T) { return 0; }
INLINE i64 power_of(Wide a) { return a.power; }

#if NUMBER == 0
typedef double Number;
#elif NUMBER == 1
typedef Long Number;
#else
typedef Wide Number;
#endif

// The rows after which a sequence must be rescaled.
constexpr int RUN = NUMBER == 0 ? 4 : 1;
constexpr int THREADS = 128, TILE = 512;

struct Probe {
    u64 below;
    double determinant;
    i64 power;
};

// For each shift -sigma^2, the number of singular values below sigma and the determinant of B'B - sigma^2 I.
// A thread owns POINTS probes. Each block reads all rows once, 16 or 32 bytes each, through shared memory; the time
// goes to arithmetic, of which a row takes three operations a point.
KERNEL __launch_bounds__(THREADS)
    count_below(u64 n, const Row<Number> *rows, u64 count, const Number *shifts, Probe *probes) {
    __shared__ Row<Number> tile[TILE];
    const u64 first = thread_index() * POINTS;
    Number shift[POINTS], p[POINTS], q[POINTS];
    u64 below[POINTS];
    i64 power[POINTS];
#pragma unroll
    for (int k = 0; k < POINTS; ++k) {
        shift[k] = shifts[min(first + k, count - 1)];
        assign(p[k], 1), assign(q[k], 0);
        below[k] = 0, power[k] = 0;
    }
    // Takes `length` rows, at most 16. Their signs are gathered as bits, after that of the row before them.
    const auto take = [&](const Row<Number> *from, int length) {
        u32 signs[POINTS];
        int scaled[POINTS];
#pragma unroll
        for (int k = 0; k < POINTS; ++k) signs[k] = (u32)__double2hiint(leading(p[k])) >> 31, scaled[k] = 0;
#pragma unroll
        for (int i = 0; i < length; ++i) {
            const Row<Number> row = from[i];
#pragma unroll
            for (int k = 0; k < POINTS; ++k) {
                if (i % RUN == 0) scaled[k] += rescale(p[k], q[k]);
                q[k] = times_plus(row.above, q[k], p[k]);
                p[k] = times_plus(shift[k], q[k], times(row.diagonal, p[k]));
                signs[k] = __funnelshift_l(__double2hiint(leading(p[k])), signs[k], 1);
            }
        }
#pragma unroll
        for (int k = 0; k < POINTS; ++k) {
            below[k] += __popc((signs[k] ^ signs[k] >> 1) & ((1u << length) - 1));
            power[k] -= scaled[k];
        }
    };
    for (u64 start = 0; start < n; start += TILE) {
        const int length = (int)min(n - start, (u64)TILE);
        __syncthreads();
#pragma unroll
        for (int i = 0; i < TILE; i += THREADS) tile[i + threadIdx.x] = rows[min(start + i + threadIdx.x, n - 1)];
        __syncthreads();
        int i = 0;
        for (; i + 16 <= length; i += 16) take(tile + i, 16);
        for (; i < length; ++i) take(tile + i, 1);
    }
#pragma unroll
    for (int k = 0; k < POINTS; ++k)
        if (first + k < count) probes[first + k] = {below[k], leading(p[k]), power[k] + power_of(p[k])};
}

// A pivot. One that cancels to zero is given the size of its rounding error.
INLINE Long pivot(Long square, Long rest) {
    const Long sum = plus(square, rest);
    return {sum.high == 0 ? square.high * 1e-32 : sum.high, sum.low};
}

INLINE Long advance(Long last, Long near, Long far, Long shift) {
    return times_plus(far, over(last, pivot(near, last)), shift);
}

INLINE double flushed(double value) { return fabs(value) < 1e-290 ? copysign(0.0, value) : value; }

// What one step of `twist` reads: the square in its pivot and the other, the same two entries, and a stored s or p.
struct Step {
    Long near, far;
    double near_entry, far_entry;
    Long stored;
};

// Runs `step` on `count` rows from `first`, going up or down. The loads of several rows are issued together, since
// there are too few threads to hide their latency.
template <int DIRECTION, typename Load, typename Take> INLINE void walk(u64 first, u64 count, Load load, Take take) {
    constexpr int AHEAD = 8;
    u64 i = first;
    for (; count >= AHEAD; count -= AHEAD, i += DIRECTION * AHEAD) {
        Step steps[AHEAD];
#pragma unroll
        for (int k = 0; k < AHEAD; ++k) steps[k] = load(i + DIRECTION * k);
#pragma unroll
        for (int k = 0; k < AHEAD; ++k) take(i + DIRECTION * k, steps[k]);
    }
    for (; count > 0; --count, i += DIRECTION) take(i, load(i));
}

// The left and right vector of each singular value, unscaled, by a twisted factorisation.
// A thread owns one column of `left` and of `right`. It writes the two up to three times and reads them twice, 80 bytes
// a row; the time goes to the latency of three chains of divisions.
KERNEL __launch_bounds__(32)
    twist(u64 n, const Row<Long> *__restrict__ squares, const Row<double> *__restrict__ entries, u64 count,
          const Long *values, double *left, double *right) {
    const u64 column = thread_index();
    if (column >= count) return;
    double *const u = left + column * n, *const v = right + column * n;
    const Long shift = negated(times(values[column], values[column]));
    // The step from row i to the next, and that from row i + 1 to the one before.
    const auto down = [&](u64 i) {
        return Step{squares[i].diagonal, squares[i + 1].above, entries[i].diagonal, entries[i + 1].above, {v[i], u[i]}};
    };
    const auto up = [&](u64 i) {
        return Step{
            squares[i + 1].above, squares[i].diagonal, entries[i + 1].above, entries[i].diagonal, {v[i + 1], u[i + 1]}};
    };

    Long s = shift;
    walk<1>(0, n - 1, down, [&](u64 i, Step step) {
        v[i] = s.high, u[i] = s.low;
        s = advance(s, step.near, step.far, shift);
    });

    const Long bottom = plus(squares[n - 1].diagonal, shift);
    const auto meeting = [&](Long s, Long p) { return fabs(plus(plus(s, p), negated(shift)).high); };
    Long p = bottom;
    double least = meeting(s, p);
    u64 twist = n - 1;
    walk<-1>(n - 2, n - 1, down, [&](u64 i, Step step) {
        p = advance(p, step.far, step.near, shift);
        const double size = meeting(step.stored, p);
        if (size < least) least = size, twist = i;
    });

    p = bottom;
    walk<-1>(n - 2, n - 1 - twist, up, [&](u64 i, Step step) {
        v[i + 1] = p.high, u[i + 1] = p.low;
        p = advance(p, step.near, step.far, shift);
    });

    const double inverse = 1 / values[column].high;
    double entry = v[twist] = 1;
    // Moves `entry` one row further from the twist, and returns the entry of u that lies between the two.
    const auto outwards = [&](Step step) {
        const double ratio = step.far_entry / pivot(step.near, step.stored).high;
        const double between = flushed(ratio * step.stored.high * inverse * entry);
        entry = flushed(-ratio * step.near_entry * entry);
        return between;
    };
    walk<-1>(twist - 1, twist, down, [&](u64 i, Step step) { u[i] = outwards(step), v[i] = entry; });
    entry = 1;
    walk<1>(twist, n - 1 - twist, up, [&](u64 i, Step step) { u[i] = outwards(step), v[i + 1] = entry; });
    u[n - 1] = entries[n - 1].diagonal * inverse * entry;
}

// The dot product, in every thread of the block.
INLINE double dot(u64 n, const double *x, const double *y) {
    __shared__ double total;
    double sum = 0;
    for (u64 i = threadIdx.x; i < n; i += blockDim.x) sum += x[i] * y[i];
    sum = block_sum(sum);
    if (threadIdx.x == 0) total = sum;
    __syncthreads();
    return total;
}

// Makes the columns between two neighbouring bounds orthonormal by Gram-Schmidt, with the first entry of each right
// vector positive. Sets `failed` if they were not nearly orthogonal, or if a left and a right vector differ in length.
// A block owns one group, and a thread every 256th row of it. A group of one is read and written: 56 bytes a row.
KERNEL finish(u64 n, const u64 *bounds, double *left, double *right, u32 *failed) {
    const u64 first = bounds[blockIdx.x], end = bounds[blockIdx.x + 1];
    for (u64 column = first; column < end; ++column) {
        const double sign = copysign(1.0, right[column * n]);
        const double whole = dot(n, right + column * n, right + column * n);
        for (int side = 0; side < 2; ++side) {
            double *const block = side ? right : left, *const x = block + column * n;
            for (u64 earlier = first; earlier < column; ++earlier) {
                const double *const other = block + earlier * n;
                const double share = dot(n, x, other);
                for (u64 i = threadIdx.x; i < n; i += blockDim.x) x[i] -= share * other[i];
            }
            const double kept = dot(n, x, x), factor = sign / sqrt(kept);
            for (u64 i = threadIdx.x; i < n; i += blockDim.x) x[i] *= factor;
            if (threadIdx.x == 0 && !(kept >= 0.5 * whole && kept < 2 * whole)) atomicOr(failed, 1u);
        }
    }
}
