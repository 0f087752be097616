#include "tile/cost_model.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace kb::tile {
namespace {

// The largest of its parts, and at full clock a little more where others come near it.
double overlapped(Clock clock, std::initializer_list<double> times) {
  double sum = 0;
  for (const double time : times) sum += time * time * time * time;
  return std::lerp(std::max(times), std::sqrt(std::sqrt(sum)), clock == Clock::full ? 1 : 0.1);
}

CostModel for_streaming(CostModel model) {
  for (double* cost : {&model.meet_splits, &model.meet_a_split, &model.send_a_sum})
    *cost *= model.streaming_splitting;
  model.double_the_multicast *= model.streaming_multicast;
  model.store_a_byte *= model.streaming_stores;
  model.load_a_line *= model.streaming_loads;
  model.move_a_byte = model.stream_a_byte;
  return model;
}

double k_block_us(const TiledWork& work, Clock clock, const CostModel& model) {
  const double columns = work.wgmma_columns;
  const double one_mma =
      model.multiply_a_column * std::max(columns, model.wgmma_tile_in_columns + columns / 2);
  const double scaled = work.scales_k_blocks ? one_mma + model.wait_to_scale : 0;
  return overlapped(
      clock, {work.wgmma_tiles * one_mma, scaled, model.load_a_line * work.loaded_rows * work.lines_of_a_row,
              model.serve_a_line * work.blocks * work.rows_from_l2 * work.lines_of_a_row,
              model.refill_a_stage / work.k_blocks_in_flight});
}

double splitting_us(const TiledWork& work, const CostModel& model) {
  if (work.partial_sums > 0) return model.start_adding_partials + model.add_a_sum * work.partial_sums;
  if (work.cluster_splits == 1) return 0;
  const double meeting = model.meet_splits + model.meet_a_split * work.cluster_splits;
  return work.waves * (meeting + model.send_a_sum * work.sums * (1 - 1.0 / work.cluster_splits));
}

}  // namespace

double estimate_us(const TiledWork& work, Clock clock, const CostModel& fitted) {
  const CostModel model = work.is_streaming ? for_streaming(fitted) : fitted;
  const double start = model.start + model.load_a_first_row * work.loaded_rows +
                       model.double_the_multicast * std::log2(work.multicast_size);
  const double mmas = work.waves * work.k_blocks * k_block_us(work, clock, model);
  const double stores = model.store_a_byte * work.bytes_of_a_sum * work.sums / work.cluster_splits *
                        (work.overlaps_stores ? 1 : work.waves);
  return start + overlapped(clock, {mmas, model.move_a_byte * work.bytes}) + stores +
         splitting_us(work, model);
}

int usable_multiprocessors(int multiprocessors, int cluster) {
  constexpr std::array kOf132{132, 132, 117, 120, 110, 102, 105, 120};  // on an H100, by the cluster's size
  return multiprocessors * kOf132.at(cluster - 1) / kOf132.front() / cluster * cluster;
}

}  // namespace kb::tile
