// Declares the pieces of PyTorch's caching allocator, so that memcheck knows each tensor's bounds.
#include <nvshim_host.h>

#if __has_include(<c10/cuda/CUDACachingAllocator.h>)
#include <c10/cuda/CUDACachingAllocator.h>

namespace torch_pool = c10::cuda::CUDACachingAllocator;

// The allocator exists only once a tensor does, so this waits for the first launch of our own.
void nvshim_on_launch(const nvshim_launch *launch) {
  static bool is_attached;
  bool is_ours = false;
  for (nvshim_buffer *each = launch->buffers; each; each = each->next) is_ours |= each->is_launched;
  if (is_attached || !is_ours || !launch->kernel || launch->is_captured) return;
  is_attached = true;
  if (torch_pool::name() != "native" || !torch_pool::get()->initialized()) return;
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
}
#endif
