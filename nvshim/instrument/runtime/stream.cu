// The device's end of a stream of records. buffers.c drains the ring, which is in host memory.
typedef unsigned long long Word;

struct Stream {
  Word words, capacity, waits, admitted, head, limit, dropped;
  volatile Word *ring;  // the count of records taken, then each with its number first
};

// Asks the host only when the last answer does not suffice.
static __device__ bool has_room(Stream *stream, Word ticket) {
  if (ticket < *(volatile Word *)&stream->limit) return true;
  Word limit = stream->ring[0] + stream->capacity;
  atomicMax(&stream->limit, limit);
  return ticket < limit;
}

extern "C" __device__ void nvshim_push(Stream *stream, const Word *record) {
  if (!stream->ring) return (void)atomicAdd(&stream->dropped, 1);
  // A record that is dropped must not take a number, or the host would wait for it.
  if (!stream->waits && !has_room(stream, atomicAdd(&stream->admitted, 1))) {
    atomicAdd(&stream->admitted, ~0ull);
    return (void)atomicAdd(&stream->dropped, 1);
  }
  Word number = atomicAdd(&stream->head, 1);
  volatile Word *slot = stream->ring + 1 + number % stream->capacity * (1 + stream->words);
  // Each lane writes within the loop, since a lane that waits may hold up the others of its warp.
  for (volatile bool is_written = false; !is_written;) {
    if (has_room(stream, number)) {
      for (Word at = 0; at < stream->words; at++) slot[1 + at] = record[at];
      __threadfence_system();
      slot[0] = number + 1;
      is_written = true;
    }
  }
}
