#include "nightly/folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "results/result_file.h"

namespace kbench {
namespace {

namespace fs = std::filesystem;

std::string read_line(const Path& path) { return trim(read_file(path, size_t{1} << 20)); }

}  // namespace

FileDescriptor NightlyFolder::lock() const {
  fs::create_directories(root_);
  FileDescriptor file(open((root_ / "lock").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (!file) throw UsageError("cannot write in ", root_.string(), ": ", errno_text());
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw UsageError("another nightly is running in ", root_.string());
  return file;
}

Path NightlyFolder::choose_run(const std::string& commit, const std::string& sweep) const {
  std::string base = concat(split(utc_now(), "T").front(), '-', commit);
  std::ranges::replace_if(
      base, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  Path run = runs() / base;
  for (int repeat = 2;
       fs::exists(run / "verdict") || (fs::exists(run / "sweep") && read_line(run / "sweep") != trim(sweep));
       ++repeat)
    run = runs() / concat(base, '.', repeat);
  write_output(run / "sweep", sweep + '\n');
  return run;
}

References NightlyFolder::read_references() const {
  if (fs::exists(root_ / "references.json")) return References::read(root_ / "references.json");
  if (!fs::exists(root_ / "last-good")) return {};
  return References(read_result(runs() / read_line(root_ / "last-good") / "result.json"));
}

std::optional<int> read_verdict(const Path& run) {
  if (!fs::exists(run / "verdict")) return std::nullopt;
  return std::stoi(read_line(run / "verdict"));
}

void write_verdict(const Path& run, int exit_status) {
  write_output(run / "verdict", concat(exit_status, '\n'));
}

}  // namespace kbench
