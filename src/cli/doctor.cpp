#include <unistd.h>

#include <iostream>

#include "base/embedded.h"
#include "cli/commands.h"
#include "common/cublaslt.h"
#include "common/cudnn.h"
#include "devices/cuda/cuda_device.h"
#include "harness/floor.h"
#include "loaders/toolkit.h"
#include "python/fork_server.h"
#include "python/survey.h"
#include "report/text_table.h"

namespace kbench {
namespace {

class Findings {
 public:
  Findings() {
    for (const char* heading : {"", "check", "finding"}) table_.add_column(heading);
  }

  void good(const std::string& check, const std::string& text) { add({"ok", Colour::green}, check, text); }
  void note(const std::string& check, const std::string& text) { add({"note", Colour::yellow}, check, text); }
  void bad(const std::string& check, const std::string& text) { add({"missing", Colour::red}, check, text); }
  void print() const { std::cout << table_.render(wants_colour(STDOUT_FILENO)); }

 private:
  void add(const Cell& verdict, const std::string& check, const std::string& text) {
    table_.add_row({verdict, {check}}, {text});
  }

  TextTable table_;
};

void examine_toolkit(Findings& findings) {
  try {
    const Path nvcc = find_nvcc();
    findings.good("toolkit", concat(nvcc.string(), ", ", nvcc_release(nvcc)));
  } catch (const UsageError& error) {
    findings.note("toolkit", concat(error.what(), "; the built-in kernels run without it"));
  }
}

void examine_libraries(Findings& findings) {
  if (const std::string release = cublaslt_version(); !release.empty())
    return findings.good("libraries",
                         concat("CUDA runtime ", cuda_runtime_version(), ", cuBLASLt ", release));
  findings.bad("cuBLASLt", concat(cublaslt_file(), " was not found, so library baselines cannot run: ",
                                  "install the CUDA Toolkit's cuBLAS"));
}

void examine_cudnn(Findings& findings) {
  const Reason missing = cudnn::why_missing();
  if (missing.text.empty()) return findings.good("cuDNN", cudnn::version());
  findings.note("cuDNN",
                concat(missing.text, "; attention and paged_decode run without their library baseline"));
}

void examine_python(const std::string& python, Findings& findings) {
  try {
    const Json found = ask_python(python, "interpreter");
    const std::string executable = found.at("executable");
    findings.good("Python", concat(executable, ", ", found.at("version").get<std::string>()));
    for (const auto& [title, package] : {std::pair{"PyTorch", "torch"}, {"Triton", "triton"}}) {
      const std::string release = found.at(package);
      release.empty()
          ? findings.note(title, concat("is not installed: ", executable, " -m pip install ", package))
          : findings.good(title, release);
    }
    // Installed is not the same as working.
    if (found.value("torch", "").empty()) return;
    if (const std::string obstacle = ForkServer(python, false).obstacle(); !obstacle.empty())
      findings.bad("PyTorch", obstacle);
  } catch (const UsageError& error) {
    findings.note("Python", concat(error.what(), "; CUDA kernels run without it"));
  }
}

void examine_card(Device& device, Findings& findings) {
  const DeviceInfo& card = device.info();
  if (card.driver.empty()) {
    findings.note("driver",
                  "works, but rows get no throttling warnings without libnvidia-ml.so.1: install NVML");
  } else {
    findings.good("driver", card.driver);
  }
  findings.good("GPU", concat(card.name, ", sm_", card.major, card.minor, ", ", card.multiprocessors,
                              " SMs, ", human_bytes(static_cast<double>(card.l2_bytes)), " L2, ",
                              human_bytes(static_cast<double>(device.free_bytes())), " free"));
  if (card.major != 9)
    findings.note("hopper",
                  "the sm_90a kernels cannot run, so their families' other implementations are measured");

  const auto launch_us = [&](Timer timer) {
    return fixed(streaming_us(device, 16, 16, {timer, 200}, Cache::warm), 2);
  };
  findings.good("launch cost", concat(launch_us(Timer::graph), " us in a graph, ", launch_us(Timer::stream),
                                      " us on a stream"));
  constexpr size_t kCopyBytes = size_t{256} << 20;
  const double copy_us = streaming_us(device, kCopyBytes, kCopyBytes, {Timer::graph, 10}, Cache::cold);
  findings.good("bandwidth", concat(fixed(2 * kCopyBytes / copy_us / 1e3, 0), " GB/s, read plus written"));
  if (const auto rate = PeakRate::of(device, tensor_cores(DType::bf16))) {
    findings.good("matrix rate", concat(fixed(rate->at_rest() / 1e6, 0), " TFLOP/s in bf16"));
  }
  for (const std::string& warning : device.health().warnings) findings.note("health", warning);
}

}  // namespace

int doctor_command(const RunOptions& options, const Platform& platform) {
  const int ordinal = parse_gpu_ordinal(options.device);
  Findings findings;
  findings.good("kbench", concat(version(), " (", commit(), ")"));
  examine_toolkit(findings);
  examine_libraries(findings);
  examine_cudnn(findings);
  examine_python(options.python, findings);
  int status = kExitOk;
  try {
    examine_card(*platform.open_gpu(ordinal), findings);
  } catch (const std::exception& error) {
    findings.bad("GPU", error.what());
    findings.note("CPU", "for a first look without a GPU, run: kbench --device cpu --mode smoke");
    status = kExitNoDevice;
  }
  findings.print();
  return status;
}

}  // namespace kbench
