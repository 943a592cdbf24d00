// The twins of kernels/elementwise.rs, with four elements for each thread. `n` counts the fours.

#define KERNEL extern "C" __global__ void __launch_bounds__(512)

KERNEL copy(unsigned n, const float4* __restrict__ from, float4* __restrict__ to) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) to[i] = from[i];
}

__device__ float4 scaled_sum(float4 b, float scale, float4 c) {
    return {b.x + scale * c.x, b.y + scale * c.y, b.z + scale * c.z, b.w + scale * c.w};
}

KERNEL saxpy(unsigned n, float a, const float4* __restrict__ x, float4* __restrict__ y) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = scaled_sum(y[i], a, x[i]);
}

KERNEL triad(unsigned n, float scale, const float4* __restrict__ b, const float4* __restrict__ c,
             float4* __restrict__ a) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) a[i] = scaled_sum(b[i], scale, c[i]);
}

__device__ float normal(float x) { return 0.5f + 0.5f * erff(x * 0.70710678f); }

__device__ float2 prices(float rate, float volatility, float spot, float strike, float years) {
    float spread = volatility * sqrtf(years), drift = rate + 0.5f * volatility * volatility;
    float d = (logf(spot / strike) + drift * years) / spread;
    float discounted = strike * expf(-rate * years);
    float call = spot * normal(d) - discounted * normal(d - spread);
    return {call, call + discounted - spot};
}

// The puts follow the calls.
KERNEL black_scholes(unsigned n, float rate, float volatility, const float4* __restrict__ spot,
                     const float4* __restrict__ strike, const float4* __restrict__ years,
                     float4* __restrict__ out) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float4 s = spot[i], k = strike[i], t = years[i];
    float2 x = prices(rate, volatility, s.x, k.x, t.x), y = prices(rate, volatility, s.y, k.y, t.y);
    float2 z = prices(rate, volatility, s.z, k.z, t.z), w = prices(rate, volatility, s.w, k.w, t.w);
    out[i] = {x.x, y.x, z.x, w.x};
    out[n + i] = {x.y, y.y, z.y, w.y};
}
