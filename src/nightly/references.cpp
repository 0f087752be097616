#include "nightly/references.h"

#include <set>

#include "results/result_json.h"

namespace kbench {
namespace {

constexpr int kReferencesVersion = 1;

bool replaces_reference(const Change& change, double threshold, bool accepts) {
  const Reading* reference = change.before ? &*change.before : nullptr;
  return change.after && moves_reference(reference, *change.after, threshold, accepts);
}

// A row that is gone, or can no longer run, can be accepted. A wrong one cannot.
bool is_given_up(const Change& change, bool night_is_complete) {
  return change.after ? change.after->status == Status::unsupported : night_is_complete;
}

}  // namespace

References::References(Result night) {
  night.gate.reset();
  std::erase_if(night.rows, [](const Row& row) { return row.status != Status::ok; });
  if (!night.rows.empty()) nights_.push_back(std::move(night));
}

References References::read(const Path& path) {
  const std::string text = read_file(path, size_t{1} << 30);
  return with_context(path.string(), [&] {
    try {
      const Json json = parse_json(text);
      if (json.at("references_version") != kReferencesVersion)
        throw UsageError("it is of a newer version: upgrade kbench");
      References references;
      for (const Json& night : json.at("nights")) references.nights_.push_back(result_from_json(night));
      return references;
    } catch (const Json::exception& error) {
      throw UsageError("it is damaged: ", error.what());
    }
  });
}

void References::write(const Path& path) const {
  Json nights = Json::array();
  for (const Result& night : nights_) nights.push_back(to_json(night));
  write_output(path, dump_json({{"references_version", kReferencesVersion}, {"nights", nights}}) + '\n');
}

Changes References::compare(const Result& night, const CompareRules& rules) const {
  Result all = empty() ? night : nights_.back();
  all.rows.clear();
  for (const Result& earlier : nights_)
    all.rows.insert(all.rows.end(), earlier.rows.begin(), earlier.rows.end());
  Changes changes = compare_results(all, night, rules);
  for (const Result& earlier : nights_) {
    for (const std::string& difference : differences_between(earlier, night))
      add_unique(changes.differences, difference);
  }
  return changes;
}

void References::update(Result night, const Changes& changes, bool accepts) {
  std::set<Names> replaced;
  std::set<Names> dropped;
  for (const Change& change : changes.rows) {
    if (replaces_reference(change, changes.rules.threshold, accepts)) replaced.insert(change.spec.identity());
    if (accepts && is_given_up(change, night.complete)) dropped.insert(change.spec.identity());
  }
  dropped.insert(replaced.begin(), replaced.end());
  for (Result& earlier : nights_)
    std::erase_if(earlier.rows, [&](const Row& row) { return dropped.contains(row.spec.identity()); });
  night.gate.reset();
  std::erase_if(night.rows, [&](const Row& row) { return !replaced.contains(row.spec.identity()); });
  nights_.push_back(std::move(night));
  std::erase_if(nights_, [](const Result& earlier) { return earlier.rows.empty(); });
}

}  // namespace kbench
