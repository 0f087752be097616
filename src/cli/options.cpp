#include "cli/options.h"

#include <CLI/CLI.hpp>

#include "base/embedded.h"
#include "base/files.h"

namespace kbench {
namespace {

CLI::Option* add_list(CLI::App& app, const std::string& name, Names& values, const std::string& help) {
  const auto take = [name, &values](const Names& words) {
    values = split(join(words, ","), ",");
    if (values.empty()) throw UsageError(name, " needs a value");
  };
  return app.add_option_function<Names>(name, take, help)->allow_extra_args(false)->type_name("A,B");
}

void add_setting(CLI::App& app, const Setting& setting, Settings& settings) {
  app.option_defaults()->group(setting.group);
  const auto take = [&setting, &settings](const Names& words) { setting.parse(words, settings); };
  if (*setting.value_name == '\0') {
    app.add_flag_callback(setting.flags, [take] { take({}); }, setting.help);
    return;
  }
  // As text: CLI11 would read 010 as octal, and -1 as a huge unsigned number.
  CLI::Option* option =
      std::holds_alternative<Names Settings::*>(setting.member)
          ? app.add_option_function<Names>(setting.flags, take, setting.help)
          : app.add_option_function<std::string>(
                setting.flags, [take](const std::string& word) { take({word}); }, setting.help);
  option->type_name(setting.value_name);
  if (setting.value_is_optional) option->expected(0, 1);
}

void add_seconds(CLI::App& app, const std::string& name, double& target, const std::string& help) {
  const auto take = [name, &target](const std::string& text) {
    target = parse_number(text).value_or(0);
    if (target <= 0)
      throw UsageError(name, " must be a positive number of seconds, not '", printable(text), "'");
  };
  app.add_option_function<std::string>(name, take, concat(help, " (default ", target, ")"))->type_name("S");
}

CLI::Option* add_path(CLI::App& app, const std::string& name, std::string& target, const std::string& help) {
  const auto take = [name, &target](const std::string& path) {
    if (path.empty()) throw UsageError(name, " needs a path");
    target = path;
  };
  return app.add_option_function<std::string>(name, take, help)->type_name("FILE");
}

void add_selection(CLI::App& app, Selection& selection) {
  app.option_defaults()->group("What to run");
  add_list(app, "--kernel", selection.kernels, "Families, or all (the default)");
  add_list(app, "--mode", selection.modes,
           "A set of shapes: smoke, headline (the default), full, edge, or your own");
  app.add_option("--shape", selection.shapes, "Named shapes or globs, in place of a mode")
      ->allow_extra_args(false)
      ->type_name("A,B");
  app.add_option("--dims", selection.dims, "Shapes typed in place, as in M=1,2,4 K=1024 N=64:4096:x2")
      ->type_name("NAME=VALUES");
  add_path(app, "--shapes", selection.table_path, "Your own shape table, in JSON or CSV");
}

void add_python(CLI::App& app, RunOptions& run) {
  add_path(app, "--python", run.python,
           "The Python to use, or its environment (default: kbench's own, or python3)")
      ->type_name("PATH");
}

void add_artifacts(CLI::App& app, RunOptions& run) {
  ArtifactOptions& artifacts = run.artifacts;
  app.option_defaults()->group("Python");
  app.add_option("--problem", run.problems,
                 "PyTorch references, or folders of them, in place of the families")
      ->type_name("PATH");
  add_python(app, run);
  app.option_defaults()->group("Your own kernels");
  app.add_option("--artifact", artifacts.paths,
                 "Kernels or families: .cu sources, built .so files, .py[:function] or solution.json")
      ->type_name("PATH");
  app.add_option("--backend", artifacts.backend, "source or installed (left out, the suffix decides)")
      ->type_name("NAME");
  app.add_option("--define", artifacts.defines,
                 "Macros, or a Python file's constants; lists sweep, as in TILE=64,128 STAGES=2,4")
      ->type_name("NAME=VALUES");
  app.add_option("--nvcc-flag", artifacts.nvcc_flags,
                 "One more argument for nvcc, as in --nvcc-flag=-use_fast_math")
      ->allow_extra_args(false)
      ->type_name("FLAG");
}

void add_new(CLI::App& app, Options& options) {
  CLI::App& command = *app.add_subcommand("new", "Write a starter for a kernel or an operation of your own");
  command.add_option("--kernel", options.starter.kernel, "The built-in family to write a kernel for")
      ->type_name("NAME");
  command.add_option("--family", options.starter.family, "The name of a new operation")->type_name("NAME");
  add_path(command, "--problem", options.starter.problem,
           "A PyTorch reference to write the skeleton of a solution for");
  add_python(command, options.run);
  command.add_option("--example", options.starter.example, "A whole operation to learn from, such as topk")
      ->type_name("NAME");
  add_path(command, "-o,--output", options.output,
           "Where to write it (default: standard output); a .py gets Python");
  command.add_flag("--force", options.starter.force, "Replace the file if it exists");
}

void add_trace(CLI::App& app, Options& options) {
  CLI::App& command =
      *app.add_subcommand("trace", "Rank a model's operations by their time, and save them to run");
  command.add_option("file", options.trace.file, "A Python file with Model and get_inputs")->required();
  CLI::Option* save = add_path(command, "--save", options.trace.folder,
                               "Write a shape table and problem files to this new folder");
  save->type_name("DIR");
  command.add_flag("--tensors", options.trace.saves_tensors, "Save each entry's real tensors too")
      ->needs(save);
  add_path(command, "--json-out", options.run.json_out,
           "Write the entries and modules as JSON; - is standard output");
  command.add_option("--device", options.run.device, "A GPU's number (default 0), or cpu")->type_name("N");
  add_python(command, options.run);
}

void add_threshold(CLI::App& command, CompareRules& rules) {
  const auto take = [&rules](const std::string& text) {
    rules.threshold =
        parse_number(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0))).value_or(0) / 100;
    if (rules.threshold <= 0)
      throw UsageError("--threshold must be a positive percentage, not '", printable(text), "'");
    if (rules.threshold < 0.01 && !text.ends_with('%'))
      throw UsageError("--threshold is in percent: write ", text, "% if that is meant");
  };
  command.add_option_function<std::string>("--threshold", take, "The least change that counts (default 5%)")
      ->type_name("PERCENT");
}

void add_gate(CLI::App& command, CompareRules& rules) {
  add_threshold(command, rules);
  command.add_flag("--strict", rules.strict,
                   "Fail a row that took longer even if that is within its noise, or its dimensions changed");
}

void add_nightly(CLI::App& app, Options& options) {
  NightlyOptions& nightly = options.nightly;
  CLI::App& command = *app.add_subcommand(
      "nightly",
      "Sweep with the flags after --, hold each row against its reference, and rebuild the report");
  add_path(command, "--dir", nightly.dir, "Where runs are kept (default: out/nightly)")->type_name("DIR");
  add_path(command, "--kbench", nightly.kbench, "The kbench that sweeps (default: this one)");
  command
      .add_option("--commit", nightly.commit,
                  "What to file the run under (default: this folder's git commit, or kbench's own)")
      ->type_name("NAME");
  add_gate(command, options.results.rules);
  command.add_flag("--accept", nightly.accepts, "Make this night the reference even where it regressed");
  const auto take_shards = [&nightly](const std::string& text) {
    nightly.shards = static_cast<int>(
        std::get<int64_t>(size_dim("--slurm", {}, 1, Shard::kMaxCount).parse(text.empty() ? "4" : text)));
  };
  command
      .add_option_function<std::string>(
          "--slurm", take_shards,
          "Sweep as a job array (default: 4 shards) with a dependent merge, and wait for it")
      ->expected(0, 1)
      ->type_name("[SHARDS]");
  command
      .add_option("--sbatch-flag", nightly.sbatch_flags,
                  "One more argument for the array's sbatch, as in --sbatch-flag=--gpus=1")
      ->allow_extra_args(false)
      ->type_name("FLAG");
  command.add_option("--step", nightly.step)->group("");
  command.add_option("--run", nightly.run)->group("");
}

void add_results(CLI::App& app, Options& options) {
  ResultOptions& results = options.results;
  const auto add = [&](const char* name, const char* help, int least_files, int most_files) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, help);
    command.add_option("files", results.files, "Result files")->required()->expected(least_files, most_files);
    add_path(command, "-o,--output", options.output, "Where to write (default: standard output)");
    return command;
  };
  CLI::App& compare = add("compare", "Say which rows of OLD.json got faster or slower in NEW.json", 2, 2);
  add_gate(compare, results.rules);
  compare.add_option("--format", results.format, "table (the default), markdown or json");
  add_path(compare, "--json-out", results.json_out, "Write the verdicts as JSON too");
  compare.add_flag("--allow-different-cards", results.rules.across_cards,
                   "Compare rows from different kinds of GPU");
  add_threshold(add("report", "Build one HTML page from result files or folders of them", 1, -1),
                results.rules);
  add("export", "Convert a result for a spreadsheet or a dashboard", 1, 1)
      .add_option("--format", results.format, "csv, markdown, google-benchmark, github-action or bencher")
      ->required();
  add("merge", "Join the shards of a sweep", 1, -1)
      .add_flag("--allow-incomplete", results.allow_incomplete,
                "Merge even when shards are missing or unfinished");
}

Shard parse_shard(const std::string& text) {
  const Names parts = split(text, "/");
  const auto number = [&](size_t i) {
    return static_cast<int>(std::get<int64_t>(size_dim("--shard", {}, 0).parse(parts[i])));
  };
  if (parts.size() == 2 && Shard{number(0), number(1)}.is_valid()) return {number(0), number(1)};
  throw UsageError("--shard must be I/N, with I from 1 to N and N at most ", Shard::kMaxCount, ", not '",
                   printable(text), "'");
}

void add_run(CLI::App& app, RunOptions& run) {
  add_selection(app, run.selection);
  add_list(app, "--impl", run.impls, "Implementations or globs to measure (default: the family's)");
  add_list(app, "--baseline", run.baselines, "What to measure them against (default: the family's), or best");
  app.add_option("--device", run.device, "GPUs by number (default 0), all, or cpu")->type_name("N");

  add_artifacts(app, run);
  app.option_defaults()->group("How to measure");
  add_list(app, "--timer", run.timers, "graph (the default), stream, event or wall");
  add_list(app, "--cache", run.caches, "cold (the default) or warm");
  CLI::Option* passes = add_list(app, "--pass", run.passes,
                                 "Of a --problem: forward (the default), forward+backward or backward");
  app.add_flag_callback(
         "--backward", [&run] { run.passes = enum_names<Pass>(); }, "A row for each of those three passes")
      ->excludes(passes);
  const auto take_variants = [&run](const std::string& text) {
    run.drop_slow_above = std::get<int64_t>(size_dim("--drop-slow-above", {}).parse(text));
  };
  app.add_option_function<std::string>(
         "--drop-slow-above", take_variants,
         concat("Drop clearly slower variants early when a sweep has more than N (default ",
                run.drop_slow_above, ")"))
      ->type_name("N");
  add_seconds(app, "--timeout", run.timeout_s, "When to give up on a row");

  for (const Setting& setting : setting_table()) add_setting(app, setting, run.settings);

  app.option_defaults()->group("Long sweeps");
  add_path(app, "--journal", run.journal, "Where rows are saved as they end (default: beside --json-out)");
  app.add_flag("--resume", run.resume, "Run only the rows that the journal lacks");
  app.add_option_function<std::string>(
         "--shard", [&](const std::string& text) { run.shard = parse_shard(text); },
         "Run part I of N, counted from 1")
      ->type_name("I/N");

  app.option_defaults()->group("Output");
  add_path(app, "--json-out", run.json_out, "Write the rows as JSON; - is standard output");
  add_path(app, "--html-out", run.html_out, "Write the page of `kbench report` for this run");
  app.add_flag("--explain", run.explain, "Say why each row is slower than its floor, from hardware counters");
  app.add_flag("--shrink", run.shrink, "After a failure, find a small shape that still fails");
  app.add_flag("--watch", run.watch, "Run again whenever a file of the run is saved, and show the change");
  app.add_flag("--quiet", run.quiet, "Print only failures");
}

void refuse_leftovers(const CLI::App& app, const CLI::App& chosen) {
  const Names leftovers = app.remaining(true);
  if (leftovers.empty()) return;
  const std::string& word = leftovers.front();
  Names known;
  if (word.starts_with('-')) {
    for (const CLI::Option* option : chosen.get_options()) {
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
    throw UsageError(unknown_name("flag", word.substr(0, word.find('=')), known),
                     chosen.get_name() == "nightly" ? "; flags for the sweep go after --" : "");
  }
  if (&chosen != &app || !app.parse_order().empty())
    throw UsageError("unexpected argument '", printable(word), "'");
  for (const CLI::App* subcommand : app.get_subcommands({})) known.push_back(subcommand->get_name());
  throw UsageError(unknown_name("command", word, known));
}

void check_outputs(const RunOptions& run) {
  Names inputs{run.selection.table_path};
  for (const Names* paths :
       {&run.artifacts.paths, &run.problems, &run.settings.input_files, &run.artifacts.nvcc_flags}) {
    // A Python artifact may name a function after its file.
    for (const std::string& path : *paths)
      inputs.insert(inputs.end(), {path, path.substr(0, path.rfind(':'))});
  }
  Names outputs;
  for (const std::string& output : {run.json_out, run.html_out, run.journal_path()}) {
    if (output.empty() || output == "/dev/null") continue;
    refuse_to_replace(output, inputs);
    const std::string target = std::filesystem::absolute(output).lexically_normal();
    if (contains(outputs, target)) throw UsageError("--json-out, --html-out and --journal must differ");
    outputs.push_back(target);
  }
}

void check_run_options(const RunOptions& run) {
  if (run.problems.empty() && (!run.settings.precision.empty() || run.settings.tolerance > 0))
    throw UsageError("--precision and --tolerance are for a --problem: a family declares its own");
  if (run.problems.empty() && !run.passes.empty())
    throw UsageError("--backward and --pass are for a --problem, whose reference autograd can differentiate");
  if (run.explain && (run.settings.check_only || run.on_cpu()))
    throw UsageError("--explain needs rows that are timed on a GPU");
  check_artifact_options(run.artifacts);
  if (run.resume && run.journal_path().empty())
    throw UsageError("--resume needs --journal, or a file for --json-out");
  if (run.watch && run.artifacts.paths.empty() && run.problems.empty())
    throw UsageError("--watch needs an --artifact or a --problem to watch");
  if (run.watch && run.resume)
    throw UsageError("--watch runs every row again, so it does not go with --resume");
  check_outputs(run);
}

}  // namespace

std::optional<Options> parse_options(const Names& command) {
  Options options;
  CLI::App app("Is this kernel right, and how much faster is it than the best baseline?", "kbench");
  app.allow_extras()->require_subcommand(0, 1);
  app.set_help_all_flag("--help-all", "Print the help of every command");
  app.set_version_flag("--version", concat("kbench ", version(), " (", commit(), ")"));

  CLI::App& list = *app.add_subcommand("list", "Show the families, or with --kernel their shapes");
  add_selection(list, options.run.selection);
  add_artifacts(list, options.run);
  add_new(app, options);
  add_trace(app, options);
  add_results(app, options);
  add_nightly(app, options);
  CLI::App& doctor = *app.add_subcommand(
      "doctor", "Check the driver, toolkit, GPU and Python, and measure launch cost and bandwidth");
  doctor.add_option("--device", options.run.device, "A GPU's number (default 0)");
  add_python(doctor, options.run);
  add_run(app, options.run);

  const bool is_nightly = command.size() > 1 && command[1] == "nightly";
  const auto end = is_nightly ? std::ranges::find(command, "--") : command.end();
  if (end != command.end()) options.nightly.sweep_flags.assign(end + 1, command.end());
  try {
    app.parse(Names(std::make_reverse_iterator(end), command.rend() - 1));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  const CLI::App* chosen = app.get_subcommands().empty() ? &app : app.get_subcommands().front();
  refuse_leftovers(app, *chosen);
  for (std::string* output :
       {&options.output, &options.results.json_out, &options.run.json_out, &options.run.html_out})
    *output = output_name(*output);
  options.run.settings = with_implications(options.run.settings);
  check_run_options(options.run);
  if (chosen != &app) options.subcommand = chosen->get_name();
  return options;
}

}  // namespace kbench
