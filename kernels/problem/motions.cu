// The search for rigid motions that a matrix does not resist. motions/mod.rs describes the method.

#ifndef WIDTH
#define WIDTH 3
#define MODES 6
#endif

constexpr u64 PLACE_BITS = (1ull << 40) - 1;

// Where the nodes and bodies are. The positions and the sizes are used only if there are rotations.
struct Frame {
    u64 unknowns, dimension;
    const double *positions;
    const u32 *labels, *firsts;
    double *sizes;
    // The modes of a mixed space, one after another, or null.
    const double *listed;
};

// The value of a mode at an unknown: a constant in each component, then the rotations, the last of which is about z.
// Mode MODES is 1 everywhere.
INLINE double mode_at(const Frame &frame, u32 mode, u64 unknown) {
    if (frame.listed) return frame.listed[mode * frame.unknowns + unknown];
    const u64 node = unknown / WIDTH;
    const u32 component = unknown % WIDTH, body = frame.labels[node];
    if (mode < WIDTH || mode == MODES) return mode == component || mode == MODES;
    const u32 axis = mode + 3 - MODES, arm = 3 - axis - component;
    if (body == NONE || axis == component || arm >= frame.dimension) return 0;
    const double *along = frame.positions + arm;
    const double lever = along[node * frame.dimension] - along[frame.firsts[body] * frame.dimension];
    return lever == 0 ? 0 : ((component + 1) % 3 == axis ? lever : -lever) / frame.sizes[body];
}

// The length by which each body's rotations are divided. A thread takes a node, and reads its position.
KERNEL measure_bodies(const Frame frame, double far) {
    const u64 node = thread_index();
    if (node >= frame.unknowns / WIDTH || frame.labels[node] == NONE) return;
    const u32 body = frame.labels[node];
    double size = 0;
    for (u64 axis = 0; axis < frame.dimension; ++axis) {
        const double origin = frame.positions[frame.firsts[body] * frame.dimension + axis];
        size = fmax(size, fmax(fabs(frame.positions[node * frame.dimension + axis] - origin), far * fabs(origin)));
    }
    raise_to((u64 *)frame.sizes + body, (u64)__double_as_longlong(size));
}

// One mode, on all bodies at once. A thread owns an unknown, and moves about 20 bytes.
KERNEL fill_mode(const Frame frame, u32 mode, double *values) {
    if (thread_index() < frame.unknowns) values[thread_index()] = mode_at(frame, mode, thread_index());
}

struct Motion {
    double factors[MODES];
};

// A combination of the modes on one body, and zero elsewhere. A thread owns an unknown, and moves about 20 bytes.
KERNEL fill_motion(const Frame frame, u32 body, const Motion motion, double *values) {
    const u64 i = thread_index();
    if (i >= frame.unknowns) return;
    double value = 0;
    if (frame.labels[i / WIDTH] == body)
        for (u32 k = 0; k < MODES; ++k) value += motion.factors[k] * mode_at(frame, k, i);
    values[i] = value;
}

// A mode's column of W: its forces over the rows' scales, or its value where that is fixed. A thread owns an unknown,
// and moves 25 bytes.
KERNEL weigh_mode(const Frame frame, u32 mode, const u8 *fixed, const double *forces, const double *scales, double *w) {
    const u64 i = thread_index();
    if (i < frame.unknowns) w[mode * frame.unknowns + i] = fixed[i] ? mode_at(frame, mode, i) : forces[i] / scales[i];
}

// Makes each body's candidates the identity. A thread owns an entry, and writes 8 bytes.
KERNEL start_candidates(u64 entries, double *candidates) {
    const u64 i = thread_index();
    if (i < entries) candidates[i] = i / MODES % MODES == i % MODES;
}

// A row of W, or of the modes if `w` is null, times a body's candidates. Gives the place of the largest product.
INLINE u32 try_candidates(const Frame &frame, const double *w, u64 unknown, const double *candidates,
                          double (&out)[MODES], double &largest) {
    double row[MODES];
    for (u32 k = 0; k < MODES; ++k) row[k] = w ? w[k * frame.unknowns + unknown] : mode_at(frame, k, unknown);
    u32 best = 0;
    largest = 0;
    for (u32 c = 0; c < MODES; ++c) {
        out[c] = 0;
        for (u32 k = 0; k < MODES; ++k) out[c] += row[k] * candidates[c * MODES + k];
        if (fabs(out[c]) > largest) largest = fabs(out[c]), best = c;
    }
    return best;
}

// Each body's largest product above `least`, with its unknown in the low bits. A thread takes an unknown, and reads 8
// bytes a mode.
KERNEL find_pivots(const Frame frame, const double *w, const double *candidates, double least, double *pivots) {
    const u64 i = thread_index();
    if (i >= frame.unknowns || frame.labels[i / WIDTH] == NONE) return;
    const u64 body = frame.labels[i / WIDTH];
    double products[MODES], largest;
    try_candidates(frame, w, i, candidates + body * (MODES * MODES), products, largest);
    if (largest > least) raise_to((u64 *)pivots + body, ((u64)__double_as_longlong(largest) & ~PLACE_BITS) | i);
}

// Combines a body's candidates so that they vanish in its pivot's row, which uses one of them up. A thread owns a body,
// and moves its candidates.
KERNEL drop_candidates(const Frame frame, u64 bodies, const double *w, const double *pivots, double *candidates) {
    const u64 body = thread_index();
    if (body >= bodies || pivots[body] == 0) return;
    candidates += body * (MODES * MODES);
    double products[MODES], largest;
    const u64 unknown = (u64)__double_as_longlong(pivots[body]) & PLACE_BITS;
    const u32 best = try_candidates(frame, w, unknown, candidates, products, largest);
    for (u32 k = 0; k < MODES; ++k) {
        const double dropped = candidates[best * MODES + k];
        for (u32 c = 0; c < MODES; ++c)
            candidates[c * MODES + k] =
                c == best ? 0 : candidates[c * MODES + k] - products[c] / products[best] * dropped;
    }
}
