#include "common/handle.h"

#include <gtest/gtest.h>

namespace {

TEST(HandleOfCurrentGpu, IsMadeOnceForEachLibrary) {
  // Each handle points at the count of its own creations.
  static int first = 0;
  static int second = 0;
  for (int use = 0; use < 2; ++use) {
    EXPECT_EQ(kb::handle_of_current_gpu<int*>([](int** made) { *made = &++first; }), &first);
    EXPECT_EQ(kb::handle_of_current_gpu<int*>([](int** made) { *made = &++second; }), &second);
  }
  EXPECT_EQ(first, 1);
  EXPECT_EQ(second, 1);
}

}  // namespace
