// geglu: out (R,D) = gelu(x[:, :D]) * x[:, D:], in f32, bf16 or f16.
// Check and time it with: kbench --artifact this_file.cu
#include <kbench/kbench.h>

// A thread for each output. Next steps: 16-byte loads, and a cheaper GELU.
template <class T>
__global__ void geglu(const T* x, T* out, int64_t rows, int64_t width, bool tanh_form) {
  const int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index >= rows * width) return;
  const T* gate = x + index / width * 2 * width + index % width;
  const float g = gate[0];
  const float gelu = tanh_form ? g / (1 + expf(-1.59576912F * (g + 0.044715F * g * g * g))) : g * normcdff(g);
  out[index] = T(gelu * float(gate[width]));
}

#ifndef THREADS
#define THREADS 256  // try: --define THREADS=128,256,512
#endif

template <class T>
void launch_as(const kb::Call& call) {
  const int64_t rows = call.size("R");
  const int64_t width = call.size("D");
  geglu<<<(rows * width + THREADS - 1) / THREADS, THREADS, 0, call.stream()>>>(
      call.tensor<const T>("x"), call.tensor<T>("out"), rows, width, call.choice("gelu") == "tanh");
}

// This is what is timed. It must only enqueue work, and only on call.stream().
void launch(const kb::Call& call) {
  if (call.choice("dtype") == "f32") return launch_as<float>(call);
  if (call.choice("dtype") == "f16") return launch_as<kb::f16>(call);
  launch_as<kb::bf16>(call);
}

KBENCH_IMPLEMENTATION(.kernel = "geglu", .launch = launch)
