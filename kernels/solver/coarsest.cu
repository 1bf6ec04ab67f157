// The inverse of a small matrix, as the product of two triangles. coarsest.rs describes it. The three arrays are n x n,
// a thread owns one place in each, and they stay in the cache.

// The matrix with a `share` of each scale added to its diagonal, and two identities.
KERNEL spread_out(u32 n, u32 width, const BlockRows matrix, const double *scales, double share, double *a,
                  double *lower, double *upper) {
    const u32 at = (u32)thread_index(), i = at / n, j = at % n;
    if (i >= n) return;
    const i64 block = matrix.find(i / width, j / width);
    a[at] =
        (block < 0 ? 0 : matrix.values[(block * width + i % width) * width + j % width]) + (i == j) * share * scales[i];
    lower[at] = upper[at] = i == j;
}

INLINE double inverse_root(double pivot, double scale, double share) {
    return fabs(pivot) > 0.25 * share * scale ? 1 / sqrt(fabs(pivot)) : 0;
}

// Eliminates unknown k. It writes neither row nor column k.
KERNEL eliminate(u32 n, u32 k, const double *scales, double share, double *a, double *lower, double *upper) {
    const u32 at = (u32)thread_index(), i = at / n, j = at % n;
    if (i >= n || (i <= k && j <= k)) return;
    const double root = inverse_root(a[k * n + k], scales[k], share), signed_root = copysign(root, a[k * n + k]);
    if (i > k && j > k) a[at] -= (a[i * n + k] * signed_root) * (a[k * n + j] * root);
    else if (i > k) lower[at] -= (a[i * n + k] * signed_root) * (lower[k * n + j] * root);
    else upper[at] -= (a[k * n + j] * signed_root) * (upper[i * n + k] * root);
}

// Divides both triangles by the roots of the pivots.
KERNEL divide_by_pivots(u32 n, const double *scales, double share, const double *a, double *lower, double *upper) {
    const u32 at = (u32)thread_index(), i = at / n, j = at % n;
    if (i >= n) return;
    lower[at] *= inverse_root(a[i * n + i], scales[i], share);
    upper[at] *= inverse_root(a[j * n + j], scales[j], share);
}

// y = A x. A warp owns a row.
KERNEL multiply(u32 n, const double *__restrict__ a, const double *__restrict__ x, double *__restrict__ y) {
    const u32 row = (u32)thread_index() / 32;
    double sum = 0;
    for (u32 j = threadIdx.x % 32; j < n && row < n; j += 32) sum += a[row * n + j] * x[j];
    sum = sum_over_lanes<32>(sum);
    if (row < n && threadIdx.x % 32 == 0) y[row] = sum;
}
