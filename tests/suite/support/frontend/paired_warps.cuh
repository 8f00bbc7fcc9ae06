// Makes a plane of 64 out of two warps, so that the plans of AMD's Instinct cards run on an NVIDIA GPU.
//
// A unit trades words with its twin, the unit 32 away, through shared memory. Teams interleave, so twins
// belong to one team, and a unit whose twin never comes has found a fault: the kernel then traps.

// A word with the number of its trade. Two suffice, since no twin gets further ahead than one trade.
__shared__ volatile unsigned long long posts[2][1024];
__shared__ unsigned trades[1024];

__device__ void pair_warps() {
    posts[0][threadIdx.x] = 0;
    posts[1][threadIdx.x] = 0;
    trades[threadIdx.x] = 0;
    __syncthreads();
}

__device__ __noinline__ unsigned trade_word(unsigned mask, unsigned word) {
    const unsigned trade = ++trades[threadIdx.x];
    posts[trade % 2][threadIdx.x] = (unsigned long long)trade << 32 | word;
    unsigned long long post;
    for (unsigned spins = 0; (post = posts[trade % 2][threadIdx.x ^ 32]) >> 32 != trade; spins++) {
        if (spins == 1 << 24) __trap();
    }
    __syncwarp(mask);
    return (unsigned)post;
}

template <class T> __device__ T from_twin(unsigned mask, T value) {
    unsigned words[sizeof(T) / 4];
    memcpy(words, &value, sizeof(T));
    for (unsigned &word : words) word = trade_word(mask, word);
    memcpy(&value, words, sizeof(T));
    return value;
}

template <class T> __device__ T paired_shuffle_xor(unsigned mask, T value, unsigned distance) {
    return distance == 32 ? from_twin(mask, value) : __shfl_xor_sync(mask, value, distance);
}

// Twins must ask for the same lane.
template <class T> __device__ T paired_shuffle(unsigned mask, T value, unsigned lane) {
    const T near = __shfl_sync(mask, value, lane % 32), far = from_twin(mask, near);
    if (lane >= 64 || from_twin(mask, lane) != lane) __trap();
    return (lane ^ threadIdx.x) & 32 ? far : near;
}

__device__ int paired_any(unsigned mask, int flag) {
    const int near = __any_sync(mask, flag);
    return near | from_twin(mask, near);
}

#define warpSize 64
#define __shfl_xor_sync paired_shuffle_xor
#define __shfl_sync paired_shuffle
#define __any_sync paired_any
