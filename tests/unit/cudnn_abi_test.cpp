#include "common/cudnn_abi.h"

#include <gtest/gtest.h>

#if __has_include(<cudnn_graph.h>)
#include <cudnn_graph.h>
#endif

namespace kbench::testing {
namespace {

TEST(Cudnn, ConstantsAreThoseOfItsHeaders) {
#if CUDNN_MAJOR == 9
#define KB_EXPECT_VALUE(name, value) EXPECT_EQ(static_cast<int>(name), value) << #name;
  KB_CUDNN_CONSTANTS(KB_EXPECT_VALUE)
#else
  GTEST_SKIP() << "needs cuDNN 9's headers";
#endif
}

}  // namespace
}  // namespace kbench::testing
