// The twins of graph.rs.

constexpr u32 UNSEEN = 0xffffffffu;

__global__ void bfs_expand(int size, const u32* __restrict__ offsets, const u32* __restrict__ edges, u32 depth, const u32* __restrict__ frontier,
                           u32* levels, u32* __restrict__ next, u32* count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= size) return;
    int v = frontier[i];
    for (int e = offsets[v], end = offsets[v + 1]; e < end; e++) {
        u32 to = edges[e];
        if (levels[to] == UNSEEN && atomicCAS(&levels[to], UNSEEN, depth) == UNSEEN) next[atomicAdd(count, 1u)] = to;
    }
}

__global__ void fill(int n, double value, double* __restrict__ out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = value;
}

__global__ void rank_push(int n, const u32* __restrict__ offsets, const u32* __restrict__ edges, const double* __restrict__ ranks, double* next) {
    int v = blockIdx.x * blockDim.x + threadIdx.x;
    if (v >= n) return;
    int begin = offsets[v], end = offsets[v + 1];
    double share = 0.85 * ranks[v] / (end - begin);
    for (int e = begin; e < end; e++) atomicAdd(&next[edges[e]], share);
}

static void search(cudaStream_t stream, int n, const u32* offsets, const u32* edges, u32* frontier,
                   u32* next, u32* count, u32* levels) {
    cudaMemsetAsync(levels, 0xff, sizeof(u32) * n, stream);
    cudaMemsetAsync(levels, 0, sizeof(u32), stream);
    cudaMemsetAsync(frontier, 0, sizeof(u32), stream);
    for (u32 depth = 1, size = 1; size > 0; depth++) {
        cudaMemsetAsync(count, 0, sizeof(u32), stream);
        bfs_expand<<<blocks(size, 256), 256, 0, stream>>>(size, offsets, edges, depth, frontier, levels, next, count);
        if (cudaMemcpyAsync(&size, count, sizeof size, cudaMemcpyDeviceToHost, stream)) return;
        if (cudaStreamSynchronize(stream)) return;
        std::swap(frontier, next);
    }
}
EXPORT(bfs, search)

static void four_rounds(cudaStream_t stream, int n, const u32* offsets, const u32* edges, double* next,
                        double* ranks) {
    int grid = blocks(n, 256);
    fill<<<grid, 256, 0, stream>>>(n, 1.0, ranks);
    for (int round = 0; round < 4; round++) {
        fill<<<grid, 256, 0, stream>>>(n, 1.0 - 0.85, next);
        rank_push<<<grid, 256, 0, stream>>>(n, offsets, edges, ranks, next);
        std::swap(ranks, next);
    }
}
EXPORT(pagerank, four_rounds)
