#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <iomanip>
#include <iostream>

#include "cli/cases.h"
#include "cli/commands.h"
#include "core/embedded.h"
#include "harness/host_device.h"

#include "report/progress.h"
#include "report/result_json.h"
#include "report/result_table.h"
#include "report/text_table.h"
#include "report/winners.h"
#include "sweep/interrupt.h"
#include "sweep/sweep.h"
#include "sweep/worker_main.h"

namespace kbench {
namespace {

constexpr int kCpu = -1;

Environment describe_environment(const Names& command) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const std::time_t now = std::time(nullptr);
  return {std::string(version()), std::string(commit()), host.data(),
          concat(std::put_time(std::gmtime(&now), "%FT%TZ")), command};
}

void print_notices(const Row& row, bool quiet) {
  const bool colour = wants_colour(STDERR_FILENO);
  if (row.failed() || (quiet && row.status == Status::unsupported)) {
    std::cerr << concat(paint(name_of(row.status), Colour::red, colour), ": ", row.spec.label(), ": ",
                        row.message, '\n');
  }
  for (const std::string& warning : quiet ? Names{} : row.warnings) {
    std::cerr << concat(paint("warning", Colour::yellow, colour), ": ", row.spec.label(), ": ", warning,
                        '\n');
  }
}

// The table comes first, so that the rows are seen even if the file cannot be written.
void publish(const Result& result, const RunOptions& options) {
  if (!options.quiet) {
    const bool to_stderr = options.json_out == "-";
    (to_stderr ? std::cerr : std::cout)
        << result_table(result, wants_colour(to_stderr ? STDERR_FILENO : STDOUT_FILENO)) << std::flush;
  }
  if (!options.json_out.empty()) write_output(options.json_out, result_text(result));
}

int exit_status(const Result& result) {
  if (!result.complete) return kExitInterrupted;
  if (std::ranges::any_of(result.rows, &Row::failed)) return kExitRowFailed;
  const auto is_ok = [](const Row& row) { return row.status == Status::ok; };
  if (result.rows.empty() || std::ranges::any_of(result.rows, is_ok)) return kExitOk;
  std::cerr << "kbench: no selected row could run on this device\n";
  return kExitNoDevice;
}

}  // namespace

int parse_gpu_ordinal(const std::string& text) {
  return static_cast<int>(std::get<int64_t>(size_dim("--device", {}, 0, 1023).parse(text)));
}

int sweep_command(const RunOptions& options, const Names& command, const Platform& platform) {
  const int ordinal = options.on_cpu() ? kCpu : parse_gpu_ordinal(options.device);
  // Artifacts are compiled for the card, so only without them can bad usage be refused before it is opened.
  if (options.artifacts.paths.empty()) plan_cases(build_catalogue(platform, options, {}), options);
  if (!options.settings.dump_folder.empty()) require_writable(Path(options.settings.dump_folder) / "probe");
  if (!options.json_out.empty()) require_writable(options.json_out);

  catch_interrupts();
  Sweep sweep(options.timeout_s, options.settings.breakdown);
  const Worker& worker = sweep.add_worker({{"ordinal", ordinal}, {"settings", to_json(options.settings)}});
  Result result{worker.device(), describe_environment(command), options.settings, false, {}};
  const Catalogue catalogue = build_catalogue(platform, options, result.device);
  const std::vector<Case> cases = plan_cases(catalogue, options);
  std::exception_ptr failure;
  try {
    ProgressBar progress(cases.size(), !options.quiet && wants_colour(STDERR_FILENO));
    const auto finished = [&](size_t /*index*/, const Row& row) {
      result.rows.push_back(row);
      progress.advance();
      progress.clear();
      print_notices(row, options.quiet);
    };
    sweep.run(cases, describe_catalogue(catalogue),
              {finished, [&](const Case& spec) { progress.show(spec.label()); }});
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  result.complete = result.rows.size() == cases.size();
  mark_winners(result.rows);
  publish(result, options);
  if (failure) std::rethrow_exception(failure);
  return exit_status(result);
}

int worker_command(const Platform& platform) {
  return serve_cases([&](const Json& setup) {
    const int ordinal = setup.at("ordinal");
    const bool on_cpu = ordinal == kCpu;
    return WorkerContext{
        on_cpu ? std::make_unique<HostDevice>() : platform.open_gpu(ordinal),
        [&platform, on_cpu](const Json& catalogue) { return load_catalogue(platform, catalogue, on_cpu); },
        settings_from_json(setup.at("settings")), on_cpu ? 1 : platform.count_gpus()};
  });
}

}  // namespace kbench
