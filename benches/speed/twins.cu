// The kernels of kernels.rs in CUDA C++, with no bounds checks. The intrinsics keep nvcc from fusing
// where the Rust does not, so that the results are equal.

constexpr int TILE = 32;

__device__ float scaled_sum(float b, float scale, float c) { return __fadd_rn(b, __fmul_rn(scale, c)); }

extern "C" __global__ void triad(int n, float scale, const float* __restrict__ b,
                                 const float* __restrict__ c, float* __restrict__ a) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) a[i] = scaled_sum(b[i], scale, c[i]);
}

// Four elements for each thread, moved by 128-bit accesses; n counts the fours.
extern "C" __global__ void triad_float4(int n, float scale, const float4* __restrict__ b,
                                        const float4* __restrict__ c, float4* __restrict__ a) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float4 p = b[i], q = c[i];
    a[i] = {scaled_sum(p.x, scale, q.x), scaled_sum(p.y, scale, q.y),
            scaled_sum(p.z, scale, q.z), scaled_sum(p.w, scale, q.w)};
}

extern "C" __global__ void __launch_bounds__(TILE * TILE)
matmul(int n, const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c) {
    __shared__ float tile_a[TILE][TILE], tile_b[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        tile_a[y][x] = a[row * n + start + x];
        tile_b[y][x] = b[(start + y) * n + column];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < TILE; k++) sum = fmaf(tile_a[y][k], tile_b[k][x], sum);
        __syncthreads();
    }
    c[row * n + column] = sum;
}
