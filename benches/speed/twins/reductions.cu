// The twins of kernels/reductions.rs. `n` counts fours.

#include <cfloat>

constexpr int GROUP = 256, WARPS = GROUP / 32, QUADS = RAGGED ? 3 : 4;
constexpr unsigned ALL = ~0u;

#define KERNEL extern "C" __global__ void __launch_bounds__(GROUP)

struct Add {
    template <class T> __device__ T operator()(T a, T b) { return a + b; }
};
struct Max {
    __device__ float operator()(float a, float b) { return fmaxf(a, b); }
};

template <int LANES = 32, class T, class Op> __device__ T warp_reduce(T value, Op op) {
#pragma unroll
    for (int mask = 1; mask < LANES; mask *= 2) value = op(value, __shfl_xor_sync(ALL, value, mask));
    return value;
}

// Each operation has its own memory, so one barrier is enough for a kernel that uses it once.
template <class T, class Op> __device__ T group_reduce(T value, Op op) {
    __shared__ T of_warps[WARPS];
    value = warp_reduce(value, op);
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    return warp_reduce<WARPS>(of_warps[threadIdx.x % WARPS], op);
}

KERNEL dot(unsigned n, const float4* __restrict__ a, const float4* __restrict__ b, float* total) {
    float sum = 0;
#pragma unroll 4
    for (unsigned i = blockIdx.x * GROUP + threadIdx.x; i < n; i += gridDim.x * GROUP) {
        float4 p = a[i], q = b[i];
        sum = fmaf(p.w, q.w, fmaf(p.z, q.z, fmaf(p.y, q.y, fmaf(p.x, q.x, sum))));
    }
    sum = group_reduce(sum, Add());
    if (threadIdx.x == 0) atomicAdd(total, sum);
}

KERNEL histogram(unsigned n, const uint4* __restrict__ values, unsigned* bins) {
    __shared__ unsigned own[GROUP];
    own[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll 4
    for (unsigned i = blockIdx.x * GROUP + threadIdx.x; i < n; i += gridDim.x * GROUP) {
        uint4 quad = values[i];
        atomicAdd(&own[quad.x], 1);
        atomicAdd(&own[quad.y], 1);
        atomicAdd(&own[quad.z], 1);
        atomicAdd(&own[quad.w], 1);
    }
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

KERNEL sparse(const unsigned* __restrict__ starts, const unsigned* __restrict__ columns,
              const float* __restrict__ values, const float* __restrict__ x, float* __restrict__ y) {
    unsigned row = (blockIdx.x * GROUP + threadIdx.x) / 32, lane = threadIdx.x % 32;
    float sum = 0;
    for (unsigned i = starts[row] + lane, end = starts[row + 1]; i < end; i += 32)
        sum = fmaf(values[i], x[columns[i]], sum);
    sum = warp_reduce(sum, Add());
    if (lane == 0) y[row] = sum;
}

KERNEL softmax(const float4* __restrict__ from, float4* __restrict__ to) {
    unsigned first = blockIdx.x * GROUP * QUADS + threadIdx.x;
    float4 own[QUADS];
    float most = -FLT_MAX, sum = 0;
#pragma unroll
    for (int k = 0; k < QUADS; k++) {
        float4 q = own[k] = from[first + k * GROUP];
        most = fmaxf(most, fmaxf(fmaxf(q.x, q.y), fmaxf(q.z, q.w)));
    }
    most = group_reduce(most, Max());
#pragma unroll
    for (float4& q : own) {
        q = {expf(q.x - most), expf(q.y - most), expf(q.z - most), expf(q.w - most)};
        sum += (q.x + q.y) + (q.z + q.w);
    }
    float scale = 1.0f / group_reduce(sum, Add());
#pragma unroll
    for (int k = 0; k < QUADS; k++)
        to[first + k * GROUP] = {own[k].x * scale, own[k].y * scale, own[k].z * scale, own[k].w * scale};
}

KERNEL sum_segments(unsigned tiles, const uint4* __restrict__ from, unsigned* __restrict__ totals) {
    unsigned sum = 0;
#pragma unroll 4
    for (unsigned tile = 0; tile < tiles; tile++) {
        uint4 q = from[(blockIdx.x * tiles + tile) * GROUP + threadIdx.x];
        sum += q.x + q.y + q.z + q.w;
    }
    sum = group_reduce(sum, Add());
    if (threadIdx.x == 0) totals[blockIdx.x] = sum;
}

KERNEL scan_segments(unsigned tiles, const uint4* __restrict__ from,
                     const unsigned* __restrict__ totals, uint4* __restrict__ to) {
    __shared__ unsigned of_warps[WARPS];
    unsigned local = threadIdx.x, lane = local % 32, carry = 0;
    for (unsigned other = local; other < blockIdx.x; other += GROUP) carry += totals[other];
    carry = group_reduce(carry, Add());
    for (unsigned tile = 0; tile < tiles; tile++) {
        unsigned i = (blockIdx.x * tiles + tile) * GROUP + local;
        uint4 q = from[i];
        unsigned end = q.x + q.y + q.z + q.w;
#pragma unroll
        for (int distance = 1; distance < 32; distance *= 2) {
            unsigned below = __shfl_up_sync(ALL, end, distance);
            if (lane >= distance) end += below;
        }
        if (lane == 31) of_warps[local / 32] = end;
        __syncthreads();
        end += carry;
#pragma unroll
        for (int warp = 0; warp < WARPS; warp++) {
            end += warp < local / 32 ? of_warps[warp] : 0;
            carry += of_warps[warp];
        }
        __syncthreads();
        to[i] = {end - q.w - q.z - q.y, end - q.w - q.z, end - q.w, end};
    }
}
