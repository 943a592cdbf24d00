// The twins of kernels/matmul.rs. If RAGGED, the blocks of `naive` may reach past the edges of a square.

#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)

constexpr int TILE = 32, BLOCK = 128, STEP = 8;

KERNEL(256) naive(int n, int depth, const float* __restrict__ a, const float* __restrict__ b,
                  float* __restrict__ c) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (RAGGED && (column >= n || row >= n)) return;
    float sum = 0;
#pragma unroll 8
    for (int k = 0; k < depth; k++) sum = fmaf(a[row * depth + k], b[k * n + column], sum);
    c[row * n + column] = sum;
}

KERNEL(TILE * TILE) tiled(int n, int depth, const float* __restrict__ a,
                          const float* __restrict__ b, float* __restrict__ c) {
    __shared__ float tile_a[TILE][TILE], tile_b[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
    float sum = 0;
    for (int start = 0; start < depth; start += TILE) {
        tile_a[y][x] = a[row * depth + start + x];
        tile_b[y][x] = b[(start + y) * n + column];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < TILE; k++) sum = fmaf(tile_a[y][k], tile_b[k][x], sum);
        __syncthreads();
    }
    c[row * n + column] = sum;
}

struct alignas(16) Quad {
    float value[4];
};

KERNEL(256, 2) in_registers(unsigned n, unsigned depth, const Quad* __restrict__ a,
                            const Quad* __restrict__ b, Quad* __restrict__ c) {
    __shared__ Quad tile_a[STEP][BLOCK / 4 + 1], tile_b[STEP][BLOCK / 4];
    unsigned x = threadIdx.x, y = threadIdx.y, item = y * 16 + x;
    unsigned left = blockIdx.x * (BLOCK / 4), top = blockIdx.y * BLOCK;
    unsigned a_row = item / 2, a_quad = item % 2, b_row = item / 32, b_quad = item % 32;
    float sums[8][8] = {};
    for (unsigned step = 0; step < depth / STEP; step++) {
        Quad from_a = a[(top + a_row) * (depth / 4) + step * 2 + a_quad];
#pragma unroll
        for (int k = 0; k < 4; k++) tile_a[a_quad * 4 + k][a_row / 4].value[a_row % 4] = from_a.value[k];
        tile_b[b_row][b_quad] = b[(step * STEP + b_row) * (n / 4) + left + b_quad];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < STEP; k++) {
            Quad down[] = {tile_a[k][y], tile_a[k][y + 16]}, across[] = {tile_b[k][x], tile_b[k][x + 16]};
#pragma unroll
            for (int i = 0; i < 8; i++)
#pragma unroll
                for (int j = 0; j < 8; j++)
                    sums[i][j] = fmaf(down[i / 4].value[i % 4], across[j / 4].value[j % 4], sums[i][j]);
        }
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < 8; i++) {
        unsigned start = (top + i / 4 * 64 + y * 4 + i % 4) * (n / 4) + left + x;
        c[start] = {sums[i][0], sums[i][1], sums[i][2], sums[i][3]};
        c[start + 16] = {sums[i][4], sums[i][5], sums[i][6], sums[i][7]};
    }
}
