// A nodal basis at any point of its reference cell. `Basis::portable` describes the numbers that it reads.

struct Point {
    double x, y, z;
};

INLINE Point operator+(Point a, Point b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
INLINE Point operator-(Point a, Point b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
INLINE Point operator*(double factor, Point a) { return {factor * a.x, factor * a.y, factor * a.z}; }
INLINE double dot(Point a, Point b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

// A function's value and reference gradient.
struct Jet {
    double value;
    Point gradient;
};

struct Basis {
    double order, nodes, bounds, modes, pyramid;
    struct {
        double offset;
        Point slope;
    } bound[6];
};

// The value and derivative of a Jacobi polynomial on [0, 1].
INLINE void jacobi(u32 n, double a, double x, double &value, double &derivative) {
    double before = 1.0, slope_before = 0.0;
    value = n ? (a + 2.0) * x - 1.0 : 1.0, derivative = n ? a + 2.0 : 0.0;
    for (double k = 2.0; k <= n; ++k) {
        const double s = 2.0 * k + a, slope = (s - 1.0) * s * (s - 2.0), back = 2.0 * (k + a - 1.0) * (k - 1.0) * s;
        const double factor = slope * (2.0 * x - 1.0) + (s - 1.0) * a * a, divisor = 2.0 * k * (k + a) * (s - 2.0);
        const double next = (factor * value - back * before) / divisor;
        const double next_slope = (factor * derivative + 2.0 * slope * value - back * slope_before) / divisor;
        before = value, slope_before = derivative, value = next, derivative = next_slope;
    }
}

// A product of Legendre polynomials, or a pyramid's rational function, with four bits for each of its degrees.
INLINE Jet mode(bool pyramid, u32 degrees, Point at) {
    const u32 i = degrees & 15, j = degrees >> 4 & 15, k = degrees >> 8, m = max(i, j);
    const double width = pyramid ? 1.0 - at.z : 1.0;
    const double a = fabs(width) < 1e-14 ? 0.5 : at.x / width, b = fabs(width) < 1e-14 ? 0.5 : at.y / width;
    double f, df, g, dg, h, dh, power = 1.0;
    jacobi(i, 0.0, a, f, df), jacobi(j, 0.0, b, g, dg), jacobi(k, pyramid ? 2.0 * m + 2.0 : 0.0, at.z, h, dh);
    if (!pyramid || m == 0) return {f * g * h, {df * g * h, f * dg * h, f * g * dh}};
    for (u32 n = 1; n < m; ++n) power *= width;
    const double upward = (a * df * g + b * f * dg - m * f * g) * h + f * g * width * dh;
    return {f * g * h * width * power, power * Point{df * g * h, f * dg * h, upward}};
}

// Calls `visit(node, jet)` with terms whose sum, for each node, is that node's function.
template <typename F> INLINE void for_terms(const Basis *basis, Point at, F visit) {
    const double *numbers = reinterpret_cast<const double *>(basis + 1);
    const u32 nodes = (u32)basis->nodes, modes = (u32)basis->modes, bounds = (u32)basis->bounds;
    for (u32 m = 0; m < modes; ++m) {
        const Jet jet = mode(basis->pyramid != 0.0, (u32)numbers[m], at);
        for (u32 node = 0; node < nodes; ++node) {
            const double weight = numbers[modes + node * modes + m];
            visit(node, Jet{weight * jet.value, weight * jet.gradient});
        }
    }
    for (u32 node = 0; modes == 0 && node < nodes; ++node) {
        Jet jet = {1.0, {0.0, 0.0, 0.0}};
        double divisor = 1.0;
        const u32 planes = (u32)numbers[node];
        for (u32 b = 0; b < bounds; ++b) {
            const u32 count = planes >> 4 * b & 15;
            if (count == 0) continue;
            const Point slope = basis->order * basis->bound[b].slope;
            const double steps = basis->order * (basis->bound[b].offset + dot(basis->bound[b].slope, at));
            for (u32 plane = 0; plane < count; ++plane) {
                jet = {jet.value * (steps - plane), (steps - plane) * jet.gradient + jet.value * slope};
                divisor *= plane + 1;
            }
        }
        visit(node, Jet{jet.value / divisor, (1.0 / divisor) * jet.gradient});
    }
}
