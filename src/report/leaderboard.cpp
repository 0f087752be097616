#include "report/leaderboard.h"

#include <algorithm>
#include <map>

#include "report/text_table.h"

namespace kbench {
namespace {

using Rows = std::vector<const Row*>;
using ShapeTimes = std::map<std::string, double>;

ShapeTimes fastest_baselines(const std::map<std::string, Rows>& by_impl) {
  ShapeTimes times;
  for (const auto& [impl, rows] : by_impl) {
    for (const Row* row : rows) {
      if (!row->timing) continue;
      double& least = times.try_emplace(row->spec.shape, HUGE_VAL).first->second;
      least = std::min(least, row->timing->baseline_us());
    }
  }
  return times;
}

// Empty where it failed, or was not timed.
std::optional<Candidate> candidate_of(const std::string& impl, const Rows& rows, const ShapeTimes& fastest) {
  Candidate candidate{impl, {}};
  Samples speedups;
  Samples lows;
  Samples highs;
  for (const Row* row : rows) {
    if (row->failed()) return std::nullopt;
    if (!row->timing || row->unchecked) continue;
    const Timing& timing = *row->timing;
    // Under --baseline best, or on another timer, its baseline is not that of the other candidates.
    const bool has_own_baseline = !row->best_baseline.empty() || row->default_timer;
    const double scale = has_own_baseline ? fastest.at(row->spec.shape) / timing.baseline_us() : 1;
    const Interval interval = timing.interval.value_or(Interval{timing.speedup(), timing.speedup()});
    candidate.rows.push_back(row);
    speedups.push_back(scale * timing.speedup());
    lows.push_back(scale * interval.low);
    highs.push_back(scale * interval.high);
    candidate.fails_harder_input |= row->fails_harder_input.has_value();
  }
  if (speedups.empty()) return std::nullopt;
  candidate.speedup = geometric_mean(speedups);
  candidate.interval = {geometric_mean(lows), geometric_mean(highs)};
  return candidate;
}

// No speedup makes up for a failed harder input, nor for leaving out a shape.
std::pair<bool, size_t> tier_of(const Candidate& candidate) {
  return {!candidate.fails_harder_input, candidate.rows.size()};
}

void rank_candidates(Leaderboard& leaderboard) {
  std::ranges::stable_sort(leaderboard, std::greater(),
                           [](const Candidate& one) { return std::pair{tier_of(one), one.speedup}; });
  // A tie is with the first of its group, so that a chain of overlaps cannot tie the first with the last.
  const Candidate* first_of_tie = nullptr;
  int place = 0;
  for (Candidate& candidate : leaderboard) {
    ++place;
    const bool is_tied = first_of_tie != nullptr && tier_of(candidate) == tier_of(*first_of_tie) &&
                         candidate.interval.high >= first_of_tie->interval.low;
    candidate.rank = is_tied ? first_of_tie->rank : place;
    if (!is_tied) first_of_tie = &candidate;
  }
}

}  // namespace

Names marks_of(const Candidate& candidate, const Leaderboard& leaderboard) {
  Names marks;
  if (candidate.rank == 1) marks.emplace_back("winner");
  if (std::ranges::count(leaderboard, candidate.rank, &Candidate::rank) > 1) marks.emplace_back("tied");
  if (candidate.fails_harder_input) marks.emplace_back("wrong on a harder input");
  if (candidate.rows.size() < leaderboard.front().rows.size())
    marks.push_back(concat("ran only ", candidate.rows.size(), " of the shapes"));
  return marks;
}

std::string title_of(const Leaderboard& leaderboard) {
  const Case spec = leaderboard.front().rows.front()->planned();
  return concat("Leaderboard of ", spec.kernel, " against ", spec.baseline, " (", name_of(spec.timer), ", ",
                name_of(spec.cache), ")");
}

std::vector<Leaderboard> leaderboards_of(const std::vector<Row>& rows) {
  std::map<Names, std::map<std::string, Rows>> contests;
  for (const Row& row : rows) {
    Case contest = row.planned();
    contest.shape = contest.impl = "";
    contests[contest.identity()][row.spec.impl].push_back(&row);
  }
  std::vector<Leaderboard> leaderboards;
  for (const auto& [contest, by_impl] : contests) {
    if (by_impl.size() < 2) continue;
    const ShapeTimes fastest = fastest_baselines(by_impl);
    Leaderboard leaderboard;
    for (const auto& [impl, own] : by_impl) {
      if (const auto candidate = candidate_of(impl, own, fastest)) leaderboard.push_back(*candidate);
    }
    rank_candidates(leaderboard);
    if (!leaderboard.empty()) leaderboards.push_back(std::move(leaderboard));
  }
  return leaderboards;
}

void mark_ranks(std::vector<Row>& rows) {
  // A shard's rows come with the ranks of that shard alone.
  for (Row& row : rows) {
    Details others;
    for (const auto& [name, value] : row.details) {
      if (name != "rank") others.set(name, value);
    }
    row.details = others;
  }
  for (const Leaderboard& leaderboard : leaderboards_of(rows)) {
    for (const Candidate& candidate : leaderboard) {
      for (const Row* row : candidate.rows)
        rows[row - rows.data()].details.set("rank", int64_t{candidate.rank});
    }
  }
}

std::string leaderboard_text(const Leaderboard& leaderboard, Terminal terminal) {
  constexpr size_t kMaxLines = 10;
  TextTable table;
  table.add_column("rank", TextTable::Align::right);
  table.add_column("impl");
  table.add_column("speedup", TextTable::Align::right);
  table.add_column("95% interval", TextTable::Align::right, 1);
  for (size_t place = 0; place < std::min(leaderboard.size(), kMaxLines); ++place) {
    const Candidate& one = leaderboard[place];
    table.add_row({{concat(one.rank)},
                   {one.impl},
                   {fixed(one.speedup, 2) + "x"},
                   {concat(fixed(one.interval.low, 2), " - ", fixed(one.interval.high, 2)), Colour::dim}},
                  {join(marks_of(one, leaderboard), ", "), one.rank == 1 ? Colour::green : Colour::yellow});
  }
  return concat(
      title_of(leaderboard), '\n', table.render(terminal.colour, terminal.width),
      leaderboard.size() > kMaxLines ? concat("  and ", leaderboard.size() - kMaxLines, " more\n") : "");
}

}  // namespace kbench
