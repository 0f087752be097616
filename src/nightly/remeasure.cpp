#include "nightly/remeasure.h"

#include <wordexp.h>

#include <iostream>
#include <map>

#include "base/interrupt.h"
#include "nightly/sweep_process.h"
#include "results/result_file.h"
#include "results/result_json.h"

namespace kbench {
namespace {

Names words_of(const std::string& command) {
  wordexp_t parsed{};
  if (wordexp(command.c_str(), &parsed, WRDE_NOCMD) != 0) return {};
  Names words(parsed.we_wordv, parsed.we_wordv + parsed.we_wordc);
  wordfree(&parsed);
  return words;
}

// A row's own command names no GPU.
std::string first_device_of(const Names& sweep_command) {
  for (size_t i = 0; i < sweep_command.size(); ++i) {
    const Names words = split(join({sweep_command.begin() + i, sweep_command.end()}, " "), " =,");
    if (words.size() > 1 && words[0] == "--device" && lower(words[1]) != "all") return words[1];
  }
  return "0";
}

// Empty where it could not be timed.
std::optional<Row> measure_again(const Row& row, const std::string& program, const Names& sweep_command) {
  const TemporaryFolder scratch;
  const Path output = scratch.path() / "row.json";
  Names command = words_of(row.spec.repro);
  if (command.empty()) return std::nullopt;
  command.front() = program;
  command.insert(command.end(), {"--quiet", "--json-out", output});
  if (!contains(command, "--device"))
    command.insert(command.end(), {"--device", first_device_of(sweep_command)});
  if (run_sweep(command) != kExitOk) return std::nullopt;
  Result again = read_result(output);
  if (again.rows.size() != 1 || again.rows.front().spec.identity() != row.spec.identity())
    return std::nullopt;
  return std::move(again.rows.front());
}

bool is_doubtful(const Change& change) {
  return change.judgement.verdict == Verdict::slower || change.judgement.is_suspect;
}

}  // namespace

void remeasure_doubtful_rows(const Path& result_file, const NightlyFolder& folder, const std::string& program,
                             const CompareRules& rules) {
  constexpr int64_t kMaxRepeats = 2;
  Result night = read_result(result_file);
  std::map<Names, Row*> rows;
  for (Row& row : night.rows) rows[row.spec.identity()] = &row;
  for (int64_t repeat = 1; repeat <= kMaxRepeats; ++repeat) {
    Changes changes;
    try {
      changes = folder.read_references().compare(night, rules);
    } catch (const UsageError&) {
      return;  // the gate says what is wrong with them
    }
    for (const Change& change : changes.rows) {
      if (!is_doubtful(change)) continue;
      Row& row = *rows.at(change.spec.identity());
      std::cerr << "nightly: measuring again: " << row.spec.label() << '\n';
      std::optional<Row> again = measure_again(row, program, night.environment.command);
      if (interrupted()) throw UsageError("interrupted while measuring a row again");
      if (again && again->timing && again->timing->kernel_us() < row.timing->kernel_us()) {
        again->spec = row.spec;
        row = std::move(*again);
      }
      row.details.set(kRemeasured, repeat);
    }
  }
  write_output(result_file, result_text(night));
}

}  // namespace kbench
