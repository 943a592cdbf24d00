// Makes inputs and compares results, so that neither crosses the bus nor relies on Trilby.

// The output function of SplitMix64.
__device__ unsigned random_word(unsigned seed, unsigned index) {
    unsigned long long z = ((unsigned long long)seed << 32 | index) * 0x9E3779B97F4A7C15ull;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9ull;
    z = (z ^ z >> 27) * 0x94D049BB133111EBull;
    return (z ^ z >> 31) >> 32;
}

extern "C" __global__ void random_words(unsigned n, unsigned* out, unsigned seed, unsigned end) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, word = random_word(seed, i);
    if (i < n) out[i] = end ? __umulhi(word, end) : word;
}

extern "C" __global__ void random_floats(unsigned n, float* out, unsigned seed, float low, float high) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = low + (high - low) * ((random_word(seed, i) >> 8) * 0x1p-24f);
}

// Finds the number of unequal words, the largest difference as floats, and the largest magnitude in
// `theirs`. Magnitudes are ordered as their bits are, with NaN above all others.
extern "C" __global__ void compare(unsigned n, const unsigned* ours, const unsigned* theirs,
                                   unsigned* found) {
    constexpr unsigned MAGNITUDE = 0x7FFFFFFF;
    unsigned unequal = 0, error = 0, largest = 0;
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        float difference = __uint_as_float(ours[i]) - __uint_as_float(theirs[i]);
        unequal += ours[i] != theirs[i];
        error = max(error, __float_as_uint(difference) & MAGNITUDE);
        largest = max(largest, theirs[i] & MAGNITUDE);
    }
    atomicAdd(&found[0], unequal);
    atomicMax(&found[1], error);
    atomicMax(&found[2], largest);
}
