// One of many units, numbered UNIT. Its kernel calls the function of the unit numbered PREVIOUS.
#define JOIN(a, b) a##b
#define NAMED(prefix, number) JOIN(prefix, number)

__device__ float NAMED(shape_, PREVIOUS)(float x);

__device__ float NAMED(shape_, UNIT)(float x) {
    return x > UNIT ? sqrtf(x) + UNIT : expf(x / (UNIT + 1));
}

__global__ void NAMED(kernel_, UNIT)(float *values, int count) {
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        values[i] = NAMED(shape_, PREVIOUS)(values[i]) * NAMED(shape_, UNIT)(i);
}
