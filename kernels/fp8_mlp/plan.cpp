// How the two layers share the card, and which plans are worth timing.
#include <algorithm>

#include "fp8_mlp/tuned.h"

namespace kbench::fp8_mlp {
namespace {

constexpr int kWhole = 8;  // eighths
constexpr int kTimedTiles = 12;
// What two blocks can have between them on one SM, each rounded up to a KiB and with the system's KiB.
constexpr int kSharedByBoth = hopper::kSharedBytesPerSm - 2 * 1024;

bool fit_layer(const LayerSizes& sizes, LayerPlan& plan, int shared_bytes) {
  const int steps = steps_per_block(sizes, plan);
  // Half steps fill the memory better, and whole ones take fewer instructions.
  plan.depth = std::min(2 * steps, kMostStages) * plan.slice_bytes() > shared_bytes ? 1 : 2;
  const int wanted = steps * 2 / plan.depth;
  const int least = std::min(wanted, plan.depth == 1 ? 3 + plan.overlaps_steps : 2);
  for (plan.stages = std::min(wanted, kMostStages); plan.stages >= least; --plan.stages) {
    for (const bool reuses : {false, true}) {
      plan.inbox_reuses_stages = reuses;
      if (plan.shared_bytes() <= shared_bytes) return true;
    }
  }
  return false;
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
    int left = kTimedTiles;
    for (LayerPlan tile : ranked) {
      if (tile.splits != base.splits || left-- <= 0) continue;
      tile.overlaps_steps = base.overlaps_steps && tile.group_tokens <= kMostOverlappedTokens;
      tile.early_steps = base.early_steps;
      tile.lookahead_steps = base.lookahead_steps;
      const int eighths = plans.front().up_eighths;
      for (const int share : {eighths == kWhole ? kWhole / 2 : eighths, kWhole}) {
        add([&](TunedPlan& plan) { plan.*layer = tile, plan.up_eighths = share; });
      }
    }
  }

  void vary_loop(LayerPlan TunedPlan::* layer) {
    for (const bool overlaps : {false, (plans.front().*layer).group_tokens <= kMostOverlappedTokens}) {
      for (const int early : {0, 1, 3}) {
        add([&](TunedPlan& plan) {
          (plan.*layer).overlaps_steps = overlaps, (plan.*layer).early_steps = early;
        });
      }
    }
  }

  void vary_handover() {
    // Memory delivers a few megabytes while the layers change over.
    const LayerSizes down = down_sizes(sizes);
    const int64_t step_bytes = int64_t{down.outputs} * plans.front().down.splits * kStepBytes;
    const auto steps_of = [&](int megabytes) {
      return static_cast<int>(std::min<int64_t>(ceil_div(int64_t{megabytes} << 20, step_bytes),
                                                steps_per_block(down, plans.front().down)));
    };
    for (const int launch : {0, 4, 7}) {
      for (const auto& [handed, lookahead] : {std::pair{0, 0}, {6, 0}, {10, 0}, {0, 3}, {0, 8}}) {
        add([&](TunedPlan& plan) {
          plan.launch_eighths = launch;
          plan.handed_steps = steps_of(handed);
          plan.down.lookahead_steps = steps_of(lookahead);
        });
      }
    }
  }
};

}  // namespace

bool fit_stages(const Sizes& sizes, TunedPlan& plan) {
  const bool apart = plan.up_eighths == kWhole;
  return fit_layer(up_sizes(sizes), plan.up, kSharedByBoth / kWhole * plan.up_eighths) &&
         fit_layer(down_sizes(sizes), plan.down,
                   kSharedByBoth - (apart ? 0 : round_up(plan.up.shared_bytes(), 1024)));
}

TunedPlan plan_layers(const Sizes& sizes, int multiprocessors) {
  TunedPlan plan{rank_tiles(up_sizes(sizes), multiprocessors).front(),
                 rank_tiles(down_sizes(sizes), multiprocessors).front()};
  if (fit_stages(sizes, plan)) return plan;
  plan.up_eighths = kWhole;
  fit_stages(sizes, plan);
  return plan;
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
      for (const int eighths : {2, 3, 4, 5, 6, kWhole})
        found.add([&](TunedPlan& plan) { plan.up_eighths = eighths; });
  }
  return found.plans;
}

}  // namespace kbench::fp8_mlp
