// The twin of alignment.rs.

constexpr int LETTERS = 20, QUERY = 256;

struct Params { int subject, gap; };

__global__ void align(Params p, const int* __restrict__ similarities, const uint8_t* __restrict__ queries,
                      const uint8_t* __restrict__ subjects, int* __restrict__ scores) {
    __shared__ int fronts[2][QUERY + 1], overall;
    int pair = blockIdx.x, row = threadIdx.x;
    const uint8_t* subject = subjects + pair * p.subject;
    const int* similarity = similarities + queries[pair * QUERY + row] * LETTERS;
    if (row == 0) fronts[0][0] = fronts[1][0] = overall = 0;
    __syncthreads();
    int corner = 0, left = 0, best = 0;
    for (int step = 0; step < QUERY + p.subject - 1; step++) {
        int column = step - row;
        if (column >= 0 && column < p.subject) {
            int above = fronts[(step + 1) & 1][row];
            left = max(max(max(corner + similarity[subject[column]], above - p.gap), left - p.gap), 0);
            fronts[step & 1][row + 1] = left;
            corner = above;
            best = max(best, left);
        }
        __syncthreads();
    }
    atomicMax(&overall, best);
    __syncthreads();
    if (row == 0) scores[pair] = overall;
}

static void align_all(cudaStream_t stream, int count, int subject, int gap, const int* similarities,
                      const uint8_t* queries, const uint8_t* subjects, int* scores) {
    Params p{subject, gap};
    align<<<count, QUERY, 0, stream>>>(p, similarities, queries, subjects, scores);
}
EXPORT(run, align_all)
