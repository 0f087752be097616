#include "cli/run.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <set>

#include "base/interrupt.h"
#include "cli/commands.h"
#include "report/dashboard.h"
#include "report/progress.h"
#include "report/result_table.h"
#include "report/text_table.h"
#include "results/result_file.h"
#include "results/result_json.h"
#include "runner/cases.h"
#include "runner/follow_up.h"
#include "runner/run_record.h"
#include "runner/screening.h"

namespace kbench {
namespace {

void print_notice(std::string_view kind, Colour colour, const Row& row, std::string_view text) {
  std::cerr << concat(paint(kind, colour, wants_colour(STDERR_FILENO)), ": ", row.spec.label(), ": ", text,
                      '\n');
}

void print_notices(const Row& row, bool quiet) {
  if (row.failed() || (quiet && row.status == Status::unsupported))
    print_notice(name_of(row.status), Colour::red, row, row.message);
  std::cerr << wrong_elements_map(row);
  if (!row.dump_error.empty()) print_notice("no dump", Colour::red, row, row.dump_error);
  for (const std::string& warning : quiet ? Names{} : row.warnings)
    print_notice("warning", Colour::yellow, row, warning);
}

void print_table(const Result& result, const RunOptions& options) {
  if (options.quiet) return;
  print_for_people(options, [&](Terminal terminal) { return result_table(result, terminal); });
}

bool is_replaced_file(const std::string& output) {
  return output != "-" && !names_descriptor(output) && std::filesystem::is_regular_file(output);
}

bool holds_complete_result(const std::string& output) {
  try {
    return is_replaced_file(output) && read_result(output).complete;
  } catch (const UsageError&) {
    return false;
  }
}

// The table comes first, so that the rows are seen even if a file cannot be written. No failure stops the
// others.
void write_outputs(const Result& result, const RunOptions& options) {
  Names failures;
  const auto attempt = [&](const auto& write) {
    try {
      write();
    } catch (const UsageError& error) {
      failures.emplace_back(error.what());
    }
  };
  attempt([&] { print_table(result, options); });
  const auto save = [&](const std::string& output, bool is_worth_keeping, const std::string& text) {
    const bool spares_it = !result.complete && is_worth_keeping;
    const std::string path = spares_it ? unused_name(output + ".incomplete").string() : output;
    if (spares_it)
      std::cerr << "note: " << output << " is left as it was, and the finished rows are in " << path << '\n';
    attempt([&] { write_output(path, text); });
  };
  if (!options.json_out.empty())
    save(options.json_out, !result.complete && holds_complete_result(options.json_out), result_text(result));
  if (!options.html_out.empty()) {
    Dashboard page;
    page.add(result);
    save(options.html_out, is_replaced_file(options.html_out), page.html(CompareRules().threshold));
  }
  if (!failures.empty()) throw UsageError(join(failures, "; "));
}

// One shape is shrunk for each implementation, since its others most likely fail by the same bug.
void follow_up(Result& result, Workers& workers, const Catalogue& catalogue, const RunOptions& options) {
  std::set<Names> shrunk;
  for (Row& row : result.rows) {
    if (interrupted()) return;
    if (options.explain && row.timing) {
      explain(row, workers, catalogue, options, result.device);
      if (row.counters.empty() && !row.warnings.empty())
        print_notice("warning", Colour::yellow, row, row.warnings.back());
    }
    const bool can_shrink =
        (row.status == Status::wrong || row.status == Status::crashed) && !broken_row(row.spec, catalogue);
    if (!options.shrink || !can_shrink || !shrunk.insert({row.spec.kernel, row.spec.impl}).second) continue;
    row.shrunk_repro = shrink(row, workers, catalogue, options);
    print_notice("shrunk", Colour::bold, row,
                 row.shrunk_repro.empty() ? "no smaller shape fails in the same way"
                                          : "this still fails:\n  " + row.shrunk_repro);
  }
}

void run_remaining(Workers& workers, Sweep& sweep, RunRecord& record, const Catalogue& catalogue,
                   const RunOptions& options, const NoteFile& note_file) {
  const std::vector<Case> cases = record.remaining();
  if (options.resume && !options.quiet) {
    std::cerr << "Resuming: " << record.result().rows.size() << " rows are done, and " << cases.size()
              << " remain.\n";
    for (const Result done = record.result(); const Row& row : done.rows) {
      if (row.failed()) print_notices(row, true);
    }
  }
  ProgressBar progress(cases.size(), !options.quiet && wants_colour(STDERR_FILENO));
  // A shard lacks the rows that would show which variant is best over all shapes.
  Screening screening(record.cases(), options.shard ? SIZE_MAX : options.drop_slow_above);
  for (const Result done = record.result(); const Row& row : done.rows) screening.note(row);
  bool is_first_pass = true;
  const auto finished = [&](const Row& row) {
    if (is_first_pass) progress.advance();
    progress.clear();
    if (!screening.note(row)) return;
    record.add(row);
    print_notices(row, options.quiet);
  };
  const auto used = [&](const Path& file, FileTime unread_at) {
    record.add_file(file, unread_at);
    note_file(file, unread_at);
  };
  const Sweep::Listener listener{finished, [&](const Case& spec) { progress.show(spec.label()); }, used,
                                 [&](const Case& spec) { return screening.speedup_to_beat(spec); }};
  for (std::vector<Case> next = cases; !next.empty(); next = screening.next_contender()) {
    workers.run(sweep, next, catalogue, listener);
    if (interrupted()) return;
    is_first_pass = false;
  }
  for (const Row& row : screening.dropped_rows()) record.add(row);
}

int exit_status(const Result& result) {
  if (std::ranges::any_of(result.rows, [](const Row& row) { return !row.dump_error.empty(); }))
    return kExitUsage;
  const int status = exit_status_of(result);
  if (status == kExitNoDevice) std::cerr << "kbench: no selected row could run on this device\n";
  return status;
}

}  // namespace

Run::Run(const RunOptions& options, Names command, const Platform& platform, Workers& workers)
    : options_(&options),
      command_(std::move(command)),
      platform_(&platform),
      workers_(&workers),
      sweep_(std::in_place, options.timeout_s, tool_for(options.settings)),
      device_(workers.open_devices(*sweep_)) {}

int Run::carry_out(const NoteFile& note_file) {
  const RunOptions& options = *options_;
  const FileTime started = FileTime::clock::now();
  const Catalogue catalogue = build_catalogue(*platform_, options, device_);
  for (const std::string& file : files_of(catalogue)) note_file(file, started);
  for (const std::string& note : catalogue.notes) std::cerr << "note: " << note << '\n';
  require_usable_artifacts(catalogue);
  const Names unplaced_defects = defects_without_rows(catalogue);
  for (const std::string& defect : unplaced_defects) std::cerr << "kbench: " << defect << '\n';
  const std::vector<Case> cases = plan_cases(catalogue, options, device_);
  for (const std::string& note : substitution_notes(catalogue, cases, options, device_))
    std::cerr << "note: " << note << '\n';
  RunRecord record(options, command_, device_, catalogue, cases);
  std::exception_ptr lost_device;
  try {
    run_remaining(*workers_, *sweep_, record, catalogue, options, note_file);
  } catch (const NoDevice&) {
    lost_device = std::current_exception();
  } catch (const UsageError&) {
    print_table(record.result(), options);  // the disk is failing, so any earlier result is left as it is
    throw;
  }
  result_ = record.result();
  if (options.explain || options.shrink) sweep_.reset();  // so that a profiler has the GPU to itself
  if (!lost_device) follow_up(result_, *workers_, catalogue, options);
  write_outputs(result_, options);
  if (lost_device) std::rethrow_exception(lost_device);
  if (result_.complete) record.tidy();
  return unplaced_defects.empty() ? exit_status(result_) : kExitUsage;
}

void print_for_people(const RunOptions& options, const std::function<std::string(Terminal)>& text_for) {
  const int fd = options.json_out == "-" || options.html_out == "-" ? STDERR_FILENO : STDOUT_FILENO;
  const std::string text = text_for({wants_colour(fd), line_width(fd)});
  if (fd == STDOUT_FILENO) return write_output("-", text);
  std::cerr << text;
}

void prepare_to_run(const RunOptions& options) {
  if (!options.settings.dump_folder.empty()) require_writable(Path(options.settings.dump_folder) / "probe");
  for (const std::string& output : {options.json_out, options.html_out}) {
    if (!output.empty()) require_writable(output);
  }
  if (options.on_cpu() && !options.settings.sanitize.empty()) throw UsageError("--sanitize needs a GPU");
  catch_interrupts();
}

int sweep_command(const RunOptions& options, const Names& command, const Platform& platform) {
  // Artifacts are compiled for the GPU, so only without them can bad usage be refused before it is opened.
  if (options.artifacts.paths.empty()) plan_cases(build_catalogue(platform, options, {}), options, {});
  prepare_to_run(options);
  Workers workers(options);
  return Run(options, command, platform, workers).carry_out([](const Path&, FileTime) {});
}

}  // namespace kbench
