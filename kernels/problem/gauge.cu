// The search for potentials that a matrix does not resist.

// Fixed noise between -1 and 1, from place `first` of its sequence on. A thread owns a value, and writes 8 bytes.
KERNEL fill_probe(u64 n, u64 first, u64 multiplier, double *probe) {
    const u64 i = thread_index();
    if (i >= n) return;
    const u64 mixed = (first + i) * multiplier;
    probe[i] = (double)(i64)((mixed ^ mixed >> 32) * multiplier) / 9223372036854775808.0;
}

// Leaves a mark of 1 only on each marked potential whose force is rounding error. A thread owns one, and moves 24
// bytes.
KERNEL unmark_resisted(u64 n, const double *forces, const double *scales, double rounding, u32 *marks) {
    const u64 i = thread_index();
    if (i < n) marks[i] &= fabs(forces[i]) <= rounding * scales[i];
}
