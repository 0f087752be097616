// The link between the parent and a worker: JSON objects as CBOR, each after its length. Unlike JSON text,
// that carries a path whatever its bytes.
//   parent: the setup, then cases, the first with the "catalogue" of artifacts
//   worker: {"ready"} or {"refusal"}, then for each case any {"activity"}, {"importing"} and {"file"},
//           and one {"row", "can_go_on"}
#pragma once

#include <optional>

#include "base/files.h"
#include "base/json.h"

namespace kbench {

constexpr const char* kWorkerArgument = "__worker";
// Not standard output, which a kernel may print to.
constexpr int kWorkerFd = 3;

class Channel {
 public:
  explicit Channel(FileDescriptor socket) : socket_(std::move(socket)) {}

  int fd() const { return socket_.get(); }
  // A peer that is gone shows on the next read.
  void send(const Json& message) const {
    std::string bytes;
    Json::to_cbor(message, bytes);
    socket_.write_all(concat(bytes.size(), '\n', bytes));
  }
  // Waits for more bytes. False once the peer is gone.
  bool fill() { return socket_.read_some(pending_); }

  // A message that has arrived whole.
  std::optional<Json> take() {
    const size_t start = pending_.find('\n') + 1;
    if (start == 0) return std::nullopt;
    const size_t size = std::stoull(pending_);
    if (pending_.size() < start + size) return std::nullopt;
    Json message = Json::from_cbor(pending_.substr(start, size));
    pending_.erase(0, start + size);
    return message;
  }

  std::optional<Json> receive() {
    do {
      if (auto message = take()) return message;
    } while (fill());
    return std::nullopt;
  }

 private:
  FileDescriptor socket_;
  std::string pending_;
};

}  // namespace kbench
