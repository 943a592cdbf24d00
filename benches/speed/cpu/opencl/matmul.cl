// The twins of kernels/matmul.rs.

#define TILE 32
#define BLOCK 128
#define STEP 8

kernel void naive(uint n, uint depth, IN(float) a, IN(float) b, OUT(float) c) {
    size_t column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (size_t k = 0; k < depth; k++) sum = fma(a[row * depth + k], b[k * n + column], sum);
    c[row * n + column] = sum;
}

SIZED(TILE, TILE) void tiled(uint n, uint depth, IN(float) a, IN(float) b, OUT(float) c) {
    local float tile_a[TILE][TILE], tile_b[TILE][TILE];
    size_t x = get_local_id(0), y = get_local_id(1);
    size_t column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (size_t start = 0; start < depth; start += TILE) {
        tile_a[y][x] = a[row * depth + start + x];
        tile_b[y][x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (size_t k = 0; k < TILE; k++) sum = fma(tile_a[y][k], tile_b[k][x], sum);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}

// A row of sums is one vector, as is usual in OpenCL.
SIZED(16, 16) void in_registers(uint n, uint depth, IN(float4) a, IN(float4) b, OUT(float4) c) {
    local float tile_a[STEP][BLOCK + 4];
    local float4 tile_b[STEP][BLOCK / 4];
    size_t x = get_local_id(0), y = get_local_id(1), item = y * 16 + x;
    size_t left = get_group_id(0) * (BLOCK / 4), top = get_group_id(1) * BLOCK;
    size_t a_row = item / 2, a_quad = item % 2, b_row = item / 32, b_quad = item % 32;
    float8 sums[8] = {0};
    for (size_t step = 0; step < depth / STEP; step++) {
        float4 from_a = a[(top + a_row) * (depth / 4) + step * 2 + a_quad];
#pragma unroll
        for (int k = 0; k < 4; k++) tile_a[a_quad * 4 + k][a_row] = from_a[k];
        tile_b[b_row][b_quad] = b[(step * STEP + b_row) * (n / 4) + left + b_quad];
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int k = 0; k < STEP; k++) {
            float8 across = (float8)(tile_b[k][x], tile_b[k][x + 16]);
#pragma unroll
            for (int i = 0; i < 8; i++)
                sums[i] = fma((float8)tile_a[k][i / 4 * 64 + y * 4 + i % 4], across, sums[i]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#pragma unroll
    for (int i = 0; i < 8; i++) {
        size_t start = (top + i / 4 * 64 + y * 4 + i % 4) * (n / 4) + left + x;
        c[start] = sums[i].lo;
        c[start + 16] = sums[i].hi;
    }
}
