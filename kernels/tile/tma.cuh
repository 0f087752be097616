// Tile copies by the tensor memory accelerator. `map` must be a __grid_constant__ kernel parameter.
#pragma once

#include "tile/hopper_sync.cuh"
#include "tile/tile_map.h"

namespace kb::hopper {

__device__ inline void prefetch_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" : : "l"(&map));
}

__device__ inline void load_tile(uint32_t destination, const CUtensorMap& map, int row, int column,
                                 Barrier barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], "
      "[%4];"
      :
      : "r"(destination), "l"(&map), "r"(column), "r"(row), "r"(barrier.address)
      : "memory");
}

__device__ inline void prefetch_tile(const CUtensorMap& map, int row, int column) {
  asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];"
               :
               : "l"(&map), "r"(column), "r"(row));
}

// Into L2. Both arguments are multiples of 16.
__device__ inline void prefetch_bytes(const void* source, int bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" : : "l"(source), "r"(bytes));
}

// A run of bytes, with no map. Both addresses and the count are multiples of 16.
__device__ inline void load_bytes(uint32_t destination, const void* source, int bytes, Barrier barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
               :
               : "r"(destination), "l"(source), "r"(bytes), "r"(barrier.address)
               : "memory");
}

// One read from L2 lands at the same address, and counts on the same barrier, in each block of `ranks`.
__device__ inline void multicast_tile(uint32_t destination, const CUtensorMap& map, int row, int column,
                                      Barrier barrier, uint16_t ranks) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%2, %3}], [%4], %5;"
      :
      : "r"(destination), "l"(&map), "r"(column), "r"(row), "r"(barrier.address), "h"(ranks)
      : "memory");
}

// The same two take a map of batch_of_tiles().
__device__ inline void load_tile(uint32_t destination, const CUtensorMap& map, Corner corner,
                                 Barrier barrier) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], "
      "[%5];"
      :
      : "r"(destination), "l"(&map), "r"(corner.column), "r"(corner.row), "r"(corner.matrix),
        "r"(barrier.address)
      : "memory");
}

__device__ inline void multicast_tile(uint32_t destination, const CUtensorMap& map, Corner corner,
                                      Barrier barrier, uint16_t ranks) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%2, %3, %4}], [%5], %6;"
      :
      : "r"(destination), "l"(&map), "r"(corner.column), "r"(corner.row), "r"(corner.matrix),
        "r"(barrier.address), "h"(ranks)
      : "memory");
}

// From a map of four axes. `corner` starts with the innermost.
__device__ inline void load_tile(uint32_t destination, const CUtensorMap& map, int4 corner, Barrier barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4, "
      "%5}], "
      "[%6];"
      :
      : "r"(destination), "l"(&map), "r"(corner.x), "r"(corner.y), "r"(corner.z), "r"(corner.w),
        "r"(barrier.address)
      : "memory");
}

// Each thread that wrote a tile calls this before the barrier that precedes store_tile().
__device__ inline void publish_shared_writes() {
  asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
}

// To a map of four axes. `corner` starts with the innermost.
__device__ inline void store_tile(const CUtensorMap& map, int4 corner, uint32_t source) {
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];\n"
      "cp.async.bulk.commit_group;"
      :
      : "l"(&map), "r"(corner.x), "r"(corner.y), "r"(corner.z), "r"(corner.w), "r"(source)
      : "memory");
}

// Counts as a store, for the wait below.
__device__ inline void skip_store() { asm volatile("cp.async.bulk.commit_group;" : : : "memory"); }

// Waits until all but this thread's last `kPending` stores have read their shared memory.
template <int kPending>
__device__ void wait_for_store_reads() {
  asm volatile("cp.async.bulk.wait_group.read %0;" : : "n"(kPending) : "memory");
}

}  // namespace kb::hopper
