// Joining block CSR matrices into one of scalars, and cutting them out of it again.

// A block CSR matrix of `height` x `width` blocks and `rows` scalar rows, whose corner lies at (top, left) in a scalar
// matrix. With null offsets it is a diagonal of zeros.
struct Tile {
    BlockRows matrix;
    u64 rows, height, width, top, left;

    INLINE u64 first(u64 row) const { return matrix.offsets ? matrix.offsets[row / height] : row; }
    INLINE u32 length(u64 row) const {
        return matrix.offsets ? (u32)((matrix.offsets[row / height + 1] - first(row)) * width) : 1;
    }
};

// The position of the first entry of a row whose column is not below `column`, or the row's end.
INLINE u64 first_from(const BlockRows &matrix, u64 row, u64 column) {
    return lower_bound(matrix.indices, matrix.offsets[row], matrix.offsets[row + 1], column);
}

// Adds the length of each of a tile's rows to that of the whole. A thread owns a row, and moves 24 bytes.
KERNEL add_lengths(Tile tile, u32 *lengths) {
    const u64 row = thread_index();
    if (row < tile.rows) lengths[tile.top + row] += tile.length(row);
}

// Writes a tile's columns behind the `lengths` that each row of the whole has so far. Eight threads own a row, and
// write 4 bytes an entry.
KERNEL append_columns(Tile tile, const u32 *lengths, const u64 *offsets, u32 *indices) {
    const u64 row = thread_index() / 8;
    if (row >= tile.rows) return;
    const u64 from = tile.first(row), to = offsets[tile.top + row] + lengths[tile.top + row];
    const u32 width = (u32)tile.width, length = tile.length(row);
    for (u32 k = threadIdx.x % 8; k < length; k += 8) {
        const u64 column = tile.matrix.offsets ? (u64)tile.matrix.indices[from + k / width] * width + k % width : row;
        indices[to + k] = (u32)(tile.left + column);
    }
}

// Copies a tile's values into the whole. Eight threads own a row, and move 16 bytes an entry.
KERNEL place_values(Tile tile, BlockRows whole) {
    const u64 row = thread_index() / 8;
    if (row >= tile.rows) return;
    const u64 from = tile.first(row), to = first_from(whole, tile.top + row, tile.left), line = row % tile.height;
    const u32 width = (u32)tile.width, length = tile.length(row);
    for (u32 k = threadIdx.x % 8; k < length; k += 8) {
        const u64 at = ((from + k / width) * tile.height + line) * width + k % width;
        whole.values[to + k] = tile.matrix.offsets ? tile.matrix.values[at] : 0.0;
    }
}

// Lists the blocks of `size` x `size` that hold an entry of the whole, in `rows` rows of blocks from row `top` on and
// in columns `left` to `right`. A thread owns a row of blocks, and reads 4 bytes an entry.
KERNEL list_blocks(u64 rows, u64 size, u64 top, u64 left, u64 right, BlockRows whole, Listing out) {
    const u64 row = thread_index();
    if (row >= rows) return;
    u64 next[36];
    for (u32 line = 0; line < size; ++line) next[line] = first_from(whole, top + row * size + line, left);
    u32 count = 0;
    for (u64 from = left;; ++count) {
        u64 least = right;
        for (u32 line = 0; line < size; ++line) {
            const u64 end = whole.offsets[top + row * size + line + 1];
            while (next[line] < end && whole.indices[next[line]] < from) ++next[line];
            if (next[line] < end) least = min(least, (u64)whole.indices[next[line]]);
        }
        if (least == right) break;
        const u32 block = (u32)(least - left) / (u32)size;
        out.put(row, count, block);
        from = left + (block + 1ull) * size;
    }
    out.close(row, count);
}

// Copies a tile's values out of the whole, times a factor. Eight threads own a row, and move 20 bytes an entry.
KERNEL take_values(Tile tile, double factor, BlockRows whole) {
    const u64 row = thread_index() / 8;
    if (row >= tile.rows) return;
    const u64 to = tile.first(row), line = row % tile.height;
    const u64 from = first_from(whole, tile.top + row, tile.left), end = whole.offsets[tile.top + row + 1];
    const u32 width = (u32)tile.width, length = tile.length(row);
    for (u32 k = threadIdx.x % 8; k < length; k += 8) {
        const u32 column = (u32)tile.left + tile.matrix.indices[to + k / width] * width + k % width;
        // Where the whole has every entry of every block, no search is needed.
        const bool in_step = from + k < end && whole.indices[from + k] == column;
        const i64 at = in_step ? (i64)(from + k) : whole.find(tile.top + row, column);
        tile.matrix.values[((to + k / width) * tile.height + line) * width + k % width] =
            at < 0 ? 0.0 : factor * whole.values[at];
    }
}

// The largest of the lengths. A thread owns a row, and reads 4 bytes.
KERNEL find_longest(u64 rows, const u32 *lengths, u32 *longest) {
    const u64 row = thread_index();
    if (row < rows && lengths[row] > *longest) atomicMax(longest, lengths[row]);
}
