// How the two layers share the GPU, and which plans are worth timing.
#include <algorithm>

#include "fp8_mlp/tuned.h"

namespace kb::fp8_mlp {
namespace {

constexpr int kWhole = 8;  // eighths
// What two blocks can have between them on one SM, each rounded up to a KiB and with the system's KiB.
constexpr int kSharedByBoth = hopper::kSharedBytesPerSm - 2 * 1024;

bool fit_layer(const LayerSizes& sizes, LayerPlan& plan, int shared_bytes) {
  constexpr int kAmpleKBlocks = 6;
  const int wanted = std::min(steps_per_block(sizes, plan) * 2 / plan.depth, kMaxStages);
  const auto fit = [&](bool reuses) {
    plan.reduction_buffer_reuses_stages = reuses;
    plan.stages = wanted;
    while (plan.stages > 0 && plan.shared_bytes() > shared_bytes) --plan.stages;
    return plan.stages;
  };
  // Reuse costs a cluster barrier, so it is only for stages that would be scarce without it.
  const int own = fit(false);
  fit(own * plan.depth < kAmpleKBlocks && fit(true) > own);
  return plan.stages >= std::min(wanted, plan.depth == 1 ? 4 : 2);
}

// Collects those changes of a plan that fit.
struct Variations {
  const Sizes& sizes;
  std::vector<TunedPlan> plans;

  template <class Change>
  void add(const Change& change) {
    TunedPlan plan = plans.front();
    change(plan);
    if (fit_stages(sizes, plan) && std::ranges::find(plans, plan) == plans.end()) plans.push_back(plan);
  }

  void vary_tile(LayerPlan TunedPlan::* layer, const std::vector<LayerPlan>& ranked) {
    const LayerPlan base = plans.front().*layer;
    std::array left{7, 2};  // without multicast, and with it
    for (LayerPlan tile : ranked) {
      if (tile.splits != base.splits || left[tile.multicast_size - 1]-- <= 0) continue;
      tile.overlaps_steps = base.overlaps_steps && tile.group_tokens <= kMaxOverlappedTokens;
      tile.early_steps = base.early_steps;
      tile.lookahead_steps = base.lookahead_steps;
      for (tile.depth = 1; tile.depth <= 2; ++tile.depth) add([&](TunedPlan& plan) { plan.*layer = tile; });
    }
  }

  void vary_loop(LayerPlan TunedPlan::* layer) {
    for (const bool overlaps : {false, (plans.front().*layer).group_tokens <= kMaxOverlappedTokens}) {
      for (const int early : {0, 1, 2}) {
        for (const int lookahead : {0, 1}) {
          add([&](TunedPlan& plan) {
            (plan.*layer).overlaps_steps = overlaps;
            (plan.*layer).early_steps = early;
            (plan.*layer).lookahead_steps = lookahead;
          });
        }
      }
    }
  }

  void vary_shared_memory() {
    if (plans.front().up_eighths == kWhole) return;
    for (int eighths = 2; eighths <= 6; ++eighths) add([&](TunedPlan& plan) { plan.up_eighths = eighths; });
  }

  // Memory delivers a few megabytes while the layers change over.
  void vary_handover() {
    const LayerPlan down = plans.front().down;
    const int64_t step_bytes = int64_t{sizes.n} * down.splits * kStepBytes;
    for (const int launch : {0, 4}) {
      for (const int64_t mebibytes : {0, 3, 6, 8}) {
        const auto steps = static_cast<int>(std::min<int64_t>(ceil_div(mebibytes << 20, step_bytes),
                                                              steps_per_block(down_sizes(sizes), down)));
        for (const bool late : {false, steps > 0}) {
          add([&](TunedPlan& plan) {
            plan.launch_eighths = launch;
            plan.handed_steps = steps;
            plan.hands_late = late;
          });
        }
      }
    }
  }
};

}  // namespace

bool fit_stages(const Sizes& sizes, TunedPlan& plan) {
  if (!fit_layer(up_sizes(sizes), plan.up, kSharedByBoth / kWhole * plan.up_eighths)) return false;
  const int taken = plan.up_eighths == kWhole ? 0 : round_up(plan.up.shared_bytes(), 1024);
  return fit_layer(down_sizes(sizes), plan.down, kSharedByBoth - taken);
}

std::vector<TunedPlan> first_plans(const Sizes& sizes, int multiprocessors) {
  TunedPlan plan{rank_tiles(up_sizes(sizes), multiprocessors).front(),
                 rank_tiles(down_sizes(sizes), multiprocessors).front()};
  std::vector<TunedPlan> plans;
  plan.up_eighths = kWhole;
  if (fit_stages(sizes, plan)) plans.push_back(plan);
  for (const int eighths : {4, 5, 3}) {
    plan.up_eighths = eighths;
    if (plans.size() < 2 && fit_stages(sizes, plan)) plans.push_back(plan);
  }
  return plans;
}

std::vector<TunedPlan> variations(const Sizes& sizes, int multiprocessors, const TunedPlan& base,
                                  Aspect aspect) {
  Variations found{sizes, {base}};
  switch (aspect) {
    case Aspect::up_tile:
      found.vary_tile(&TunedPlan::up, rank_tiles(up_sizes(sizes), multiprocessors));
      break;
    case Aspect::down_tile:
      found.vary_tile(&TunedPlan::down, rank_tiles(down_sizes(sizes), multiprocessors));
      break;
    case Aspect::up_loop:
      found.vary_loop(&TunedPlan::up);
      break;
    case Aspect::down_loop:
      found.vary_loop(&TunedPlan::down);
      break;
    case Aspect::handover:
      found.vary_handover();
      break;
    case Aspect::shared_memory:
      found.vary_shared_memory();
  }
  return found.plans;
}

}  // namespace kb::fp8_mlp
