// A Family says what an operation is, and an Implementation is one way to run it. Name fields in the order
// that they have here.
#pragma once

#include "kbench/call.h"

namespace kb {

// Why a shape cannot run. Null or empty when it can.
struct Reason {
  Reason(const char* why = nullptr);
  Reason(std::string why);

  std::string text;
};

// How an implementation will run one row.
struct Plan {
  Bind bind;
  Details details{};
};

// It needs exactly one of `launch`, `bind` and `plan`.
struct Implementation {
  std::string kernel{};
  std::string name{};
  std::string summary{};
  std::function<void(const Call&)> launch{};
  Bind bind{};
  std::function<Plan(const Call&)> plan{};
  std::function<Reason(const Call&)> supports{};
  std::function<size_t(const Call&)> workspace_bytes{};
  std::function<size_t(const Call&)> prepared_bytes{};
  std::string precision{};
  std::string kind{};
  std::string baseline{};
  bool on_request = false;
};

struct Family {
  std::string name{};
  std::string summary{};
  std::string dims{};
  std::string shapes{};
  std::function<Problem(const Call&)> describe{};
  std::function<void(const Call&)> oracle{};
  std::function<void(const Call&)> oracle_fp32{};
  std::function<void(const Call&)> compare{};
  std::function<Details(const Call&)> inspect{};
  std::vector<Implementation> implementations{};
};

}  // namespace kb
