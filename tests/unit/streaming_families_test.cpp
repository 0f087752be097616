// The oracles of conv1d, geglu and fp8_cast against values worked out apart, their limits against subtly
// wrong kernels, and their tile plans.
#include "conv1d/conv1d.h"
#include "fp8_cast/fp8_cast.h"
#include "geglu/geglu.h"
#include "support/rows.h"

namespace kbench::testing {
namespace {

using Arrays = std::map<std::string, std::vector<double>>;

Arrays run_oracle(const Family& family, const std::string& dims, Arrays inputs) {
  HostDevice device;
  Arguments arguments = arguments_with_scratch(device, dims_of(family, dims));
  Arrays outputs;
  for (const TensorSpec& spec : family.describe(arguments.dims, "").tensors) {
    if (spec.is_read())
      arguments.tensors.push_back(row_major(spec, Part::given, {inputs.at(spec.name).data()}));
    if (spec.is_written())
      arguments.tensors.push_back(
          row_major(spec, Part::result, {(outputs[spec.name] = Samples(spec.count())).data()}));
  }
  family.oracle(Call(arguments));
  return outputs;
}

auto without(const std::string& name, Part part) {
  return [=](Arguments& arguments) {
    std::erase_if(arguments.tensors,
                  [&](const Tensor& tensor) { return tensor.name == name && tensor.part == part; });
  };
}

TEST(Conv1d, OracleConvolvesStateThenInput) {
  const Arrays out =
      run_oracle(built_in("conv1d"), "S=2 C=1 K=4 silu=0",
                 {{"x", {4, 5}}, {"w", {1000, 100, 10, 1}}, {"bias", {0.5}}, {"state", {1, 2, 3}}});
  EXPECT_EQ(out.at("out"), (Samples{1234.5, 2345.5}));
  EXPECT_EQ(out.at("state"), (Samples{3, 4, 5}));
}

TEST(Conv1d, SplitsTheOutputInFifths) {
  const Family family = built_in("conv1d");
  Extents widths;
  for (const TensorSpec& spec : family.describe(dims_of(family, "kind=gqa C=10240"), "").tensors) {
    if (spec.role == Role::output) widths.push_back(spec.extents.back());
  }
  EXPECT_EQ(widths, (Extents{2048, 2048, 6144}));
}

TEST(Conv1d, LimitFailsADroppedBiasOrState) {
  const Family family = built_in("conv1d");
  EXPECT_TRUE(is_ok(check_mutant(family, "S=8 C=64", [](Arguments&) {})));
  EXPECT_TRUE(is_wrong(check_mutant(family, "S=8 C=64", without("bias", Part::given)), "out["));
  EXPECT_TRUE(is_wrong(check_mutant(family, "S=8 C=64", without("state", Part::result)), "state["));
}

TEST(Geglu, OracleMatchesTheNormalDistribution) {
  const auto at = [](const std::string& form) {
    return run_oracle(built_in("geglu"), "R=1 D=1 gelu=" + form, {{"x", {1, 2}}});
  };
  EXPECT_NEAR(at("erf").at("out")[0], 2 * 0.8413447460685429, 1e-14);
  EXPECT_NEAR(at("tanh").at("out")[0], 2 * 0.8411919906082768, 1e-14);
}

TEST(Geglu, LimitTellsTheTwoFormsApartInEveryDtype) {
  for (const std::string dtype : {"f32", "bf16", "f16"}) {
    const std::string dims = "R=16 D=512 dtype=" + dtype;
    EXPECT_TRUE(is_ok(check_mutant(built_in("geglu"), dims, [](Arguments&) {})));
    EXPECT_TRUE(is_wrong(
        check_mutant(built_in("geglu"), dims, [](Arguments& e) { e.dims.set("gelu", "tanh"); }), "out["));
  }
}

TEST(Fp8Cast, OracleScalesEachGroupAlone) {
  Samples x(130, 0.0);
  x[128] = -7;
  x[129] = 1;
  const Arrays out = run_oracle(built_in("fp8_cast"), "kind=roundtrip T=1 H=130", {{"x", x}});
  EXPECT_FLOAT_EQ(static_cast<float>(out.at("scales")[0]), 1e-4F / 448);
  EXPECT_EQ(out.at("scales")[1], 1.0 / 64);
  EXPECT_EQ(out.at("q")[128], -448);
  EXPECT_EQ(out.at("q")[129], 64);
  EXPECT_EQ(out.at("out"), x);
}

TEST(Fp8Cast, TheFloorOfAmaxIsADimension) {
  const Arrays out = run_oracle(built_in("fp8_cast"), "T=1 H=1 amax_floor=1e-10", {{"x", {0x1p-20}}});
  EXPECT_EQ(out.at("q")[0], 448);
  EXPECT_TRUE(
      mentions(refusal_of([] { dims_of(built_in("fp8_cast"), "T=1 H=1 amax_floor=0"); }), "positive"));
}

TEST(Fp8Cast, LimitAllowsTiesAndNothingMore) {
  const Family family = built_in("fp8_cast");
  const auto with_one_bit_flipped = [&](const std::string& dims, const std::string& tensor, uint8_t bit) {
    return check_host_kernel(family, dims, [&](const Call& call) {
      family.oracle_fp32(call);
      *static_cast<uint8_t*>(call.out(tensor).data) ^= bit;
    });
  };
  EXPECT_TRUE(is_ok(with_one_bit_flipped("kind=roundtrip T=256 H=1024", "q", 0)));
  EXPECT_TRUE(is_ok(with_one_bit_flipped("kind=quant T=2 H=256", "scales", 1)));
  EXPECT_TRUE(is_wrong(with_one_bit_flipped("kind=quant T=2 H=256", "scales", 2), "scales[0,0]"));
  EXPECT_TRUE(is_wrong(with_one_bit_flipped("kind=quant T=2 H=256", "q", 1), "q[0,0]"));
  EXPECT_TRUE(is_wrong(with_one_bit_flipped("kind=back T=2 H=256", "out", 1), "out[0,0]"));
}

TEST(TilePlans, KeepAccessesAlignedAndBlocksWhole) {
  for (const int rows : {1, 2, 77, 4096}) {
    for (const int width : {1, 6, 37, 1000, 3420, 10240}) {
      std::vector<BlockShape> blocks;
      for (const conv1d::TilePlan& conv : conv1d::rank_tiles({.steps = rows, .channels = width}, 132)) {
        EXPECT_EQ(width % (conv.channels * (conv.kernel == conv1d::Kernel::general ? 1 : conv.block.columns)),
                  0);
        EXPECT_TRUE(rows == 1 ||
                    conv.steps * (conv.kernel == conv1d::Kernel::short_rows ? conv.block.rows : 1) >= 3)
            << "only the first tile, or block, may read the state";
        blocks.push_back(conv.block);
      }
      const geglu::TilePlan gate = geglu::plan_tiles({rows, width}, 132);
      EXPECT_EQ(width % gate.columns, 0);
      const fp8_cast::TilePlan cast = fp8_cast::plan_tiles({rows, width}, true);
      EXPECT_EQ(cast.block.columns * cast.channels % fp8_cast::kGroup, 0) << "a group's lanes share a warp";
      blocks.insert(blocks.end(), {gate.block, cast.block});
      for (const BlockShape block : blocks) {
        EXPECT_EQ(block.columns * block.rows % 32, 0);
        EXPECT_LE(block.columns * block.rows, 256);
      }
    }
  }
}

}  // namespace
}  // namespace kbench::testing
