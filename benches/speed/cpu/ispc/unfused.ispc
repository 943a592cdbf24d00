// The twins of the kernels that have no `mul_add`.

#include "prelude.isph"

TWIN(copy) {
    INPUT(float, from, 0); OUTPUT(float, to);
    foreach (i = begin ... end) to[i] = from[i];
}

TWIN(saxpy) {
    FLOAT(a, 0); INPUT(float, x, 0); OUTPUT(float, y);
    foreach (i = begin ... end) y[i] += a * x[i];
}

TWIN(triad) {
    FLOAT(scale, 0); INPUT(float, b, 0); INPUT(float, c, 1); OUTPUT(float, a);
    foreach (i = begin ... end) a[i] = b[i] + scale * c[i];
}

// The stencils compute a whole row and then mend its ends, which needs no mask.
TWIN(stencil_2d) {
    INT(side, 0); INPUT(float, from, 0); OUTPUT(float, to);
    for (uniform int y = begin; y < end; y++) {
        uniform int first = y * side, past = (y + 1) * side;
        if (y > 0 && y < side - 1) {
            foreach (i = first ... past)
                to[i] = 0.2f * (from[i] + from[i - 1] + from[i + 1] + from[i - side] + from[i + side]);
            to[first] = from[first];
            to[past - 1] = from[past - 1];
        } else {
            foreach (i = first ... past) to[i] = from[i];
        }
    }
}

TWIN(stencil_3d) {
    INT(side, 0); INPUT(float, from, 0); OUTPUT(float, to);
    uniform int plane = side * side;
    for (uniform int row = begin; row < end; row++) {
        uniform int y = row % side, z = row / side;
        uniform int first = row * side, past = (row + 1) * side;
        if (y > 0 && y < side - 1 && z > 0 && z < side - 1) {
            foreach (i = first ... past) {
                float in_plane = from[i - 1] + from[i + 1] + from[i - side] + from[i + side];
                to[i] = 0.4f * from[i] + 0.1f * (in_plane + from[i - plane] + from[i + plane]);
            }
            to[first] = from[first];
            to[past - 1] = from[past - 1];
        } else {
            foreach (i = first ... past) to[i] = from[i];
        }
    }
}

TWIN(mandelbrot) {
    INT(side, 0); INT(limit, 1); OUTPUT(int, out);
    uniform float step = 3.0f / side;
    for (uniform int row = begin; row < end; row++) {
        foreach (column = 0 ... side) {
            float re = column * step - 2.0f, im = row * step - 1.5f, x = 0, y = 0;
            int rounds = 0;
            for (; rounds < limit; rounds++) {
                if (x * x + y * y > 4.0f) break;
                float next_x = x * x - y * y + re, next_y = 2.0f * x * y + im;
                // A lane that has escaped never looks at these again.
                unmasked {
                    x = next_x;
                    y = next_y;
                }
            }
            out[row * side + column] = rounds;
        }
    }
}

#define RINGS 10
static const uniform uint64 MULTIPLIER = 1220703125, SEED = 271828183, MODULUS = 1ull << 46;

static inline double next(uint64& state) {
    state = (state * MULTIPLIER) & (MODULUS - 1);
    return (double)(int64)state * (2.0d / MODULUS) - 1.0d;
}

static inline void add(uniform double* uniform total, uniform double own) {
    uniform uint64* uniform bits = (uniform uint64* uniform)total;
    for (uniform uint64 expected = 0;;) {
        uniform uint64 sum = intbits(doublebits(expected) + own);
        uniform uint64 seen = atomic_compare_exchange_global(bits, expected, sum);
        if (seen == expected) return;
        expected = seen;
    }
}

TWIN(nas_ep) {
    INT(pairs, 0); OUTPUT(double, totals);
    int counts[RINGS];
    for (uniform int ring = 0; ring < RINGS; ring++) counts[ring] = 0;
    double sum_x = 0, sum_y = 0;
    foreach (item = begin ... end) {
        uint64 state = SEED, factor = MULTIPLIER;
        for (int skip = 2 * pairs * item; skip > 0; skip >>= 1) {
            if (skip & 1) state *= factor;
            factor *= factor;
        }
        for (uniform int pair = 0; pair < pairs; pair++) {
            double x = next(state);
            double y = next(state);
            double square = x * x + y * y;
            if (square <= 1.0d) {
                double scale = sqrt(-2.0d * log(square) / square);
                x *= scale;
                y *= scale;
                // Comparing is quicker than a gather and a scatter.
                int own = (int)max(abs(x), abs(y));
                for (uniform int ring = 0; ring < RINGS; ring++) counts[ring] += own == ring ? 1 : 0;
                sum_x += x;
                sum_y += y;
            }
        }
    }
    for (uniform int ring = 0; ring < RINGS; ring++) add(&totals[ring], reduce_add(counts[ring]));
    add(&totals[RINGS], reduce_add(sum_x));
    add(&totals[RINGS + 1], reduce_add(sum_y));
}
