#include "devices/cuda/timers.h"

#include <algorithm>

#include "base/stopwatch.h"
#include "devices/cuda/capture.h"
#include "devices/cuda/device_kernels.h"

namespace kbench {
namespace {

// The gate gives up rather than deadlock behind a full launch queue or a serialising tool.
constexpr uint64_t kGateTimeoutNs = 5'000'000;
// A longer run replays a graph of about this size, so that device memory does not grow with --iters.
constexpr size_t kNodesPerGraph = 200;

class GraphRegion : public Region {
 public:
  GraphRegion(EventClock& clock, const std::vector<Launch>& launches, int64_t calls, size_t nodes_per_call)
      : clock_(&clock), calls_(calls) {
    const size_t whole_laps = round_up(ceil_div(kNodesPerGraph, nodes_per_call), launches.size());
    const int64_t calls_per_graph = std::min(calls, static_cast<int64_t>(whole_laps));
    replays_ = calls / calls_per_graph;
    graph_ = instantiate(launches, calls_per_graph);
    if (calls % calls_per_graph != 0) remainder_ = instantiate(launches, calls % calls_per_graph);
  }

  double run() override {
    const auto enqueue = [&] {
      for (int64_t replay = 0; replay < replays_; ++replay) launch(graph_);
      if (remainder_) launch(remainder_);
    };
    const double elapsed = clock_->microseconds(enqueue, true);
    synchronize_device();
    return elapsed / static_cast<double>(calls_);
  }

 private:
  GraphExecHandle instantiate(const std::vector<Launch>& launches, int64_t calls) const {
    const CapturedCalls captured = capture_calls(clock_->stream(), launches, calls);
    if (captured.empty_calls > 0)
      throw CheckFailure("launches nothing in ", captured.empty_calls, " of the ", calls,
                         " calls of its graph");
    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiate(&executable, captured.graph.get(), 0), "instantiating a graph");
    return GraphExecHandle(executable);
  }

  void launch(const GraphExecHandle& graph) const {
    check(cudaGraphLaunch(graph.get(), clock_->stream()), "launching a graph");
  }

  EventClock* clock_;
  int64_t calls_;
  int64_t replays_ = 0;
  GraphExecHandle graph_;
  GraphExecHandle remainder_;
};

// Direct launches, under the stream, event or wall timer.
class LoopRegion : public Region {
 public:
  LoopRegion(EventClock& clock, const RegionShape& shape, std::vector<Launch> launches, bool calls_overlap)
      : clock_(&clock),
        timer_(shape.timer),
        launches_(std::move(launches)),
        calls_(shape.calls),
        calls_overlap_(calls_overlap),
        waits_after_each_(shape.timer == Timer::wall && !shape.capturable) {}

  double run() override {
    // Work still queued would give an ungated loop a head start.
    if (timer_ != Timer::event) synchronize_device();
    const Stopwatch wall;
    if (timer_ == Timer::wall) {
      enqueue();
      synchronize_device();
      return wall.microseconds() / static_cast<double>(calls_);
    }
    const double elapsed = clock_->microseconds([&] { enqueue(); }, timer_ == Timer::event);
    synchronize_device();
    return elapsed / static_cast<double>(calls_);
  }

  // Holds the events' time against the time until the whole device is idle.
  void require_events_see_all_work() {
    constexpr int kTries = 3;
    constexpr double kIdleWaitUs = 50;
    double unseen_us = 0;
    for (int attempt = 0; attempt < kTries; ++attempt) {
      const double seen_us = clock_->microseconds([&] { enqueue(); }, false);
      const Stopwatch rest;
      synchronize_device();
      unseen_us = rest.microseconds();
      if (unseen_us < kIdleWaitUs + seen_us / 100) return;
    }
    throw Unsupported("launches work on another stream: the GPU was still busy ", fixed(unseen_us, 0),
                      " us after the given stream had finished; use --timer wall");
  }

 private:
  void enqueue() const {
    for (int64_t call = 0; call < calls_; ++call) {
      launches_[call % launches_.size()]();
      // A dependent launch overlaps the kernel before it, even across an event, so that is an empty one.
      if (calls_overlap_) gpu::wait_at_gate(nullptr, 0, 0, clock_->stream());
      if (waits_after_each_) synchronize_device();
    }
  }

  EventClock* clock_;
  Timer timer_;
  std::vector<Launch> launches_;
  int64_t calls_;
  bool calls_overlap_;
  bool waits_after_each_;
};

}  // namespace

EventClock::EventClock(Stream stream) : stream_(stream) {
  void* flag = nullptr;
  check(cudaHostAlloc(&flag, sizeof(uint64_t), cudaHostAllocMapped), "allocating the gate");
  opened_.reset(static_cast<uint64_t*>(flag));
  *opened_ = 0;
}

double EventClock::microseconds(const std::function<void()>& enqueue, bool gated) {
  if (gated) gpu::wait_at_gate(opened_.get(), ++ticket_, kGateTimeoutNs, stream_);
  check(cudaEventRecord(start_.get(), stream_), "starting the clock");
  enqueue();
  check(cudaEventRecord(stop_.get(), stream_), "stopping the clock");
  *static_cast<volatile uint64_t*>(opened_.get()) = ticket_;
  check(cudaEventSynchronize(stop_.get()), "waiting for the GPU");
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "reading the clock");
  return milliseconds * 1e3;
}

std::unique_ptr<Region> record_region(EventClock& clock, const RegionShape& shape,
                                      const std::vector<Launch>& launches) {
  constexpr int64_t kProbeCalls = 2;
  const CapturedCalls probe =
      shape.capturable ? capture_calls(clock.stream(), launches, kProbeCalls) : CapturedCalls{};
  if (shape.timer == Timer::graph)
    return std::make_unique<GraphRegion>(clock, launches, shape.calls,
                                         std::max<size_t>(ceil_div(probe.nodes, kProbeCalls), 1));
  auto region = std::make_unique<LoopRegion>(clock, shape, launches, probe.calls_overlapped);
  if (shape.timer != Timer::wall) region->require_events_see_all_work();
  return region;
}

}  // namespace kbench
