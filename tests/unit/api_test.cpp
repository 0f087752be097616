// Families and implementations as a user writes them, through the C ABI, on the fake GPU.
#include <set>

#include "kbench/detail/marshal.h"
#include "support/fake_device.h"
#include "support/rows.h"

namespace kbench::testing {
namespace {

using Body = std::function<void(const Call&)>;

class Api : public ::testing::Test {
 protected:
  // `right` is the baseline, and `body` the kernel.
  Row run(const Problem& problem, const Body& oracle, const Body& right, const Body& body) {
    const auto timed = [](const Body& work) {
      return [work](const Call& call) {
        spend_us(5);
        work(call);
      };
    };
    declared.describe = [&](const Call&) { return problem; };
    declared.oracle = oracle;
    declared.implementations = {{.name = "right", .launch = timed(right)},
                                {.name = "mine", .launch = timed(body)}};
    return run_declared();
  }

  Row run_declared() {
    const Family family = through_abi(declared);
    Case spec = case_of(family, "", "mine");
    spec.cache = cache;
    return run_case(device, family, spec, settings);
  }

  FakeDevice device;
  kb::Family declared{.name = "op"};
  Cache cache = Cache::cold;
  Settings settings{.iters = 8, .rounds = 2};
};

// Calls assign(i) for each element of the tensor `out`.
Body each(const std::function<void(const Call&, int64_t)>& assign) {
  return [=](const Call& call) {
    for (int64_t i = 0; i < call.extent("out", 0); ++i) assign(call, i);
  };
}

TEST_F(Api, AnUnwrittenIntegerIsCaughtEvenWhereItEqualsThePoison) {
  const Problem problem{{output("out", DType::i32, {4})}};
  const Body oracle = each([](const Call& call, int64_t i) { call.out("out").set(i, -1); });
  const Body right = each([](const Call& call, int64_t i) { call.tensor<int32_t>("out")[i] = -1; });
  EXPECT_TRUE(is_ok(run(problem, oracle, right, right)));
  EXPECT_TRUE(is_wrong(run(problem, oracle, right, [](const Call&) {}), "out[0] was never written"));
}

TEST_F(Api, SixtyFourBitIntegersAreExact) {
  constexpr int64_t kHuge = (int64_t{1} << 60) + 1;
  const Problem problem{{output("out", DType::i64, {2})}};
  const auto writing = [](int64_t value) {
    return each([=](const Call& call, int64_t i) { call.tensor<int64_t>("out")[i] = value; });
  };
  const Body oracle = each([&](const Call& call, int64_t i) { call.out("out").set(i, kHuge); });
  EXPECT_TRUE(is_ok(run(problem, oracle, writing(kHuge), writing(kHuge))));
  EXPECT_TRUE(is_wrong(run(problem, oracle, writing(kHuge), writing(kHuge + 1)), "is 1152921504606846978"));
}

TEST_F(Api, PackedTensorsKeepTheEarlierElementInTheLowHalf) {
  const Problem problem{{input("w", DType::i4, {64}), output("out", DType::i8, {64})}};
  const auto unpacking = [](int first_shift) {
    return each([=](const Call& call, int64_t i) {
      const int nibble = call.tensor<i4x2>("w")[i / 2].bits >> (i % 2 * 4 ^ first_shift) & 15;
      call.tensor<int8_t>("out")[i] = static_cast<int8_t>(nibble < 8 ? nibble : nibble - 16);
    });
  };
  const Body oracle = each([](const Call& call, int64_t i) { call.out("out").set(i, call.in("w")[i]); });
  EXPECT_TRUE(is_ok(run(problem, oracle, unpacking(0), unpacking(0))));
  EXPECT_TRUE(is_wrong(run(problem, oracle, unpacking(0), unpacking(4)), "out["));
}

TEST_F(Api, StridedTensorsAreLaidOutAndTheirGapsGuarded) {
  const Problem problem{
      {input("x", DType::f32, {3, 5}).strided({1, 4}), output("out", DType::f32, {3, 5}).strided({8, 1})}};
  const auto copying = [](int64_t columns, int64_t x_pitch) {
    return each([=](const Call& call, int64_t row) {
      for (int64_t column = 0; column < (row == 0 ? columns : 5); ++column)
        call.tensor<float>("out")[row * call.stride("out", 0) + column] =
            call.tensor<float>("x")[row + column % 5 * x_pitch];
    });
  };
  const Body oracle = [](const Call& call) {
    for (int i = 0; i < 15; ++i) call.out("out").set(i, call.in("x")[i]);
  };
  EXPECT_TRUE(is_ok(run(problem, oracle, copying(5, 4), copying(5, 4))));
  EXPECT_TRUE(
      is_wrong(run(problem, oracle, copying(5, 4), copying(6, 4)), "wrote into a gap of out, at element 5"));
  EXPECT_TRUE(is_wrong(run(problem, oracle, copying(5, 4), copying(5, 3)), "out[0,1] "));
}

TEST_F(Api, InfinitiesAndNansPassOnlyWhereTheOracleHasThem) {
  const Problem problem{{output("out", DType::f32, {3}, {.rms_fraction = 1e-3})}};
  const auto writing = [](std::array<float, 3> values) {
    return each([=](const Call& call, int64_t i) { call.tensor<float>("out")[i] = values[i]; });
  };
  const std::array<float, 3> wanted{-INFINITY, NAN, 1};
  const Body oracle = each([&](const Call& call, int64_t i) { call.out("out").set(i, wanted[i]); });
  const Body right = writing(wanted);
  EXPECT_TRUE(is_ok(run(problem, oracle, right, writing({-INFINITY, NAN, 1.0005F}))));
  EXPECT_TRUE(is_wrong(run(problem, oracle, right, writing({-INFINITY, NAN, 1.01F})), "out[2]"));
  EXPECT_TRUE(is_wrong(run(problem, oracle, right, writing({INFINITY, NAN, 1})), "out[0]"));
  EXPECT_TRUE(is_wrong(run(problem, oracle, right, writing({-INFINITY, 0, 1})), "out[1]"));
}

TEST_F(Api, EitherKindOfLimitAloneIsALimit) {
  const auto off_by = [](float error) {
    return each([=](const Call& call, int64_t i) { call.tensor<float>("out")[i] = 1 + error; });
  };
  const Body oracle = each([](const Call& call, int64_t i) { call.out("out").set(i, 1); });
  for (const Limit limit : {Limit{.relative = 1e-3}, Limit{.rel_l2 = 1e-3}}) {
    const Problem problem{{output("out", DType::f32, {3}, limit)}};
    EXPECT_TRUE(is_ok(run(problem, oracle, off_by(0), off_by(5e-4F))));
    EXPECT_TRUE(is_wrong(run(problem, oracle, off_by(0), off_by(2e-3F)), "out"));
  }
}

TEST_F(Api, AnOutputThatIsReadFirstIsHeldToOneCallsLimitAtAnyIters) {
  const Problem problem{
      {input("x", DType::f32, {50}), state("out", DType::f32, {50}, {}, {.rms_fraction = 1e-4})}};
  const Body oracle =
      each([](const Call& call, int64_t i) { call.out("out").set(i, call.in("x")[i] + call.in("out")[i]); });
  const auto biased = [](float bias) {
    return each([=](const Call& call, int64_t i) {
      call.tensor<float>("out")[i] += call.tensor<float>("x")[i] + bias;
    });
  };
  settings.check = "basic";
  cache = Cache::warm;
  for (const int64_t iters : {1, 200}) {
    settings.iters = iters;
    EXPECT_TRUE(is_ok(run(problem, oracle, biased(0), biased(5e-5F))));
    EXPECT_TRUE(is_wrong(run(problem, oracle, biased(0), biased(5e-4F)), "out["));
  }
}

TEST_F(Api, AFamilyCanJudgeResultsThatAreNotUnique) {
  const Problem problem{{output("out", DType::i32, {1}, {.own_comparison = true})}};
  declared.compare = [](const Call& call) {
    if (call.result("out").integer(0) % 2 != call.expected("out").integer(0)) throw CheckFailure("it is odd");
  };
  const auto writing = [](int value) -> Body {
    return [=](const Call& call) { *call.tensor<int32_t>("out") = value; };
  };
  const Body oracle = [](const Call& call) { call.out("out").set(0, 0); };
  EXPECT_TRUE(is_ok(run(problem, oracle, writing(0), writing(4))));
  EXPECT_TRUE(is_wrong(run(problem, oracle, writing(0), writing(5)), "mine: it is odd"));
}

TEST_F(Api, AGeneratorSeesEarlierTensorsAndGivesNewValuesForEachCheck) {
  std::set<int64_t> seen;
  const auto below_the_length = [&](const Call& call) {
    const auto value = static_cast<int64_t>(random_bits(call.seed(), 0) % call.in("length").integer(0));
    call.out("index").set(0, *seen.insert(value).first);
  };
  const Problem problem{{input("length", DType::i32, {1}, integers(1000, 2000)),
                         input("index", DType::i32, {1}, below_the_length),
                         output("out", DType::boolean, {1})}};
  const Body body = [](const Call& call) {
    *call.tensor<bool>("out") = *call.tensor<int>("index") < *call.tensor<int>("length");
  };
  EXPECT_TRUE(is_ok(run(problem, [](const Call& call) { call.out("out").set(0, true); }, body, body)));
  EXPECT_GE(seen.size(), 2);
}

TEST_F(Api, TheFloorAndTheRotationFollowTheDeclaredWork) {
  Problem problem{{weight("table", DType::f32, {1 << 18}).touching(16'000), output("out", DType::f32, {1})}};
  const Body oracle = [](const Call& call) { call.out("out").set(0, call.in("table")[9]); };
  const Body body = [](const Call& call) { *call.tensor<float>("out") = call.tensor<float>("table")[9]; };
  settings.iters = 100;
  Row row = run(problem, oracle, body, body);
  ASSERT_TRUE(is_ok(row));
  EXPECT_EQ(row.timing->bytes, 16'004);
  EXPECT_EQ(row.details.size("copies"), 14);

  for (const auto& [unit, flops] :
       {std::pair{cuda_cores(), 4e5}, {tensor_cores(DType::bf16), 4e6}, {Unit{}, 4e6}}) {
    problem.unit = unit;
    problem.flops = flops;
    row = run(problem, oracle, body, body);
    EXPECT_EQ(row.timing->bound, Bound::compute);
    EXPECT_DOUBLE_EQ(row.timing->floor_us, 4);
    EXPECT_EQ(row.details.choice("unit_dtype"), unit == cuda_cores() ? "f32" : "bf16");
  }

  problem.flops = 1e8;
  row = run(problem, oracle, body, body);
  EXPECT_EQ(row.timing->floor_us, 0) << "a time of 5 us disproves a floor of 100";
  EXPECT_EQ(row.timing->flops, 0);
}

TEST_F(Api, ARotationThatDoesNotFitIsShortenedAndSweptBetweenLaps) {
  const Problem problem{{weight("table", DType::f32, {1 << 18}).touching(4), output("out", DType::f32, {1})}};
  const Body body = [](const Call& call) { *call.tensor<float>("out") = call.tensor<float>("table")[9]; };
  device.card.memory_bytes = 9 << 20;
  settings.iters = 100;
  const Row row =
      run(problem, [](const Call& call) { call.out("out").set(0, call.in("table")[9]); }, body, body);
  ASSERT_TRUE(is_ok(row));
  EXPECT_EQ(row.details.size("copies"), 4);
  EXPECT_GE(device.cache_sweeps, 2 * 2 * 25);
}

TEST_F(Api, AnImplementationOffersCandidatesAndDetails) {
  const auto taking = [](int microseconds) -> Bind {
    return [=](const Call& call) -> Launch {
      return [=, out = call.tensor<float>("out")] {
        spend_us(microseconds);
        *out = 1;
      };
    };
  };
  declared.describe = [](const Call&) { return Problem{{output("out", DType::f32, {1})}}; };
  declared.oracle = [](const Call& call) { call.out("out").set(0, 1); };
  declared.implementations = {{.name = "right", .bind = taking(9)},
                              {.name = "mine", .plan = [&](const Call& call) {
                                 const int best = call.fastest(std::vector{7, 3, 5}, taking);
                                 return kb::Plan{taking(best), {{"took", best}}};
                               }}};
  const Row row = run_declared();
  ASSERT_TRUE(is_ok(row));
  EXPECT_EQ(row.details.size("took"), 3);
  EXPECT_DOUBLE_EQ(row.timing->speedup(), 3);
}

TEST_F(Api, ACandidateIsTimedOnWhatItsOwnBindPrepared) {
  int prepared_us = 0;
  const auto taking = [&](int microseconds) -> Bind {
    return [&, microseconds](const Call& call) -> Launch {
      prepared_us = microseconds;
      return [&, out = call.tensor<float>("out")] {
        spend_us(prepared_us);
        *out = 1;
      };
    };
  };
  declared.describe = [](const Call&) { return Problem{{output("out", DType::f32, {1})}}; };
  declared.oracle = [](const Call& call) { call.out("out").set(0, 1); };
  std::vector<int> winners;
  const auto plan = [&](const Call& call) {
    winners.push_back(call.fastest(std::vector{110, 100, 105, 115}, taking));
    return kb::Plan{taking(winners.back())};
  };
  declared.implementations = {{.name = "right", .plan = plan}, {.name = "mine", .plan = plan}};
  ASSERT_TRUE(is_ok(run_declared()));
  EXPECT_EQ(winners, (std::vector{100, 100}));
}

TEST(Declarations, ThatCannotWorkAreRefusedByName) {
  const auto refusal = [](const TensorSpec& spec) {
    return refusal_of([&] { settle({{spec, output("out", DType::f32, {1})}}); });
  };
  EXPECT_TRUE(mentions(refusal(input("ids", DType::i32, {4})), "tensor ids [4] needs values"));
  EXPECT_TRUE(mentions(refusal(input("ids", DType::i8, {4}, permutation(300))), "cannot hold 0 to 299"));
  EXPECT_TRUE(mentions(refusal(input("x", DType::f32, {4}).changing([](const Call&) {})), "only a weight"));
  EXPECT_TRUE(mentions(refusal(input("w", DType::u4, {2, 3})), "last extent must be even"));
  EXPECT_TRUE(mentions(refusal(input("x", DType::f32, {2, 3}).strided({2, 1})), "overlap"));
}

TEST(Abi, StructsOfOtherReleasesAreReadByTheirSize) {
  struct Longer {
    kb_field known;
    double added;
  };
  const std::array longer{Longer{{sizeof(Longer), "a", KB_FIELD_WHOLE, 1, 0, ""}, 9},
                          Longer{{sizeof(Longer), "b", KB_FIELD_WHOLE, 2, 0, ""}, 9}};
  EXPECT_EQ(kb::abi::read_fields({longer.data(), 2}), (Fields{{"a", int64_t{1}}, {"b", int64_t{2}}}));
  const kb_field shorter{offsetof(kb_field, text), "c", KB_FIELD_TEXT, 0, 0, "beyond its size"};
  EXPECT_EQ(kb::abi::read_fields({&shorter, 1}).choice("c"), "");
}

}  // namespace
}  // namespace kbench::testing
