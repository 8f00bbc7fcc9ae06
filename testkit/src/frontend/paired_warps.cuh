// Makes a plane of 64 out of two warps, so that the plans of AMD's Instinct cards run on an NVIDIA GPU.
//
// A unit exchanges words with its partner, the unit 32 away, through shared memory. Lane groups interleave, so
// partners belong to one group, and a unit whose partner never comes has found a fault: the kernel then traps.

// A word with the number of its exchange. Two suffice, since no partner gets further ahead than one exchange.
__shared__ volatile unsigned long long slots[2][1024];
__shared__ unsigned exchanges[1024];

__device__ void pair_warps() {
    slots[0][threadIdx.x] = 0;
    slots[1][threadIdx.x] = 0;
    exchanges[threadIdx.x] = 0;
    __syncthreads();
}

__device__ __noinline__ unsigned exchange_word(unsigned mask, unsigned word) {
    const unsigned exchange = ++exchanges[threadIdx.x];
    slots[exchange % 2][threadIdx.x] = (unsigned long long)exchange << 32 | word;
    unsigned long long slot;
    for (unsigned spins = 0; (slot = slots[exchange % 2][threadIdx.x ^ 32]) >> 32 != exchange; spins++) {
        if (spins == 1 << 24) __trap();
    }
    __syncwarp(mask);
    return (unsigned)slot;
}

template <class T> __device__ T from_partner(unsigned mask, T value) {
    unsigned words[sizeof(T) / 4];
    memcpy(words, &value, sizeof(T));
    for (unsigned &word : words) word = exchange_word(mask, word);
    memcpy(&value, words, sizeof(T));
    return value;
}

template <class T> __device__ T paired_shuffle_xor(unsigned mask, T value, unsigned distance) {
    return distance == 32 ? from_partner(mask, value) : __shfl_xor_sync(mask, value, distance);
}

// Partners must ask for the same lane.
template <class T> __device__ T paired_shuffle(unsigned mask, T value, unsigned lane) {
    const T near = __shfl_sync(mask, value, lane % 32), far = from_partner(mask, near);
    if (lane >= 64 || from_partner(mask, lane) != lane) __trap();
    return (lane ^ threadIdx.x) & 32 ? far : near;
}

__device__ int paired_any(unsigned mask, int flag) {
    const int near = __any_sync(mask, flag);
    return near | from_partner(mask, near);
}

#define warpSize 64
#define __shfl_xor_sync paired_shuffle_xor
#define __shfl_sync paired_shuffle
#define __any_sync paired_any
