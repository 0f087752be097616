#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <set>

#include "base/interrupt.h"
#include "runner/cases.h"
#include "cli/commands.h"
#include "runner/follow_up.h"
#include "runner/run_record.h"
#include "runner/workers.h"
#include "devices/host/host_device.h"
#include "report/dashboard.h"
#include "report/progress.h"
#include "report/result_table.h"
#include "report/text_table.h"
#include "results/result_json.h"
#include "sweep/worker_main.h"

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
  const int fd = options.json_out == "-" || options.html_out == "-" ? STDERR_FILENO : STDOUT_FILENO;
  const std::string table = result_table(result, {wants_colour(fd), line_width(fd)});
  if (fd == STDOUT_FILENO) return write_output("-", table);
  std::cerr << table;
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
  if (!options.json_out.empty()) attempt([&] { write_output(options.json_out, result_text(result)); });
  if (!options.html_out.empty()) {
    Dashboard page;
    page.add(result);
    attempt([&] { write_output(options.html_out, page.html(CompareRules().threshold)); });
  }
  if (!failures.empty()) throw UsageError(join(failures, "; "));
}

// One shape is shrunk for each implementation, since its others most likely fail by the same bug.
void follow_up(Result& result, const Catalogue& catalogue, const RunOptions& options) {
  std::set<Names> shrunk;
  for (Row& row : result.rows) {
    if (interrupted()) return;
    if (options.explain && row.timing) {
      explain(row, catalogue, options, result.device);
      if (row.counters.empty() && !row.warnings.empty())
        print_notice("warning", Colour::yellow, row, row.warnings.back());
    }
    const bool can_shrink = row.status == Status::wrong || row.status == Status::crashed;
    if (!options.shrink || !can_shrink || !shrunk.insert({row.spec.kernel, row.spec.impl}).second) continue;
    row.shrunk_repro = shrink(row, catalogue, options);
    print_notice("shrunk", Colour::bold, row,
                 row.shrunk_repro.empty() ? "no smaller shape fails in the same way"
                                          : "this still fails:\n  " + row.shrunk_repro);
  }
}

void run_remaining(Sweep& sweep, RunRecord& record, const Catalogue& catalogue, const RunOptions& options) {
  const std::vector<Case> cases = record.remaining();
  if (options.resume && !options.quiet) {
    std::cerr << "Resuming: " << record.result().rows.size() << " rows are done, and " << cases.size()
              << " remain.\n";
    for (const Result done = record.result(); const Row& row : done.rows) {
      if (row.failed()) print_notices(row, true);
    }
  }
  ProgressBar progress(cases.size(), !options.quiet && wants_colour(STDERR_FILENO));
  const auto finished = [&](const Row& row) {
    record.add(row);
    progress.advance();
    progress.clear();
    print_notices(row, options.quiet);
  };
  sweep.run(cases, describe_catalogue(catalogue),
            {finished, [&](const Case& spec) { progress.show(spec.label()); }});
}

int exit_status(const Result& result) {
  if (std::ranges::any_of(result.rows, [](const Row& row) { return !row.dump_error.empty(); }))
    return kExitUsage;
  const int status = exit_status_of(result);
  if (status == kExitNoDevice) std::cerr << "kbench: no selected row could run on this device\n";
  return status;
}

}  // namespace

int parse_gpu_ordinal(const std::string& text) {
  return static_cast<int>(std::get<int64_t>(size_dim("--device", {}, 0, 1023).parse(text)));
}

int sweep_command(const RunOptions& options, const Names& command, const Platform& platform) {
  // Artifacts are compiled for the card, so only without them can bad usage be refused before it is opened.
  if (options.artifacts.paths.empty()) plan_cases(build_catalogue(platform, options, {}), options, {});
  if (!options.settings.dump_folder.empty()) require_writable(Path(options.settings.dump_folder) / "probe");
  for (const std::string& output : {options.json_out, options.html_out}) {
    if (!output.empty()) require_writable(output);
  }

  catch_interrupts();
  if (options.on_cpu() && !options.settings.sanitize.empty()) throw UsageError("--sanitize needs a GPU");
  std::optional<Sweep> sweep(std::in_place, options.timeout_s, tool_for(options.settings));
  const DeviceInfo device = start_workers(*sweep, options);
  const Catalogue catalogue = build_catalogue(platform, options, device);
  const std::vector<Case> cases = plan_cases(catalogue, options, device);
  for (const std::string& note : substitution_notes(catalogue, cases, options))
    std::cerr << "note: " << note << '\n';
  RunRecord record(options, command, device, catalogue, cases);
  std::exception_ptr lost_device;
  try {
    run_remaining(*sweep, record, catalogue, options);
  } catch (const NoDevice&) {
    lost_device = std::current_exception();
  } catch (const UsageError&) {
    print_table(record.result(), options);  // the disk is failing, so any earlier result is left as it is
    throw;
  }
  sweep.reset();  // so that a profiler has the card to itself
  Result result = record.result();
  if (!lost_device) follow_up(result, catalogue, options);
  write_outputs(result, options);
  if (lost_device) std::rethrow_exception(lost_device);
  if (result.complete) record.tidy();
  return exit_status(result);
}

int worker_command(const Platform& platform) {
  std::optional<Interpreter> python;
  const int status = serve_cases([&](const Json& setup) {
    const int ordinal = setup.at("ordinal");
    const bool on_cpu = ordinal == kCpu;
    std::unique_ptr<Device> device = on_cpu ? std::make_unique<HostDevice>() : platform.open_gpu(ordinal);
    python.emplace(setup.at("python"), device->stream(), setup.at("settings"));
    return WorkerContext{.device = std::move(device),
                         .load_families =
                             [&, on_cpu](const Json& catalogue) {
                               return load_catalogue(platform, catalogue, on_cpu, *python);
                             },
                         .settings = settings_from_json(setup.at("settings")),
                         .devices_present = on_cpu ? 1 : platform.count_gpus(),
                         .is_dear_to_replace = [&] { return python->is_loaded(); },
                         .after_row = [&] { python->end_row(); }};
  });
  if (python && python->is_loaded()) python->exit(status);
  return status;
}

}  // namespace kbench
