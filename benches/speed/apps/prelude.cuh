// What comes before each application's twin.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

typedef uint32_t u32;

static inline int blocks(int count, int size) { return (count + size - 1) / size; }

template <class T> static T from_word(uint64_t word) {
    T value;
    memcpy(&value, &word, sizeof value);
    return value;
}

template <class... P, size_t... I>
static void call(void (*host)(cudaStream_t, P...), cudaStream_t stream, const uint64_t* words,
                 std::index_sequence<I...>) {
    host(stream, from_word<P>(words[I])...);
}

template <class... P>
static void call(void (*host)(cudaStream_t, P...), cudaStream_t stream, const uint64_t* words) {
    call(host, stream, words, std::index_sequence_for<P...>());
}

// Lets the benchmark call `host` by `name`. Each parameter after the stream is the low bytes of a word.
#define EXPORT(name, host)                                            \
    extern "C" int name(cudaStream_t stream, const uint64_t* words) { \
        call(host, stream, words);                                    \
        return cudaGetLastError();                                    \
    }

