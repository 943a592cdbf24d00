// The twins of kernels/simulations.rs.

constexpr int GROUP = 256, RINGS = 10;
constexpr float SOFTENING = 0.01f;
constexpr unsigned long long MULTIPLIER = 1220703125, SEED = 271828183, MODULUS = 1ull << 46;

#define KERNEL extern "C" __global__ void __launch_bounds__(GROUP)

KERNEL n_body(unsigned n, const float4* __restrict__ bodies, float4* __restrict__ accelerations) {
    __shared__ float4 tile[GROUP];
    unsigned i = blockIdx.x * GROUP + threadIdx.x;
    float4 own = bodies[i], a = {};
    for (unsigned start = 0; start < n; start += GROUP) {
        tile[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
#pragma unroll 16
        for (int j = 0; j < GROUP; j++) {
            float4 other = tile[j];
            float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
            float inverse = 1.0f / sqrtf(fmaf(dz, dz, fmaf(dy, dy, fmaf(dx, dx, SOFTENING))));
            float pull = other.w * inverse * inverse * inverse;
            a = {fmaf(dx, pull, a.x), fmaf(dy, pull, a.y), fmaf(dz, pull, a.z), 0};
        }
        __syncthreads();
    }
    accelerations[i] = a;
}

__device__ void add(double* total, double own) {
#pragma unroll
    for (int mask = 1; mask < 32; mask *= 2) own += __shfl_xor_sync(~0u, own, mask);
    if (threadIdx.x % 32 == 0) atomicAdd(total, own);
}

KERNEL nas_ep(unsigned pairs, double* totals) {
    unsigned long long state = SEED, factor = MULTIPLIER;
    for (unsigned skip = 2 * pairs * (blockIdx.x * GROUP + threadIdx.x); skip > 0; skip /= 2) {
        if (skip % 2) state *= factor;
        factor *= factor;
    }
    auto next = [&] {
        state = state * MULTIPLIER % MODULUS;
        return state * (2.0 / MODULUS) - 1.0;
    };
    unsigned counts[RINGS] = {};
    double sum_x = 0, sum_y = 0;
    for (unsigned pair = 0; pair < pairs; pair++) {
        double x = next(), y = next(), square = x * x + y * y;
        if (square <= 1.0) {
            double scale = sqrt(-2.0 * log(square) / square);
            x *= scale, y *= scale;
            counts[(int)fmax(fabs(x), fabs(y))]++;
            sum_x += x, sum_y += y;
        }
    }
#pragma unroll
    for (int ring = 0; ring < RINGS; ring++) add(&totals[ring], counts[ring]);
    add(&totals[RINGS], sum_x);
    add(&totals[RINGS + 1], sum_y);
}
