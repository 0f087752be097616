#pragma once

#include "base/process.h"
#include "base/stopwatch.h"
#include "results/row.h"
#include "sweep/channel.h"
#include "sweep/tool.h"

namespace kbench {

// Starts a process that serves the far end of a channel, under `tool` unless that is null.
using StartWorker = std::function<std::unique_ptr<Process>(int channel_fd, const Tool* tool)>;

// Runs `command` with the channel as kWorkerFd, and its standard output on standard error.
std::unique_ptr<Process> spawn_worker(const Names& command, int channel_fd, const Tool* tool,
                                      bool leads_group);
// This program, run again.
std::unique_ptr<Process> spawn_native_worker(int channel_fd, const Tool* tool);

// Told of a file that an artifact uses, and of a time before the worker read it.
using NoteFile = std::function<void(const Path& file, FileTime unread_at)>;

// The parent's end of one worker process.
class Worker {
 public:
  // Returns once the worker has opened its device. Throws NoDevice.
  Worker(const StartWorker& start_process, const Json& setup, std::unique_ptr<Tool> tool);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  const DeviceInfo& device() const { return device_; }
  int devices_present() const { return devices_present_; }
  int fd() const { return channel_->fd(); }
  // False once a case has left it unfit for another.
  bool can_go_on() const { return can_go_on_; }
  // Whether its last case ended it in the middle of capturing a graph.
  bool died_capturing() const { return died_capturing_; }
  bool is_busy() const { return running_.has_value(); }

  // `catalogue` is null for all but its first case.
  void start(const Case& spec, Json catalogue);
  // Never waits. Gives the row once the case has ended, be it by a fault or after `timeout_s`, of which
  // imports take none.
  std::optional<Row> poll_row(double timeout_s, const NoteFile& note_file);

 private:
  bool is_readable(int milliseconds) const;
  std::optional<Row> next_row(double timeout_s, const NoteFile& note_file);
  std::optional<Row> check_clocks(double timeout_s);
  Row abandon(Status status, const std::string& cause);

  std::unique_ptr<Tool> tool_;
  std::optional<Channel> channel_;
  std::unique_ptr<Process> process_;
  DeviceInfo device_;
  int devices_present_ = 0;
  bool can_go_on_ = true;
  bool died_capturing_ = false;
  std::optional<Case> running_;
  std::string activity_;
  Stopwatch since_start_;
  FileTime case_started_;
  double import_seconds_ = 0;
  std::optional<Stopwatch> current_import_;
};

}  // namespace kbench
