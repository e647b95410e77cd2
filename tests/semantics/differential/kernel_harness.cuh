// What generated kernels call, and the host code that prints a hash of each one's results.
#include <cstdio>
#include <type_traits>

#define BINARY(name, expression)                                 \
  template <class A, class B> __device__ auto name(A x, B y) {   \
    using T = decltype(x + y);                                   \
    using U = std::make_unsigned_t<T>;                           \
    T a = x, b = y;                                              \
    return T(expression);                                        \
  }
BINARY(add, U(a) + U(b))
BINARY(subtract, U(a) - U(b))
BINARY(multiply, U(a) * U(b))
BINARY(quotient, b == 0 || b == T(-1) ? a : a / b)
BINARY(remainder_of, b == 0 || b == T(-1) ? a : a % b)
BINARY(left, U(a) << (b & 31))
BINARY(right, a >> (b & 31))
BINARY(min_of, a < b ? a : b)

struct Nothing {};
struct Inner : Nothing {
  char tag;
  unsigned count;
  __device__ unsigned sum() const { return tag + count; }
};
struct Record {
  short small;
  Nothing nothing;
  long wide;
  int low : 5;
  unsigned high : 19;
  Inner inner;
};
union Words {
  unsigned word;
  unsigned short half[2];
};
struct Counted {
  unsigned long &hash;
  __device__ Counted(unsigned long &hash) : hash(hash) { hash += 3; }
  __device__ ~Counted() { hash *= 5; }
};
struct Shape {
  __device__ virtual int sides(int n) const { return n & 3; }
};
struct Square : Shape {
  __device__ int sides(int n) const override { return n | 4; }
};

__device__ int shape(int n) {
  Shape any;
  Square square;
  return (n & 8 ? any : square).sides(n);
}
__device__ __noinline__ Record make(long a, unsigned b) {
  return {short(a), {}, a, int(b), b >> 3, {{}, char(b), unsigned(a >> 9)}};
}
template <class T> __device__ void exchange(T &a, T &b) { T c = a; a = b; b = c; }
template <class T> __device__ T bounded(T x) { return x > -30000 && x < 30000 ? x : 1; }
template <class T> __device__ void fold(unsigned long &hash, T x) {
  unsigned long bits = x;
  // Arithmetic leaves the sign and payload of a NaN open.
  if constexpr (std::is_floating_point_v<T>) bits = x != x ? 1 : __double_as_longlong(x);
  hash = (hash ^ bits) * 0x100000001b3 + (hash >> 29);
}

#define BEGIN                                \
  in += 8 * threadIdx.x;                     \
  unsigned long hash = 0;                    \
  int table[6] = {1, (int)in[6], 3, -4};     \
  Record r = make(in[6], in[7]);             \
  Words u = {(unsigned)in[7]};
#define END                                  \
  for (int each : table) fold(hash, each);   \
  out[threadIdx.x] = hash;

void show(int number, void (*kernel)(const long *, unsigned long *)) {
  const int threads = 64;
  static long *in;
  static unsigned long *out;
  if (!in) {
    cudaMallocManaged(&in, 8 * threads * sizeof *in);
    cudaMallocManaged(&out, threads * sizeof *out);
    unsigned long state = 1;
    for (int i = 0; i < 8 * threads; i++) {
      state = state * 6364136223846793005 + 1442695040888963407;
      in[i] = (long)state >> (state >> 20) % 64;
    }
  }
  kernel<<<1, threads>>>(in, out);
  cudaError_t status = cudaDeviceSynchronize();
  unsigned long hash = 0;
  for (int i = 0; i < threads; i++) hash = hash * 31 + out[i];
  printf("k%d %s %016lx\n", number, cudaGetErrorName(status), hash);
}
