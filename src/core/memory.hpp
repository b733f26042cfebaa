#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>

namespace plume {

// Allocates uninitialised memory. Blocks of 2 MiB or more request huge pages, because strided
// writes of results cause TLB misses with small pages. Throws std::bad_alloc.
inline std::shared_ptr<void> allocate_aligned_memory(std::size_t bytes) {
  constexpr std::size_t huge_page_bytes = 2 << 20;
  const std::size_t alignment = bytes >= huge_page_bytes ? huge_page_bytes : 64;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, std::max<std::size_t>(bytes, 1)) != 0)
    throw std::bad_alloc();
  if (alignment == huge_page_bytes) madvise(memory, bytes, MADV_HUGEPAGE);
  return {memory, std::free};
}

}  // namespace plume
