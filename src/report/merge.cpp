#include "report/merge.h"

#include <algorithm>
#include <map>

#include "report/leaderboard.h"
#include "report/winners.h"

namespace kbench {
namespace {

void require_one_sweep(const std::vector<NamedResult>& parts) {
  const auto sweep_of = [](const Result& result) {
    return result.shard
               ? concat(result.shard->count, ' ', result.shard->sweep, ' ', result.environment.commit)
               : "";
  };
  for (const auto& [path, result] : parts) {
    if (sweep_of(result) == sweep_of(parts.front().result)) continue;
    throw UsageError(
        parts.front().path, " and ", path,
        " are not shards of one sweep: their flags, artifacts, inputs, shard counts or builds differ");
  }
}

Names find_gaps(const std::vector<NamedResult>& parts) {
  Names gaps;
  std::map<int, std::string> path_of;
  for (const auto& [path, result] : parts) {
    if (!result.complete) gaps.push_back(path + " is incomplete");
    if (!result.shard || path_of.emplace(result.shard->index, path).second) continue;
    throw UsageError("shard ", result.shard->text(), " is doubled: it is in ", path_of[result.shard->index],
                     " and ", path);
  }
  const int count = parts.front().result.shard.value_or(Shard{0, 0}).count;
  for (int index = 1; index <= count; ++index) {
    if (!path_of.contains(index)) gaps.push_back(concat("shard ", index, '/', count, " is missing"));
  }
  return gaps;
}

}  // namespace

Merged merge_results(std::vector<NamedResult> parts) {
  require_one_sweep(parts);
  Merged merged{parts.front().result, find_gaps(parts)};
  std::multimap<std::pair<size_t, int>, Row> ordered;
  std::map<Names, std::string> path_of;
  Names cards;
  for (auto& [path, result] : parts) {
    add_unique(cards, result.device.name);
    merged.result.environment.started =
        std::min(merged.result.environment.started, result.environment.started);
    for (size_t i = 0; i < result.rows.size(); ++i) {
      const Case& spec = result.rows[i].spec;
      if (!path_of.emplace(spec.identity(), path).second) {
        throw UsageError("the row ", printable(spec.label(), 400), " is in both ", path_of[spec.identity()],
                         " and ", path);
      }
      // Shards were dealt in turn, so this is the order of the whole sweep.
      ordered.emplace(result.shard ? std::pair(i, result.shard->index) : std::pair(ordered.size(), 0),
                      std::move(result.rows[i]));
    }
  }
  std::ranges::sort(cards);
  merged.result.device.name = join(cards, " + ");
  merged.result.shard.reset();
  merged.result.gate.reset();
  merged.result.complete = merged.gaps.empty();
  merged.result.rows.clear();
  for (auto& [position, row] : ordered) merged.result.rows.push_back(std::move(row));
  mark_winners(merged.result.rows);
  mark_ranks(merged.result.rows);
  return merged;
}

}  // namespace kbench
