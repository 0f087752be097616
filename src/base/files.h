// File access that throws UsageError with the path and the cause, and never leaves half a file.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kbench {

using Path = std::filesystem::path;

class FileDescriptor {
 public:
  explicit FileDescriptor(int fd = -1) : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~FileDescriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  // Appends what one read gives. False at the end, with errno 0, or on an error.
  bool read_some(std::string& text) const;
  // False, with errno set, when not all of it could be written.
  bool write_all(std::string_view bytes) const;

 private:
  int fd_;
};

// The two ends of a stream socket. Throws UsageError.
std::pair<FileDescriptor, FileDescriptor> make_socket_pair();

std::string errno_text();
std::string read_file(const Path& path, size_t max_bytes);

using FileTime = std::filesystem::file_time_type;

// Whether the file was written between `start` and now. A time in the future is only another host's clock.
bool was_written_since(const Path& path, FileTime start);

// `path`, or else the first of `path`.2, `path`.3 and so on that is free.
Path unused_name(const Path& path);

// As /dev/stderr does.
bool names_descriptor(const Path& path);

// Takes the place of `path` on commit(), and otherwise vanishes. Makes parent folders.
// Devices, pipes and open descriptors cannot be replaced, so they are appended to.
class AtomicFile {
 public:
  explicit AtomicFile(const Path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();

 private:
  [[noreturn]] void fail() const;

  Path target_;
  Path temporary_;
  FileDescriptor file_;
};

// Removed, with all that it holds, when destroyed.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const Path& path() const { return path_; }

 private:
  Path path_;
};

constexpr size_t kMaxArtifactBytes = size_t{1} << 31;

// A path at which this process and its children find these bytes for as long as it lives, and which leaves
// nothing behind.
Path keep_private_copy(std::string_view bytes);

// Gives each closed standard descriptor a stand-in, so that no file or socket takes its number. Writing to
// standard output still fails.
void hold_standard_descriptors();

// "-" for any name of standard output.
std::string output_name(const std::string& path);
// Throws where writing `output` would replace one of `inputs`, or a file that is read from a folder among
// them.
void refuse_to_replace(const std::string& output, const std::vector<std::string>& inputs);

// "-" is standard output.
void write_output(const Path& path, std::string_view text);
// Throws what write_output would, while there is still nothing to lose.
void require_writable(const Path& path);

}  // namespace kbench
