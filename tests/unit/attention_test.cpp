// attention and paged_decode: their tolerances against subtly wrong kernels, their work, and their schedules.
#include <set>

#include "attention/family.h"
#include "attention/schedule.h"
#include "paged_decode/family.h"
#include "support/rows.h"

namespace kbench::testing {
namespace {

enum class Flaw {
  none,
  prescaled_query,  // which rounds it again, as some right kernels do
  leaked_key,
  lost_key,
  mask_from_first_key,
  no_maximum,
  interleaved_groups,
  fp8_weights,
  scaled_result,
  weighs_unused_places,
  unshuffled_pages,
  ignored_kv_scale,
};

// One query as a tensor-core kernel has it: fp32 sums, and weights rounded to the dtype. Written apart from
// the oracles. Returns the log-sum-exp.
float attend(const Call& call, int64_t query, const std::vector<int64_t>& keys, Flaw flaw,
             float kv_scale = 1) {
  const bool is_paged = call.has("k_cache");
  const Input q = call.in("q");
  const Input k = call.in(is_paged ? "k_cache" : "k");
  const Input v = call.in(is_paged ? "v_cache" : "v");
  const int64_t width = call.size("head_dim");
  const double scale = kv_scale / std::sqrt(width);
  std::vector<float> scores;
  for (const int64_t key : keys) {
    float score = 0;
    for (int64_t i = 0; i < width; ++i) {
      const double scaled = q[query + i] * scale;
      score += static_cast<float>((flaw == Flaw::prescaled_query ? round_to(q.dtype, scaled) : scaled) *
                                  k[key + i]);
    }
    scores.push_back(score);
  }
  const float top = flaw == Flaw::no_maximum || keys.empty() ? 0 : std::ranges::max(scores);
  float sum = 0;
  std::vector<float> sums(width);
  for (size_t j = 0; j < keys.size(); ++j) {
    const float weight = std::exp(scores[j] - top);
    const double rounded = round_to(flaw == Flaw::fp8_weights ? DType::e4m3 : q.dtype, weight);
    sum += weight;
    for (int64_t i = 0; i < width; ++i) sums[i] += static_cast<float>(rounded * v[keys[j] + i]);
  }
  const float factor = keys.empty() ? 0 : kv_scale * (flaw == Flaw::scaled_result ? 1.01F : 1) / sum;
  for (int64_t i = 0; i < width; ++i) call.out("out").set(query + i, sums[i] * factor);
  return top + std::log(sum);
}

int64_t kv_head_of(const Call& call, int64_t head, Flaw flaw) {
  const int64_t kv_heads = call.size("kv_heads");
  return flaw == Flaw::interleaved_groups ? head % kv_heads : head * kv_heads / call.size("heads");
}

bool sees(const Call& call, int64_t query, int64_t key, Flaw flaw) {
  const int64_t shift = flaw == Flaw::mask_from_first_key ? 0 : call.extent("k", 1) - call.size("seq");
  if (flaw == Flaw::lost_key && key == 0) return false;
  if (!call.flag("causal")) return true;
  const int64_t age = query + shift - key;
  return age >= (flaw == Flaw::leaked_key ? -1 : 0) &&
         (call.size("window") == 0 || age < call.size("window"));
}

void attention(const Call& call, Flaw flaw) {
  const int64_t seq = call.size("seq");
  const int64_t kv_seq = call.extent("k", 1);
  const int64_t heads = call.size("heads");
  const int64_t width = call.size("head_dim");
  for (int64_t row = 0; row < call.size("batch") * heads * seq; ++row) {
    const int64_t sequence = row / seq / heads;
    const int64_t head = row / seq % heads;
    std::vector<int64_t> keys;
    for (int64_t key = 0; key < kv_seq; ++key) {
      if (sees(call, row % seq, key, flaw))
        keys.push_back(((sequence * kv_seq + key) * call.size("kv_heads") + kv_head_of(call, head, flaw)) *
                       width);
    }
    call.out("lse").set(row, attend(call, ((sequence * seq + row % seq) * heads + head) * width, keys, flaw));
  }
}

void decode(const Call& call, Flaw flaw) {
  const int64_t heads = call.size("heads");
  const int64_t page = call.size("page");
  const int64_t width = call.size("head_dim");
  const bool is_scaled = call.has("kv_scale") && flaw != Flaw::ignored_kv_scale;
  for (int64_t row = 0; row < call.size("batch") * heads; ++row) {
    const int64_t length = call.in("lengths").integer(row / heads);
    const auto index_of = [&](int64_t key) {
      const int64_t entry = row / heads * call.extent("block_table", 1) + key / page;
      const int64_t number = flaw == Flaw::unshuffled_pages ? entry : call.in("block_table").integer(entry);
      return ((number * page + key % page) * call.size("kv_heads") + kv_head_of(call, row % heads, flaw)) *
             width;
    };
    std::vector<int64_t> keys;
    for (int64_t key = flaw == Flaw::lost_key ? 1 : 0; key < length; ++key) keys.push_back(index_of(key));
    attend(call, row * width, keys, flaw, is_scaled ? static_cast<float>(call.in("kv_scale")[0]) : 1);
    if (flaw == Flaw::weighs_unused_places && length % page != 0) {
      const Output out = call.out("out");
      out.set(row * width,
              Input{out.data, out.dtype}[row * width] + 0 * call.in("v_cache")[index_of(length)]);
    }
  }
}

Row check_attention(const std::string& dims, Flaw flaw) {
  return check_host_kernel(built_in("attention"), "heads=4 kv_heads=2 head_dim=32 " + dims,
                           [=](const Call& call) { attention(call, flaw); });
}

Row check_decode(const std::string& dims, Flaw flaw) {
  return check_host_kernel(built_in("paged_decode"), "heads=4 kv_heads=2 head_dim=32 " + dims,
                           [=](const Call& call) { decode(call, flaw); });
}

TEST(Attention, TolerancePassesKernelsThatRoundTheirWeights) {
  for (const std::string dims :
       {"batch=2 seq=67", "batch=1 seq=67 dtype=f16", "batch=1 seq=9 kv_seq=300 causal=0",
        "batch=1 seq=40 kv_seq=13", "batch=1 seq=30 kv_seq=50 window=11", "batch=1 seq=50 std=6 dtype=f16",
        "batch=1 seq=1"}) {
    const Row row = check_attention(dims, Flaw::none);
    EXPECT_TRUE(is_ok(row));
    EXPECT_EQ(row.warnings, Names{}) << dims;
  }
  EXPECT_TRUE(is_ok(check_attention("batch=1 seq=150", Flaw::prescaled_query)));
}

TEST(Attention, ReportsTheErrorThatItsToleranceAllows) {
  const Row row = check_attention("batch=1 seq=67", Flaw::none);
  EXPECT_NEAR(row.kernel_side.error.value_or(ErrorSummary{}).rel_l2, 2e-3, 1e-3);
}

TEST(Attention, ToleranceFailsSubtleFlaws) {
  for (const Flaw flaw : {Flaw::leaked_key, Flaw::lost_key, Flaw::mask_from_first_key,
                          Flaw::interleaved_groups, Flaw::fp8_weights, Flaw::scaled_result})
    EXPECT_TRUE(is_wrong(check_attention("batch=1 seq=30 kv_seq=60", flaw), "out")) << static_cast<int>(flaw);
  EXPECT_TRUE(is_wrong(check_attention("batch=1 seq=30", Flaw::no_maximum), "wrong on large values"));
}

TEST(Attention, OneKeyInEightThousandShows) {
  for (const Flaw flaw : {Flaw::leaked_key, Flaw::lost_key})
    EXPECT_TRUE(is_wrong(check_attention("batch=1 seq=16 kv_seq=8192", flaw), "["));
}

TEST(Attention, CountsOnlyTheWorkThatTheMaskLeaves) {
  const Family family = built_in("attention");
  for (const std::string mask : {"seq=9", "seq=9 causal=0", "seq=5 kv_seq=12", "seq=12 kv_seq=5",
                                 "seq=9 window=4", "seq=3 kv_seq=12 window=4", "seq=9 kv_seq=6 window=20"}) {
    const Dims dims = dims_of(family, "batch=2 heads=4 kv_heads=1 head_dim=8 " + mask);
    const kb::attention::Sizes sizes = kb::attention::sizes_of(dims);
    int pairs = 0;
    std::set<int> keys;
    for (int query = 0; query < sizes.seq; ++query) {
      for (int key = sizes.keys_of(query).begin; key < sizes.keys_of(query).end; ++key, ++pairs)
        keys.insert(key);
    }
    const Problem problem = family.describe(dims, "");
    EXPECT_EQ(problem.flops, 4 * 2 * 4 * 8 * pairs) << mask;
    EXPECT_EQ(problem.tensors[1].touched_bytes, 2 * 8 * 2 * keys.size()) << mask;
  }
}

TEST(Attention, RefusesShapesThatMeanNothing) {
  const auto refusal = [](const std::string& dims) {
    return refusal_of([&] { dims_of(built_in("attention"), "batch=1 seq=8 heads=6 " + dims); });
  };
  EXPECT_TRUE(mentions(refusal("kv_heads=4"), "multiple of kv_heads"));
  EXPECT_TRUE(mentions(refusal("kv_heads=2 head_dim=12"), "multiple of 8"));
  EXPECT_TRUE(mentions(refusal("kv_heads=2 window=4 causal=0"), "causal"));
}

TEST(Attention, ScheduleGivesEachTileToOneBlockAndBalancesThem) {
  constexpr int kBlocks = 132;
  for (const std::string shape : {"batch=32 seq=512", "batch=2 seq=8192", "batch=3 seq=3001 head_dim=64",
                                  "batch=5 seq=1300 window=300", "batch=7 seq=2000 causal=0"}) {
    const auto sizes =
        kb::attention::sizes_of(dims_of(built_in("attention"), "heads=28 kv_heads=4 " + shape));
    const kb::attention::Tiling tiling = choose_tiling(sizes, kBlocks);
    const auto items = schedule(sizes, tiling, kBlocks);
    std::multiset<std::tuple<int, int, int>> done;
    Samples costs(kBlocks);
    for (int block = 0; block < kBlocks; ++block) {
      for (int item = block; item != kb::attention::WorkItem::kNone; item = items[item].next) {
        done.insert({items[item].sequence, items[item].head, items[item].first_query});
        costs[block] += cost_of(sizes, tiling, items[item]);
      }
    }
    EXPECT_EQ(std::ssize(done), count_items(sizes, tiling));
    EXPECT_EQ(std::ranges::adjacent_find(done), done.end());
    EXPECT_LT(std::ranges::max(costs), 1.04 * mean(costs)) << shape;
  }
}

TEST(PagedDecode, TolerancePassesKernelsThatRoundTheirWeights) {
  for (const std::string dims :
       {"batch=2 kv_seq=300", "batch=6 kv_seq=90 ragged=1 page=7 dtype=f16", "batch=9 kv_seq=1 ragged=1",
        "batch=3 kv_seq=70 ragged=1 kv_dtype=e4m3", "batch=2 kv_seq=100 std=6 page=1"}) {
    const Row row = check_decode(dims, Flaw::none);
    EXPECT_TRUE(is_ok(row));
    EXPECT_EQ(row.warnings, Names{}) << dims;
  }
}

TEST(PagedDecode, ToleranceFailsSubtleFlaws) {
  for (const Flaw flaw : {Flaw::lost_key, Flaw::interleaved_groups, Flaw::fp8_weights, Flaw::scaled_result,
                          Flaw::weighs_unused_places, Flaw::unshuffled_pages, Flaw::ignored_kv_scale})
    EXPECT_TRUE(is_wrong(check_decode("batch=8 kv_seq=200 ragged=1 kv_dtype=e4m3", flaw), "out"))
        << static_cast<int>(flaw);
  EXPECT_TRUE(is_wrong(check_decode("batch=2 kv_seq=8192", Flaw::lost_key), "out"));
  EXPECT_TRUE(is_wrong(check_decode("batch=2 kv_seq=64", Flaw::no_maximum), "wrong on large values"));
}

TEST(PagedDecode, LengthsChangeBetweenChecksAndKeepTheStatedWork) {
  const Family family = built_in("paged_decode");
  const std::string dims = "batch=8 kv_seq=100 heads=1 kv_heads=1 head_dim=8 ragged=1";
  const double stated_keys = family.describe(dims_of(family, dims), "").flops / 4 / 8;
  std::set<Samples> draws;
  EXPECT_TRUE(is_ok(check_host_kernel(family, dims, [&](const Call& call) {
    Samples lengths(call.size("batch"));
    for (int64_t i = 0; i < std::ssize(lengths); ++i) lengths[i] = call.in("lengths")[i];
    EXPECT_EQ(mean(lengths) * 8, stated_keys);
    draws.insert(lengths);
    decode(call, Flaw::none);
  })));
  EXPECT_GT(draws.size(), 1);
}

}  // namespace
}  // namespace kbench::testing
