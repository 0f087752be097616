#include "support/tiling_timings.h"

#include <fstream>

#include "base/json.h"
#include "fp8_mlp/family.h"
#include "fp8_mlp/tuned.h"
#include "gemm/family.h"
#include "gemm/tuned.h"
#include "inputs/grid.h"
#include "runner/families.h"

namespace kbench::testing {
namespace {

std::vector<Tiling> list_gemm_tilings(const gemm::Sizes& sizes) {
  std::vector<Tiling> tilings;
  for (const gemm::TilePlan& plan : gemm::list_tilings(sizes, traits_of(sizes), kTimedMultiprocessors)) {
    tilings.push_back({plan.text(), concat(plan.cluster_splits, ' ', plan.workspace_splits),
                       [=](const tile::CostModel& model) { return gemm::Tiled{sizes, plan}.work(model); },
                       [=](const Call& call) {
                         return bind_tuned(sizes, gemm::tensors_of(call), call.workspace(), call.prepared(),
                                           plan, call.stream());
                       }});
  }
  return tilings;
}

std::vector<Tiling> list_layer_tilings(const fp8_mlp::Sizes& sizes, bool is_up) {
  const fp8_mlp::LayerSizes layer = is_up ? up_sizes(sizes) : down_sizes(sizes);
  fp8_mlp::TunedPlan plan = first_plans(sizes, kTimedMultiprocessors).front();
  std::vector<Tiling> tilings;
  for (const fp8_mlp::LayerPlan& one : rank_tiles(layer, kTimedMultiprocessors)) {
    (is_up ? plan.up : plan.down) = one;
    if (!fit_stages(sizes, plan)) continue;
    tilings.push_back({concat(one.rows, 'x', one.token_groups, 'x', one.group_tokens, ", multicast ",
                              one.multicast_size, ", K in ", one.splits),
                       concat(one.splits),
                       [=](const tile::CostModel&) { return work_of(layer, one, kTimedMultiprocessors); },
                       [=](const Call& call) {
                         return bind_tuned(sizes, fp8_mlp::tensors_of(call), call.workspace(), plan,
                                           call.stream());
                       }});
  }
  return tilings;
}

}  // namespace

std::vector<Tiling> list_tilings(const TimedProblem& problem) {
  static const Families kFamilies = built_in_families();
  const Dims dims = find_family(kFamilies, problem.kernel).resolve(expand_grid({problem.dims}, 1).front());
  return problem.layer.empty() ? list_gemm_tilings(gemm::sizes_of(dims))
                               : list_layer_tilings(fp8_mlp::sizes_of(dims), problem.layer == "up");
}

std::vector<TimedProblem> read_timings(const std::string& path) {
  const Json file = Json::parse(std::ifstream(path));
  std::vector<TimedProblem> problems;
  for (const Json& one : file.at("problems"))
    problems.push_back(
        {one.at("kernel"), one.at("dims"), one.at("layer"), one.at("is_held_out"), one.at("times_us")});
  return problems;
}

void write_timings(const std::string& path, const std::string& gpu,
                   const std::vector<TimedProblem>& problems) {
  Names lines;
  for (const auto& [kernel, dims, layer, is_held_out, times_us] : problems) {
    lines.push_back(dump_json({{"kernel", kernel},
                               {"dims", dims},
                               {"layer", layer},
                               {"is_held_out", is_held_out},
                               {"times_us", times_us}}));
  }
  std::ofstream(path) << R"({"gpu": ")" << gpu << "\", \"problems\": [\n" << join(lines, ",\n") << "\n]}\n";
}

double regret(const TimedProblem& problem, const tile::CostModel& model, size_t raced) {
  std::vector<Tiling> timed = list_tilings(problem);
  std::erase_if(timed, [&](const Tiling& tiling) { return !problem.times_us.contains(tiling.name); });
  const auto time_of = [&](const Tiling& tiling) { return problem.times_us.at(tiling.name); };
  const double best_us = time_of(std::ranges::min(timed, {}, time_of));
  std::ranges::sort(timed, {}, [&](const Tiling& tiling) {
    return estimate_us(tiling.work(model), tile::Clock::full, model);
  });
  std::erase_if(timed, [split = timed.front().split](const Tiling& tiling) { return tiling.split != split; });
  timed.resize(std::min(timed.size(), raced));
  return time_of(std::ranges::min(timed, {}, time_of)) / best_us;
}

}  // namespace kbench::testing
