#include "sweep/journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "results/journal_format.h"
#include "results/result_json.h"

namespace kbench {
namespace {

constexpr size_t kMostJournalBytes = size_t{1} << 30;

}  // namespace

Journal::Journal(Path path, const Json& identity, const Result& run, bool resume)
    : path_(std::move(path)), started_(run.environment.started) {
  require_writable(path_);
  open_and_lock();
  std::string text = read_file(path_, kMostJournalBytes);
  if (!text.starts_with(kJournalOpening) && !kJournalOpening.starts_with(text))
    throw UsageError(path_.string(), " is there already, and is not a journal");
  if (!resume && !text.empty()) {
    std::filesystem::rename(path_, path_.string() + ".old");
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
    throw UsageError(
        "it is of a run with other ", key,
        "; leave out --resume to start again, or save its rows with kbench merge --allow-incomplete");
  }
  started_ = contents.result.environment.started;
  recovered_ = std::move(contents.result.rows);
}

void Journal::append(const Row& row) { append_line(to_json(row)); }

void Journal::append_line(const Json& json) {
  if (file_.write_all(dump_json(json) + '\n') && fdatasync(file_.get()) == 0) return;
  throw UsageError("cannot write ", path_.string(), ": ", errno_text(),
                   "; make room, then go on with --resume");
}

void Journal::remove() const { unlink(path_.c_str()); }

}  // namespace kbench
