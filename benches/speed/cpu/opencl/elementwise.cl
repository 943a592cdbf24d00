// The twins of kernels/elementwise.rs.

kernel void copy(IN(float) from, OUT(float) to) {
    size_t i = get_global_id(0);
    to[i] = from[i];
}

kernel void saxpy(float a, IN(float) x, OUT(float) y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}

kernel void triad(float scale, IN(float) b, IN(float) c, OUT(float) a) {
    size_t i = get_global_id(0);
    a[i] = b[i] + scale * c[i];
}

INLINE float normal(float x) { return 0.5f + 0.5f * erf(x * M_SQRT1_2_F); }

// The puts follow the calls.
kernel void black_scholes(uint n, float rate, float volatility, IN(float) spot, IN(float) strike,
                          IN(float) years, OUT(float) out) {
    size_t i = get_global_id(0);
    float spread = volatility * sqrt(years[i]), drift = rate + 0.5f * volatility * volatility;
    float d = (log(spot[i] / strike[i]) + drift * years[i]) / spread;
    float discounted = strike[i] * exp(-rate * years[i]);
    float price = spot[i] * normal(d) - discounted * normal(d - spread);
    out[i] = price;
    out[n + i] = price + discounted - spot[i];
}
