#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kbench/errors.h"

namespace kbench {

// The harness is built on the public API, and uses its names as its own.
using namespace kb;

using Names = std::vector<std::string>;

std::string fixed(double value, int decimals);
std::string significant(double value, int digits);
std::string scientific(double value, int decimals);
// The shortest text that reads back as the same double. Stored shape names hold it, so its form must not
// change.
std::string shortest(double value);
// Of a fraction, with no decimals.
std::string percent(double share);
std::string human_bytes(double bytes);
std::string hexadecimal(uint64_t value, int digits);
// "2025-06-01T02:00:00Z"
std::string utc_now();

std::string lower(std::string_view text);
std::string trim(std::string_view text);
// Splits at any of `separators`, trims each piece and drops the empty ones.
Names split(std::string_view text, std::string_view separators);
std::string join(const Names& pieces, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
// Text from a user's file, made safe for a terminal: no control characters, and of bounded length.
std::string printable(std::string_view text, size_t limit = 80);
// Stable across machines and releases, unlike std::hash.
uint64_t hash_text(std::string_view text, uint64_t seed = 0);
// Sixteen hex digits that tell contents apart. No defence against a forger.
std::string digest(std::string_view bytes);
std::string shell_quote(std::string_view word);
std::string shell_command(const Names& words);

// Ignoring case.
bool matches_glob(const std::string& pattern, const std::string& name);

bool contains(const Names& names, std::string_view name);
void add_unique(Names& names, const std::string& name);
// The exact match, or else the only match that ignores case.
std::optional<size_t> find_name(const Names& names, std::string_view name);
// "unknown kernel 'x'; did you mean 'y'? (known: ...)"
std::string unknown_name(std::string_view what, std::string_view name, const Names& known);

template <class Range>
Names names_of(const Range& items) {
  Names names;
  for (const auto& item : items) names.push_back(item.name);
  return names;
}

}  // namespace kbench
