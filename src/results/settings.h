// How a run measures and checks. A setting is a member here and a line of the table in settings.cpp, from
// which come its flag, its place in the JSON and the journal, and its part of `repro`.
#pragma once

#include <optional>
#include <variant>

#include "base/json_fwd.h"
#include "base/text.h"

namespace kbench {

// The same for every row of a run. A count that is left out adapts to the row.
struct Settings {
  std::optional<int64_t> warmup{};
  std::optional<int64_t> iters{};
  std::optional<int64_t> rounds{};
  double max_time_s = 2;
  int64_t seed = 0;
  int64_t guard_bytes = 4096;
  bool check_only = false;
  bool require_fused = false;
  bool breakdown = false;
  bool profile = false;
  Names input_files{};
  Names input_mappings{};
  std::string dump_folder{};
  std::string check = "full";
  bool strict = false;
  std::string distribution = "family";
  std::string sanitize{};
  std::string compile_mode = "default";
  std::string precision{};
  double tolerance = 0;
};

struct Setting {
  using Member = std::variant<bool Settings::*, int64_t Settings::*, std::optional<int64_t> Settings::*,
                              double Settings::*, std::string Settings::*, Names Settings::*>;

  const char* flags;  // the first is the one that `repro` uses
  const char* key;
  Member member;
  const char* group;
  const char* value_name;  // empty for a switch, which sets a bool or zeroes a number
  const char* help;
  bool always_in_json = false;
  int64_t least = 0;
  int64_t most = 0;
  Names choices{};
  bool value_is_optional = false;  // and is then the first choice
  bool in_repro = true;

  // Takes the words after the flag. Throws UsageError.
  void parse(const Names& words, Settings& settings) const;
};

const std::vector<Setting>& setting_table();

// Applies what one setting implies for others.
Settings with_implications(Settings settings);

// The flags that give these settings.
Names flags_for(const Settings& settings);

Json to_json(const Settings& settings);
Settings settings_from_json(const Json& json);

}  // namespace kbench
