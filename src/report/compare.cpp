#include "report/compare.h"

#include <algorithm>
#include <map>

#include "report/text_table.h"
#include "results/result_json.h"

namespace kbench {
namespace {

void require_same_card(const std::string& before, const std::string& after) {
  if (before == after) return;
  throw DifferentCards("the results are from different GPUs, ", printable(before), " and ", printable(after));
}

bool is_timed(const std::optional<Reading>& reading) { return reading && reading->is_timed(); }

// As a fraction.
std::optional<double> change_of(const Change& change, Estimate Reading::* side) {
  if (!is_timed(change.before) || !is_timed(change.after)) return std::nullopt;
  return ((*change.after).*side).value / ((*change.before).*side).value - 1;
}

Colour colour_of(const Judgement& judgement) {
  const Verdict verdict = judgement.verdict;
  if (judgement.fails(true)) return Colour::red;
  if (verdict == Verdict::faster || verdict == Verdict::fixed) return Colour::green;
  return verdict == Verdict::inconclusive ? Colour::yellow : Colour::none;
}

TextTable tabulate(const std::vector<Change>& changes) {
  const auto time = [](const std::optional<Reading>& reading) {
    return is_timed(reading) ? time_text(reading->kernel.value) : "";
  };
  const auto signed_percent = [](std::optional<double> change) {
    return change ? (*change < 0 ? "" : "+") + fixed(100 * *change, 1) + "%" : "";
  };
  TextTable table;
  for (const char* heading : {"verdict", "row"}) table.add_column(heading);
  for (const char* heading : {"old us", "new us", "kernel", "baseline"})
    table.add_column(heading, TextTable::Align::right);
  for (const Change& change : changes) {
    const auto& [verdict, note, is_suspect] = change.judgement;
    table.add_row({{name_of(verdict), colour_of(change.judgement)},
                   {change.spec.label()},
                   {time(change.before)},
                   {time(change.after)},
                   {signed_percent(change_of(change, &Reading::kernel))},
                   {signed_percent(change_of(change, &Reading::baseline))}},
                  {note});
  }
  return table;
}

std::string summary(const Changes& changes) {
  std::map<Verdict, int> counts;
  int suspects = 0;
  for (const Change& change : changes.rows) {
    ++counts[change.judgement.verdict];
    suspects += change.judgement.is_suspect ? 1 : 0;
  }
  Names parts;
  for (const auto& [verdict, count] : counts) parts.push_back(concat(count, ' ', name_of(verdict)));
  std::string text = concat(changes.fail() ? "Regression: "
                            : suspects > 0 ? "Slower, cause unclear: "
                                           : "No regression: ",
                            parts.empty() ? "no rows" : join(parts, ", "));
  if (suspects == 0) return text;
  return concat(text, "; ", suspects, " took longer, within noise or with other dimensions",
                changes.rules.strict ? "" : ", which --strict fails");
}

std::string differences_line(const Changes& changes) {
  return changes.differences.empty()
             ? ""
             : concat("The runs differ in ", printable(join(changes.differences, "; "), 2000), ".\n\n");
}

// What could move a time, by name.
Json circumstances_of(const Result& result) {
  Json json = to_json(result.settings);
  json.update({{"card", result.device.name},
               {"card UUID", result.device.uuid},
               {"host", result.environment.host},
               {"driver", result.device.driver},
               {"CUDA", result.device.cuda},
               {"cuBLASLt", result.device.cublaslt},
               {"kbench", concat(result.environment.kbench, ' ', result.environment.commit)}});
  return json;
}

}  // namespace

Names differences_between(const Result& before, const Result& after) {
  const Json old = circumstances_of(before);
  const Json now = circumstances_of(after);
  Json both = old;
  both.update(now);
  const auto text = [](const Json& json, const std::string& name) {
    return !json.contains(name)     ? "the default"
           : json[name].is_string() ? json[name].get<std::string>()
                                    : dump_json(json[name]);
  };
  Names differences;
  for (const auto& [name, value] : both.items()) {
    if (text(old, name) != text(now, name))
      differences.push_back(concat(name, ": ", text(old, name), ", then ", text(now, name)));
  }
  return differences;
}

Changes compare_results(const Result& before, const Result& after, const CompareRules& rules) {
  const auto [threshold, across_cards, strict] = rules;
  std::map<Names, const Row*> unmatched;
  for (const Row& row : before.rows) unmatched[row.spec.identity()] = &row;
  std::vector<Change> changes;
  for (const Row& row : after.rows) {
    Change& change = changes.emplace_back(Change{row.spec, judge_new(Reading(row)), {}, Reading(row)});
    if (const auto old = unmatched.extract(row.spec.identity())) {
      if (!across_cards) require_same_card(old.mapped()->card.name, row.card.name);
      change.before.emplace(*old.mapped());
      change.judgement =
          judge(*change.before, *change.after, threshold, row.details.find(kRemeasured) != nullptr);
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
  return {rules, std::move(changes), differences_between(before, after)};
}

bool Changes::fail() const {
  return std::ranges::any_of(rows,
                             [&](const Change& change) { return change.judgement.fails(rules.strict); });
}

std::string changed_rows_table(const Changes& changes, bool colour) {
  return tabulate(changes.rows).render(colour);
}

std::string changes_table(const Changes& changes, bool colour) {
  return concat(changed_rows_table(changes, colour), '\n', differences_line(changes), summary(changes), '\n');
}

std::string changes_markdown(const Changes& changes) {
  return concat("**", summary(changes), "**\n\n", differences_line(changes),
                tabulate(changes.rows).markdown());
}

std::string changes_json(const Changes& changes) {
  Json rows = Json::array();
  for (const Change& change : changes.rows) {
    Json row = to_json(change.spec);
    row["verdict"] = name_of(change.judgement.verdict);
    row["note"] = change.judgement.note;
    row["suspect"] = change.judgement.is_suspect;
    if (is_timed(change.before)) row["old_us"] = change.before->kernel.value;
    if (is_timed(change.after)) row["new_us"] = change.after->kernel.value;
    if (const auto moved = change_of(change, &Reading::kernel)) row["kernel_change"] = *moved;
    if (const auto moved = change_of(change, &Reading::baseline)) row["baseline_change"] = *moved;
    rows.push_back(row);
  }
  return dump_json({{"compare_version", 1},
                    {"threshold", changes.rules.threshold},
                    {"regression", changes.fail()},
                    {"differences", changes.differences},
                    {"rows", rows}},
                   2) +
         '\n';
}

}  // namespace kbench
