// The twins of kernels/grids.rs. If RAGGED, blocks may reach past the edges.

#define KERNEL extern "C" __global__ void __launch_bounds__(256)

constexpr int TILE = 32, ROWS = 8;

KERNEL transpose(int width, int height, const float* __restrict__ from, float* __restrict__ to) {
    __shared__ float tile[TILE][TILE + 1];
    int left = blockIdx.x * TILE, top = blockIdx.y * TILE, x = threadIdx.x, y = threadIdx.y;
#pragma unroll
    for (int j = 0; j < TILE; j += ROWS) tile[y + j][x] = from[(top + y + j) * width + left + x];
    __syncthreads();
#pragma unroll
    for (int j = 0; j < TILE; j += ROWS) to[(left + y + j) * height + top + x] = tile[x][y + j];
}

KERNEL stencil_2d(int side, const float* __restrict__ from, float* __restrict__ to) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (RAGGED && (x >= side || y >= side)) return;
    int i = y * side + x;
    if (x > 0 && x < side - 1 && y > 0 && y < side - 1)
        to[i] = 0.2f * (from[i] + from[i - 1] + from[i + 1] + from[i - side] + from[i + side]);
    else
        to[i] = from[i];
}

KERNEL stencil_3d(int side, const float* __restrict__ from, float* __restrict__ to) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z, plane = side * side, i = z * plane + y * side + x;
    if (RAGGED && (x >= side || y >= side || z >= side)) return;
    if (x > 0 && x < side - 1 && y > 0 && y < side - 1 && z > 0 && z < side - 1) {
        float in_plane = from[i - 1] + from[i + 1] + from[i - side] + from[i + side];
        to[i] = 0.4f * from[i] + 0.1f * (in_plane + from[i - plane] + from[i + plane]);
    } else {
        to[i] = from[i];
    }
}

KERNEL mandelbrot(int side, unsigned limit, unsigned* __restrict__ out) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (RAGGED && (column >= side || row >= side)) return;
    float step = 3.0f / side, re = column * step - 2.0f, im = row * step - 1.5f, x = 0, y = 0;
    unsigned rounds = 0;
    for (; rounds < limit && x * x + y * y <= 4.0f; rounds++) {
        float next = x * x - y * y + re;
        y = 2.0f * x * y + im;
        x = next;
    }
    out[row * side + column] = rounds;
}
