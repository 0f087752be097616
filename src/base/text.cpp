#include "base/text.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "kbench/values.h"

namespace kbench {
namespace {

// Insertions, deletions, substitutions and swaps of neighbours each cost one.
size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      const size_t substitution = a[i - 1] == b[j - 1] ? 0 : 1;
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + substitution});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string fixed(double value, int decimals) { return fmt::format("{:.{}f}", value, decimals); }

std::string significant(double value, int digits) { return fmt::format("{:.{}g}", value, digits); }

std::string scientific(double value, int decimals) { return fmt::format("{:.{}e}", value, decimals); }

std::string shortest(double value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string hexadecimal(uint64_t value, int digits) { return fmt::format("{:0{}x}", value, digits); }

std::string utc_now() { return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))); }

std::string human_bytes(double bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, kUnits[unit]);
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return std::string(text.substr(first, text.find_last_not_of(kSpace) - first + 1));
}

Names split(std::string_view text, std::string_view separators) {
  Names pieces;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    if (std::string piece = trim(text.substr(start, end - start)); !piece.empty()) pieces.push_back(piece);
    start = end + 1;
  }
  return pieces;
}

std::string join(const Names& pieces, std::string_view separator) {
  return fmt::to_string(fmt::join(pieces, separator));
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t found = text.find(from); found != std::string_view::npos; found = text.find(from)) {
    result.append(text.substr(0, found)).append(to);
    text.remove_prefix(found + from.size());
  }
  return result.append(text);
}

std::string printable(std::string_view text, size_t limit) {
  std::string result(text.substr(0, limit));
  std::ranges::replace_if(result, [](unsigned char c) { return std::iscntrl(c) != 0; }, '?');
  return text.size() > limit ? result + "..." : result;
}

uint64_t hash_text(std::string_view text, uint64_t seed) {
  uint64_t hash = mix_bits(seed + text.size() + 1);
  for (const char c : text) hash = mix_bits(hash + static_cast<unsigned char>(c));
  return hash;
}

std::string digest(std::string_view bytes) {
  uint64_t hash = 0;
  for (; bytes.size() >= sizeof hash; bytes.remove_prefix(sizeof hash)) {
    uint64_t word = 0;
    bytes.copy(reinterpret_cast<char*>(&word), sizeof word);
    hash = mix_bits(hash + word + 1);
  }
  return hexadecimal(hash_text(bytes, hash), 16);
}

std::string shell_quote(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("-_./=,:+@").find(static_cast<char>(c)) != std::string::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  return concat('\'', replace_all(word, "'", "'\\''"), '\'');
}

std::string shell_command(const Names& words) {
  Names quoted;
  for (const std::string& word : words) quoted.push_back(shell_quote(word));
  return join(quoted, " ");
}

bool matches_glob(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
}

bool contains(const Names& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

void add_unique(Names& names, const std::string& name) {
  if (!contains(names, name)) names.push_back(name);
}

std::optional<size_t> find_name(const Names& names, std::string_view name) {
  if (const auto exact = std::ranges::find(names, name); exact != names.end()) return exact - names.begin();
  const std::string wanted = lower(name);
  const auto matches = [&](const std::string& candidate) { return lower(candidate) == wanted; };
  if (std::ranges::count_if(names, matches) != 1) return std::nullopt;
  return std::ranges::find_if(names, matches) - names.begin();
}

std::string unknown_name(std::string_view what, std::string_view name, const Names& known) {
  constexpr size_t kMaxListed = 16;
  std::string message = concat("unknown ", what, " '", printable(name), "'");
  if (known.empty()) return message;
  const std::string typed = lower(printable(name));
  const auto distance = [&](const std::string& candidate) { return edit_distance(typed, lower(candidate)); };
  message += concat("; did you mean '", printable(std::ranges::min(known, {}, distance), 200), "'?");
  if (known.size() > 1 && known.size() <= kMaxListed)
    message += concat(" (known: ", printable(join(known, ", "), 2000), ")");
  return message;
}

}  // namespace kbench
