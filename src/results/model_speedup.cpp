#include "results/model_speedup.h"

#include <map>

#include "base/json.h"

namespace kbench {
namespace {

// A model's grouped GEMM is PyTorch's own and not cuBLAS's, and no baseline of w4a16 has 4-bit weights.
bool runs_against_model(const Row& row) {
  const bool is_models_library = row.baseline_kind == "library" && row.spec.kernel != "grouped_gemm";
  return row.best_baseline.empty() && row.spec.kernel != "w4a16" &&
         (row.spec.baseline == "torch_eager" || is_models_library);
}

ModelSpeedup sum_up(const std::map<Names, const Row*>& by_shape) {
  const Row& first = *by_shape.begin()->second;
  ModelSpeedup total{{}, first.planned().timer, first.spec.cache, std::ssize(by_shape)};
  double kernel_us = 0;
  double baseline_us = 0;
  double share_saved = 0;
  for (const auto& [shape, row] : by_shape) {
    add_unique(total.baselines, row->spec.baseline);
    kernel_us += static_cast<double>(row->spec.calls) * row->timing->kernel_us();
    baseline_us += static_cast<double>(row->spec.calls) * row->timing->baseline_us();
    total.share += row->spec.share;
    share_saved += row->spec.share * (1 - 1 / row->timing->speedup());
  }
  total.weighted = baseline_us / kernel_us;
  // Shares that add up to more than the whole, rounding aside, are from several models.
  const bool is_one_model = total.share > 0 && total.share < 1.001 && share_saved < 1;
  if (is_one_model && runs_against_model(first)) total.whole_model = 1 / (1 - share_saved);
  return total;
}

}  // namespace

std::vector<ModelSpeedup> model_speedups(const std::vector<Row>& rows) {
  std::map<Names, std::map<Names, const Row*>> groups;
  for (const Row& row : rows) {
    const Case& spec = row.spec;
    if (spec.calls == 0 || !row.timing || spec.pass != Pass::forward) continue;
    const Names group{runs_against_model(row) ? "" : spec.baseline, name_of(row.planned().timer),
                      name_of(spec.cache)};
    const Row*& best = groups[group][{spec.kernel, spec.shape}];
    if (best == nullptr || row.timing->speedup() > best->timing->speedup()) best = &row;
  }
  std::vector<ModelSpeedup> speedups;
  for (const auto& [group, by_shape] : groups) speedups.push_back(sum_up(by_shape));
  return speedups;
}

std::string describe(const ModelSpeedup& speedup) {
  std::string weighted =
      concat("Weighted by the model's calls: ", fixed(speedup.weighted, 2), "x over ",
             join(speedup.baselines, " and "), " (", name_of(speedup.timer), ", ", name_of(speedup.cache),
             ") on ", speedup.shapes, speedup.shapes == 1 ? " shape." : " shapes.");
  if (!speedup.whole_model) return weighted;
  return concat(weighted, " With ", percent(speedup.share), " of its time there, the whole model would run ",
                fixed(*speedup.whole_model, 2), "x as fast.");
}

Json to_json(const std::vector<ModelSpeedup>& speedups) {
  Json all = Json::array();
  for (const ModelSpeedup& one : speedups) {
    all.push_back({{"baselines", one.baselines},
                   {"timer", name_of(one.timer)},
                   {"cache", name_of(one.cache)},
                   {"shapes", one.shapes},
                   {"weighted_speedup", one.weighted},
                   {"share", one.share}});
    if (one.whole_model) all.back()["model_speedup"] = *one.whole_model;
  }
  return all;
}

}  // namespace kbench
