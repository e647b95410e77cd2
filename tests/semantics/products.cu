// Products that nvcc fuses into a sum, and products that it leaves alone.
#define KERNEL(name, ...) \
  extern "C" __global__ void name(float *o, float a, float b, float c, float d, int k) { __VA_ARGS__; }

KERNEL(fraction, float p = a * b; o[0] = p - floorf(p))
KERNEL(two_sums, float p = a * b; o[0] = p + c; o[9] = p + d)
KERNEL(summed_and_stored, float p = a * b; o[0] = p + c; o[9] = p)
KERNEL(summed_and_scaled, float p = a * b; o[0] = p + c; o[9] = p * d)
KERNEL(summed_and_tested, float p = a * b; o[0] = p > 0 ? p + c : c)
KERNEL(stored_then_summed_in_a_branch, float p = a * b; o[9] = p; if (k) o[0] = p + c)
KERNEL(sum_and_difference, float p = a * b; o[0] = p + c; o[9] = d - p)
KERNEL(determinant, o[0] = a * b - c * d)
KERNEL(dot_product, o[0] = a * b + c * d)
KERNEL(one_of_two_stored, float p = a * b; o[0] = p + c * d; o[9] = p)
KERNEL(own_addend, float p = a * b; o[0] = p * c + p)
KERNEL(chosen, o[0] = (k ? a * b : 0.f) + c)
KERNEL(used_in_one_arm, float p = a * b, s = c * d; if (k) s -= p, o[9] = 1; o[0] = s)
KERNEL(squares_from_zero, float s = 0; for (int i = 0; i < 3; i++) s += o[9 * i] * o[9 * i]; o[0] = s)
KERNEL(staged_in_shared, __shared__ float s[64]; s[threadIdx.x] = a * b; o[0] = s[threadIdx.x] - c)
// cicc moves a product to its sum across a branch, unless that keeps two values alive.
#define LOADED(name, ...) KERNEL(name, a = o[1], b = o[2]; float p = __VA_ARGS__)
#define BRANCH if (k) o[5] = atomicExch(o + 6, c)
LOADED(both_factors_end, a * b; BRANCH; o[0] = p + c)
LOADED(one_factor_lives, a * b; BRANCH; o[0] = p + c; o[9] = a)
LOADED(square_across_a_branch, a * a; BRANCH; o[0] = p + c)
KERNEL(staged_and_dropped, __shared__ float s[64]; int t = threadIdx.x; s[t] = o[t] * o[t + 64]; o[t] = s[t] - c)
