// The kernels that save, compare and restore device memory. A block takes one piece.
typedef unsigned long long Word;

struct Piece {
  unsigned char *live, *saved;
  Word size;
  unsigned char formats, record, phase;  // as in stores.py, and where in a record it starts
  unsigned integers;
};

struct Difference {
  Word bytes, first, worst;  // `worst` has an error as a float, and then its offset
};

// Calls `visit` on each 16 bytes where that is possible, and otherwise on each byte.
template <class Visit> __device__ void each(const Piece &piece, Visit visit) {
  Word wide = ((Word)piece.live | (Word)piece.saved) % 16 ? 0 : piece.size / 16;
  for (Word at = threadIdx.x; at < wide; at += blockDim.x) visit((ulonglong2 *)piece.live + at, (ulonglong2 *)piece.saved + at);
  for (Word at = wide * 16 + threadIdx.x; at < piece.size; at += blockDim.x) visit(piece.live + at, piece.saved + at);
}

__device__ bool operator!=(ulonglong2 one, ulonglong2 other) { return one.x != other.x || one.y != other.y; }

extern "C" __global__ void save(const Piece *pieces) {
  each(pieces[blockIdx.x], [](auto *live, auto *saved) { *saved = *live; });
}

extern "C" __global__ void find_changes(const Piece *pieces, unsigned char *has_changed) {
  each(pieces[blockIdx.x], [&](auto *live, auto *saved) {
    if (*live != *saved) has_changed[blockIdx.x] = 1;
  });
}

// Writes only what has changed, since some memory may be read-only.
extern "C" __global__ void restore(const Piece *pieces) {
  each(pieces[blockIdx.x], [](auto *live, auto *saved) {
    if (*live != *saved) *live = *saved;
  });
}

struct Range {
  Word start, end, shift, unused;
};

// Calls `visit` with each word that points into one of the sorted ranges, and that one's number.
template <class Visit> __device__ void each_pointer(const Piece &piece, const Range *ranges, Word count, Visit visit) {
  for (Word at = -(Word)piece.live % 8 + threadIdx.x * 8; at + 8 <= piece.size; at += blockDim.x * 8) {
    Word *place = (Word *)(piece.live + at), word = *place, low = 0;
    if (word < ranges[0].start || word > ranges[count - 1].end) continue;
    for (Word high = count; high - low > 1;) (ranges[(low + high) / 2].start <= word ? low : high) = (low + high) / 2;
    if (word <= ranges[low].end) visit(place, low);
  }
}

extern "C" __global__ void find_pointers(const Piece *pieces, const Range *ranges, Word count, unsigned char *is_reached) {
  each_pointer(pieces[blockIdx.x], ranges, count, [&](Word *, Word range) { is_reached[range] = 1; });
}

extern "C" __global__ void relocate(const Piece *pieces, const Range *ranges, Word count) {
  each_pointer(pieces[blockIdx.x], ranges, count, [&](Word *place, Word range) { *place += ranges[range].shift; });
}

enum { HALF, BFLOAT, FLOAT, DOUBLE, MIXED };
constexpr float NO_ROUNDING = 3e38f;

__device__ double number(const unsigned char *at, int format) {
  if (format == DOUBLE) return *(double *)at;
  if (format == FLOAT) return *(float *)at;
  float wide = __uint_as_float(*(unsigned short *)at << 16);
  if (format == HALF) asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(*(unsigned short *)at));
  return wide;
}

// The error over the square root of the format's precision, so that 1 means half the digits. It
// is relative to the numbers nearby as well, since a sum that cancels has few digits of its own.
__device__ float error_of(const Piece &piece, Word at, int format, bool is_mixed) {
  int size = format == DOUBLE ? 8 : format == FLOAT ? 4 : 2;
  at -= (Word)(piece.live + at) % size;
  if (at > piece.size || at + size > piece.size) return NO_ROUNDING;
  double own = number(piece.live + at, format), theirs = number(piece.saved + at, format);
  if (own != own && theirs != theirs) return is_mixed ? NO_ROUNDING : 0;
  double gap = fabs(own - theirs), scale = fmax(fabs(own), fabs(theirs)), sum = 0, count = 0;
  // Beside integers, only what looks like an ordinary number is taken for one.
  if (!(gap < 1e300) || (is_mixed && scale && !(1e-20 < scale && scale < 1e20))) return NO_ROUNDING;
  double allowed = format == DOUBLE ? 1.5e-8 : format == FLOAT ? 3.5e-4 : format == HALF ? 0.031 : 0.088;
  if (gap <= scale * allowed / 64) return gap ? gap / scale / allowed : 0;
  for (Word near = at - min(at / size, 32ull) * size; near + size <= piece.size && near <= at + 32 * size; near += size)
    if (double other = fabs(number(piece.saved + near, format)); other < 1e20) sum += other, count++;
  return fmin(gap / fmax(scale, sum / fmax(count, 1.0)) / allowed, 1e38);
}

extern "C" __global__ void measure(const Piece *pieces, Difference *differences) {
  const Piece &piece = pieces[blockIdx.x];
  Word bytes = 0, first = ~0ull, worst = 0;
  for (Word start = threadIdx.x * 8; start < piece.size; start += blockDim.x * 8) {
    for (Word at = start; at < min(start + 8, piece.size); at++) {
      if (piece.live[at] == piece.saved[at]) continue;
      float error = NO_ROUNDING;
      int best = 0;
      bool is_integer = piece.record && piece.integers >> (piece.phase + at) % piece.record / 4 & 1;
      for (int format = HALF; format <= DOUBLE && !is_integer; format++)
        if (piece.formats >> format & 1)
          if (float own = error_of(piece, at, format, piece.formats >> MIXED); own < error) error = own, best = format;
      bytes++, first = min(first, at), worst = max(worst, (Word)__float_as_uint(error) << 32 | at << 2 | best);
    }
  }
  if (!bytes) return;
  Difference &found = differences[blockIdx.x];
  atomicAdd(&found.bytes, bytes), atomicMax(&found.first, ~first), atomicMax(&found.worst, worst);
}

__device__ Word now() {
  Word time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

// Keeps the GPU busy until the next launch is queued, so that its time has no gap in it.
extern "C" __global__ void pause(Word nanoseconds) {
  for (Word start = now(); now() - start < nanoseconds;) __nanosleep(2000);
}

extern "C" __global__ void set_deadline(Word *watchdog, Word nanoseconds) { watchdog[0] = now() + nanoseconds, watchdog[1] = 0; }
