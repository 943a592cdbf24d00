// The twin of lookups.rs.

constexpr int REACTIONS = 5;

struct Point { double energy, sections[REACTIONS]; };
struct Ingredient { int nuclide; float density; };
struct Neutron { double energy; int material, id; };

__global__ void look_up(int n, int length, const Point* __restrict__ points, const int* __restrict__ starts,
                        const Ingredient* __restrict__ ingredients, const Neutron* __restrict__ neutrons,
                        double* __restrict__ out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    Neutron neutron = neutrons[i];
    double totals[REACTIONS] = {};
    for (int j = starts[neutron.material], end = starts[neutron.material + 1]; j < end; j++) {
        Ingredient ingredient = ingredients[j];
        const Point* table = points + ingredient.nuclide * length;
        int below = 0, above = length - 1;
        while (above - below > 1) {
            int middle = (below + above) >> 1;
            if (table[middle].energy <= neutron.energy) below = middle;
            else above = middle;
        }
        const Point &low = table[below], &high = table[above];
        double part = (neutron.energy - low.energy) / (high.energy - low.energy);
        for (int k = 0; k < REACTIONS; k++)
            totals[k] += ingredient.density * (low.sections[k] + part * (high.sections[k] - low.sections[k]));
    }
    for (int k = 0; k < REACTIONS; k++) out[i * REACTIONS + k] = totals[k];
}

static void look_up_all(cudaStream_t stream, int n, int length, const Point* points, const int* starts,
                        const Ingredient* ingredients, const Neutron* neutrons, double* out) {
    look_up<<<blocks(n, 256), 256, 0, stream>>>(n, length, points, starts, ingredients, neutrons, out);
}
EXPORT(run, look_up_all)
