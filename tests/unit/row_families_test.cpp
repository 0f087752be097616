// norm and softmax: their limits against subtly wrong kernels, and their plans.
#include <numeric>

#include "norm/norm.h"
#include "norm/persistent.h"
#include "softmax/softmax.h"
#include "support/rows.h"

namespace kbench::testing {
namespace {

enum class Flaw { none, lost_tail, one_pass_variance, no_maximum, mask_off_by_one };

// In fp32, and written apart from the oracle.
void layer_norm(const Call& call, Flaw flaw) {
  const int64_t width = call.size("width");
  const auto count = static_cast<float>(width);
  for (int64_t first = 0; first < call.size("rows") * width; first += width) {
    Samples row(width);
    for (int64_t i = 0; i < width; ++i) row[i] = call.in("x")[first + i];
    const auto centre = static_cast<float>(mean(row));
    float squares = 0;
    for (int64_t i = 0; i < width - (flaw == Flaw::lost_tail ? 8 : 0); ++i) {
      const auto value = static_cast<float>(row[i]);
      squares += flaw == Flaw::one_pass_variance ? value * value : (value - centre) * (value - centre);
    }
    const float variance = squares / count - (flaw == Flaw::one_pass_variance ? centre * centre : 0);
    for (int64_t i = 0; i < width; ++i)
      call.out("out").set(first + i, (row[i] - centre) / std::sqrt(variance + 1e-6F) * call.in("gain")[i] +
                                         call.in("bias")[i]);
  }
}

void softmax(const Call& call, Flaw flaw) {
  const int64_t width = call.size("width");
  for (int64_t row = 0; row < call.size("rows"); ++row) {
    const int64_t seen = call.flag("causal") ? row % width + (flaw == Flaw::mask_off_by_one ? 2 : 1) : width;
    std::vector<float> shares(width, -INFINITY);
    for (int64_t i = 0; i < std::min(seen, width); ++i)
      shares[i] = static_cast<float>(call.in("x")[row * width + i]);
    const float top = flaw == Flaw::no_maximum ? 0 : std::ranges::max(shares);
    for (float& share : shares) share = std::exp(share - top);
    const double total =
        std::accumulate(shares.begin(), shares.end() - (flaw == Flaw::lost_tail ? 8 : 0), 0.0);
    for (int64_t i = 0; i < width; ++i) call.out("out").set(row * width + i, shares[i] / total);
  }
}

Row check_norm(const std::string& dims, Flaw flaw) {
  return check_host_kernel(built_in("norm"), "kind=layer rows=4 width=512 " + dims,
                           [=](const Call& call) { layer_norm(call, flaw); });
}

Row check_softmax(const std::string& dims, Flaw flaw) {
  return check_host_kernel(built_in("softmax"), "rows=4 width=512 " + dims,
                           [=](const Call& call) { softmax(call, flaw); });
}

TEST(Norm, LimitWantsEveryElementAndACentredVariance) {
  for (const std::string dims : {"dtype=bf16", "dtype=f16", "dtype=f32", "dtype=f32 mean=1000"}) {
    EXPECT_TRUE(is_ok(check_norm(dims, Flaw::none)));
    EXPECT_TRUE(is_wrong(check_norm(dims, Flaw::lost_tail), "out"));
  }
  EXPECT_TRUE(is_wrong(check_norm("dtype=f32 mean=1000", Flaw::one_pass_variance), "out"));
}

TEST(Norm, AcceptsTheResidualSumBeforeOrAfterItsRounding) {
  const auto check = [](DType sum_dtype, double share_of_residual) {
    return check_host_kernel(
        built_in("norm"), "kind=layer rows=1 width=4096 residual=true", [=](const Call& call) {
          Samples sums(call.size("width"));
          for (int64_t i = 0; i < std::ssize(sums); ++i) {
            const double x = call.in("x")[i];
            const double residual = call.in("residual")[i];
            sums[i] = round_to(sum_dtype, x + share_of_residual * residual);
            call.out("residual").set(i, x + residual);
          }
          const double centre = mean(sums);
          double variance = 0;
          for (const double sum : sums)
            variance += (sum - centre) * (sum - centre) / static_cast<double>(sums.size());
          for (int64_t i = 0; i < std::ssize(sums); ++i)
            call.out("x").set(
                i, (sums[i] - centre) / std::sqrt(variance + 1e-6) * call.in("gain")[i] + call.in("bias")[i]);
        });
  };
  EXPECT_TRUE(is_ok(check(DType::bf16, 1)));
  EXPECT_TRUE(is_ok(check(DType::f32, 1)));
  EXPECT_TRUE(is_wrong(check(DType::f32, 0.99), "x["));
}

TEST(Softmax, LimitWantsEveryElementTheMaximumAndTheMask) {
  for (const std::string dims :
       {"dtype=bf16", "dtype=f16", "dtype=f32 masked=1", "dtype=f32 std=100", "causal=1"})
    EXPECT_TRUE(is_ok(check_softmax(dims, Flaw::none)));
  EXPECT_TRUE(is_wrong(check_softmax("dtype=bf16", Flaw::lost_tail), "out["));
  EXPECT_TRUE(is_wrong(check_softmax("dtype=bf16", Flaw::no_maximum), "wrong on large values"));
  EXPECT_TRUE(is_wrong(check_softmax("causal=1", Flaw::mask_off_by_one), "out[0,"));
}

void expect_a_kernel_for(const rowwise::Rows& rows, const rowwise::Gpu& card, const rowwise::Budget& budget) {
  const rowwise::Plan plan = rowwise::choose_plan(rows, card, budget);
  SCOPED_TRACE(concat(rows.count, " rows of ", rows.width, ": ", plan.text()));
  EXPECT_GE(int64_t{plan.words} * plan.lanes * plan.cluster * plan.passes,
            rows.words() + (plan.uses_pass_kernel() ? rows.max_skew() : 0));
  EXPECT_EQ(plan.lanes * plan.rows_per_block % 32, 0);
  EXPECT_LE(plan.lanes * plan.rows_per_block, budget.max_lanes);
  EXPECT_TRUE(plan.cluster == 1 || card.has_clusters);
  EXPECT_TRUE((plan.passes == 1 && plan.words < 8) || plan.words == budget.pass_words);
  EXPECT_LE(plan.stash_bytes(), rowwise::kMaxStashBytes);
  if (rows.are_aligned()) return;
  EXPECT_TRUE(plan.words >= 4 || plan.passes > 1 || (plan.words == 2 && plan.block_is_row()));
  EXPECT_GE(plan.lanes, rowwise::kMinUnalignedLanes);
  EXPECT_LE(rows.width - rows.words() * rows.per_word(), rowwise::kMinUnalignedLanes);
}

TEST(RowPlans, CoverEveryRowWithAKernelThatIsBuilt) {
  for (int width = 1; width <= rowwise::kMaxWidth; width += 1 + width / 50) {
    for (const int count : {1, 16, 8192, INT32_MAX}) {
      for (const rowwise::Budget& budget : {norm::budget(false), norm::budget(true), softmax::kBudget}) {
        expect_a_kernel_for({count, width, DType::bf16}, {132, true}, budget);
        expect_a_kernel_for({count, width, DType::f32}, {108, false}, budget);
      }
    }
  }
}

TEST(RowPlans, PersistentOnesHoldTheRowAndNeedManyRows) {
  int persistent = 0;
  for (int width = 1; width <= 400'000; width += 1 + width / 200) {
    const rowwise::Rows rows{8192, width, DType::bf16};
    const auto plan = norm::persistent_plan(rows, 132);
    if (!plan) continue;
    ++persistent;
    EXPECT_GE(plan->cluster * plan->lanes * plan->words, rows.words() + rows.max_skew());
    EXPECT_GE(plan->cluster, 2);
    EXPECT_LE(plan->lanes, norm::kMaxPersistentLanes);
    EXPECT_GE(plan->persistent_clusters * plan->cluster, 132);
    EXPECT_FALSE(norm::persistent_plan({(1 << 24) / width, width, DType::bf16}, 132));
    EXPECT_TRUE(norm::persistent_plan({18'000'000 / width, width, DType::bf16}, 132));
    EXPECT_FALSE(norm::persistent_plan({8192, width, DType::f32}, 132));
  }
  EXPECT_GT(persistent, 100);
}

}  // namespace
}  // namespace kbench::testing
