// What the twins share. As in Rust, only an explicit `fma` is fused.

#pragma OPENCL FP_CONTRACT OFF

#define GROUP 256
#define WARPS (GROUP / 32)
#define IN(T) global const T* restrict
#define OUT(T) global T* restrict
#define INLINE static inline __attribute__((always_inline))
#define SIZED(x, y) kernel __attribute__((reqd_work_group_size(x, y, 1)))

// Warp and group operations are for the whole of a one-dimensional group at once. `scratch` has an
// element for each work-item.
#ifdef SUB_GROUPS

#define WITH_WARPS SIZED(GROUP, 1) __attribute__((intel_reqd_sub_group_size(32)))

#define WARP_REDUCE(name, T, op) \
    INLINE T name(local T* scratch, T own) { return sub_group_reduce_##op(own); }
#define GROUP_REDUCE(name, T, op) \
    INLINE T name(local T* scratch, T own) { return work_group_reduce_##op(own); }

INLINE uint warp_scan(local uint* scratch, uint own) { return sub_group_scan_inclusive_add(own); }

#else

#define WITH_WARPS SIZED(GROUP, 1)
#define add(a, b) ((a) + (b))

// On a CPU one work-item's loop is quicker than a tree, whose every level needs a barrier.
#define REDUCE(name, T, op, WIDTH)                                                \
    INLINE T name(local T* scratch, T own) {                                      \
        size_t item = get_local_id(0);                                            \
        scratch[item] = own;                                                      \
        barrier(CLK_LOCAL_MEM_FENCE);                                             \
        if (item % WIDTH == 0) {                                                  \
            T all = scratch[item];                                                \
            for (size_t k = 1; k < WIDTH; k++) all = op(all, scratch[item + k]);  \
            scratch[item] = all;                                                  \
        }                                                                         \
        barrier(CLK_LOCAL_MEM_FENCE);                                             \
        T result = scratch[item / WIDTH * WIDTH];                                 \
        barrier(CLK_LOCAL_MEM_FENCE);                                             \
        return result;                                                            \
    }
#define WARP_REDUCE(name, T, op) REDUCE(name, T, op, 32)
#define GROUP_REDUCE(name, T, op) REDUCE(name, T, op, GROUP)

INLINE uint warp_scan(local uint* scratch, uint own) {
    size_t item = get_local_id(0);
    scratch[item] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item % 32 == 0)
        for (size_t k = 1; k < 32; k++) scratch[item + k] += scratch[item + k - 1];
    barrier(CLK_LOCAL_MEM_FENCE);
    return scratch[item];
}

#endif

#define ATOMIC_ADD(name, T, Bits, exchange)                                                   \
    INLINE void name(global T* total, T own) {                                                \
        volatile global Bits* bits = (volatile global Bits*)total;                            \
        Bits seen = *bits, expected;                                                          \
        do {                                                                                  \
            expected = seen;                                                                  \
            seen = exchange(bits, expected, as_##Bits(as_##T(expected) + own));               \
        } while (seen != expected);                                                           \
    }
