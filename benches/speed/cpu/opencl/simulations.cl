// The twins of kernels/simulations.rs.

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

#define SOFTENING 0.01f
#define RINGS 10
#define MULTIPLIER 1220703125ul
#define SEED 271828183ul
#define MODULUS (1ul << 46)

SIZED(GROUP, 1) void n_body(uint n, IN(float4) bodies, OUT(float4) accelerations) {
    local float4 tile[GROUP];
    size_t i = get_global_id(0), item = get_local_id(0);
    float x = bodies[i].x, y = bodies[i].y, z = bodies[i].z, ax = 0, ay = 0, az = 0;
    for (size_t start = 0; start < n; start += GROUP) {
        tile[item] = bodies[start + item];
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 16
        for (size_t j = 0; j < GROUP; j++) {
            float4 other = tile[j];
            float dx = other.x - x, dy = other.y - y, dz = other.z - z;
            float inverse = 1.0f / sqrt(fma(dz, dz, fma(dy, dy, fma(dx, dx, SOFTENING))));
            float pull = other.w * inverse * inverse * inverse;
            ax = fma(dx, pull, ax), ay = fma(dy, pull, ay), az = fma(dz, pull, az);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    accelerations[i] = (float4)(ax, ay, az, 0);
}

WARP_REDUCE(warp_sum, double, add)
ATOMIC_ADD(add_to, double, ulong, atom_cmpxchg)

INLINE double next(ulong* state) {
    *state = *state * MULTIPLIER % MODULUS;
    return *state * (2.0 / MODULUS) - 1.0;
}

INLINE void gather(local double* scratch, global double* total, double own) {
    double sum = warp_sum(scratch, own);
    if (get_local_id(0) % 32 == 0) add_to(total, sum);
}

WITH_WARPS void nas_ep(uint pairs, global double* totals) {
    local double scratch[GROUP];
    ulong state = SEED, factor = MULTIPLIER;
    for (size_t skip = 2 * pairs * get_global_id(0); skip > 0; skip /= 2) {
        if (skip % 2) state *= factor;
        factor *= factor;
    }
    uint counts[RINGS] = {0};
    double sum_x = 0, sum_y = 0;
    for (uint pair = 0; pair < pairs; pair++) {
        double x = next(&state), y = next(&state), square = x * x + y * y;
        if (square <= 1.0) {
            double scale = sqrt(-2.0 * log(square) / square);
            x *= scale, y *= scale;
            counts[(int)max(fabs(x), fabs(y))]++;
            sum_x += x, sum_y += y;
        }
    }
    for (int ring = 0; ring < RINGS; ring++) gather(scratch, &totals[ring], counts[ring]);
    gather(scratch, &totals[RINGS], sum_x);
    gather(scratch, &totals[RINGS + 1], sum_y);
}
