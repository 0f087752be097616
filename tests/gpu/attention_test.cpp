// attention and paged_decode on seeded random sizes.
#include "common/cudnn.h"
#include "gpu/gpu_test.h"

namespace kbench::testing {
namespace {

class AttentionFamilies : public GpuTest {
 protected:
  std::string random_heads(const std::string& small_head_dim) {
    const int64_t kv_heads = between(1, 3);
    return concat(" kv_heads=", kv_heads, " heads=", kv_heads * between(1, 9),
                  " head_dim=", one_of({"64", "128", "64", "128", small_head_dim, "96"}),
                  " dtype=", one_of({"bf16", "f16"}));
  }

  std::string random_attention(int64_t seq, int64_t kv_seq) {
    return concat("batch=", between(1, 3), " seq=", seq, " kv_seq=", kv_seq, random_heads("40"),
                  one_of({" causal=0", " causal=1", concat(" window=", between(1, 500))}));
  }
};

TEST_F(AttentionFamilies, AttentionIsRightOnRandomDimensions) {
  if (gpu().info().major != 9) GTEST_SKIP() << "needs a Hopper GPU";
  const Family family = built_in("attention");
  const Family crowded = on_few_multiprocessors(family);
  for (int i = 0; i < 40; ++i) {
    const std::string dims = random_attention(between(1, 900), between(0, 1) * between(1, 1200));
    // With widely spread scores, later key blocks often need a new maximum.
    EXPECT_TRUE(is_ok(check_case(gpu(), i % 2 == 0 ? family : crowded, dims + one_of({"", " std=4"}), "tuned",
                                 "reference")));
  }
}

TEST_F(AttentionFamilies, PagedDecodeIsRightOnRandomDimensions) {
  const Family family = built_in("paged_decode");
  const Family crowded = on_few_multiprocessors(family);
  for (int i = 0; i < 40; ++i) {
    const std::string dims =
        concat("batch=", between(1, 70), " kv_seq=", between(1, 1500), random_heads("48"),
               " page=", one_of({"1", "16", "48", "256"}), " ragged=", between(0, 1),
               " skew=", one_of({"1", "30"}), " kv_dtype=", one_of({"same", "e4m3"}));
    EXPECT_TRUE(is_ok(check_case(gpu(), i % 2 == 0 ? family : crowded, dims, "tuned", "reference")));
  }
}

TEST_F(AttentionFamilies, CudnnPassesTheTolerances) {
  if (const Reason missing = cudnn::why_missing(); !missing.text.empty()) GTEST_SKIP() << missing.text;
  for (int i = 0; i < 4; ++i) {
    const int64_t seq = between(2, 900);
    const std::string dims = random_attention(seq, seq + i % 2 * between(1, 500));
    EXPECT_TRUE(is_ok(check_case(gpu(), built_in("attention"), dims, "cudnn", "reference")));
  }
  const std::string dims = concat("batch=3 kv_seq=", 16 * between(1, 100), random_heads("48"));
  EXPECT_TRUE(is_ok(check_case(gpu(), built_in("paged_decode"), dims, "cudnn", "reference")));
}

}  // namespace
}  // namespace kbench::testing
