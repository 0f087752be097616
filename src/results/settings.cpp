#include "results/settings.h"

#include "base/errors.h"
#include "base/json.h"
#include "model/dimension.h"

namespace kbench {
namespace {

constexpr int64_t kMaxCalls = 10'000'000;
constexpr auto kMeasure = "How to measure";
constexpr auto kCheck = "How to check";
constexpr auto kTensors = "Your own tensors";
constexpr auto kPython = "Python";
constexpr auto kOutput = "Output";
constexpr bool kAlways = true;

// clang-format off
const std::vector<Setting> kTable{
    {"--warmup", "warmup", &Settings::warmup, kMeasure, "N", "Untimed calls (adapts when left out)", false, 0, kMaxCalls},
    {"--iters,--iterations", "iters", &Settings::iters, kMeasure, "N", "Timed calls a round (adapts when left out)", false, 1, kMaxCalls},
    {"--rounds", "rounds", &Settings::rounds, kMeasure, "N", "Paired rounds (left out: until the speedup is known to 1%)", false, 1, 10'000},
    {"--max-time", "max_time", &Settings::max_time_s, kMeasure, "S", "The most that a row's adaptive rounds may take (default 2)", kAlways},
    {.flags = "--distribution", .key = "distribution", .member = &Settings::distribution, .group = kMeasure, .value_name = "NAME",
     .help = "The timed inputs: family (the default), normal, uniform or zeros", .choices = {"family", "normal", "uniform", "zeros"}},
    {"--check-only", "check_only", &Settings::check_only, kCheck, "", "Check, and time nothing", kAlways},
    {.flags = "--check", .key = "check", .member = &Settings::check, .group = kCheck, .value_name = "NAME",
     .help = "full (the default), or basic to leave out the harder inputs", .choices = {"full", "basic"}},
    {"--strict", "strict", &Settings::strict, kCheck, "", "Fail a row on harder inputs outside the family's range too"},
    {.flags = "--sanitize", .key = "sanitize", .member = &Settings::sanitize, .group = kCheck, .value_name = "[TOOL]",
     .help = "Check under compute-sanitizer: memcheck (the default), racecheck, initcheck or synccheck",
     .choices = {"memcheck", "racecheck", "initcheck", "synccheck"}, .value_is_optional = true},
    {"--require-fused", "require_fused", &Settings::require_fused, kCheck, "", "Fail a row whose library epilogue falls back to a kernel", kAlways},
    {"--seed", "seed", &Settings::seed, kCheck, "N", "Seed of the inputs (default 0)", kAlways, 0, (int64_t{1} << 53) - 1},
    {"--no-guards", "guard_bytes", &Settings::guard_bytes, kCheck, "", "Leave out the guard bands, so that compute-sanitizer sees each tensor's true bounds", kAlways},
    {"--inputs", "inputs", &Settings::input_files, kTensors, "FILE", "safetensors files, or a checkpoint's index, whose tensors replace seeded inputs by name"},
    {"--map", "map", &Settings::input_mappings, kTensors, "INPUT=NAME", "Other names in those files, as in w_up=model.fc.weight:transpose:cast"},
    {.flags = "--dump", .key = "dump", .member = &Settings::dump_folder, .group = kTensors, .value_name = "DIR",
     .help = "Save each row's inputs, outputs and expected values there", .in_repro = false},
    {.flags = "--compile-mode", .key = "compile_mode", .member = &Settings::compile_mode, .group = kPython, .value_name = "MODE",
     .help = "The mode of torch_compile: default, reduce-overhead or max-autotune",
     .choices = {"default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"}},
    {.flags = "--precision", .key = "precision", .member = &Settings::precision, .group = kPython, .value_name = "NAME",
     .help = "Of both sides of a --problem: fp32, tf32, bf16 or f16 (left out: as PyTorch has it)", .choices = {"fp32", "tf32", "bf16", "f16"}},
    {"--tolerance", "tolerance", &Settings::tolerance, kPython, "X", "The relative L2 tolerance of a --problem (left out: from the reference's own error)"},
    {"--breakdown", "breakdown", &Settings::breakdown, kOutput, "", "List each side's kernels with their counts and times", kAlways},
    {"--profile", "profile", &Settings::profile, kOutput, "", "Run one checked call inside the NVTX range kbench, for ncu and nsys", kAlways},
};
// clang-format on

std::string first_flag(const Setting& setting) { return split(setting.flags, ",").front(); }

bool is_switch(const Setting& setting) { return *setting.value_name == '\0'; }

bool is_default(const Setting& setting, const Settings& settings) {
  static const Settings kDefaults;
  return std::visit([&](auto member) { return settings.*member == kDefaults.*member; }, setting.member);
}

void parse_into(const Setting& /*setting*/, const Names& /*words*/, bool& target) { target = true; }

void parse_into(const Setting& setting, const Names& words, int64_t& target) {
  const DimSpec spec = size_dim(first_flag(setting), {}, setting.least, setting.most);
  target = is_switch(setting) ? 0 : std::get<int64_t>(spec.parse(words.front()));
}

void parse_into(const Setting& setting, const Names& words, std::optional<int64_t>& target) {
  parse_into(setting, words, target.emplace());
}

void parse_into(const Setting& setting, const Names& words, double& target) {
  target = parse_number(words.front()).value_or(0);
  if (target <= 0)
    throw UsageError(first_flag(setting), " must be a positive number, not '", printable(words.front()), "'");
}

void parse_into(const Setting& setting, const Names& words, std::string& target) {
  target = words.empty() ? "" : words.front();
  if (target.empty() && setting.value_is_optional) target = setting.choices.front();
  if (target.empty())
    throw UsageError(first_flag(setting), setting.choices.empty() ? " needs a path" : " needs a value");
  if (!setting.choices.empty())
    target = std::get<std::string>(choice_dim(first_flag(setting), setting.choices).parse(target));
}

void parse_into(const Setting& /*setting*/, const Names& words, Names& target) { target = words; }

Names words_for(bool /*value*/) { return {}; }
Names words_for(int64_t value) { return {concat(value)}; }
Names words_for(const std::optional<int64_t>& value) { return {concat(*value)}; }
Names words_for(double value) { return {shortest(value)}; }
Names words_for(const std::string& value) { return {value}; }
Names words_for(const Names& values) { return values; }

template <class T>
T held(const T& value) {
  return value;
}
int64_t held(const std::optional<int64_t>& value) { return *value; }

}  // namespace

void Setting::parse(const Names& words, Settings& settings) const {
  std::visit([&](auto target) { parse_into(*this, words, settings.*target); }, member);
}

const std::vector<Setting>& setting_table() { return kTable; }

Settings with_implications(Settings settings) {
  if (settings.profile || !settings.sanitize.empty()) settings.check_only = true;
  if (!settings.sanitize.empty()) settings.guard_bytes = 0;
  // They would share the one tool that a process can have.
  if (!settings.sanitize.empty() && (settings.profile || settings.breakdown))
    throw UsageError("--sanitize goes with neither --profile nor --breakdown");
  return settings;
}

Names flags_for(const Settings& settings) {
  Names flags;
  for (const Setting& setting : kTable) {
    if (!setting.in_repro || is_default(setting, settings)) continue;
    if (is_switch(setting)) {
      flags.push_back(first_flag(setting));
      continue;
    }
    for (const std::string& word :
         std::visit([&](auto member) { return words_for(settings.*member); }, setting.member))
      flags.insert(flags.end(), {first_flag(setting), word});
  }
  return flags;
}

Json to_json(const Settings& settings) {
  Json json = Json::object();
  for (const Setting& setting : kTable) {
    if (setting.always_in_json || !is_default(setting, settings))
      std::visit([&](auto member) { json[setting.key] = held(settings.*member); }, setting.member);
  }
  return json;
}

Settings settings_from_json(const Json& json) {
  Settings settings;
  for (const Setting& setting : kTable) {
    if (!json.contains(setting.key)) continue;
    const auto read = [&](auto member) {
      settings.*member = json.at(setting.key).get<std::decay_t<decltype(held(settings.*member))>>();
    };
    std::visit(read, setting.member);
  }
  return settings;
}

}  // namespace kbench
