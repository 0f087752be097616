#include "sweep/journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "report/result_json.h"

namespace kbench {
namespace {

constexpr size_t kMostJournalBytes = size_t{1} << 30;
constexpr std::string_view kOpening = R"({"journal_version":)";

}  // namespace

Journal::Journal(Path path, const Json& identity, const std::string& started, bool resume)
    : path_(std::move(path)), started_(started) {
  require_writable(path_);
  open_and_lock();
  std::string text = read_file(path_, kMostJournalBytes);
  if (!text.starts_with(kOpening) && !kOpening.starts_with(text))
    throw UsageError(path_.string(), " is there already, and is not a journal");
  if (!resume && !text.empty()) {
    std::filesystem::rename(path_, path_.string() + ".old");
    open_and_lock();
    text.clear();
  }
  // A last line without its end was torn by a kill, and its row simply runs again.
  text.resize(text.rfind('\n') + 1);
  if (!text.empty())
    with_context(concat("cannot resume from ", path_.string()), [&] { recover(text, identity); });
  if (ftruncate(file_.get(), static_cast<off_t>(text.size())) != 0)
    throw UsageError("cannot write ", path_.string(), ": ", errno_text());
  if (text.empty())
    append_line({{"journal_version", kVersion}, {"started", started}, {"identity", identity}});
}

void Journal::open_and_lock() {
  file_ = FileDescriptor(open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (!file_) throw UsageError("cannot write ", path_.string(), ": ", errno_text());
  // Some cluster file systems have no locks, which is no reason to stop.
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw UsageError("another run is writing ", path_.string());
}

void Journal::recover(std::string_view text, const Json& identity) {
  const Names lines = split(text, "\n");
  size_t line = 0;
  try {
    const Json header = Json::parse(lines.front());
    if (header.at("journal_version") != kVersion)
      throw UsageError("it is of a newer version: upgrade kbench");
    for (const auto& [key, value] : identity.items()) {
      if (dump_json(header.at("identity").value(key, Json())) == dump_json(value)) continue;
      throw UsageError("it is of a run with other ", key, "; leave out --resume to start again");
    }
    started_ = header.at("started");
    for (line = 1; line < lines.size(); ++line) recovered_.push_back(row_from_json(Json::parse(lines[line])));
  } catch (const Json::exception&) {
    throw UsageError("line ", line + 1,
                     " is damaged; delete that line, or leave out --resume to start again");
  }
}

void Journal::append(const Row& row) { append_line(to_json(row)); }

void Journal::append_line(const Json& json) {
  if (file_.write_all(dump_json(json) + '\n') && fdatasync(file_.get()) == 0) return;
  throw UsageError("cannot write ", path_.string(), ": ", errno_text(),
                   "; make room, then go on with --resume");
}

void Journal::remove() const { unlink(path_.c_str()); }

}  // namespace kbench
