#pragma once

#include "core/process.h"
#include "core/row.h"
#include "core/stopwatch.h"
#include "sweep/channel.h"

namespace kbench {

// The parent's end of one worker process, which is this program run again.
class Worker {
 public:
  // Returns once the worker has opened its device. Throws NoDevice.
  explicit Worker(const Json& setup);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  const DeviceInfo& device() const { return device_; }
  int devices_present() const { return devices_present_; }
  int fd() const { return channel_->fd(); }
  bool is_busy() const { return running_.has_value(); }

  void start(const Case& spec, const Json& catalogue);
  // Never waits. Gives the row once the case has ended, be it by a fault or after `timeout_s`.
  std::optional<Row> poll_row(double timeout_s);

 private:
  bool is_readable(int milliseconds) const;
  Row abandon(Status status, const std::string& cause);

  std::optional<Channel> channel_;
  std::optional<Process> process_;
  DeviceInfo device_;
  int devices_present_ = 0;
  bool has_catalogue_ = false;
  std::optional<Case> running_;
  std::string activity_;
  Stopwatch since_start_;
};

}  // namespace kbench
