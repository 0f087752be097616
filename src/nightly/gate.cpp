#include "nightly/gate.h"

#include <algorithm>
#include <iostream>

#include "results/result_file.h"
#include "results/result_json.h"

namespace kbench {
namespace {

std::vector<Ruling> rulings_on(const Changes& changes, bool accepts) {
  std::vector<Ruling> rulings;
  for (const auto& [spec, judgement, before, after] : changes.rows) {
    const bool fails = judgement.fails(changes.rules.strict);
    const bool is_let_off = judgement.fails(true) && accepts && (!after || !is_failure(after->status));
    rulings.push_back({spec.identity(), is_let_off ? kAccepted : name_of(judgement.verdict), judgement.note,
                       fails && !is_let_off});
  }
  return rulings;
}

Gate hold_against_references(const NightlyFolder& folder, const Path& run, const Result& night,
                             const GateRules& rules) {
  References references;
  Changes changes;
  try {
    references = folder.read_references();
    changes = references.compare(night, rules.compare);
  } catch (const UsageError& error) {
    if (!rules.accepts) {
      std::cerr << "nightly: cannot use the references: " << error.what()
                << "\nnightly: run with --accept to start again from a new night\n";
      return {kExitUsage};
    }
    references = {};
    changes = references.compare(night, rules.compare);
  }
  const bool regressed = changes.fail() && !rules.accepts && !references.empty();
  const std::string markdown = changes_markdown(changes);
  write_output(run / "compare.md", markdown);
  references.update(night, changes, rules.accepts);
  folder.write_references(references);
  std::cout << markdown << '\n';
  return {.exit_status = regressed ? kExitRegression : exit_status_of(night),
          .rulings = rulings_on(changes, rules.accepts),
          .accepted = rules.accepts};
}

}  // namespace

int judge_night(const NightlyFolder& folder, const Path& run, const GateRules& rules) {
  Result night = read_result(run / "result.json");
  // A night on which nothing ran says nothing about any row.
  night.gate = exit_status_of(night) > kExitRowFailed ? Gate{exit_status_of(night)}
                                                      : hold_against_references(folder, run, night, rules);
  write_output(run / "result.json", result_text(night));
  const int status = night.gate->exit_status;
  if (status == kExitOk && !night.settings.check_only) folder.mark_last_good(run);
  write_verdict(run, status);
  return status;
}

}  // namespace kbench
