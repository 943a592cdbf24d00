// The twin of convolution.rs.

__global__ void convolve(int width, int height, int radius, const float* __restrict__ weights, const float* __restrict__ pixels, float* __restrict__ out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    float sum = 0;
    for (int dy = -radius; dy <= radius; dy++) {
        int sy = min(max(y + dy, 0), height - 1);
        for (int dx = -radius; dx <= radius; dx++)
            sum += weights[(dy + radius) * (2 * radius + 1) + dx + radius] * pixels[sy * width + min(max(x + dx, 0), width - 1)];
    }
    out[y * width + x] = sum;
}

static void filter(cudaStream_t stream, int width, int height, int radius, const float* weights,
                   const float* pixels, float* out) {
    dim3 block(32, 8), grid(blocks(width, 32), blocks(height, 8));
    convolve<<<grid, block, 0, stream>>>(width, height, radius, weights, pixels, out);
}
EXPORT(run, filter)
