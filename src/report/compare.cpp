#include "report/compare.h"

#include <algorithm>
#include <map>

#include "report/text_table.h"
#include "results/result_json.h"

namespace kbench {
namespace {

void require_same_card(const std::string& before, const std::string& after) {
  if (before == after) return;
  throw UsageError("the results are from different cards, ", printable(before), " and ", printable(after),
                   ": add --allow-different-cards to compare them anyway");
}

bool is_timed(const std::optional<Reading>& reading) { return reading && reading->is_timed(); }

// As a fraction.
std::optional<double> change_of(const Change& change, Estimate Reading::* side) {
  if (!is_timed(change.before) || !is_timed(change.after)) return std::nullopt;
  return ((*change.after).*side).value / ((*change.before).*side).value - 1;
}

Colour colour_of(Verdict verdict) {
  if (is_regression(verdict)) return Colour::red;
  if (verdict == Verdict::faster || verdict == Verdict::fixed) return Colour::green;
  return verdict == Verdict::inconclusive ? Colour::yellow : Colour::none;
}

TextTable tabulate(const std::vector<Change>& changes) {
  const auto time = [](const std::optional<Reading>& reading) {
    return is_timed(reading) ? time_text(reading->kernel.value) : "";
  };
  const auto percent = [](std::optional<double> change) {
    return change ? (*change < 0 ? "" : "+") + fixed(100 * *change, 1) + "%" : "";
  };
  TextTable table;
  for (const char* heading : {"verdict", "row"}) table.add_column(heading);
  for (const char* heading : {"old us", "new us", "kernel", "baseline"})
    table.add_column(heading, TextTable::Align::right);
  for (const Change& change : changes) {
    const auto& [verdict, note] = change.judgement;
    table.add_row({{name_of(verdict), colour_of(verdict)},
                   {change.spec.label()},
                   {time(change.before)},
                   {time(change.after)},
                   {percent(change_of(change, &Reading::kernel))},
                   {percent(change_of(change, &Reading::baseline))}},
                  {note});
  }
  return table;
}

std::string summary(const std::vector<Change>& changes) {
  std::map<Verdict, int> counts;
  for (const Change& change : changes) ++counts[change.judgement.verdict];
  Names parts;
  for (const auto& [verdict, count] : counts) parts.push_back(concat(count, ' ', name_of(verdict)));
  return concat(has_regression(changes) ? "Regression: " : "No regression: ",
                parts.empty() ? "no rows" : join(parts, ", "));
}

}  // namespace

std::vector<Change> compare_results(const Result& before, const Result& after, double threshold,
                                    bool across_cards) {
  std::map<Names, const Row*> unmatched;
  for (const Row& row : before.rows) unmatched[row.spec.identity()] = &row;
  std::vector<Change> changes;
  for (const Row& row : after.rows) {
    Change& change = changes.emplace_back(Change{
        row.spec, {Verdict::added, row.status == Status::ok ? "" : name_of(row.status)}, {}, Reading(row)});
    if (const auto old = unmatched.extract(row.spec.identity())) {
      if (!across_cards) require_same_card(old.mapped()->card.name, row.card.name);
      change.before.emplace(*old.mapped());
      change.judgement = judge(*change.before, *change.after, threshold);
    }
    if (!row.message.empty()) change.judgement.note += ": " + row.headline();
  }
  if (!across_cards && unmatched.size() == before.rows.size())
    require_same_card(before.device.name, after.device.name);
  for (const auto& [identity, row] : unmatched) {
    const char* note = after.complete ? "not in the new run" : "the new run is incomplete";
    changes.push_back(
        {row->spec, {row->status == Status::ok ? Verdict::missing : Verdict::untimed, note}, Reading(*row)});
  }
  std::ranges::stable_sort(changes, {}, [](const Change& change) { return change.judgement.verdict; });
  return changes;
}

bool has_regression(const std::vector<Change>& changes) {
  return std::ranges::any_of(changes,
                             [](const Change& change) { return is_regression(change.judgement.verdict); });
}

std::string changes_table(const std::vector<Change>& changes, bool colour) {
  return concat(tabulate(changes).render(colour), '\n', summary(changes), '\n');
}

std::string changes_markdown(const std::vector<Change>& changes) {
  return concat("**", summary(changes), "**\n\n", tabulate(changes).markdown());
}

std::string changes_json(const std::vector<Change>& changes, double threshold) {
  Json rows = Json::array();
  for (const Change& change : changes) {
    Json row = to_json(change.spec);
    row["verdict"] = name_of(change.judgement.verdict);
    row["note"] = change.judgement.note;
    if (is_timed(change.before)) row["old_us"] = change.before->kernel.value;
    if (is_timed(change.after)) row["new_us"] = change.after->kernel.value;
    if (const auto moved = change_of(change, &Reading::kernel)) row["kernel_change"] = *moved;
    if (const auto moved = change_of(change, &Reading::baseline)) row["baseline_change"] = *moved;
    rows.push_back(row);
  }
  return dump_json({{"compare_version", 1},
                    {"threshold", threshold},
                    {"regression", has_regression(changes)},
                    {"rows", rows}},
                   2) +
         '\n';
}

}  // namespace kbench
