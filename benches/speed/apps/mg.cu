// The twin of mg.rs.

__device__ __forceinline__ double stencil(double w0, double w1, double w2, double w3, const double* __restrict__ u, int n, int z, int y, int x) {
    int zs[3] = {z == 0 ? n - 1 : z - 1, z, z == n - 1 ? 0 : z + 1}, ys[3] = {y == 0 ? n - 1 : y - 1, y, y == n - 1 ? 0 : y + 1},
        xs[3] = {x == 0 ? n - 1 : x - 1, x, x == n - 1 ? 0 : x + 1};
    double sums[4] = {0, 0, 0, 0};
#pragma unroll
    for (int t = 0; t < 27; t++) {
        int k = t / 9, j = t / 3 % 3, i = t % 3;
        sums[(k != 1) + (j != 1) + (i != 1)] += u[(zs[k] * n + ys[j]) * n + xs[i]];
    }
    double sum = w0 * sums[0];
    if (w1 != 0) sum += w1 * sums[1];
    if (w2 != 0) sum += w2 * sums[2];
    if (w3 != 0) sum += w3 * sums[3];
    return sum;
}

#define HERE int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z, at = (z * n + y) * n + x

__global__ void mg_residual(int n, const double* __restrict__ u, const double* v, double* r) {
    HERE; r[at] = v[at] - stencil(-8.0 / 3.0, 0.0, 1.0 / 6.0, 1.0 / 12.0, u, n, z, y, x);
}

__global__ void mg_smooth(int n, const double* __restrict__ r, double* __restrict__ u) {
    HERE; u[at] += stencil(-3.0 / 8.0, 1.0 / 32.0, -1.0 / 64.0, 0.0, r, n, z, y, x);
}

__global__ void mg_restrict(int n, const double* __restrict__ fine, double* __restrict__ coarse) {
    HERE; coarse[at] = stencil(0.5, 0.25, 0.125, 0.0625, fine, 2 * n, 2 * z + 1, 2 * y + 1, 2 * x + 1);
}

__global__ void mg_prolong(int n, const double* __restrict__ coarse, double* __restrict__ fine) {
    HERE;
    int m = n / 2;
    int zs[2] = {z == 0 ? m - 1 : (z - 1) >> 1, z >> 1}, ys[2] = {y == 0 ? m - 1 : (y - 1) >> 1, y >> 1}, xs[2] = {x == 0 ? m - 1 : (x - 1) >> 1, x >> 1};
    double sum = 0;
#pragma unroll
    for (int t = 0; t < 8; t++) sum += coarse[(zs[t >> 2] * m + ys[t >> 1 & 1]) * m + xs[t & 1]];
    fine[at] += 0.125 * sum;
}

static dim3 mg_block(int k) { int n = 2 << k, x = std::min(n, 64); return dim3(x, std::min(n, 256 / x), 1); }
static dim3 mg_grid(int k) { int n = 2 << k; dim3 b = mg_block(k); return dim3(n / b.x, n / b.y, n); }
static size_t points(int k) { return (size_t)8 << (3 * k); }

// The coarse levels share two arrays, with the largest first, which keeps each one aligned.
static void solve(cudaStream_t stream, int top, const double* v, double* coarse_u, double* coarse_r,
                  double* fine_u, double* fine_r) {
    double *u[16], *r[16];
    u[top] = fine_u, r[top] = fine_r;
    for (int k = top - 1; k >= 0; k--) {
        u[k] = coarse_u, r[k] = coarse_r;
        coarse_u += points(k), coarse_r += points(k);
    }
    auto residual = [&](int k) {
        mg_residual<<<mg_grid(k), mg_block(k), 0, stream>>>(2 << k, u[k], k == top ? v : r[k], r[k]);
    };
    cudaMemsetAsync(u[top], 0, sizeof(double) * points(top), stream);
    residual(top);
    for (int round = 0; round < 4; round++) {
        for (int k = top - 1; k >= 0; k--)
            mg_restrict<<<mg_grid(k), mg_block(k), 0, stream>>>(2 << k, r[k + 1], r[k]);
        for (int k = 0; k <= top; k++) {
            if (k < top) cudaMemsetAsync(u[k], 0, sizeof(double) * points(k), stream);
            if (k > 0) {
                mg_prolong<<<mg_grid(k), mg_block(k), 0, stream>>>(2 << k, u[k - 1], u[k]);
                residual(k);
            }
            mg_smooth<<<mg_grid(k), mg_block(k), 0, stream>>>(2 << k, r[k], u[k]);
        }
        residual(top);
    }
}
EXPORT(run, solve)
