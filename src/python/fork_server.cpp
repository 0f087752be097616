#include "python/fork_server.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/errors.h"
#include "base/interrupt.h"
#include "python/package.h"

namespace kbench {
namespace {

constexpr int kServerFd = 3;

void send_descriptor(const FileDescriptor& socket, char byte, int fd) {
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof fd)> control{};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(sizeof fd);
  std::memcpy(CMSG_DATA(header), &fd, sizeof fd);
  sendmsg(socket.get(), &message, MSG_NOSIGNAL);  // a server that is gone shows on the next read
}

}  // namespace

ForkServer::ForkServer(const std::string& python, bool on_cpu) {
  // The server orphans each worker, which so becomes this process's child, to be waited for like any other.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  try {
    worker_command_ = python_command(python, "_worker");
    worker_command_.emplace_back(on_cpu ? "cpu" : "gpu");
    Names command = worker_command_;
    command.emplace_back("forks");
    auto [near_end, far_end] = make_socket_pair();
    socket_ = std::move(near_end);
    process_.emplace(command.front(), command,
                     std::vector<Redirect>{{far_end.get(), kServerFd}, {STDERR_FILENO, STDOUT_FILENO}}, true);
  } catch (const UsageError& error) {
    obstacle_ = worker_command_.empty() ? error.what() : std::string(python_not_found(error).what());
  }
}

const std::string& ForkServer::obstacle() {
  if (!obstacle_) obstacle_ = read_line();
  if (!obstacle_)
    obstacle_ =
        concat(worker_command_.front(), ' ', describe_exit(process_->wait()), " while importing PyTorch");
  return *obstacle_;
}

std::unique_ptr<Process> ForkServer::fork(int channel_fd, bool compiles) {
  send_descriptor(socket_, compiles ? 'c' : '-', channel_fd);
  const auto pid = read_line();
  if (!pid) throw NoDevice("Python's fork server ", describe_exit(process_->wait()));
  return std::make_unique<Process>(std::stoi(*pid));
}

std::optional<std::string> ForkServer::read_line() {
  std::string line;
  while (!line.ends_with('\n')) {
    if (interrupted()) throw NoDevice("interrupted while Python was starting");
    pollfd watched{socket_.get(), POLLIN, 0};
    if (poll(&watched, 1, 100) > 0 && !socket_.read_some(line)) return std::nullopt;
  }
  return trim(line);
}

}  // namespace kbench
