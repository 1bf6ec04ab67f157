// The prolongation from aggregates, for a matrix of R x R blocks with M modes. tentative.rs and prolongation.rs
// describe the steps.

#ifndef R
#define R 3
#define M 6
#endif

// Factors each aggregate's rows of the modes as Q R, by Gram-Schmidt twice. Q replaces them, and a column that depends
// on the others becomes zero. Sixteen threads own an aggregate. Its rows stay in the cache, so each moves once each
// way.
KERNEL factor_modes(u64 count, const u32 *__restrict__ offsets, const u32 *__restrict__ members, double dependent,
                    double *modes, double *__restrict__ factors) {
    const u64 aggregate = thread_index() / 16;
    const u64 first = (u64)offsets[min(aggregate, count)] * R + threadIdx.x % 16;
    const u64 end = (u64)offsets[min(aggregate + 1, count)] * R;
    const auto row = [&](u64 at) { return modes + ((u64)members[at / R] * R + at % R) * M; };
    for (int m = 0; m < M; ++m) {
        double column[M] = {}, before = 0, after = 0;
        for (int pass = 0; pass < (m > 0 ? 3 : 1); ++pass) {
            double dots[M] = {};
            after = 0;
            for (u64 at = first; at < end; at += 16) {
                const double *q = row(at);
                after += q[m] * q[m];
                for (int k = 0; k < M; ++k) dots[k] += k < m ? q[k] * q[m] : 0;
            }
            after = sqrt(sum_over_lanes<16>(after));
            if (pass == 0) before = after;
            if (pass == 2 || m == 0) break;
            for (int k = 0; k < M; ++k) column[k] += dots[k] = sum_over_lanes<16>(dots[k]);
            for (u64 at = first; at < end; at += 16) {
                double *q = row(at), rest = q[m];
                for (int k = 0; k < M; ++k) rest -= k < m ? dots[k] * q[k] : 0;
                q[m] = rest;
            }
        }
        const bool lives = after > dependent * before;
        for (u64 at = first; at < end; at += 16) row(at)[m] = lives ? row(at)[m] / after : 0;
        if (aggregate < count && threadIdx.x % 16 == 0)
            for (int k = 0; k < M; ++k) factors[(aggregate * M + k) * M + m] = k == m && lives ? after : column[k];
    }
}

// The most aggregates from which a node is interpolated.
constexpr int WIDEST = 8;

// The prolongation's pattern: a node's own aggregate, and those of its strongest neighbours. A thread owns a node, and
// reads 12 bytes a block.
KERNEL list_sources(u64 rows, const BlockRows matrix, const float *__restrict__ pulls, const float *__restrict__ peaks,
                    double ratio, const u32 *__restrict__ aggregates, u32 count, const Listing out) {
    const u64 row = thread_index();
    if (row >= rows || peaks[row] == 0) return;
    u32 source[WIDEST], length = aggregates[row] < count;
    float strongest[WIDEST];
    const float least = (float)ratio * peaks[row];
    source[0] = aggregates[row];
    strongest[0] = 2 * peaks[row];
    for (u64 entry = matrix.offsets[row]; entry < matrix.offsets[row + 1]; ++entry) {
        const float pull = pulls[entry];
        const u32 aggregate = pull > least ? aggregates[matrix.indices[entry]] : NONE;
        if (aggregate >= count) continue;
        u32 at = 0, weakest = 0;
        for (; at < length && source[at] != aggregate; ++at)
            if (strongest[at] < strongest[weakest]) weakest = at;
        if (at == length && length < WIDEST) strongest[length++] = 0;
        else if (at == length) at = weakest;
        if (pull > strongest[at]) source[at] = aggregate, strongest[at] = pull;
    }
    if (out.offsets)
        for (u32 k = 0; k < length; ++k) {
            u32 place = 0;
            for (u32 other = 0; other < length; ++other) place += source[other] < source[k];
            out.put(row, place, source[k]);
        }
    out.close(row, length);
}

// Replaces `lost`, a row times the coarse modes, by v such that the least change of the row which makes up for it is
// `factor * v` at each source. The sources' factors are merged by Givens rotations, so that nothing is squared.
INLINE void share_out(const u32 *sources, u32 length, const double *factors, double dependent, double (&lost)[M]) {
    if (M == 1) {
        double squares = 0;
        for (u32 at = 0; at < length; ++at) squares += factors[sources[at]] * factors[sources[at]];
        lost[0] = squares == 0 ? 0 : lost[0] / squares;
        return;
    }
    double merged[M][M] = {}, noise[M] = {};
    for (u32 at = 0; at < length * M; ++at)
        for (int m = 0; m < M; ++m)
            noise[m] = fmax(noise[m], dependent * fabs(factors[((u64)sources[at / M] * M + at % M) * M + m]));
    for (u32 at = 0; at < length * M; ++at) {
        double line[M];
        for (int m = 0; m < M; ++m) line[m] = factors[((u64)sources[at / M] * M + at % M) * M + m];
        for (int k = 0; k < M; ++k) {
            if (fabs(line[k]) <= noise[k]) continue;
            const double inverse = rsqrt(merged[k][k] * merged[k][k] + line[k] * line[k]);
            const double cosine = merged[k][k] * inverse, sine = line[k] * inverse;
            for (int m = k; m < M; ++m) {
                const double upper = merged[k][m];
                merged[k][m] = cosine * upper + sine * line[m];
                line[m] = cosine * line[m] - sine * upper;
            }
        }
    }
    for (int k = 0; k < M; ++k) {
        for (int l = 0; l < k; ++l) lost[k] -= lost[l] * merged[l][k];
        lost[k] = merged[k][k] == 0 ? 0 : lost[k] / merged[k][k];
    }
    for (int k = M - 1; k >= 0; --k) {
        for (int l = k + 1; l < M; ++l) lost[k] -= merged[k][l] * lost[l];
        lost[k] = merged[k][k] == 0 ? 0 : lost[k] / merged[k][k];
    }
}

// out = (I - weight D^-1 A) old, within out's pattern. With no offsets, `old` has one block a row, unless its column is
// `count` or more. A thread owns a line of a row of blocks. It reads A once, and the rest from the cache.
KERNEL smooth(u64 unknowns, const BlockRows matrix, const double *__restrict__ inverses, double weight,
              const BlockRows old, u32 count, const double *__restrict__ factors, double dependent,
              const BlockRows out) {
    const u64 unknown = thread_index(), row = unknown / R;
    if (unknown >= unknowns) return;
    const u32 line = unknown % R, length = (u32)(out.offsets[row + 1] - out.offsets[row]);
    if (length == 0) return;
    const u32 *sources = out.indices + out.offsets[row];
    double sums[WIDEST][M] = {}, lost[M] = {};
    u32 held[WIDEST];
#pragma unroll
    for (int at = 0; at < WIDEST; ++at) held[at] = at < length ? sources[at] : NONE;
    bool is_cut = false;
    for (u64 entry = matrix.offsets[row]; entry < matrix.offsets[row + 1]; ++entry) {
        const u64 node = matrix.indices[entry];
        double step[R];
        for (int j = 0; j < R; ++j) {
            double sum = 0;
            for (int i = 0; i < R; ++i) sum += inverses[unknown * R + i] * matrix.values[(entry * R + i) * R + j];
            step[j] = (node == row && j == line) - weight * sum;
        }
        const u64 end = old.offsets ? old.offsets[node + 1] : node + (old.indices[node] < count);
        for (u64 block = old.offsets ? old.offsets[node] : node; block < end; ++block) {
            const u32 source = old.indices[block];
            int at = -1;
#pragma unroll
            for (int k = 0; k < WIDEST; ++k) at = held[k] == source ? k : at;
            double term[M] = {};
            for (int j = 0; j < R; ++j)
                for (int m = 0; m < M; ++m) term[m] += step[j] * old.values[(block * R + j) * M + m];
            if (at >= 0) {
                for (int m = 0; m < M; ++m) sums[at][m] += term[m];
                continue;
            }
            is_cut = true;
            for (int k = 0; k < M; ++k)
                for (int m = k; m < M; ++m) lost[m] += term[k] * factors[((u64)source * M + k) * M + m];
        }
    }
    if (is_cut) share_out(sources, length, factors, dependent, lost);
    for (u32 at = 0; at < length; ++at)
        for (int k = 0; k < M; ++k) {
            double value = sums[at][k];
            for (int m = k; m < M && is_cut; ++m) value += factors[((u64)sources[at] * M + k) * M + m] * lost[m];
            out.values[((out.offsets[row] + at) * R + line) * M + k] = value;
        }
}
