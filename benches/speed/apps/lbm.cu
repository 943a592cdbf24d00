// The twin of lbm.rs.

struct Lattice { int nx, ny, nz; float omega; };

__host__ __device__ constexpr float weight(int q) { return q == 0 ? 1.0f / 3.0f : q < 7 ? 1.0f / 18.0f : 1.0f / 36.0f; }

__global__ void lbm_step(Lattice l, const uint8_t* __restrict__ solid, const float* __restrict__ src, float* __restrict__ dst) {
    constexpr int C[19][3] = {{0,0,0},{1,0,0},{-1,0,0},{0,1,0},{0,-1,0},{0,0,1},{0,0,-1},{1,1,0},{-1,-1,0},{1,-1,0},
                              {-1,1,0},{1,0,1},{-1,0,-1},{1,0,-1},{-1,0,1},{0,1,1},{0,-1,-1},{0,1,-1},{0,-1,1}};
    constexpr int OPPOSITE[19] = {0,2,1,4,3,6,5,8,7,10,9,12,11,14,13,16,15,18,17};
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, z = blockIdx.z;
    if (x >= l.nx) return;
    int n = l.nx * l.ny * l.nz, cell = (z * l.ny + y) * l.nx + x;
    float f[19];
#pragma unroll
    for (int q = 0; q < 19; q++) {
        int sx = (x - C[q][0] + l.nx) % l.nx, sy = (y - C[q][1] + l.ny) % l.ny, sz = (z - C[q][2] + l.nz) % l.nz;
        f[q] = src[q * n + (sz * l.ny + sy) * l.nx + sx];
    }
    float out[19];
    if (solid[cell]) {
#pragma unroll
        for (int q = 0; q < 19; q++) out[q] = f[OPPOSITE[q]];
    } else {
        float rho = 0, ux = 0, uy = 0, uz = 0;
#pragma unroll
        for (int q = 0; q < 19; q++) { rho += f[q]; ux += f[q] * C[q][0]; uy += f[q] * C[q][1]; uz += f[q] * C[q][2]; }
        ux /= rho; uy /= rho; uz /= rho;
        float uu = ux * ux + uy * uy + uz * uz;
#pragma unroll
        for (int q = 0; q < 19; q++) {
            float cu = C[q][0] * ux + C[q][1] * uy + C[q][2] * uz;
            out[q] = f[q] + l.omega * (weight(q) * rho * (1.0f + 3.0f * cu + 4.5f * cu * cu - 1.5f * uu) - f[q]);
        }
    }
#pragma unroll
    for (int q = 0; q < 19; q++) dst[q * n + cell] = out[q];
}

static void four_steps(cudaStream_t stream, int nx, int ny, int nz, float omega, const uint8_t* solid,
                       const float* start, float* odd, float* even) {
    Lattice l{nx, ny, nz, omega};
    dim3 grid(blocks(nx, 128), ny, nz);
    lbm_step<<<grid, 128, 0, stream>>>(l, solid, start, odd);
    lbm_step<<<grid, 128, 0, stream>>>(l, solid, odd, even);
    lbm_step<<<grid, 128, 0, stream>>>(l, solid, even, odd);
    lbm_step<<<grid, 128, 0, stream>>>(l, solid, odd, even);
}
EXPORT(run, four_steps)
