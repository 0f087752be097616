#include "report/leaderboard.h"

#include "support/rows.h"

namespace kbench::testing {
namespace {

// With an interval of 2% on each side.
Row candidate_row(const std::string& impl, double speedup, const std::string& shape = "s") {
  return {.spec = {"k", shape, {}, impl, "reference"},
          .timing = Timing{{1, 1}, {speedup, speedup}, Interval{speedup / 1.02, speedup * 1.02}}};
}

std::string ranking_of(const std::vector<Row>& rows) {
  Names places;
  for (const Leaderboard& leaderboard : leaderboards_of(rows)) {
    for (const Candidate& one : leaderboard) places.push_back(concat(one.rank, one.impl));
  }
  return join(places, " ");
}

TEST(Leaderboard, OverlappingIntervalsTieButNotInAChain) {
  EXPECT_EQ(ranking_of({candidate_row("d", 1), candidate_row("c", 1.88), candidate_row("a", 2),
                        candidate_row("b", 1.94)}),
            "1a 1b 3c 4d");
  EXPECT_EQ(ranking_of({candidate_row("alone", 2)}), "");
}

TEST(Leaderboard, NoSpeedupMakesUpForAFault) {
  Row fragile = candidate_row("fragile", 9);
  fragile.fails_harder_input = true;
  const Row wrong{.spec = {"k", "t", {}, "wrong", "reference"}, .status = Status::wrong};
  std::vector rows{fragile,
                   candidate_row("fragile", 9, "t"),
                   candidate_row("picky", 5),
                   candidate_row("sound", 1),
                   candidate_row("sound", 1, "t"),
                   candidate_row("wrong", 20),
                   wrong};
  EXPECT_EQ(ranking_of(rows), "1sound 2picky 3fragile");

  rows[5].details.set("rank", int64_t{1});  // from a shard that lacked its wrong row
  mark_ranks(rows);
  EXPECT_EQ(rows[0].details.size("rank"), 3);
  EXPECT_EQ(rows[5].details.find("rank"), nullptr);
}

TEST(Leaderboard, ASlowerBaselineOfItsOwnWinsNothing) {
  // On the wall timer both sides take longer, the baseline most.
  Row synchronises = candidate_row("synchronises", 5);
  synchronises.timing = Timing{{4, 4}, {20, 20}, Interval{4.9, 5.1}};
  synchronises.default_timer = std::exchange(synchronises.spec.timer, Timer::wall);
  EXPECT_EQ(ranking_of({synchronises, candidate_row("a", 2)}), "1a 2synchronises");

  const Row wrong{.spec = {"k", "t", {}, "synchronises", "reference"}, .status = Status::wrong};
  EXPECT_EQ(ranking_of({synchronises, wrong, candidate_row("a", 2)}), "1a");
}

TEST(Leaderboard, CandidatesThatRaceEachOtherRankByTheirOwnTimes) {
  const auto against_best = [](const std::string& impl, double kernel_us, double baseline_us) {
    return Row{.spec = {"k", "s", {}, impl, kBestBaseline},
               .best_baseline = "another",
               .timing = Timing{{kernel_us}, {baseline_us}}};
  };
  EXPECT_EQ(ranking_of({against_best("a", 3, 1), against_best("b", 1, 2), against_best("c", 2, 1)}),
            "1b 2c 3a");
}

}  // namespace
}  // namespace kbench::testing
