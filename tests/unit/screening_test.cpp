#include "runner/screening.h"

#include "support/rows.h"

namespace kbench::testing {
namespace {

// By variant and then by shape. 0 stands for a wrong result.
using Speedups = std::map<std::string, std::vector<double>>;

// Runs the sweep as `kbench` would, and names the rows that stay dropped.
std::string dropped_of(const Speedups& speedups, size_t above = 1) {
  std::vector<Case> cases;
  for (const auto& [variant, own] : speedups) {
    for (size_t shape = 0; shape < own.size(); ++shape)
      cases.push_back({"k", concat(shape), {}, "mine+" + variant, "reference"});
  }
  Screening screening(cases, above);
  for (; !cases.empty(); cases = screening.next_contender()) {
    for (const Case& spec : cases) {
      const double speedup = speedups.at(spec.impl.substr(5)).at(std::stoul(spec.shape));
      Row row{spec, speedup == 0 ? Status::wrong : Status::ok};
      if (speedup > 0 && 1.25 * speedup < screening.speedup_to_beat(spec)) {
        row.status = Status::unsupported;
        row.details.set(kDroppedSpeedup, 1.25 * speedup);
      } else if (speedup > 0) {
        row.timing = Timing{{1}, {speedup}};
      }
      EXPECT_EQ(screening.note(row), !row.is_dropped());
    }
  }
  Names dropped;
  for (const Row& row : screening.dropped_rows()) dropped.push_back(row.spec.impl.substr(5) + row.spec.shape);
  return join(dropped, " ");
}

TEST(Screening, DropsOnlyClearlySlowerVariantsOfALargeSweep) {
  const Speedups speedups{{"a", {2}}, {"b", {1.9}}, {"c", {1}}};
  EXPECT_EQ(dropped_of(speedups, 2), "c0");
  EXPECT_EQ(dropped_of(speedups, 3), "");
}

TEST(Screening, KeepsAVariantThatLosesOneShapeAndWinsOverAll) {
  EXPECT_EQ(dropped_of({{"a", {2, 1}}, {"b", {1, 8}}, {"c", {1, 1}}}), "c0 c1");
}

TEST(Screening, RunsAgainWhatLostOnlyToAVariantThatIsWrong) {
  // `c` is dropped on its first shape before `b` is seen to fail its second.
  std::vector<Case> cases;
  for (const char* shape : {"0", "1"}) {
    for (const char* impl : {"mine+b", "mine+c"}) cases.push_back({"k", shape, {}, impl, "reference"});
  }
  Screening screening(cases, 1);
  screening.note({.spec = cases[0], .timing = Timing{{1}, {9}}});
  screening.note({.spec = cases[1], .status = Status::unsupported, .details = {{kDroppedSpeedup, 2.0}}});
  screening.note({cases[2], Status::wrong});
  const std::vector<Case> again = screening.next_contender();
  ASSERT_EQ(again.size(), 1);
  EXPECT_EQ(again.front().label(), cases[1].label());
  EXPECT_EQ(screening.speedup_to_beat(again.front()), 0);
}

}  // namespace
}  // namespace kbench::testing
