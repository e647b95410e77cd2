// The program that `nvshim doctor` builds and runs.
#include <cstdio>

__global__ void root(float *value) { *value = sqrtf(*value); }

int main() {
  cudaDeviceProp gpu;
  cudaError_t status = cudaGetDeviceProperties(&gpu, 0);
  if (status != cudaSuccess) {
    std::printf("not run, as there is no GPU to use (%s)\n", cudaGetErrorString(status));
    return 0;
  }
  float value = 49, *device;
  cudaMalloc(&device, sizeof value);
  cudaMemcpy(device, &value, sizeof value, cudaMemcpyHostToDevice);
  root<<<1, 1>>>(device);
  cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost);
  std::printf("%s on %s (%s)\n", value == 7 ? "ran" : "gave a wrong result", gpu.name,
              cudaGetErrorString(cudaGetLastError()));
  return value != 7;
}
