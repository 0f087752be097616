#include "sweep/worker.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "harness/side.h"
#include "results/result_json.h"

namespace kbench {
namespace {

constexpr double kStartTimeoutS = 120;
// Time to end by itself, so that profilers and sanitizers can write their reports.
constexpr double kExitTimeoutS = 30;

}  // namespace

Worker::Worker(const Json& setup, std::unique_ptr<Tool> tool) : tool_(std::move(tool)) {
  std::string program = "/proc/self/exe";
  Names command{"kbench", kWorkerArgument};
  if (tool_) {
    command = tool_->command();
    command.insert(command.end(), {std::filesystem::canonical(program), kWorkerArgument});
    program = command.front();
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw NoDevice("cannot start a worker: ", errno_text());
  }
  channel_.emplace(FileDescriptor(ends[0]));
  {
    const FileDescriptor far_end(ends[1]);
    process_.emplace(program, command,
                     std::vector<Redirect>{{ends[1], kWorkerFd}, {STDERR_FILENO, STDOUT_FILENO}});
  }
  channel_->send(setup);
  while (!is_readable(100)) {
    if (interrupted()) throw NoDevice("interrupted while the device was opening");
    if (since_start_.seconds() > kStartTimeoutS)
      throw NoDevice("the device did not open in ", kStartTimeoutS, " s");
  }
  const auto reply = channel_->receive();
  if (!reply) throw NoDevice("the worker ", describe_exit(process_->wait()), " while opening the device");
  if (reply->contains("refusal")) throw NoDevice(reply->at("refusal").get<std::string>());
  device_ = device_from_json(reply->at("ready"));
  devices_present_ = reply->at("devices_present");
}

Worker::~Worker() {
  channel_.reset();
  process_->wait_at_most(is_busy() ? 0 : kExitTimeoutS);
}

void Worker::start(const Case& spec, const Json& catalogue) {
  running_ = spec;
  activity_ = "setting up";
  since_start_ = {};
  Json message = to_json(spec);
  message["timer_is_default"] = spec.timer_is_default;
  message["avoids_capture"] = spec.avoids_capture;
  if (!std::exchange(has_catalogue_, true)) message["catalogue"] = catalogue;
  channel_->send(message);
}

std::optional<Row> Worker::poll_row(double timeout_s) {
  std::optional<Row> row = next_row(timeout_s);
  if (!row || !tool_) return row;
  // Its log is whole only once it has ended.
  can_go_on_ = false;
  channel_.reset();
  process_->wait_at_most(kExitTimeoutS);
  tool_->add_findings(*row);
  return row;
}

std::optional<Row> Worker::next_row(double timeout_s) {
  while (is_readable(0)) {
    if (!channel_->fill())
      return abandon(Status::crashed, "the worker " + describe_exit(process_->wait_at_most(1)));
    while (const auto message = channel_->take()) {
      if (message->contains("row")) {
        Row row = row_from_json(message->at("row"));
        can_go_on_ = message->at("can_go_on");
        running_.reset();
        return row;
      }
      activity_ = message->at("activity");
    }
  }
  if (since_start_.seconds() < timeout_s) return std::nullopt;
  return abandon(Status::timeout, concat("no result within the --timeout of ", timeout_s, " s"));
}

bool Worker::is_readable(int milliseconds) const {
  pollfd watched{fd(), POLLIN, 0};
  return poll(&watched, 1, milliseconds) > 0;
}

Row Worker::abandon(Status status, const std::string& cause) {
  process_->wait_at_most(0);
  can_go_on_ = false;
  died_capturing_ = status == Status::crashed && activity_.starts_with(kCapturing);
  return {*std::exchange(running_, std::nullopt), status, concat("while ", activity_, ": ", cause)};
}

}  // namespace kbench
