#include "base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <iostream>
#include <random>

#include "base/errors.h"

namespace kbench {
namespace fs = std::filesystem;

FileDescriptor::~FileDescriptor() {
  if (fd_ >= 0) close(fd_);
}

bool FileDescriptor::read_some(std::string& text) const {
  std::array<char, 1 << 16> block{};
  errno = 0;
  const ssize_t got = read(fd_, block.data(), block.size());
  if (got > 0) text.append(block.data(), got);
  return got > 0 || errno == EINTR;
}

bool FileDescriptor::write_all(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

std::pair<FileDescriptor, FileDescriptor> make_socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw UsageError("cannot make a socket: ", errno_text());
  return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

std::string errno_text() { return std::generic_category().message(errno); }

std::string read_file(const Path& path, size_t max_bytes) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  while (file && file.read_some(text)) {
    if (text.size() > max_bytes) {
      throw UsageError(path.string(), " is over the limit of ", human_bytes(static_cast<double>(max_bytes)));
    }
  }
  if (errno != 0) throw UsageError("cannot read ", path.string(), ": ", errno_text());
  return text;
}

bool was_written_since(const Path& path, FileTime start) {
  std::error_code missing;
  const FileTime written = fs::last_write_time(path, missing);
  return !missing && written > start && written <= FileTime::clock::now();
}

Path unused_name(const Path& path) {
  Path name = path;
  for (int number = 2; fs::exists(name); ++number) name = concat(path.string(), '.', number);
  return name;
}

bool names_descriptor(const Path& path) {
  const Path folder = path.lexically_normal().parent_path();
  return folder == "/dev/fd" || folder == "/proc/self/fd" || path == "/dev/stdout" || path == "/dev/stderr";
}

AtomicFile::AtomicFile(const Path& path) : target_(path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::is_directory(status) || !path.has_filename()) {
    throw UsageError("cannot write '", path.string(), "': it names a folder, not a file");
  }
  if (fs::is_other(status) || names_descriptor(path)) {
    file_ = FileDescriptor(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!file_) fail();
    return;
  }
  if (fs::exists(status)) {
    if (access(path.c_str(), W_OK) != 0) fail();
    target_ = fs::canonical(path);  // replace what a link points to, not the link
  } else if (path.has_parent_path()) {
    fs::create_directories(path.parent_path(), error);
    if (error) throw UsageError("cannot write ", path.string(), ": ", error.message());
  }
  temporary_ = target_.parent_path() / concat(".kbench-", hexadecimal(std::random_device()(), 8), ".tmp");
  file_ = FileDescriptor(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file_) fail();
  if (fs::exists(status)) fchmod(file_.get(), static_cast<mode_t>(status.permissions()));
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  if (!file_.write_all(bytes)) fail();
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  if (fsync(file_.get()) != 0 || rename(temporary_.c_str(), target_.c_str()) != 0) fail();
  temporary_.clear();
}

void AtomicFile::fail() const { throw UsageError("cannot write ", target_.string(), ": ", errno_text()); }

TemporaryFolder::TemporaryFolder() {
  std::string pattern = fs::temp_directory_path() / "kbench-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr)
    throw UsageError("cannot make a folder like ", pattern, ": ", errno_text());
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

Path keep_private_copy(std::string_view bytes) {
  static std::vector<FileDescriptor> copies;
  const FileDescriptor& copy = copies.emplace_back(memfd_create("kbench-artifact", MFD_CLOEXEC));
  if (!copy || !copy.write_all(bytes)) throw UsageError("cannot keep a copy of an artifact: ", errno_text());
  return fs::canonical("/proc/self") / "fd" / concat(copy.get());
}

void hold_standard_descriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", fd == STDERR_FILENO ? O_WRONLY : O_RDONLY);
  }
}

std::string output_name(const std::string& path) {
  return contains({"/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"}, Path(path).lexically_normal().string())
             ? "-"
             : path;
}

void refuse_to_replace(const std::string& output, const Names& inputs) {
  std::error_code ignored;
  if (output == "-" || !fs::is_regular_file(output, ignored)) return;
  const std::string target = fs::canonical(output);
  const bool is_searched_for =
      target.ends_with(".json") || target.ends_with(".jsonl") || target.ends_with(".py");
  for (const std::string& input : inputs) {
    const bool is_inside = is_searched_for && fs::is_directory(input, ignored) &&
                           target.starts_with((fs::canonical(input) / "").string());
    if (is_inside || fs::equivalent(input, output, ignored))
      throw UsageError("the output ", output, " is also an input");
  }
}

void write_output(const Path& path, std::string_view text) {
  if (path == "-") {
    if (!(std::cout << text << std::flush)) throw UsageError("cannot write standard output: ", errno_text());
    return;
  }
  AtomicFile file(path);
  file.write(text);
  file.commit();
}

void require_writable(const Path& path) {
  std::error_code ignored;
  // Opening a pipe and closing it again would end its reader.
  if (path != "-" && !fs::is_fifo(path, ignored)) const AtomicFile probe(path);
}

}  // namespace kbench
