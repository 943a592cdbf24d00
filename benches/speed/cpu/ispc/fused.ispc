// The twins of the kernels that have `mul_add`, be it only in their maths functions. ISPC has no way
// to ask for one, so it may fuse wherever it likes here.

#include "prelude.isph"

// ISPC's library has no `erf`. This is Abramowitz and Stegun's 7.1.26, with an absolute error of
// 1.5e-7: less accurate than Trilby's, and cheaper.
static inline float error_function(float x) {
    float a = abs(x);
    float t = 1.0f / (1.0f + 0.3275911f * a);
    float series = (1.061405429f * t - 1.453152027f) * t + 1.421413741f;
    series = ((series * t - 0.284496736f) * t + 0.254829592f) * t;
    float size = 1.0f - series * exp(-min(a * a, 20.0f));
    return x < 0 ? -size : size;
}

static inline float normal(float x) { return 0.5f + 0.5f * error_function(x * 0.70710678f); }

// The puts follow the calls.
TWIN(black_scholes) {
    INT(n, 0); FLOAT(rate, 1); FLOAT(volatility, 2);
    INPUT(float, spots, 0); INPUT(float, strikes, 1); INPUT(float, terms, 2); OUTPUT(float, out);
    uniform float drift = rate + 0.5f * volatility * volatility;
    foreach (i = begin ... end) {
        float spot = spots[i], strike = strikes[i], years = terms[i];
        float spread = volatility * sqrt(years);
        float d = (log(spot / strike) + drift * years) / spread;
        float discounted = strike * exp(-rate * years);
        float price = spot * normal(d) - discounted * normal(d - spread);
        out[i] = price;
        out[n + i] = price + discounted - spot;
    }
}

TWIN(n_body) {
    INT(n, 0); INPUT(float, bodies, 0); OUTPUT(float, accelerations);
    foreach (i = begin ... end) {
        float x = bodies[4 * i], y = bodies[4 * i + 1], z = bodies[4 * i + 2];
        float ax = 0, ay = 0, az = 0;
        for (const uniform float* uniform other = bodies; other < bodies + 4 * n; other += 4) {
            float dx = other[0] - x, dy = other[1] - y, dz = other[2] - z;
            float inverse = 1.0f / sqrt(dz * dz + (dy * dy + (dx * dx + 0.01f)));
            float pull = other[3] * inverse * inverse * inverse;
            ax += dx * pull;
            ay += dy * pull;
            az += dz * pull;
        }
        accelerations[4 * i] = ax;
        accelerations[4 * i + 1] = ay;
        accelerations[4 * i + 2] = az;
        accelerations[4 * i + 3] = 0;
    }
}

TWIN(naive) {
    INT(n, 0); INT(depth, 1); INPUT(float, a, 0); INPUT(float, b, 1); OUTPUT(float, c);
    for (uniform int row = begin; row < end; row++) {
        foreach (column = 0 ... n) {
            float sum = 0;
            for (uniform int k = 0; k < depth; k++) sum += a[row * depth + k] * b[k * n + column];
            c[row * n + column] = sum;
        }
    }
}

// The gang stands for the warp.
TWIN(sparse) {
    INPUT(int, starts, 0); INPUT(int, columns, 1); INPUT(float, values, 2); INPUT(float, x, 3);
    OUTPUT(float, y);
    for (uniform int row = begin; row < end; row++) {
        float sum = 0;
        foreach (i = starts[row] ... starts[row + 1]) sum += values[i] * x[columns[i]];
        y[row] = reduce_add(sum);
    }
}
