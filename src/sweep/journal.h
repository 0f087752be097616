#pragma once

#include <set>

#include "base/files.h"
#include "results/journal_format.h"

namespace kbench {

// A run's finished rows, on disk as each ends.
// Everything here throws UsageError.
class Journal {
 public:
  // `identity` is all that must be the same for two runs to be one. When not resuming, a journal that is
  // there already moves to <path>.old, or <path>.old.2 and so on.
  Journal(Path path, const Json& identity, const Result& run, bool resume);

  // What earlier runs had finished, and when the first began.
  const std::vector<Row>& recovered() const { return recovered_; }
  const std::string& started() const { return started_; }

  // Notes a file that the next row depends on, so that a later run does not resume after an edit to it.
  void add_file(const Path& file, FileTime unread_at);
  void append(const Row& row);
  void remove() const;

 private:
  void open_and_lock();
  void recover(std::string_view text, const Json& identity);
  void append_line(const Json& json);

  Path path_;
  FileDescriptor file_;
  std::vector<Row> recovered_;
  std::string started_;
  std::set<FileDigest> known_files_;
  std::vector<FileDigest> new_files_;
};

}  // namespace kbench
