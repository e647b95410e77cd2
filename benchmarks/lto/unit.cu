// One of many units. Its kernel calls a function of its own and one of another unit.
// lto.py puts numbers in place of the names' endings.
__device__ float shape_PEER(float x);

__device__ float shape_SELF(float x) { return x > 3 ? sqrtf(x) + 3 : expf(x / 7); }

__global__ void kernel_SELF(float *values, int count) {
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        values[i] = shape_PEER(values[i]) * shape_SELF(i);
}
