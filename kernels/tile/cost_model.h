// A model of the time of a GEMM whose tiles come by TMA and are multiplied by WGMMA. It has only to put the
// best tiling near the front, and to tell when to split K.
#pragma once

namespace kb::tile {

// In microseconds, but for shares and ratios. scripts/fit_cost_model fits them to
// tests/cost_model/timings.json.
struct CostModel {
  // An H100's, and not fitted. An H200 gets the same plans, and so the same bits.
  double move_a_byte = 3.41e-7;
  double start = 2.72;
  double load_a_first_row = 0.000623;
  double double_the_multicast = 0.104;
  double multiply_a_column = 0.00114;   // of a WGMMA tile, over one k-block
  double wgmma_tile_in_columns = 46.4;  // a narrow MMA waits for its WGMMA tile from shared memory
  double wait_to_scale = 0.1;           // for a k-block's partial sums
  double load_a_line = 0.000661;        // into one SM
  double serve_a_line = 1.22e-05;       // out of L2
  double refill_a_stage = 0.953;
  double store_a_byte = 3.14e-05;  // from one SM
  double meet_splits = 0.168;
  double meet_a_split = 0.0401;
  double send_a_sum = 0.000206;
  double start_adding_partials = 0.942;
  double add_a_sum = 1.07e-06;
  // A streaming kernel has at most one tile a block, is built for its count of splits, and stores from
  // registers. It pays these multiples of the others' costs.
  double streaming_splitting = 0.78;
  double streaming_multicast = 3.35;
  double streaming_stores = 1.58;
  double streaming_loads = 1.54;
  double stream_a_byte = 2.42e-07;  // in place of move_a_byte, since its weights are partly prefetched
  // What a written byte costs over a read one, where results reach memory in parts of lines.
  double writing_transposed = 0.24;
  double writing_shared_lines = 0.304;
  // Of the requests for one line by the blocks of a GPC. Blocks drift apart over several waves.
  double unmerged_in_one_wave = 0.323;
  double unmerged_in_later_waves = 0.427;
  double merged_in_pairs = 0.151;
};

// What a plan asks of the GPU.
struct TiledWork {
  int blocks = 1;
  double waves = 1;
  double k_blocks = 1;  // of one block's tile
  int wgmma_tiles = 1;
  int wgmma_columns = 8;
  bool scales_k_blocks = false;
  int loaded_rows = 0;      // of both operands, in a k-block
  double rows_from_l2 = 0;  // of those, after multicast and merging
  double lines_of_a_row = 1;
  int k_blocks_in_flight = 1;
  int multicast_size = 1;
  double bytes = 0;  // to and from memory
  double sums = 0;   // of a tile
  double bytes_of_a_sum = 2;
  bool overlaps_stores = false;
  int cluster_splits = 1;
  bool is_streaming = false;
  double partial_sums = 0;  // that a second kernel adds
};

// At the power cap the clock falls and memory does not, so loads hide wholly behind the MMAs.
enum class Clock { full, capped };

double estimate_us(const TiledWork& work, Clock clock = Clock::full, const CostModel& fitted = {});

// A cluster lies within one GPC, so large ones leave some SMs of each without a block.
int usable_multiprocessors(int multiprocessors, int cluster);

}  // namespace kb::tile
