// Times the likely tilings of seeded random problems on a Hopper GPU: kbench_time_tilings TIMINGS.json
#include <iostream>
#include <random>

#include "devices/cuda/cuda_device.h"
#include "fp8_mlp/family.h"
#include "harness/bench.h"
#include "harness/rounds.h"
#include "inputs/grid.h"
#include "inputs/selection.h"
#include "runner/families.h"
#include "support/tiling_timings.h"

namespace kbench::testing {
namespace {

// Random ones, of which every third is held out of the fit, and fp8_mlp's headline.
std::vector<TimedProblem> draw_problems(const Families& families) {
  std::mt19937_64 random(1);
  const auto draw = [&](double least, double most, int64_t multiple) {
    const double drawn = std::exp(std::uniform_real_distribution(std::log(least), std::log(most))(random));
    return round_up(std::llround(drawn), multiple);
  };
  const Names kinds{"bf16", "e4m3", "e4m3 scaling=block", "bf16"};
  std::vector<TimedProblem> problems;
  // Longer GEMMs reach the power cap, where the clock decides more than the tiling.
  while (problems.size() < 120) {
    const std::array sizes{draw(8, 4096, 1), draw(512, 16384, 128),
                           draw(512, 16384, problems.size() % 5 == 0 ? 16 : 128)};
    if (sizes[0] * sizes[1] * sizes[2] > 2e10) continue;
    problems.push_back({"gemm", concat("M=", sizes[0], " N=", sizes[1], " K=", sizes[2],
                                       " dtype=", kinds[problems.size() % kinds.size()])});
  }
  for (int i = 0; i < 36; ++i) {
    const int64_t tokens = draw(8, 200, 1);
    const int64_t width = draw(768, 4096, 128);
    const std::string dims =
        concat("M=", tokens, " K=", width, " H=", draw(3072, 8192, 128), " N=", draw(768, 4096, 128));
    for (const char* layer : {"up", "down"}) problems.push_back({"fp8_mlp", dims, layer});
  }
  for (size_t i = 0; i < problems.size(); i += 3) problems[i].is_held_out = true;
  for (const Shape& shape : select_shapes(families, {.kernels = {"fp8_mlp"}})) {
    const auto [m, k, h, n] = fp8_mlp::sizes_of(shape.dims);
    for (const char* layer : {"up", "down"})
      problems.push_back({"fp8_mlp", concat("M=", m, " K=", k, " H=", h, " N=", n), layer});
  }
  return problems;
}

// The model's favourites, and its favourites of each split, since it is the split that no race can mend.
std::vector<Tiling> likely_tilings(const TimedProblem& problem) {
  constexpr size_t kOfAnySplit = 14;
  constexpr size_t kMostInAll = 32;
  constexpr int kOfEachSplit = 3;
  std::vector<Tiling> all = list_tilings(problem);
  std::ranges::sort(all, {}, [](const Tiling& tiling) { return estimate_us(tiling.work({})); });
  std::map<std::string, int> taken;
  std::vector<Tiling> likely;
  for (const Tiling& tiling : all) {
    const bool is_early_in_its_split = ++taken[tiling.split] <= kOfEachSplit;
    if (likely.size() < (is_early_in_its_split ? kMostInAll : kOfAnySplit)) likely.push_back(tiling);
  }
  return likely;
}

void time_tilings(Device& device, const Family& family, TimedProblem& problem) {
  constexpr int64_t kCalls = 24;
  const Dims dims = family.resolve(expand_grid({problem.dims}, 1).front());
  const std::vector<Tiling> tilings = likely_tilings(problem);
  Bench bench(device, {.family = &family, .dims = dims, .settings = {.iters = kCalls}},
              {{&family.implementation("tuned"), false, Plan{tilings.front().bind}}},
              [](const std::string&) {});
  Side& side = bench.kernel();
  for (const Tiling& tiling : tilings) {
    const auto region =
        device.record({Timer::graph, kCalls}, side.bind_copies(tiling.bind, bench.rotation().length()));
    problem.times_us[tiling.name] = std::round(100 * typical_us(device, *region, Cache::cold, 3)) / 100;
  }
}

}  // namespace
}  // namespace kbench::testing

int main(int argc, char** argv) try {
  using namespace kbench;
  if (argc != 2) throw UsageError("usage: kbench_time_tilings TIMINGS.json");
  const auto device = open_gpu(0);
  const Families families = built_in_families();
  std::vector<testing::TimedProblem> problems = testing::draw_problems(families);
  for (testing::TimedProblem& problem : problems)
    testing::time_tilings(*device, find_family(families, problem.kernel), problem);
  testing::write_timings(argv[1], device->info().name, problems);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
