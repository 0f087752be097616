#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "cli/cases.h"
#include "cli/commands.h"
#include "cli/run_record.h"
#include "devices/host/host_device.h"

#include "report/progress.h"
#include "report/result_table.h"
#include "report/text_table.h"
#include "results/result_json.h"
#include "sweep/interrupt.h"
#include "sweep/sweep.h"
#include "sweep/worker_main.h"

namespace kbench {
namespace {

constexpr int kCpu = -1;

// Empty for all.
std::vector<int> parse_ordinals(const RunOptions& options) {
  if (options.on_cpu()) return {kCpu};
  std::vector<int> ordinals;
  if (lower(options.device) == "all") return ordinals;
  for (const std::string& text : split(options.device, ",")) {
    ordinals.push_back(parse_gpu_ordinal(text));
    if (std::ranges::count(ordinals, ordinals.back()) > 1)
      throw UsageError("--device names GPU ", text, " twice");
  }
  if (ordinals.empty()) throw UsageError("--device needs a value");
  return ordinals;
}

// Returns the first device.
DeviceInfo start_workers(Sweep& sweep, const RunOptions& options) {
  const auto start = [&](int ordinal) -> const Worker& {
    return sweep.add_worker(
        {{"ordinal", ordinal}, {"settings", to_json(options.settings)}, {"python", options.python}});
  };
  const std::vector<int> ordinals = parse_ordinals(options);
  const Worker& first = start(ordinals.empty() ? 0 : ordinals.front());
  const DeviceInfo& device = first.device();
  for (int i = 1; i < (ordinals.empty() ? first.devices_present() : std::ssize(ordinals)); ++i) {
    const DeviceInfo& other = start(ordinals.empty() ? i : ordinals[i]).device();
    if (options.artifacts.paths.empty() || (other.major == device.major && other.minor == device.minor))
      continue;
    throw UsageError("artifacts are compiled for one kind of card, and ", other.name, " differs from ",
                     device.name);
  }
  return device;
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

void print_table(const Result& result, const RunOptions& options) {
  if (options.quiet) return;
  const bool to_stderr = options.json_out == "-";
  (to_stderr ? std::cerr : std::cout)
      << result_table(result, wants_colour(to_stderr ? STDERR_FILENO : STDOUT_FILENO)) << std::flush;
}

void run_remaining(Sweep& sweep, RunRecord& record, const Catalogue& catalogue, const RunOptions& options) {
  const std::vector<Case> cases = record.remaining();
  if (options.resume && !options.quiet) {
    std::cerr << "Resuming: " << record.result().rows.size() << " rows are done, and " << cases.size()
              << " remain.\n";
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
  // Artifacts are compiled for the card, so only without them can bad usage be refused before it is opened.
  if (options.artifacts.paths.empty()) plan_cases(build_catalogue(platform, options, {}), options);
  if (!options.settings.dump_folder.empty()) require_writable(Path(options.settings.dump_folder) / "probe");
  if (!options.json_out.empty()) require_writable(options.json_out);

  catch_interrupts();
  if (options.on_cpu() && !options.settings.sanitize.empty()) throw UsageError("--sanitize needs a GPU");
  Sweep sweep(options.timeout_s, options.settings);
  const DeviceInfo device = start_workers(sweep, options);
  const Catalogue catalogue = build_catalogue(platform, options, device);
  RunRecord record(options, command, device, catalogue, plan_cases(catalogue, options));
  std::exception_ptr lost_device;
  try {
    run_remaining(sweep, record, catalogue, options);
  } catch (const NoDevice&) {
    lost_device = std::current_exception();
  } catch (const UsageError&) {
    print_table(record.result(), options);  // the disk is failing, so any earlier result is left as it is
    throw;
  }
  // The table comes first, so that the rows are seen even if the file cannot be written.
  const Result result = record.result();
  print_table(result, options);
  if (!options.json_out.empty()) write_output(options.json_out, result_text(result));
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
