#include "runner/families.h"
#include "runner/platform.h"
#include "devices/cuda/cuda_device.h"

int main(int argc, char** argv) {
  return kbench::run_cli({argv, argv + argc},
                         {kbench::built_in_families(), kbench::count_gpus, kbench::open_gpu});
}
