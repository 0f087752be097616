#include "sweep/worker.h"

#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/interrupt.h"
#include "harness/side.h"
#include "results/result_json.h"

namespace kbench {
namespace {

constexpr double kStartTimeoutS = 120;
// Time to end by itself, so that profilers and sanitizers can write their reports.
constexpr double kExitTimeoutS = 30;
// An import may build an extension, which takes minutes, but it must not hang a sweep.
constexpr double kImportTimeoutS = 600;

}  // namespace

std::unique_ptr<Process> spawn_worker(const Names& command, int channel_fd, const Tool* tool,
                                      bool leads_group) {
  Names words = tool == nullptr ? Names{} : tool->command();
  words.insert(words.end(), command.begin(), command.end());
  return std::make_unique<Process>(
      words.front(), words, std::vector<Redirect>{{channel_fd, kWorkerFd}, {STDERR_FILENO, STDOUT_FILENO}},
      leads_group);
}

std::unique_ptr<Process> spawn_native_worker(int channel_fd, const Tool* tool) {
  // The link holds even when the file has been replaced, but a tool would take it for its own.
  const Path program = "/proc/self/exe";
  return spawn_worker({tool == nullptr ? program : std::filesystem::canonical(program), kWorkerArgument},
                      channel_fd, tool, false);
}

Worker::Worker(const StartWorker& start_process, const Json& setup, std::unique_ptr<Tool> tool)
    : tool_(std::move(tool)) {
  {
    auto [near_end, far_end] = make_socket_pair();
    channel_.emplace(std::move(near_end));
    process_ = start_process(far_end.get(), tool_.get());
  }
  since_start_ = {};
  channel_->send(setup);
  while (!is_readable(100)) {
    if (interrupted()) throw NoDevice("interrupted while the device was opening");
    if (since_start_.seconds() > kStartTimeoutS)
      throw NoDevice("the device did not open in ", kStartTimeoutS, " s");
  }
  auto reply = channel_->receive();
  while (reply && !reply->contains("ready") && !reply->contains("refusal")) reply = channel_->receive();
  if (!reply) throw NoDevice("the worker ", describe_exit(process_->wait()), " while opening the device");
  if (reply->contains("refusal")) throw NoDevice(reply->at("refusal").get<std::string>());
  device_ = device_from_json(reply->at("ready"));
  devices_present_ = reply->at("devices_present");
}

Worker::~Worker() {
  channel_.reset();
  process_->wait_at_most(is_busy() ? 0 : kExitTimeoutS);
}

void Worker::start(const Case& spec, Json catalogue) {
  running_ = spec;
  activity_ = "setting up";
  since_start_ = {};
  case_started_ = FileTime::clock::now();
  import_seconds_ = 0;
  Json message = to_json(spec);
  message["timer_is_default"] = spec.timer_is_default;
  message["avoids_capture"] = spec.avoids_capture;
  message["speedup_to_beat"] = spec.speedup_to_beat;
  if (!catalogue.is_null()) message["catalogue"] = std::move(catalogue);
  channel_->send(message);
}

std::optional<Row> Worker::poll_row(double timeout_s, const NoteFile& note_file) {
  std::optional<Row> row = next_row(timeout_s, note_file);
  if (!row || !tool_) return row;
  // Its log is whole only once it has ended.
  can_go_on_ = false;
  channel_.reset();
  process_->wait_at_most(kExitTimeoutS);
  tool_->add_findings(*row);
  return row;
}

std::optional<Row> Worker::next_row(double timeout_s, const NoteFile& note_file) {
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
      if (message->contains("activity")) activity_ = message->at("activity");
      if (message->contains("file")) note_file(message->at("file").get<std::string>(), case_started_);
      if (message->contains("importing")) {
        if (current_import_) import_seconds_ += current_import_->seconds();
        current_import_ = message->at("importing") ? std::optional(Stopwatch()) : std::nullopt;
      }
    }
  }
  return check_clocks(timeout_s);
}

std::optional<Row> Worker::check_clocks(double timeout_s) {
  const double importing_s = import_seconds_ + (current_import_ ? current_import_->seconds() : 0);
  if (const double allowed_s = std::max(kImportTimeoutS, timeout_s); importing_s > allowed_s)
    return abandon(Status::timeout, concat("its imports did not end within ", allowed_s, " s"));
  if (since_start_.seconds() - importing_s < timeout_s) return std::nullopt;
  return abandon(Status::timeout, concat("no result within the --timeout of ", timeout_s, " s"));
}

bool Worker::is_readable(int milliseconds) const {
  pollfd watched{fd(), POLLIN, 0};
  return poll(&watched, 1, milliseconds) > 0;
}

Row Worker::abandon(Status status, const std::string& cause) {
  process_->wait_at_most(0);
  can_go_on_ = false;
  const bool met_guard_page =
      cause.find(strsignal(SIGSEGV)) != std::string::npos && activity_.starts_with(kGuarding);
  if (met_guard_page)
    return {*std::exchange(running_, std::nullopt), Status::wrong, activity_.substr(kGuarding.size())};
  if (activity_.starts_with(kGuarding)) activity_ = "running against guard pages";
  died_capturing_ = status == Status::crashed && activity_.starts_with(kCapturing);
  return {*std::exchange(running_, std::nullopt), status, concat("while ", activity_, ": ", cause)};
}

}  // namespace kbench
