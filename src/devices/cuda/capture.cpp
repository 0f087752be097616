#include "devices/cuda/capture.h"

#include <set>

namespace kbench {
namespace {

// CUDA 13 gave the calls that know of programmatic edges the plain names.
#if CUDART_VERSION < 13000
#undef cudaStreamGetCaptureInfo
#define cudaStreamGetCaptureInfo cudaStreamGetCaptureInfo_v3
#define cudaGraphGetEdges cudaGraphGetEdges_v2
#define cudaGraphRemoveDependencies cudaGraphRemoveDependencies_v2
#define cudaGraphAddDependencies cudaGraphAddDependencies_v2
#endif

using Nodes = std::set<cudaGraphNode_t>;

void add_last_nodes(Stream stream, Nodes& nodes) {
  cudaStreamCaptureStatus status{};
  const cudaGraphNode_t* last = nullptr;
  const cudaGraphEdgeData* edges = nullptr;
  size_t count = 0;
  check(cudaStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &last, &edges, &count),
        "capturing a graph");
  nodes.insert(last, last + count);
}

// Turns each programmatic edge that leaves a call into a full dependency. Returns whether there were any.
bool separate_calls(cudaGraph_t graph, const Nodes& call_ends) {
  size_t count = 0;
  check(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &count), "reading a graph");
  if (count == 0) return false;
  std::vector<cudaGraphNode_t> from(count);
  std::vector<cudaGraphNode_t> to(count);
  std::vector<cudaGraphEdgeData> data(count);
  check(cudaGraphGetEdges(graph, from.data(), to.data(), data.data(), &count), "reading a graph");
  bool found = false;
  for (size_t i = 0; i < count; ++i) {
    if (data[i].type == cudaGraphDependencyTypeDefault || !call_ends.contains(from[i])) continue;
    check(cudaGraphRemoveDependencies(graph, &from[i], &to[i], &data[i], 1), "separating two calls");
    check(cudaGraphAddDependencies(graph, &from[i], &to[i], nullptr, 1), "separating two calls");
    found = true;
  }
  return found;
}

}  // namespace

CapturedCalls capture_calls(Stream stream, const std::vector<Launch>& launches, int64_t calls) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "starting a capture");
  Nodes call_ends;
  int64_t empty_calls = 0;
  std::string problem;
  try {
    for (int64_t call = 0; call < calls; ++call) {
      launches[call % launches.size()]();
      const size_t known = call_ends.size();
      add_last_nodes(stream, call_ends);
      if (call_ends.size() == known) ++empty_calls;
    }
  } catch (const std::exception& error) {
    problem = error.what();
  }
  cudaGraph_t graph = nullptr;
  const cudaError_t status = cudaStreamEndCapture(stream, &graph);
  CapturedCalls captured{GraphHandle(graph), 0, empty_calls};
  if (status != cudaSuccess || !problem.empty()) {
    cudaGetLastError();
    throw Unsupported("cannot be captured in a graph (",
                      problem.empty() ? cudaGetErrorString(status) : problem, "): use --timer wall");
  }
  check(cudaGraphGetNodes(graph, nullptr, &captured.nodes), "reading a graph");
  captured.calls_overlapped = separate_calls(graph, call_ends);
  return captured;
}

Capture try_capturing(Stream stream, const Launch& launch) {
  try {
    const size_t nodes = capture_calls(stream, {launch}, 1).nodes;
    synchronize_device();
    return nodes == 0 ? Capture::empty : Capture::recorded;
  } catch (const Unsupported&) {
    // Each CUDA runtime that the call uses may still hold the capture's error, and reports it on its next
    // launch.
    constexpr int kMaxRuntimes = 3;
    for (int tries = 0; tries < kMaxRuntimes; ++tries) {
      try {
        launch();
        break;
      } catch (const DeviceFault&) {
        cudaGetLastError();
      }
    }
    synchronize_device();
    return Capture::refused;
  }
}

}  // namespace kbench
