// Bases and fields at points that each have reference coordinates of their own. It follows element/basis.cuh.

// Adds a basis to a table of zeros, as [point][node]. A thread owns a point, and writes 32 bytes a node.
KERNEL tabulate(const Basis *basis, const Point *points, u64 count, Jet *table) {
    const u64 index = thread_index();
    if (index >= count) return;
    Jet *row = table + index * (u64)basis->nodes;
    for_terms(basis, points[index],
              [&](u32 node, Jet jet) { row[node] = {row[node].value + jet.value, row[node].gradient + jet.gradient}; });
}

// The interpolant of rows of `width` values at each point. The rows are those that `table` lists for the point's cell,
// or with no table the first ones. A thread owns one of the n results, reads a value for each node and writes 8 bytes.
KERNEL interpolate(const Basis *basis, const Point *points, const u32 *table, const u32 *cells, const double *values,
                   u64 width, u64 n, double *results) {
    const u64 index = thread_index();
    if (index >= n) return;
    const u32 *nodes = table ? table + cells[index / width] * (u64)basis->nodes : nullptr;
    double sum = 0.0;
    for_terms(basis, points[index / width], [&](u32 node, Jet jet) {
        sum += jet.value * values[(nodes ? nodes[node] : node) * width + index % width];
    });
    results[index] = sum;
}

// Each point of a simplex in the coordinates of the cell under its symmetry, whose vertices are `images[symmetry]`. A
// thread owns a point; reads 28 bytes and writes 24.
KERNEL turn_points(const Point *points, const u32 *symmetries, const u32 *images, u64 count, Point *turned) {
    const u64 index = thread_index();
    if (index >= count) return;
    const Point at = points[index];
    const double shares[5] = {1.0 - at.x - at.y - at.z, at.x, at.y, at.z, 0.0};
    const u32 *image = images + 3 * symmetries[index];
    turned[index] = {shares[image[0]], shares[image[1]], shares[image[2]]};
}
