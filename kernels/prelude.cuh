// What every kernel source starts with. Grids and blocks are one-dimensional, and blocks are whole warps.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

#define KERNEL extern "C" __global__ void
#define INLINE __device__ __forceinline__

constexpr u32 ALL_LANES = 0xffffffffu;
constexpr u32 NONE = 0xffffffffu;

// This thread's index in the grid.
INLINE u64 thread_index() { return (u64)blockIdx.x * blockDim.x + threadIdx.x; }

// The block's dynamic shared memory.
template <typename T> INLINE T *dynamic_shared() {
    extern __shared__ __align__(16) u8 dynamic_shared_bytes[];
    return reinterpret_cast<T *>(dynamic_shared_bytes);
}

// The sum of `value` over the block, valid in thread 0, always in the same order. Every thread must call it.
template <typename T> INLINE T block_sum(T value) {
    __shared__ T warp_sums[32];
    for (int step = 16; step > 0; step /= 2) value += __shfl_down_sync(ALL_LANES, value, step);
    __syncthreads();
    if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x == 0)
        for (u32 warp = 1; warp < blockDim.x / 32; ++warp) value += warp_sums[warp];
    return value;
}

// The sum of `value` over each group of LANES neighbouring threads, valid in all of them. The whole warp must call it.
template <int LANES, typename T> INLINE T sum_over_lanes(T value) {
    for (int step = LANES / 2; step > 0; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}

// The place of the last of `count` ascending values that is not above `key`, or 0 if there is none.
INLINE u32 search_sorted(const u32 *values, u32 count, u32 key) {
    u32 at = 0;
    for (; count > 1; count -= count / 2) at += values[at + count / 2] <= key ? count / 2 : 0;
    return at;
}

// The first place from `first` to `end` whose item is not below `wanted`, or `end`. Items are compared as a K.
template <typename T, typename K> INLINE u64 lower_bound(const T *items, u64 first, u64 end, K wanted) {
    while (first < end) {
        const u64 middle = (first + end) / 2;
        if ((K)items[middle] < wanted) first = middle + 1;
        else end = middle;
    }
    return first;
}

// Makes a slot at least `value`. Reading it first spares most threads the atomic.
template <typename T> INLINE void raise_to(T *slot, T value) {
    if (*slot < value) atomicMax(slot, value);
}

// A matrix in block CSR.
struct BlockRows {
    const u64 *offsets;
    const u32 *indices;
    double *values;

    // The position of a block, or -1 if the pattern lacks it.
    INLINE i64 find(u64 row, u32 column) const {
        const u64 first = offsets[row];
        const u32 count = (u32)(offsets[row + 1] - first), at = search_sorted(indices + first, count, column);
        return count > 0 && indices[first + at] == column ? (i64)(first + at) : -1;
    }
};

// Where the rows of a new pattern go. Its kernel runs twice: to count each row's columns, and then to write them.
struct Listing {
    u32 *counts, *longest;
    const u64 *offsets;
    u32 *indices;

    INLINE void put(u64 row, u32 place, u32 column) const {
        if (offsets) indices[offsets[row] + place] = column;
    }

    INLINE void close(u64 row, u32 count) const {
        if (offsets) return;
        counts[row] = count;
        raise_to(longest, count);
    }
};

// A fixed permutation of the 32-bit numbers that looks random, and keeps 0.
INLINE u32 scramble(u32 value) {
    for (int round = 0; round < 3; ++round) value = (value ^ value >> 15) * 0x9e3779b1u;
    return value ^ value >> 16;
}
