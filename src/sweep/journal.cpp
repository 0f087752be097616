#include "sweep/journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "results/journal_format.h"
#include "results/result_json.h"

namespace kbench {
namespace {

constexpr size_t kMaxJournalBytes = size_t{1} << 30;
constexpr auto kStartAgain =
    "; leave out --resume to start again, or save its rows with kbench merge --allow-incomplete";

std::string digest_of_file(const Path& file) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(file, ignored) ? digest(read_file(file, kMaxArtifactBytes))
                                                         : "absent";
}

}  // namespace

Journal::Journal(Path path, const Json& identity, const Result& run, bool resume)
    : path_(std::move(path)), started_(run.environment.started) {
  require_writable(path_);
  open_and_lock();
  std::string text = read_file(path_, kMaxJournalBytes);
  if (!text.starts_with(kJournalOpening) && !kJournalOpening.starts_with(text))
    throw UsageError(path_.string(), " is there already, and is not a journal");
  if (!resume && !text.empty()) {
    std::filesystem::rename(path_, unused_name(path_.string() + ".old"));
    open_and_lock();
    text.clear();
  }
  // A last line without its end was torn by a kill, and its row simply runs again.
  text.resize(whole_lines(text).size());
  if (!text.empty())
    with_context(concat("cannot resume from ", path_.string()), [&] { recover(text, identity); });
  if (ftruncate(file_.get(), static_cast<off_t>(text.size())) != 0)
    throw UsageError("cannot write ", path_.string(), ": ", errno_text());
  if (text.empty()) append_line(journal_header(identity, run));
}

void Journal::open_and_lock() {
  file_ = FileDescriptor(open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (!file_) throw UsageError("cannot write ", path_.string(), ": ", errno_text());
  // Some cluster file systems have no locks, which is no reason to stop.
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw UsageError("another run is writing ", path_.string());
}

void Journal::recover(std::string_view text, const Json& identity) {
  JournalContents contents = parse_journal(text);
  for (const auto& [key, value] : identity.items()) {
    if (contents.identity.contains(key) && dump_json(contents.identity[key]) == dump_json(value)) continue;
    throw UsageError("it is of a run with other ", key, kStartAgain);
  }
  for (const auto& [file, recorded] : contents.files) {
    if (digest_of_file(file) != recorded)
      throw UsageError(printable(file, 400), ", which an artifact or a problem uses, has changed",
                       kStartAgain);
  }
  known_files_.insert(contents.files.begin(), contents.files.end());
  started_ = contents.result.environment.started;
  recovered_ = std::move(contents.result.rows);
}

void Journal::add_file(const Path& file, FileTime unread_at) {
  // Relative where it can be, since a sweep may resume in another copy of its folder.
  const Path relative = file.lexically_proximate(std::filesystem::current_path());
  FileDigest entry{relative.string().starts_with("..") ? file : relative, digest_of_file(file)};
  if (was_written_since(file, unread_at)) entry.second = "changed while it was read";
  if (known_files_.insert(entry).second) new_files_.push_back(entry);
}

void Journal::append(const Row& row) {
  Json line = to_json(row);
  if (!new_files_.empty()) line["files"] = std::exchange(new_files_, {});
  append_line(line);
}

void Journal::append_line(const Json& json) {
  if (file_.write_all(dump_json(json) + '\n') && fdatasync(file_.get()) == 0) return;
  throw UsageError("cannot write ", path_.string(), ": ", errno_text(),
                   "; make room, then go on with --resume");
}

void Journal::remove() const { unlink(path_.c_str()); }

}  // namespace kbench
