#include "runner/screening.h"

namespace kbench {
namespace {

// The variants of one source, under one baseline, timer and cache.
Names contest_of(Case spec) {
  spec.shape = "";
  spec.impl = spec.impl.substr(0, spec.impl.find('+'));
  return spec.identity();
}

}  // namespace

std::pair<size_t, double> Screening::Variant::standing() const {
  Samples all;
  for (const auto& [shape, speedup] : speedups) all.push_back(speedup);
  return {all.size(), all.empty() ? 0 : geometric_mean(all)};
}

Screening::Screening(const std::vector<Case>& cases, size_t above) {
  for (const Case& spec : cases) {
    // Under `best`, two rows' speedups are over different baselines.
    if (spec.baseline != kBestBaseline) contests_[contest_of(spec)][spec.impl].cases.push_back(spec);
  }
  std::erase_if(contests_, [&](const auto& contest) { return contest.second.size() <= above; });
}

double Screening::speedup_to_beat(const Case& spec) const {
  const auto contest = contests_.find(contest_of(spec));
  if (contest == contests_.end() || contest->second.at(spec.impl).runs_in_full) return 0;
  double best = 0;
  for (const auto& [impl, other] : contest->second) {
    if (!other.is_flawed && other.speedups.contains(spec.shape) && !other.dropped.contains(spec.shape))
      best = std::max(best, other.speedups.at(spec.shape));
  }
  return best;
}

bool Screening::note(const Row& row) {
  const auto contest = contests_.find(contest_of(row.planned()));
  if (contest == contests_.end()) return true;
  Variant& variant = contest->second.at(row.spec.impl);
  variant.is_flawed |= row.failed() || row.fails_harder_input;
  // On another timer, its speedup says nothing of the others'.
  if (row.timing && !row.default_timer) variant.speedups[row.spec.shape] = row.timing->speedup();
  if (!row.is_dropped()) return true;
  variant.speedups[row.spec.shape] = row.details.real(kDroppedSpeedup);
  variant.dropped.emplace(row.spec.shape, row);
  return false;
}

std::vector<Case> Screening::next_contender() {
  for (auto& [key, contest] : contests_) {
    Variant* best = nullptr;
    for (auto& [impl, variant] : contest) {
      if (!variant.is_flawed && (best == nullptr || variant.standing() > best->standing())) best = &variant;
    }
    if (best == nullptr || best->dropped.empty()) continue;
    std::vector<Case> cases = best->cases;
    std::erase_if(cases, [&](const Case& spec) { return !best->dropped.contains(spec.shape); });
    for (const Case& spec : cases) best->speedups.erase(spec.shape);
    best->dropped.clear();
    best->runs_in_full = true;
    return cases;
  }
  return {};
}

std::vector<Row> Screening::dropped_rows() const {
  std::vector<Row> rows;
  for (const auto& [key, contest] : contests_) {
    for (const auto& [impl, variant] : contest) {
      for (const auto& [shape, row] : variant.dropped) rows.push_back(row);
    }
  }
  return rows;
}

}  // namespace kbench
