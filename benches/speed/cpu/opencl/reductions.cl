// The twins of kernels/reductions.rs. `n` counts fours.

#define QUADS 4

WARP_REDUCE(warp_sum, float, add)
GROUP_REDUCE(group_sum, float, add)
GROUP_REDUCE(group_max, float, max)
GROUP_REDUCE(group_count, uint, add)
ATOMIC_ADD(add_to, float, uint, atomic_cmpxchg)

WITH_WARPS void dot_product(uint n, IN(float4) a, IN(float4) b, global float* total) {
    local float scratch[GROUP];
    float sum = 0;
    for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) {
        float4 p = a[i], q = b[i];
        sum = fma(p.w, q.w, fma(p.z, q.z, fma(p.y, q.y, fma(p.x, q.x, sum))));
    }
    sum = group_sum(scratch, sum);
    if (get_local_id(0) == 0) add_to(total, sum);
}

SIZED(GROUP, 1) void histogram(uint n, IN(uint4) values, global uint* bins) {
    local uint own[GROUP];
    size_t item = get_local_id(0);
    own[item] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) {
        uint4 quad = values[i];
        atomic_inc(&own[quad.x]);
        atomic_inc(&own[quad.y]);
        atomic_inc(&own[quad.z]);
        atomic_inc(&own[quad.w]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&bins[item], own[item]);
}

WITH_WARPS void sparse(IN(uint) starts, IN(uint) columns, IN(float) values, IN(float) x, OUT(float) y) {
    local float scratch[GROUP];
    size_t row = get_global_id(0) / 32, lane = get_local_id(0) % 32;
    float sum = 0;
    for (size_t i = starts[row] + lane, end = starts[row + 1]; i < end; i += 32)
        sum = fma(values[i], x[columns[i]], sum);
    sum = warp_sum(scratch, sum);
    if (lane == 0) y[row] = sum;
}

WITH_WARPS void softmax(IN(float4) from, OUT(float4) to) {
    // With one array, PoCL 7.1 loads `most` again after the sum has overwritten it.
    local float scratch[GROUP], second[GROUP];
    size_t first = get_group_id(0) * GROUP * QUADS + get_local_id(0);
    float4 own[QUADS];
    float most = -FLT_MAX, sum = 0;
#pragma unroll
    for (int k = 0; k < QUADS; k++) {
        float4 q = own[k] = from[first + k * GROUP];
        most = max(most, max(max(q.x, q.y), max(q.z, q.w)));
    }
    most = group_max(scratch, most);
#pragma unroll
    for (int k = 0; k < QUADS; k++) {
        float4 q = own[k] = exp(own[k] - most);
        sum += (q.x + q.y) + (q.z + q.w);
    }
    float scale = 1.0f / group_sum(second, sum);
#pragma unroll
    for (int k = 0; k < QUADS; k++) to[first + k * GROUP] = own[k] * scale;
}

// Both passes of the scan get the same arguments.
WITH_WARPS void sum_segments(uint tiles, IN(uint4) from, OUT(uint) totals, OUT(uint4) to) {
    local uint scratch[GROUP];
    size_t segment = get_group_id(0), item = get_local_id(0);
    uint sum = 0;
    for (size_t tile = 0; tile < tiles; tile++) {
        uint4 q = from[(segment * tiles + tile) * GROUP + item];
        sum += q.x + q.y + q.z + q.w;
    }
    sum = group_count(scratch, sum);
    if (item == 0) totals[segment] = sum;
}

WITH_WARPS void scan_segments(uint tiles, IN(uint4) from, IN(uint) totals, OUT(uint4) to) {
    local uint scratch[GROUP], of_warps[WARPS];
    size_t segment = get_group_id(0), item = get_local_id(0);
    uint carry = 0;
    for (size_t other = item; other < segment; other += GROUP) carry += totals[other];
    carry = group_count(scratch, carry);
    for (size_t tile = 0; tile < tiles; tile++) {
        size_t i = (segment * tiles + tile) * GROUP + item;
        uint4 q = from[i];
        uint end = warp_scan(scratch, q.x + q.y + q.z + q.w);
        if (item % 32 == 31) of_warps[item / 32] = end;
        barrier(CLK_LOCAL_MEM_FENCE);
        end += carry;
#pragma unroll
        for (int warp = 0; warp < WARPS; warp++) {
            end += warp < item / 32 ? of_warps[warp] : 0;
            carry += of_warps[warp];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        to[i] = (uint4)(end - q.w - q.z - q.y, end - q.w - q.z, end - q.w, end);
    }
}
