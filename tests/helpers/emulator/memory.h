// Device memory is host memory. As on a GPU, a kernel faults only outside the slabs that hold allocations.

enum class Memory { device, managed, pinned, constant, heap, mapped };
struct Range { u64 size; Memory kind; };
using Ranges = map<u64, Range>;

constexpr u64 SLAB = 2 << 20;
constexpr u64 CONSTANT_BASE = 1 << 30;  // compilers may keep a .const address in 32 bits
constexpr u64 SHARED_WINDOW = 0x1f00'0000'0000, LOCAL_WINDOW = 0x1f01'0000'0000, WINDOW_SIZE = 16 << 20;
constexpr u64 TOTAL_MEMORY = 16ull << 30;

static std::mutex device_lock;  // guards all of the device's state, and is never held in a callback
static Ranges &slabs = *new Ranges, &allocations = *new Ranges;

static u64 round_up(u64 value, u64 unit) { return (value + unit - 1) / unit * unit; }

static const Ranges::value_type *containing(const Ranges &ranges, u64 address) {
  auto after = ranges.upper_bound(address);
  if (after == ranges.begin()) return nullptr;
  --after;
  return address - after->first < after->second.size ? &*after : nullptr;
}

static u64 first_gap(const Ranges &ranges, u64 start, u64 size, u64 alignment) {
  for (auto next = ranges.lower_bound(start); next != ranges.end() && next->first < start + size; ++next)
    start = round_up(next->first + next->second.size, alignment);
  return start;
}

// Fresh pages at `start`, or at the first free place above it.
static u64 map_pages(u64 start, u64 size) {
  for (;; start += SLAB) {
    start = first_gap(slabs, start, size, SLAB);
    void *got = mmap((void *)start, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (got == (void *)start) return start;
    if (got == MAP_FAILED) return 0;
    munmap(got, size);
  }
}

// Each process has other addresses, so a launch saved by one can be mapped in the next.
static u64 device_base() { return 0x2000'0000'0000 + getpid() % 512 * (4 * TOTAL_MEMORY); }

static u64 bytes_in(const Ranges &ranges, Memory kind) {
  u64 total = 0;
  for (auto &[start, range] : ranges) total += range.kind == kind ? range.size : 0;
  return total;
}

static u64 allocate(u64 size, Memory kind, u64 alignment = 512) {
  if (!size || size > TOTAL_MEMORY - bytes_in(slabs, Memory::device)) return 0;
  for (auto &[base, slab] : slabs) {
    if (slab.kind != kind || slab.size != SLAB) continue;
    u64 start = first_gap(allocations, base, size, alignment);
    if (start + size <= base + slab.size) return allocations[start] = {size, kind}, start;
  }
  u64 start = map_pages(kind == Memory::constant ? CONSTANT_BASE : device_base(), round_up(size, SLAB));
  if (start) slabs[start] = {round_up(size, SLAB), kind}, allocations[start] = {size, kind};
  return start;
}

static bool release(u64 address) {
  if (!allocations.erase(address)) return false;
  auto [base, slab] = *containing(slabs, address);
  auto next = allocations.lower_bound(base);
  if (next == allocations.end() || next->first >= base + slab.size) munmap((void *)base, slab.size), slabs.erase(base);
  return true;
}

// Whether the host may copy or set these bytes: those of one allocation, or of adjacent mappings.
static bool is_allocated(u64 address, u64 size) {
  auto *found = containing(allocations, address);
  if (!found) return !size;
  u64 room = found->first + found->second.size - address;
  return size <= room || (found->second.kind == Memory::mapped && is_allocated(address + room, size - room));
}
