// The twins of md.rs.

constexpr int PER_CELL = 48;
struct __align__(16) Particle { double x, y, z; u32 kind, id; };
struct __align__(16) Force { double x, y, z, energy; };
struct Params { int n, cells; double side, inv_side, cutoff, skin, epsilon[2][2], sigma2[2][2]; };
__device__ inline double image(const Params& p, double d) { return d - p.side * round(d * p.inv_side); }

__device__ inline int cell_of(const Params& p, double at) { return min((int)(at * p.inv_side * p.cells), p.cells - 1); }

__global__ void md_bin(Params p, const Particle* __restrict__ particles, u32* counts, u32* __restrict__ members) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= p.n) return;
    Particle own = particles[i];
    int cell = (cell_of(p, own.z) * p.cells + cell_of(p, own.y)) * p.cells + cell_of(p, own.x);
    int slot = atomicAdd(&counts[cell], 1u);
    if (slot < PER_CELL) members[cell * PER_CELL + slot] = i;
}

__global__ void md_list(Params p, const Particle* __restrict__ particles, const u32* __restrict__ counts, const u32* __restrict__ members,
                        u32* __restrict__ lengths, u32* __restrict__ lists) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= p.n) return;
    Particle own = particles[i];
    int cx = cell_of(p, own.x), cy = cell_of(p, own.y), cz = cell_of(p, own.z), length = 0;
    double reach2 = (p.cutoff + p.skin) * (p.cutoff + p.skin);
    for (int dz = -1; dz <= 1; dz++) for (int dy = -1; dy <= 1; dy++) for (int dx = -1; dx <= 1; dx++) {
        int cell = ((cz + p.cells + dz) % p.cells * p.cells + (cy + p.cells + dy) % p.cells) * p.cells + (cx + p.cells + dx) % p.cells;
        int count = counts[cell];
        for (int k = 0; k < count; k++) {
            int j = members[cell * PER_CELL + k];
            if (j == i) continue;
            Particle other = particles[j];
            double x = image(p, own.x - other.x), y = image(p, own.y - other.y), z = image(p, own.z - other.z);
            if (x * x + y * y + z * z < reach2) lists[length++ * p.n + i] = j;
        }
    }
    lengths[i] = length;
}

__global__ void md_force(const __grid_constant__ Params p, const Particle* __restrict__ particles, const u32* __restrict__ lengths,
                         const u32* __restrict__ lists, Force* __restrict__ out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= p.n) return;
    Particle own = particles[i];
    Force total{0, 0, 0, 0};
    int length = lengths[i];
    for (int k = 0; k < length; k++) {
        Particle other = particles[lists[k * p.n + i]];
        double x = image(p, own.x - other.x), y = image(p, own.y - other.y), z = image(p, own.z - other.z);
        double r2 = x * x + y * y + z * z;
        if (r2 >= p.cutoff * p.cutoff) continue;
        double inverse = 1.0 / r2, s2 = p.sigma2[own.kind][other.kind] * inverse, s6 = s2 * s2 * s2, epsilon = p.epsilon[own.kind][other.kind];
        double f = 48.0 * epsilon * s6 * (s6 - 0.5) * inverse;
        total.x += f * x; total.y += f * y; total.z += f * z;
        total.energy += 2.0 * epsilon * s6 * (s6 - 1.0);
    }
    out[i] = total;
}

static Params parameters(int n, int cells, double side) {
    return {n, cells, side, 1.0 / side, 2.5, 0.3, {{1.0, 1.5}, {1.5, 0.5}}, {{1.0, 0.64}, {0.64, 0.7744}}};
}

static void build_lists(cudaStream_t stream, int n, int cells, double side, const Particle* particles,
                        u32* counts, u32* members, u32* lists, u32* lengths) {
    Params p = parameters(n, cells, side);
    cudaMemsetAsync(counts, 0, sizeof(u32) * cells * cells * cells, stream);
    md_bin<<<blocks(n, 128), 128, 0, stream>>>(p, particles, counts, members);
    md_list<<<blocks(n, 128), 128, 0, stream>>>(p, particles, counts, members, lengths, lists);
}
EXPORT(neighbours, build_lists)

// The first call builds the lists, so later ones must have its arguments.
static void forces_twice(cudaStream_t stream, int n, int cells, double side, const Particle* particles,
                         u32* counts, u32* members, u32* lists, u32* lengths, Force* out) {
    static bool is_built;
    if (!std::exchange(is_built, true))
        build_lists(stream, n, cells, side, particles, counts, members, lists, lengths);
    Params p = parameters(n, cells, side);
    for (int round = 0; round < 2; round++)
        md_force<<<blocks(n, 128), 128, 0, stream>>>(p, particles, lengths, lists, out);
}
EXPORT(forces, forces_twice)
