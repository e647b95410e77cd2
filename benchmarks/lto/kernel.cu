// A loop around a small function of another unit. Prints the kernel's best time in milliseconds.
#include <algorithm>
#include <cmath>
#include <cstdio>

#ifdef SINGLE_FILE
#include "helper.cu"
#else
__device__ float damp(float value, float target, float rate);
#endif

constexpr int count = 1 << 24, steps = 1024;

__global__ void settle(float *values, float rate) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    float value = 0, target = index % 1000;
    for (int step = 0; step < steps; step++) value = damp(value, target, rate);
    values[index] = value;
}

int main() {
    const float rate = 0.001f;
    float *values, best = INFINITY, result = 0;
    cudaEvent_t start, stop;
    cudaMalloc(&values, count * sizeof(float));
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    for (int repeat = 0; repeat < 30; repeat++) {
        float time = INFINITY;
        cudaEventRecord(start);
        settle<<<count / 256, 256>>>(values, rate);
        cudaEventRecord(stop);
        cudaEventSynchronize(stop);
        cudaEventElapsedTime(&time, start, stop);
        best = std::min(best, time);
    }
    cudaError_t status = cudaMemcpy(&result, values + 500, sizeof result, cudaMemcpyDefault);
    if (status != cudaSuccess || std::abs(result - 500 * (1 - std::pow(1.0 - rate, steps))) > 0.1) {
        fprintf(stderr, "wrong result %g: %s\n", result, cudaGetErrorString(status));
        return 1;
    }
    printf("%f\n", best);
}
