#include "conv1d/conv1d.h"
#include "fp8_cast/fp8_cast.h"
#include "gpu/gpu_test.h"

namespace kbench::testing {
namespace {

using StreamingFamilies = GpuTest;

Buffer seeded_bf16(Device& device, int64_t count, uint64_t seed) {
  Buffer buffer = device.allocate(2 * count);
  device.apply(Seeding{{buffer.get(), DType::bf16}, normal(0, 1), seed}, count);
  return buffer;
}

__nv_bfloat16* as_bf16(const Buffer& buffer) { return reinterpret_cast<__nv_bfloat16*>(buffer.get()); }

TEST_F(StreamingFamilies, Conv1dIsRightOnRandomDimensions) {
  const Family family = with_random_tuning(built_in("conv1d"));
  for (int trial = 0; trial < 100; ++trial) {
    const std::string kind = one_of(family.dim("kind").choices);
    const int64_t steps = kind == "decode" || kind == "inout" ? 1 : between(1, trial % 2 == 0 ? 6 : 300);
    const std::string dims =
        concat("kind=", kind, " B=", between(1, 9), " S=", steps, " C=", between(5, 700) << between(0, 4),
               " K=", between(2, 4), " bias=", between(0, 1), " silu=", between(0, 1));
    EXPECT_TRUE(is_ok(check_case(gpu(), family, dims, "tuned")));
  }
}

TEST_F(StreamingFamilies, Conv1dDecodesWholeBlocksOfChannels) {
  const Family family = with_random_tuning(built_in("conv1d"));
  int single_steps = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const std::string dims = concat("kind=decode B=", between(1, 9), " C=", 128 * between(1, 24),
                                    " K=", between(2, 4), " bias=", between(0, 1), " silu=", between(0, 1));
    const Row row = check_case(gpu(), family, dims, "tuned");
    ASSERT_TRUE(is_ok(row));
    if (mentions(row.details.choice("tile"), "single step")) ++single_steps;
  }
  EXPECT_GT(single_steps, 20);
}

TEST_F(StreamingFamilies, GegluIsRightOnRandomDimensions) {
  const Family family = built_in("geglu");
  for (int trial = 0; trial < 60; ++trial) {
    const std::string dims = concat("R=", between(1, 500), " D=", between(1, 900) << between(0, 3),
                                    " dtype=", one_of({"f32", "bf16", "f16"}),
                                    " gelu=", one_of({"erf", "tanh"}), " std=", one_of({"1", "20"}));
    EXPECT_TRUE(is_ok(check_case(gpu(), family, dims, "tuned")));
  }
}

TEST_F(StreamingFamilies, Fp8CastIsRightOnRandomDimensions) {
  const Family family = built_in("fp8_cast");
  for (int trial = 0; trial < 60; ++trial) {
    const std::string dims = concat("kind=", one_of(family.dim("kind").choices), " T=", between(1, 600),
                                    " H=", between(1, 600) << between(0, 4), " zeros=", between(0, 1));
    EXPECT_TRUE(is_ok(check_case(gpu(), family, dims, "tuned")));
  }
}

TEST_F(StreamingFamilies, NormAndSoftmaxAreRightOnRandomDimensions) {
  const Family norm = built_in("norm");
  const Family softmax = built_in("softmax");
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t width = between(1, int64_t{1} << between(3, 17)) << between(0, 3);
    const std::string dims = concat("rows=", between(1, std::max<int64_t>(2, (4 << 20) / width)),
                                    " width=", width, " dtype=", one_of({"f32", "bf16", "f16"}));
    EXPECT_TRUE(is_ok(
        check_case(gpu(), norm, concat(dims, " kind=", one_of({"rms", "layer"}), " residual=", between(0, 1)),
                   "tuned")));
    EXPECT_TRUE(is_ok(check_case(gpu(), softmax,
                                 concat(dims, " kind=", one_of({"softmax", "log"}), " causal=", between(0, 1),
                                        " masked=", between(0, 1)),
                                 "tuned")));
  }
}

TEST_F(StreamingFamilies, LayerNormIsRightOnManyWideRows) {
  const Family norm = built_in("norm");
  // Both ends of the range, each size of cluster, and rows that start on lines, on words and off both.
  for (const int width : {12'305, 37'135, 49'160, 100'004, 131'073, 200'000, 296'919}) {
    const std::string dims = concat("kind=layer rows=", between(80'000'000, 100'000'000) / width,
                                    " width=", width, " dtype=", one_of({"bf16", "f16"}));
    const Row row = check_case(gpu(), norm, dims, "tuned");
    ASSERT_TRUE(is_ok(row));
    EXPECT_EQ(mentions(row.details.choice("tile"), "persistent"), gpu().info().major == 9) << dims;
  }
}

TEST_F(StreamingFamilies, PersistentLayerNormIsRightOnRandomDimensions) {
  const Family norm = on_few_multiprocessors(built_in("norm"));
  for (int trial = 0; trial < 40; ++trial) {
    const int64_t width = between(12'305, 37'000) << between(0, 3);
    const std::string dims = concat("kind=layer rows=", between(600'000, 3'000'000) / width + 1,
                                    " width=", width, " dtype=", one_of({"bf16", "f16", "f16 mean=1000"}));
    EXPECT_TRUE(is_ok(check_case(gpu(), norm, dims, "tuned")));
  }
}

TEST_F(StreamingFamilies, LayerNormInTurnsReusesItsReductionBuffers) {
  const Row row = check_unguarded(on_few_multiprocessors(built_in("norm")), "kind=layer rows=43 width=12305",
                                  {.check = "basic"});
  ASSERT_TRUE(is_ok(row));
  EXPECT_EQ(mentions(row.details.choice("tile"), "persistent"), gpu().info().major == 9);
}

TEST_F(StreamingFamilies, Conv1dInChunksEqualsConv1dAtOnce) {
  constexpr int64_t kChannels = 384;
  constexpr int64_t kSteps = 40;
  const Buffer x = seeded_bf16(gpu(), kSteps * kChannels, 1);
  const Buffer w = seeded_bf16(gpu(), kChannels * 4, 2);
  const auto feed = [&](const std::vector<int>& chunks) {
    const Buffer state = seeded_bf16(gpu(), kChannels * 3, 3);
    const Buffer out = gpu().allocate(2 * kSteps * kChannels);
    int64_t offset = 0;
    for (const int steps : chunks) {
      const conv1d::Sizes sizes{.steps = steps, .channels = kChannels};
      const conv1d::Tensors tensors{.x = as_bf16(x) + offset,
                                    .w = as_bf16(w),
                                    .state = as_bf16(state),
                                    .new_state = as_bf16(state),
                                    .rest = as_bf16(out) + offset};
      conv1d::launch_tuned(sizes, tensors, conv1d::rank_tiles(sizes, gpu().info().multiprocessors).front(),
                           gpu().stream());
      offset += steps * kChannels;
    }
    return std::pair(out, state);
  };
  const auto [whole, whole_state] = feed({kSteps});
  const auto [pieces, pieces_state] = feed({1, 2, 1, 3, 16, 17});
  EXPECT_FALSE(gpu().find_difference({pieces.get(), 0, 1}, whole.get(), 2 * kSteps * kChannels));
  EXPECT_FALSE(gpu().find_difference({pieces_state.get(), 0, 1}, whole_state.get(), 2 * kChannels * 3));
}

TEST_F(StreamingFamilies, Fp8CastKeepsANanAloneAndLetsAnInfinitySpoilItsGroup) {
  const fp8_cast::Sizes sizes{1, 256};
  std::vector<uint16_t> host(256, encode(DType::bf16, 7));
  host[0] = encode(DType::bf16, NAN);
  host[128] = encode(DType::bf16, HUGE_VAL);
  const Buffer x = gpu().allocate(512);
  const Buffer q = gpu().allocate(256);
  const Buffer scales = gpu().allocate(8);
  gpu().copy(x.get(), host.data(), 512);
  const fp8_cast::Tensors tensors{as_bf16(x), reinterpret_cast<__nv_fp8_e4m3*>(q.get()),
                                  reinterpret_cast<float*>(scales.get()), as_bf16(x)};
  const fp8_cast::TilePlan plan = fp8_cast::plan_tiles(sizes, true);
  fp8_cast::launch_tuned_quant(sizes, tensors, plan, gpu().stream());
  fp8_cast::launch_tuned_back(sizes, tensors, plan, gpu().stream());
  gpu().copy(host.data(), x.get(), 512);
  for (int i = 0; i < 256; ++i) {
    const double value = decode(DType::bf16, host[i]);
    EXPECT_TRUE(i == 0 || i >= 128 ? std::isnan(value) : value == 7) << i << ": " << value;
  }
}

}  // namespace
}  // namespace kbench::testing
