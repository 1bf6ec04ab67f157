// X = X T⁻¹ by substitution, for a triangular T of up to WIDTH columns. A thread owns a row of X, which it reads once,
// keeps in registers and writes once.

#ifndef WIDTH
#define WIDTH 32
#endif
#ifndef DOUBLE
#define DOUBLE 1
#endif

#if DOUBLE
typedef double Real;
#else
typedef float Real;
#endif

// T is upper triangular as it is stored. With `transposed` its transpose is the divisor, and then both are walked from
// the last column to the first, which makes that upper triangular too.
KERNEL __launch_bounds__(128)
    substitute(u64 rows, u32 width, Real *x, u64 x_leading, const Real *t, u64 t_leading, bool transposed) {
    __shared__ __align__(16) Real upper[WIDTH][WIDTH];
    const u64 row = thread_index();
    const i64 step = transposed ? -(i64)x_leading : (i64)x_leading;
    Real *const first = x + row + (transposed ? (width - 1) * x_leading : 0);
    Real values[WIDTH];
#pragma unroll
    for (int j = 0; j < WIDTH; ++j) values[j] = row < rows && j < width ? first[j * step] : Real(0);

    for (u32 at = threadIdx.x; at < WIDTH * WIDTH; at += blockDim.x) {
        const u32 i = at / WIDTH, j = at % WIDTH;
        Real entry = 0;
        if (i <= j && j < width)
            entry = t[transposed ? width - 1 - j + (width - 1 - i) * t_leading : i + j * t_leading];
        upper[i][j] = i == j && j < width ? 1 / entry : entry;
    }
    __syncthreads();

#pragma unroll
    for (int i = 0; i < WIDTH; ++i) {
        values[i] *= upper[i][i];
        if (row < rows && i < width) first[i * step] = values[i];
#pragma unroll
        for (int j = i + 1; j < WIDTH; ++j) values[j] -= values[i] * upper[i][j];
    }
}
