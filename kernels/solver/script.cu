// The scalar arithmetic of an iteration. script.rs describes the instructions.

enum : u32 {
    NUMBER,
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    MAX,
    COPY_SIGN,
    BELOW,
    AT_MOST,
    ONLY_IF,
    COPY,
    ROOT,
    NOT_FINITE,
    STOP,
    RECORD
};

// The scalars and the instructions that are held in shared memory, and the length of the history's ring.
constexpr u32 NEAR = 256, STAGED = 128, RING = 128;

struct Instruction {
    u32 operation, to, a, b;
};

// Adds up the terms of the dot products that earlier kernels left, and runs the instructions, unless the iteration has
// stopped. The first `sums` instructions each name a scalar, its first term in `partials` and their number. The terms
// in `curvatures` go to the scalar `curvature`.
// One block owns the scalars. A warp owns a sum and reads 8 bytes a term, and thread 0 runs the instructions.
KERNEL __launch_bounds__(1024)
    run_script(double *scalars, const Instruction *__restrict__ code, u32 sums, u32 length,
               const double *__restrict__ partials, const double *__restrict__ curvatures, u64 terms, u32 curvature) {
    __shared__ double near[NEAR];
    __shared__ Instruction staged[STAGED];
    if (scalars[0] != 0) return;
    for (u32 i = threadIdx.x; i < NEAR; i += blockDim.x) near[i] = scalars[i];
    for (u32 i = threadIdx.x; i < STAGED && sums + i < length; i += blockDim.x) staged[i] = code[sums + i];
    __syncthreads();
    const auto at = [&](u32 index) -> double & { return index < NEAR ? near[index] : scalars[index]; };

    for (u32 k = threadIdx.x / 32; k < sums; k += blockDim.x / 32) {
        const Instruction task = code[k];
        double sum = 0;
#pragma unroll 16
        for (u32 i = threadIdx.x % 32; i < task.b; i += 32) sum += partials[(u64)task.a + i];
        for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(ALL_LANES, sum, step);
        if (threadIdx.x % 32 == 0) at(task.to) = sum;
    }
    if (terms != 0) {
        double sum = 0;
#pragma unroll 8
        for (u64 i = threadIdx.x; i < terms; i += blockDim.x) sum += curvatures[i];
        sum = block_sum(sum);
        if (threadIdx.x == 0) at(curvature) = sum;
    }
    __syncthreads();

    for (u32 i = 0; threadIdx.x == 0 && sums + i < length; ++i) {
        const Instruction it = i < STAGED ? staged[i] : code[sums + i];
        if (it.operation == NUMBER) {
            at(it.to) = __longlong_as_double((i64)((u64)it.b << 32 | it.a));
            continue;
        }
        const double a = at(it.a), b = at(it.b);
        if (it.operation == STOP) {
            if (a == 0) continue;
            near[0] = it.to;
            break;
        }
        double value = a;
        u32 to = it.to;
        switch (it.operation) {
        case ADD: value = a + b; break;
        case SUBTRACT: value = a - b; break;
        case MULTIPLY: value = a * b; break;
        case DIVIDE: value = a / b; break;
        case MAX: value = fmax(a, b); break;
        case COPY_SIGN: value = copysign(a, b); break;
        case BELOW: value = a < b; break;
        case AT_MOST: value = a <= b; break;
        case ONLY_IF: value = b != 0 ? a : 0; break;
        case ROOT: value = sqrt(a); break;
        case NOT_FINITE: value = !isfinite(a); break;
        case RECORD: to += (u64)b % RING; break;
        }
        at(to) = value;
    }
    __syncthreads();
    for (u32 i = threadIdx.x; i < NEAR; i += blockDim.x) scalars[i] = near[i];
}
