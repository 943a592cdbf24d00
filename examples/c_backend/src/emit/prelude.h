// What the C of every kernel begins with. It includes no header, since reading those takes longer than most kernels do.

typedef _Bool bool;
typedef __INT8_TYPE__ i8;
typedef __INT16_TYPE__ i16;
typedef __INT32_TYPE__ i32;
typedef __INT64_TYPE__ i64;
typedef __int128 i128;
typedef __UINT8_TYPE__ u8;
typedef __UINT16_TYPE__ u16;
typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;
typedef unsigned __int128 u128;
typedef float f32;
typedef double f64;

// An address is an integer, since it may leave its object before a check rejects it.
typedef __UINTPTR_TYPE__ ptr;

#define BITCAST(from, to, x) ((union { from a; to b; }){.a = (x)}.b)

// These need no alignment.
#define READ(type, address) ({ type x_; __builtin_memcpy(&x_, (const void *)(address), sizeof x_); x_; })
#define WRITE(address, x) __builtin_memcpy((void *)(address), &(x), sizeof(x))

// These skip NaN, and put -0 below +0.
#define FLOAT_MIN(a, b) (a != a || b < a || (b == a && __builtin_signbit(b)) ? b : a)
#define FLOAT_MAX(a, b) (a != a || b > a || (b == a && __builtin_signbit(a)) ? b : a)

// Each of these takes an integer of `bits` bits, extended with zeros.

static inline int count_ones(u128 x, int bits) {
    return __builtin_popcountll(x) + (bits > 64 ? __builtin_popcountll(x >> 64) : 0);
}

static inline int leading_zeros(u128 x, int bits) {
    return x >> 64 ? __builtin_clzll(x >> 64) : x ? __builtin_clzll(x) + bits - 64 : bits;
}

static inline int trailing_zeros(u128 x, int bits) {
    return (u64)x ? __builtin_ctzll(x) : x ? __builtin_ctzll(x >> 64) + 64 : bits;
}

static inline u128 reverse_bits(u128 x, int bits) {
    u128 reversed = 0;
    for (int bit = 0; bit < bits; bit++) reversed = reversed << 1 | (x >> bit & 1);
    return reversed;
}
