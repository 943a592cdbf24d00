// The twin of hash_table.rs.

constexpr u32 EMPTY = 0, MISSING = 0xffffffffu;

__device__ int home(u32 key, int capacity) {
    key = (key ^ (key >> 16)) * 0x85ebca6bu;
    key = (key ^ (key >> 13)) * 0xc2b2ae35u;
    return (key ^ (key >> 16)) & (capacity - 1);
}

__global__ void insert(int n, int capacity, const u32* __restrict__ keys, u32* slots, u32* __restrict__ values) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    u32 key = keys[i];
    int slot = home(key, capacity);
    while (true) {
        u32 other = atomicCAS(&slots[slot], EMPTY, key);
        if (other == EMPTY || other == key) break;
        slot = (slot + 1) & (capacity - 1);
    }
    values[slot] = i;
}

__global__ void look_up(int n, int capacity, const u32* __restrict__ queries, const u32* __restrict__ slots,
                        const u32* __restrict__ values, u32* __restrict__ out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    u32 key = queries[i], other;
    int slot = home(key, capacity);
    while ((other = slots[slot]) != EMPTY && other != key) slot = (slot + 1) & (capacity - 1);
    out[i] = other == EMPTY ? MISSING : values[slot];
}

static void join(cudaStream_t stream, int n, int asked, int capacity, const u32* keys, const u32* queries,
                 u32* slots, u32* values, u32* out) {
    cudaMemsetAsync(slots, 0, sizeof(u32) * capacity, stream);
    insert<<<blocks(n, 256), 256, 0, stream>>>(n, capacity, keys, slots, values);
    look_up<<<blocks(asked, 256), 256, 0, stream>>>(asked, capacity, queries, slots, values, out);
}
EXPORT(run, join)
