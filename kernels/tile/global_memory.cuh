// A thread's prefetches and asynchronous copies from global memory, for sm_80 and later.
#pragma once

#include <cstdint>

namespace kb {

__device__ inline void prefetch_to_l1(const void* source) {
  asm volatile("prefetch.global.L1 [%0];" : : "l"(source));
}

__device__ inline void prefetch_to_l2(const void* source) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(source));
}

// Starts a 16-byte copy to shared memory, or a fill with zeros.
__device__ inline void copy_async(uint32_t destination, const void* source, bool valid = true) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(destination), "l"(source), "r"(valid ? 16 : 0)
               : "memory");
}

__device__ inline void wait_for_copies() { asm volatile("cp.async.wait_all;" : : : "memory"); }

// Ends a group of this thread's copies, which may be empty.
__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" : : : "memory"); }

// Waits for all but the last `kPending` groups.
template <int kPending>
__device__ void wait_for_copy_groups() {
  asm volatile("cp.async.wait_group %0;" : : "n"(kPending) : "memory");
}

}  // namespace kb
