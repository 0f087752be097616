// A stray access that guard bands cannot see, such as a read whose value is dropped, faults at an unmapped
// page. A fault gives no address, so only one tensor at a time lies against a page, and that is the one to
// name.
#include <algorithm>

#include "harness/checks.h"

namespace kbench {
namespace {

// Of each end. A model with more tensors has several fenced in one call.
constexpr size_t kMaxFencedCalls = 24;
constexpr size_t kTensorAlignment = 256;

enum class Edge { end, start };

// A tensor's bytes against one edge of a mapping. The rest of the mapping is a guard band.
class Fenced {
 public:
  Fenced(Device& device, Allocation tensor)
      : device_(&device), tensor_(std::move(tensor)), mapping_(device.allocate_fenced(tensor_.bytes)) {}

  const Buffer& memory() const { return mapping_.memory; }

  std::byte* place_at(Edge edge) {
    offset_ = edge == Edge::start ? 0 : mapping_.bytes - round_up(tensor_.bytes, kTensorAlignment);
    device_->fill(mapping_.memory.get(), kWrittenGuard, mapping_.bytes);
    return mapping_.memory.get() + offset_;
  }

  void check_bands() const {
    std::byte* base = mapping_.memory.get();
    const size_t end = offset_ + tensor_.bytes;
    if (!device_->holds_only(base, kWrittenGuard, offset_))
      throw StrayWrite("wrote before the start of ", tensor_.name);
    if (!device_->holds_only(base + end, kWrittenGuard, mapping_.bytes - end))
      throw StrayWrite("wrote past the end of ", tensor_.name);
  }

 private:
  Device* device_;
  Allocation tensor_;
  FencedBuffer mapping_;
  size_t offset_ = 0;
};

// Gets an address for each tensor that is fenced, and null for the others. Returns whether it has let go of
// them.
using FencedCall = std::function<bool(const std::vector<std::byte*>& addresses)>;

void call_against_page(Bench& bench, const Side& side, const std::string& fault,
                       const std::function<void()>& call) {
  bench.announce(concat(kGuarding, side.label(), ": ", fault));
  try {
    call();
    bench.device().synchronize();
  } catch (const DeviceFault& error) {
    try {
      bench.device().synchronize();
    } catch (const DeviceFault&) {
      throw StrayWrite(fault);
    }
    // The device is well, so the call only objects to memory that is not its own.
    throw Unsupported(split(error.what(), "\n").back());
  }
}

void fence_in_turn(Bench& bench, const Side& side, const std::vector<Allocation>& tensors,
                   const FencedCall& call) {
  const size_t together = ceil_div(tensors.size(), kMaxFencedCalls);
  for (size_t first = 0; first < tensors.size(); first += together) {
    std::vector<Fenced> group;
    Names names;
    for (size_t i = first; i < std::min(first + together, tensors.size()); ++i) {
      group.emplace_back(bench.device(), tensors[i]);
      add_unique(names, tensors[i].name);
    }
    for (const Edge edge : {Edge::end, Edge::start}) {
      std::vector<std::byte*> addresses(tensors.size());
      for (size_t i = 0; i < group.size(); ++i) addresses[first + i] = group[i].place_at(edge);
      const std::string fault =
          concat("reads or writes ", edge == Edge::end ? "past the end" : "before the start", " of ",
                 printable(join(names, " or "), 400), ", where an unmapped page lay");
      bool is_released = true;
      call_against_page(bench, side, fault, [&] { is_released = call(addresses); });
      // What a call has kept for itself must stay mapped.
      static auto* const kept = new std::vector<Buffer>;
      for (const Fenced& one : group) {
        if (!is_released) kept->push_back(one.memory());
        one.check_bands();
      }
    }
  }
}

void fence_given_tensors(Bench& bench, Side& side) {
  const Rotation& rotation = bench.rotation();
  std::vector<Allocation> tensors;
  for (const auto& [spec, buffer] : rotation.tensors()) tensors.push_back({spec.name, buffer.bytes()});
  if (side.workspace().bytes() > 0) tensors.push_back({"its workspace", side.workspace().bytes()});
  side.reset(1, kNanPoison);
  fence_in_turn(bench, side, tensors, [&](const std::vector<std::byte*>& addresses) {
    bench.rotation().restore_state(1);
    std::vector<Tensor> given = rotation.tensors_of(0);
    for (size_t i = 0; i < given.size(); ++i) {
      if (addresses[i] == nullptr) continue;
      bench.device().copy(addresses[i], given[i].data, tensors[i].bytes);
      given[i].data = addresses[i];
    }
    const bool fences_workspace = addresses.size() > given.size() && addresses.back() != nullptr;
    const Launch launch = side.bind_to(given, fences_workspace ? addresses.back() : side.workspace().data(0));
    bench.device().synchronize();
    launch();
    bench.device().synchronize();
    return true;
  });
}

void fence_own_tensors(Bench& bench, Side& side) {
  ReturnedResults& calls = *side.plan().returned;
  side.reset(1, kNanPoison);
  fence_in_turn(bench, side, calls.list_allocations(), [&](const std::vector<std::byte*>& addresses) {
    bench.rotation().restore_state(1);
    return calls.call_with_allocations(addresses);
  });
}

// A library may read whole vectors where it knows that its own allocator leaves room.
bool needs_fencing(const Side& side, Bench& bench) {
  const Implementation& own = side.implementation();
  if (own.is_library_or_framework()) return false;
  if (!own.artifact.empty() || own.is_python) return true;
  return &side == &bench.kernel() && bench.device().stream() != nullptr;
}

}  // namespace

void check_guard_pages(Bench& bench, Row& row) {
  if (!bench.spec().may_fault || bench.spec().settings.guard_bytes == 0) return;
  bench.originals().draw(0);
  for (Side& side : bench.sides()) {
    if (!needs_fencing(side, bench)) continue;
    try {
      side.doing("fencing the tensors of", [&] {
        fence_given_tensors(bench, side);
        if (side.plan().returned) fence_own_tensors(bench, side);
      });
    } catch (const Unsupported& reason) {
      add_unique(row.warnings, concat("no guard pages for ", reason.what()));
    }
    bench.announce("finishing the checks");
  }
}

}  // namespace kbench
