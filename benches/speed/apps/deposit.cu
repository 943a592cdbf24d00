// The twin of deposit.rs.

struct Particle { float position[3], mass; };
struct Grid { int side; float spacing; };

__global__ void scatter(int n, Grid grid, const Particle* __restrict__ particles, float* __restrict__ density) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    Particle particle = particles[i];
    int points[3][2];
    float weights[3][2];
    for (int axis = 0; axis < 3; axis++) {
        float at = particle.position[axis] / grid.spacing, part = at - floorf(at);
        int cell = (int)at;
        points[axis][0] = cell % grid.side, weights[axis][0] = 1.0f - part;
        points[axis][1] = (cell + 1) % grid.side, weights[axis][1] = part;
    }
    for (int z = 0; z < 2; z++)
        for (int y = 0; y < 2; y++)
            for (int x = 0; x < 2; x++)
                atomicAdd(&density[(points[2][z] * grid.side + points[1][y]) * grid.side + points[0][x]],
                          particle.mass * weights[2][z] * weights[1][y] * weights[0][x]);
}

static void deposit(cudaStream_t stream, int n, int side, float spacing, const Particle* particles,
                    float* density) {
    Grid grid{side, spacing};
    cudaMemsetAsync(density, 0, sizeof(float) * side * side * side, stream);
    scatter<<<blocks(n, 256), 256, 0, stream>>>(n, grid, particles, density);
}
EXPORT(run, deposit)
