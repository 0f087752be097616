#pragma once

#include <random>

#include "devices/cuda/cuda_device.h"
#include "support/rows.h"

namespace kbench::testing {

// Skips, visibly, where there is no GPU.
class GpuTest : public ::testing::Test {
 protected:
  void SetUp() override {
    try {
      count_gpus();
    } catch (const NoDevice& error) {
      GTEST_SKIP() << "needs a GPU: " << error.what();
    }
  }

  static Device& gpu() {
    static Device* const device = open_gpu(0).release();  // outlives the runtime's own exit hooks
    return *device;
  }

  int64_t between(int64_t least, int64_t most) { return std::uniform_int_distribution(least, most)(random_); }
  std::string one_of(const Names& names) { return names[between(0, std::ssize(names) - 1)]; }

  // So that the instances of one test draw different sizes.
  void reseed(uint64_t seed) { random_.seed(seed); }

  // Makes every implementation choose among its candidates by lot, which is quick and reaches them all.
  Family with_random_tuning(Family family) {
    for (Implementation& implementation : family.implementations) {
      implementation.plan = [this, plan = implementation.plan](const Call& row) {
        Arguments arguments = row.arguments();
        arguments.fastest = [this](const std::vector<Bind>& candidates) {
          return static_cast<size_t>(between(0, std::ssize(candidates) - 1));
        };
        return plan(Call(arguments));
      };
    }
    return family;
  }

  // So that a small shape is planned like a large one.
  Family on_few_multiprocessors(Family family, const std::string& impl = "tuned") {
    Implementation& tuned = *std::ranges::find(family.implementations, impl, &Implementation::name);
    tuned.plan = [this, plan = tuned.plan](const Call& row) {
      Arguments arguments = row.arguments();
      arguments.multiprocessors = static_cast<int>(between(2, 4));
      return plan(Call(arguments));
    };
    return family;
  }

  // For the tests that compute-sanitizer watches: without guard bands it sees each tensor's true bounds.
  static Row check_unguarded(const Family& family, const std::string& dims, Settings settings = {}) {
    settings.check_only = true;
    settings.guard_bytes = 0;
    return run_case(gpu(), family, case_of(family, dims, "tuned", "tuned"), settings);
  }

 private:
  std::mt19937_64 random_{20261225};
};

}  // namespace kbench::testing
