__device__ float damp(float value, float target, float rate) {
    return value + rate * (target - value);
}
