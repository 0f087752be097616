#include "nightly/slurm.h"

#include <gtest/gtest.h>

namespace kbench {
namespace {

TEST(Slurm, TheMergeKeepsTheQueueAndTheTimeInEverySpellingAndNoGpu) {
  EXPECT_EQ(
      flags_for_merge({"--gres=gpu:1", "--account=a", "--partition", "p", "-qhigh", "-G", "2", "-t", "30"}),
      (Names{"--account=a", "--partition", "p", "-qhigh", "-t", "30"}));
}

}  // namespace
}  // namespace kbench
