// The peers of trilby::algorithms. Each keeps the scratch memory of its first call.

#include <cstdint>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_partition.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_select.cuh>
#include <cublas_v2.h>

// Defines `name` as a call of CUB's `function`, with `w` as the caller's words.
#define CUB_PEER(name, function, ...)                                       \
    extern "C" int name(cudaStream_t stream, const uint64_t* w) {           \
        static void* scratch;                                               \
        static size_t bytes;                                                \
        auto run = [&] { return function(scratch, bytes, __VA_ARGS__); };   \
        if (!scratch) {                                                     \
            if (int error = run()) return error;                            \
            if (int error = cudaMalloc(&scratch, bytes)) return error;      \
        }                                                                   \
        return run();                                                       \
    }

// n, from, to
CUB_PEER(sum, cub::DeviceReduce::Sum, (const float*)w[1], (float*)w[2], (int)w[0], stream)
CUB_PEER(scan_words, cub::DeviceScan::InclusiveSum, (const unsigned*)w[1], (unsigned*)w[2], (int)w[0], stream)
CUB_PEER(scan_floats, cub::DeviceScan::InclusiveSum, (const float*)w[1], (float*)w[2], (int)w[0], stream)
CUB_PEER(sort, cub::DeviceRadixSort::SortKeys, (const unsigned*)w[1], (unsigned*)w[2], (int)w[0], 0, 32, stream)

// n, the number of bins, values, counts
CUB_PEER(count_words, cub::DeviceHistogram::HistogramEven, (const unsigned*)w[2], (unsigned*)w[3],
         (int)w[1] + 1, 0u, (unsigned)w[1], (int)w[0], stream)
CUB_PEER(count_bytes, cub::DeviceHistogram::HistogramEven, (const unsigned char*)w[2], (unsigned*)w[3],
         (int)w[1] + 1, 0, (int)w[1], (int)w[0], stream)

struct IsOdd {
    __device__ bool operator()(unsigned x) const { return x & 1; }
};

// n, from, to, the number kept
CUB_PEER(select_odd, cub::DeviceSelect::If, (const unsigned*)w[1], (unsigned*)w[2], (uint64_t*)w[3], (int)w[0], IsOdd(), stream)
CUB_PEER(partition_odd, cub::DevicePartition::If, (const unsigned*)w[1], (unsigned*)w[2], (uint64_t*)w[3], (int)w[0],
         IsOdd(), stream)

// the number of segments, values, offsets, sums
CUB_PEER(sum_segments, cub::DeviceSegmentedReduce::Sum, (const unsigned*)w[1], (unsigned*)w[3], (int)w[0],
         (const int*)w[2], (const int*)w[2] + 1, stream)

// n, keys, values, to
CUB_PEER(scan_segments, cub::DeviceScan::InclusiveSumByKey, (const unsigned*)w[1], (const unsigned*)w[2], (unsigned*)w[3],
         (int)w[0], cuda::std::equal_to<>(), stream)

// n, a, b, c. The default mode does not use TF32. cuBLAS stores by columns, so a and b change places.
extern "C" int matmul(cudaStream_t stream, const uint64_t* w) {
    static cublasHandle_t handle;
    if (!handle) {
        if (int error = cublasCreate(&handle)) return error;
        if (int error = cublasSetStream(handle, stream)) return error;
    }
    const float zero = 0, one = 1;
    int n = w[0];
    return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, (const float*)w[2], n,
                       (const float*)w[1], n, &zero, (float*)w[3], n);
}
