// The twins of kernels/grids.rs.

#define TILE 32
#define ROWS 8

SIZED(TILE, ROWS) void transpose(uint width, uint height, IN(float) from, OUT(float) to) {
    local float tile[TILE][TILE + 1];
    size_t left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
    size_t x = get_local_id(0), y = get_local_id(1);
#pragma unroll
    for (size_t j = 0; j < TILE; j += ROWS) tile[y + j][x] = from[(top + y + j) * width + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (size_t j = 0; j < TILE; j += ROWS) to[(left + y + j) * height + top + x] = tile[x][y + j];
}

kernel void stencil_2d(uint side, IN(float) from, OUT(float) to) {
    size_t x = get_global_id(0), y = get_global_id(1), i = y * side + x;
    if (x > 0 && x < side - 1 && y > 0 && y < side - 1)
        to[i] = 0.2f * (from[i] + from[i - 1] + from[i + 1] + from[i - side] + from[i + side]);
    else
        to[i] = from[i];
}

kernel void stencil_3d(uint side, IN(float) from, OUT(float) to) {
    size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    size_t plane = (size_t)side * side, i = z * plane + y * side + x;
    if (x > 0 && x < side - 1 && y > 0 && y < side - 1 && z > 0 && z < side - 1) {
        float in_plane = from[i - 1] + from[i + 1] + from[i - side] + from[i + side];
        to[i] = 0.4f * from[i] + 0.1f * (in_plane + from[i - plane] + from[i + plane]);
    } else {
        to[i] = from[i];
    }
}

kernel void mandelbrot(uint side, uint limit, OUT(uint) out) {
    size_t column = get_global_id(0), row = get_global_id(1);
    float step = 3.0f / side, re = (int)column * step - 2.0f, im = (int)row * step - 1.5f;
    float x = 0, y = 0;
    uint rounds = 0;
    for (; rounds < limit && x * x + y * y <= 4.0f; rounds++) {
        float next = x * x - y * y + re;
        y = 2.0f * x * y + im;
        x = next;
    }
    out[row * side + column] = rounds;
}
