// The tree of boxes round a mesh's cells.

struct Box {
    double low[3], high[3];
};

// One block's cells, and the margins of a box: for the cell's size, for its bulge and for its coordinates.
struct Cells {
    const u32 *nodes;
    const double *coordinates;
    const double *straight; // [node past the corners][corner]
    u64 count, arity, corners, axes;
    double tolerance, overshoot, rounding;
};

// A box that holds each cell. A thread owns a cell, reads its nodes, and writes 48 bytes.
KERNEL bound_cells(Cells cells, Box *boxes) {
    const u64 cell = thread_index();
    if (cell >= cells.count) return;
    const u32 *nodes = cells.nodes + cell * cells.arity;
    double low[3], high[3], bulge[3], size = 0.0;
    for (u32 axis = 0; axis < 3; ++axis) {
        auto x = [&](u64 node) { return axis < cells.axes ? cells.coordinates[nodes[node] * cells.axes + axis] : 0.0; };
        low[axis] = high[axis] = x(0), bulge[axis] = 0.0;
        for (u64 c = 1; c < cells.corners; ++c) low[axis] = fmin(low[axis], x(c)), high[axis] = fmax(high[axis], x(c));
        for (u64 node = cells.corners; node < cells.arity; ++node) {
            const double *weights = cells.straight + (node - cells.corners) * cells.corners;
            double off = x(node);
            for (u64 c = 0; c < cells.corners; ++c) off -= weights[c] * x(c);
            bulge[axis] = fmax(bulge[axis], fabs(off));
        }
        size += high[axis] - low[axis] + 2.0 * cells.overshoot * bulge[axis];
    }
    for (u32 axis = 0; axis < 3; ++axis) {
        const double reach = fmax(fabs(low[axis]), fabs(high[axis]));
        const double margin = cells.tolerance * size + cells.overshoot * bulge[axis] + cells.rounding * reach;
        boxes[cell].low[axis] = low[axis] - margin, boxes[cell].high[axis] = high[axis] + margin;
    }
}

// The box round each run of `fan` boxes. A thread owns one, and reads 48 bytes a child.
KERNEL join_boxes(const Box *children, u64 count, u64 fan, Box *parents) {
    const u64 first = thread_index() * fan;
    if (first >= count) return;
    Box all = children[first];
    for (u64 child = first + 1; child < min(first + fan, count); ++child)
        for (u32 axis = 0; axis < 3; ++axis) {
            all.low[axis] = fmin(all.low[axis], children[child].low[axis]);
            all.high[axis] = fmax(all.high[axis], children[child].high[axis]);
        }
    parents[thread_index()] = all;
}

// The place of each box's centre on a Hilbert curve through the root, in `bits` bits. `steps` is the curve's state
// machine. A thread owns a box, reads 48 bytes and writes 12.
KERNEL place_on_curve(const Box *boxes, u64 count, const Box *root, u64 axes, u64 bits, const u8 *steps, u64 *keys,
                      u32 *cells) {
    const u64 cell = thread_index();
    if (cell >= count) return;
    const u64 depth = bits / axes, side = 1ull << depth;
    u64 place[3] = {0, 0, 0}, key = 0;
    double size = 0.0;
    for (u32 axis = 0; axis < axes; ++axis) size = fmax(size, root->high[axis] - root->low[axis]);
    for (u32 axis = 0; axis < axes; ++axis) {
        const double centre = 0.5 * (boxes[cell].low[axis] + boxes[cell].high[axis]);
        place[axis] = min((u64)((centre - root->low[axis]) / size * (double)side), side - 1);
    }
    for (u64 bit = depth, state = 0; bit-- > 0;) {
        const u64 octant = (place[0] >> bit & 1) | (place[1] >> bit & 1) << 1 | (place[2] >> bit & 1) << 2;
        const u8 *step = steps + 2 * (8 * state + octant);
        key = key << axes | step[0], state = step[1];
    }
    keys[cell] = key, cells[cell] = (u32)cell;
}

// One pass of a stable radix sort, by the four bits from `shift` on. A thread owns a run of `length` keys.
struct Pass {
    u64 count, length, runs, shift;
};

// How many keys of each run have each digit, as [digit][run]. Reads 8 bytes a key.
KERNEL count_digits(Pass pass, const u64 *keys, u32 *counts) {
    const u64 run = thread_index();
    if (run >= pass.runs) return;
    u32 own[16] = {};
    for (u64 i = run * pass.length; i < min((run + 1) * pass.length, pass.count); ++i)
        own[keys[i] >> pass.shift & 15] += 1;
    for (u64 digit = 0; digit < 16; ++digit) counts[digit * pass.runs + run] = own[digit];
}

// Moves each key and its cell to its place, from the offsets of those counts. Reads and writes 12 bytes a key.
KERNEL move_by_digit(Pass pass, const u64 *keys, const u32 *cells, const u32 *offsets, u64 *new_keys, u32 *new_cells) {
    const u64 run = thread_index();
    if (run >= pass.runs) return;
    u32 next[16];
    for (u64 digit = 0; digit < 16; ++digit) next[digit] = offsets[digit * pass.runs + run];
    for (u64 i = run * pass.length; i < min((run + 1) * pass.length, pass.count); ++i) {
        const u32 place = next[keys[i] >> pass.shift & 15]++;
        new_keys[place] = keys[i], new_cells[place] = cells[i];
    }
}
