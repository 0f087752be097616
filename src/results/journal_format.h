// A journal's text: a header line, then a line of JSON for each row.
#pragma once

#include "base/json.h"
#include "results/row.h"

namespace kbench {

constexpr std::string_view kJournalOpening = R"({"journal_version":)";

// A path, and the digest of what it held. A row's line has, as "files", those first used since the line
// before.
using FileDigest = std::pair<std::string, std::string>;

struct JournalContents {
  Json identity;  // all that must be the same for two runs to be one
  Result result;  // never complete
  std::vector<FileDigest> files{};
};

// `run` has no rows yet.
Json journal_header(const Json& identity, const Result& run);
// Without a last line that a kill has torn.
std::string_view whole_lines(std::string_view text);
// Throws UsageError for a damaged or newer one.
JournalContents parse_journal(std::string_view text);

}  // namespace kbench
