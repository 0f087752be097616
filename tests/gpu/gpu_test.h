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

 private:
  std::mt19937_64 random_{20261225};
};

}  // namespace kbench::testing
