// Cells under symmetries of the reference cell, and the pairing of cells across facets.

// The symmetry that puts a simplex's vertices in ascending order: the lexicographic rank of that permutation.
INLINE u32 sorting(const u32 *vertices, u32 n) {
    u32 order[4] = {}, rank = 0;
    for (u32 k = 0; k < n; ++k) {
        u32 lesser = 0;
        for (u32 other = 0; other < n; ++other) lesser += vertices[other] < vertices[k];
        order[lesser] = k;
    }
    for (u32 k = 0; k < n; ++k) {
        rank *= n - k;
        for (u32 later = k + 1; later < n; ++later) rank += order[later] < order[k];
    }
    return rank;
}

// That symmetry for each of the n listed cells, or for all, by the ranks of their nodes. A thread owns a cell, reads
// its corners and their ranks, and writes 4 bytes.
KERNEL sort_vertices(const u32 *nodes, u64 arity, u32 corners, const u32 *ranks, const u32 *cells, u64 n,
                     u32 *symmetries) {
    const u64 column = thread_index();
    if (column >= n) return;
    u32 keys[4];
    for (u32 k = 0; k < corners; ++k) keys[k] = ranks[nodes[(cells ? cells[column] : column) * arity + k]];
    symmetries[column] = sorting(keys, corners);
}

// The listed columns of a table, each permuted by its symmetry. A thread owns one of the n entries, and moves 8 bytes.
KERNEL permute_columns(const u32 *table, u64 arity, const u32 *cells, const u32 *symmetries, const u32 *images, u64 n,
                       u32 *seen) {
    const u64 i = thread_index();
    if (i >= n) return;
    const u32 column = (u32)i / (u32)arity, local = (u32)i % (u32)arity;
    seen[i] = table[(cells ? cells[column] : column) * arity + images[symmetries[column] * arity + local]];
}

// The cells round a facet. A place is a facet of a cell, and `chosen` is one more than a place, or 0.
struct Holders {
    u32 count, places[2], chosen;
};

// Tells each facet of the n places of one block. A thread owns a place, and moves 16 bytes. The order of a facet's two
// places is arbitrary, and no result depends on it.
KERNEL hold_facets(const u32 *facets, u64 n, u64 first_place, const u32 *chosen, Holders *holders) {
    const u64 i = thread_index();
    if (i >= n) return;
    Holders &own = holders[facets[i]];
    const u32 place = (u32)(first_place + i), earlier = atomicAdd(&own.count, 1u);
    if (earlier < 2) own.places[earlier] = place;
    if (chosen && chosen[place]) own.chosen = place + 1;
}

constexpr u32 FACETS = 6, POSES = 48, NO_CORNER = 0xff;
constexpr u32 BRANCHED = 0, ONE_MATERIAL = 1, TWISTED = 2;

// `sorting` has each cell's symmetry, or is null if any will do. The first poses are the facets as they are listed.
struct Block {
    const u32 *nodes, *sorting;
    u64 arity, first_cell, first_place, facets, symmetry_count, pose_count;
    u8 symmetries[POSES][8], poses[POSES][8];
};

// `inside` marks the cells that may be plus cells, and `origins` ranks the cells. Either may be null.
struct Pairing {
    const Block *blocks;
    u64 block_count, listed;
    const u32 *inside, *origins;
};

// Finds the first pose and symmetry under which a cell shows its facet `local`: in any order on the plus side, which
// leaves the vertices in `wanted`, and in that order on the minus side.
INLINE bool find_pose(const Block &block, u32 cell, u32 local, bool minus, u32 *wanted, u32 &pose, u32 &symmetry) {
    const u32 *vertices = block.nodes + cell * block.arity;
    u32 own = 0, count = 0;
    for (; block.poses[local][count] != NO_CORNER; ++count) own |= 1u << block.poses[local][count];
    const u32 first = block.sorting ? block.sorting[cell] : 0;
    const u32 end = block.sorting ? first + 1 : (u32)block.symmetry_count;
    for (pose = 0; pose < block.pose_count; ++pose) {
        const u8 *corners = block.poses[pose];
        if (corners[count] != NO_CORNER || corners[count - 1] == NO_CORNER) continue;
        for (symmetry = first; symmetry < end; ++symmetry) {
            const u8 *images = block.symmetries[symmetry];
            u32 k = 0;
            while (k < count && (minus ? vertices[images[corners[k]]] == wanted[k] : own >> images[corners[k]] & 1))
                ++k;
            if (k < count) continue;
            for (k = 0; k < count; ++k) wanted[k] = vertices[images[corners[k]]];
            return true;
        }
    }
    return false;
}

// The class of each of the n facets, or NONE, and the cell and the symmetry on its plus and its minus side. `faults`
// gets the least cell with each fault. A thread owns a facet, reads 16 bytes and two cells, and writes 20 bytes.
KERNEL pair_facets(Pairing p, const Holders *holders, u64 n, u32 *classes, u32 *sides, u32 *faults) {
    const u64 facet = thread_index();
    if (facet >= n) return;
    classes[facet] = NONE;
    const Holders own = holders[facet];
    if (own.count < 2 || (p.listed && own.chosen == 0)) return;
    u32 blocks[2], cells[2], locals[2], numbers[2];
    for (int k = 0; k < 2; ++k) {
        blocks[k] = (u32)p.block_count - 1;
        while (p.blocks[blocks[k]].first_place > own.places[k]) --blocks[k];
        const Block &block = p.blocks[blocks[k]];
        const u32 rest = own.places[k] - (u32)block.first_place;
        cells[k] = rest / (u32)block.facets;
        locals[k] = rest % (u32)block.facets;
        numbers[k] = (u32)block.first_cell + cells[k];
    }
    const u32 least = min(numbers[0], numbers[1]);
    const bool alike = p.inside && p.inside[numbers[0]] == p.inside[numbers[1]];
    if (own.count > 2 || (alike && p.listed)) atomicMin(faults + (own.count > 2 ? BRANCHED : ONE_MATERIAL), least);
    if (own.count > 2 || alike) return;
    u32 turned;
    if (p.inside) turned = p.inside[numbers[1]] != 0;
    else if (p.listed) turned = own.chosen == own.places[1] + 1;
    else turned = p.origins ? p.origins[numbers[1]] < p.origins[numbers[0]] : numbers[1] < numbers[0];
    u32 kind = 0, wanted[4] = {};
    for (u32 side = 0; side < 2; ++side) {
        const u32 k = side ^ turned;
        const Block &block = p.blocks[blocks[k]];
        u32 pose, symmetry;
        if (!find_pose(block, cells[k], locals[k], side, wanted, pose, symmetry)) {
            atomicMin(faults + TWISTED, least);
            return;
        }
        kind = (kind * (u32)p.block_count + blocks[k]) * (side ? POSES : FACETS) + pose;
        sides[4 * facet + 2 * side] = cells[k];
        sides[4 * facet + 2 * side + 1] = symmetry;
    }
    classes[facet] = kind;
}

// Marks the facets of one class. A thread owns one of the n facets, and moves 8 bytes.
KERNEL mark_class(const u32 *classes, u32 kind, u64 n, u32 *marks) {
    const u64 facet = thread_index();
    if (facet < n) marks[facet] = classes[facet] == kind;
}
