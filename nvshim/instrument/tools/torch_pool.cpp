// Declares the pieces of PyTorch's caching allocator, so that memcheck knows each tensor's bounds.
#include <cstdio>
#include <nvshim_host.h>

#if __has_include(<c10/cuda/CUDACachingAllocator.h>)
#include <c10/cuda/CUDACachingAllocator.h>

namespace torch_pool = c10::cuda::CUDACachingAllocator;

// Returns why it cannot, if so.
static const char *attach() {
  if (torch_pool::name() != "native") return "PyTorch is not using its native allocator";
  if (!torch_pool::get()->initialized()) return "PyTorch had made no tensor by the first launch";
  torch_pool::attachAllocatorTraceTracker([](const auto &entry) {
    if (entry.action_ == entry.ALLOC) nvshim_declare((void *)entry.addr_, entry.size_);
    if (entry.action_ == entry.FREE_REQUESTED) nvshim_retire((void *)entry.addr_);
  });
  for (const auto &segment : torch_pool::snapshot().segments) {
    size_t address = segment.address;
    for (const auto &block : segment.blocks) {
      if (block.allocated) nvshim_declare((void *)address, block.requested_size);
      address += block.size;
    }
  }
  return nullptr;
}
#else
static const char *attach() { return "the compile did not have PyTorch's headers"; }
#endif

// The allocator exists only once a tensor does, so this waits for the first launch of our own.
void nvshim_on_launch(const nvshim_launch *launch) {
  static bool has_tried;
  bool is_ours = false;
  for (nvshim_buffer *each = launch->buffers; each; each = each->next) is_ours |= each->is_launched;
  if (has_tried || !is_ours || !launch->kernel || launch->is_captured) return;
  has_tried = true;
  if (const char *problem = attach()) fprintf(stderr, "nvshim: warning: memcheck knows no tensor's bounds: %s\n", problem);
}
