// Hopper's barriers, clusters and dependent launch. Shared memory is named by its 32-bit address.
#pragma once

#include <cstdint>

namespace kb::hopper {

__device__ inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// The warp's number, in a way that lets the compiler keep what follows from it in uniform registers,
// which is where TMA and wgmma want their operands.
__device__ inline int uniform_warp() { return __shfl_sync(~0U, static_cast<int>(threadIdx.x / 32), 0); }

// True in one lane of a whole warp, the same one each time.
__device__ inline bool elect_one() {
  uint32_t elected = 0;
  asm volatile("{\n.reg .pred chosen;\nelect.sync _|chosen, 0xffffffff;\nselp.b32 %0, 1, 0, chosen;\n}"
               : "=r"(elected));
  return elected != 0;
}

// The same place in the shared memory of another block of the cluster.
__device__ inline uint32_t in_block(uint32_t address, uint32_t rank) {
  uint32_t mapped = 0;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address), "r"(rank));
  return mapped;
}

// An mbarrier. A phase ends when all its arrivals, and all the bytes that they announced, are in.
struct Barrier {
  static constexpr uint32_t kBytes = 8;

  uint32_t address;

  __device__ Barrier operator[](uint32_t index) const { return {address + index * kBytes}; }

  __device__ void init(uint32_t arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" : : "r"(address), "r"(arrivals) : "memory");
  }

  __device__ void arrive() const {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" : : "r"(address) : "memory");
  }

  // Its twin in a block of the cluster, which can only be arrived at.
  __device__ Barrier of_block(uint32_t rank) const { return {in_block(address, rank)}; }

  __device__ void arrive_expecting(uint32_t bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                 :
                 : "r"(address), "r"(bytes)
                 : "memory");
  }

  // Waits for the phase of this parity to end. On a new barrier, parity 1 has ended already.
  __device__ void wait(uint32_t parity) const {
    asm volatile(
        "{\n.reg .pred done;\nagain:\nmbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n@!done bra "
        "again;\n}"
        :
        : "r"(address), "r"(parity)
        : "memory");
  }

  // The same, for what other blocks stored with send().
  __device__ void wait_for_cluster(uint32_t parity) const {
    asm volatile(
        "{\n.reg .pred done;\nagain:\n"
        "mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [%0], %1;\n@!done bra again;\n}"
        :
        : "r"(address), "r"(parity)
        : "memory");
  }
};

// Makes new barriers visible to TMA and, after a cluster barrier, to other blocks.
__device__ inline void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" : : : "memory");
}

// Whole warps call these together.
__device__ inline void cluster_arrive() {
  asm volatile("barrier.cluster.arrive.relaxed.aligned;" : : : "memory");
}
__device__ inline void cluster_wait() { asm volatile("barrier.cluster.wait.aligned;" : : : "memory"); }

// A barrier for `threads` threads of the block. Number 0 is __syncthreads().
__device__ inline void sync_named(int number, int threads) {
  asm volatile("bar.sync %0, %1;" : : "r"(number), "r"(threads) : "memory");
}

// Counts towards that barrier without waiting.
__device__ inline void arrive_named(int number, int threads) {
  asm volatile("bar.arrive %0, %1;" : : "r"(number), "r"(threads) : "memory");
}

// A whole warpgroup gives up registers, or takes those that others gave up.
template <int kRegisters>
__device__ void lower_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(kRegisters));
}
template <int kRegisters>
__device__ void raise_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(kRegisters));
}

// Stores 16 bytes to an address from in_block(), and counts them on a barrier of that block.
__device__ inline void send(uint32_t address, Barrier barrier, const float* values) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%2, %3, %4, %5}, [%1];"
      :
      : "r"(address), "r"(barrier.address), "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3])
      : "memory");
}

__device__ inline void send(uint32_t address, Barrier barrier, float value) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %2, [%1];"
               :
               : "r"(address), "r"(barrier.address), "f"(value)
               : "memory");
}

__device__ inline void let_next_kernel_start() { asm volatile("griddepcontrol.launch_dependents;"); }
// Returns once the kernel before this one has ended and its writes can be seen.
__device__ inline void wait_for_previous_kernel() { asm volatile("griddepcontrol.wait;" : : : "memory"); }

}  // namespace kb::hopper
