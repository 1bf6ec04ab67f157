// A coefficient whose unknowns are moments, in one cell. Its basis is [point][layer][function], where a layer is four
// of a function's quantities on the reference cell. They do not add up to a constant, so no differences are taken.
template <int COUNT, int LAYERS> struct Layered : Nodal<COUNT, 1, false> {
    // Every layer at a point. The compiler drops the slots that the tape does not read.
    INLINE void sample(const Source &source, const Slots *basis, int point, Slots (&out)[LAYERS]) const {
#pragma unroll
        for (int layer = 0; layer < LAYERS; ++layer) {
            out[layer] = {{0.0, 0.0, 0.0, 0.0}};
#pragma unroll
            for (int function = 0; function < COUNT; ++function) {
                const Slots shape = basis[(point * LAYERS + layer) * COUNT + function];
                const double value = this->get(source, function, 0);
#pragma unroll
                for (int slot = 0; slot <= DIMENSION; ++slot) out[layer].at[slot] += shape.at[slot] * value;
            }
        }
    }
};
