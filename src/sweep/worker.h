#pragma once

#include "base/process.h"
#include "base/stopwatch.h"
#include "results/row.h"
#include "sweep/channel.h"
#include "sweep/tool.h"

namespace kbench {

// The parent's end of one worker process, which is this program run again.
class Worker {
 public:
  // Returns once the worker has opened its device. Throws NoDevice.
  Worker(const Json& setup, std::unique_ptr<Tool> tool);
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

  void start(const Case& spec, const Json& catalogue);
  // Never waits. Gives the row once the case has ended, be it by a fault or after `timeout_s`.
  std::optional<Row> poll_row(double timeout_s);

 private:
  bool is_readable(int milliseconds) const;
  std::optional<Row> next_row(double timeout_s);
  Row abandon(Status status, const std::string& cause);

  std::unique_ptr<Tool> tool_;
  std::optional<Channel> channel_;
  std::optional<Process> process_;
  DeviceInfo device_;
  int devices_present_ = 0;
  bool has_catalogue_ = false;
  bool can_go_on_ = true;
  bool died_capturing_ = false;
  std::optional<Case> running_;
  std::string activity_;
  Stopwatch since_start_;
};

}  // namespace kbench
