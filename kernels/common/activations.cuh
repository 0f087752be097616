// Activations in fp32: first as the maths library computes them, then from the fast hardware functions.
#pragma once

namespace kb {

__device__ inline float plain_gelu_erf(float x) { return 0.5F * x * erfcf(x * -0.70710678F); }

__device__ inline float plain_gelu_tanh(float x) {
  return x / (1 + expf(-1.59576912F * (x + 0.044715F * x * x * x)));
}

__device__ inline float fast_exp2(float x) {
  float result = 0;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

__device__ inline float fast_reciprocal(float x) {
  float result = 0;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

constexpr float kLog2E = 1.44269504F;

// An exponential that overflows gives a reciprocal of zero, so neither of these can make a NaN.
__device__ inline float fast_silu(float x) { return x * fast_reciprocal(1 + fast_exp2(x * -kLog2E)); }

__device__ inline float fast_gelu_tanh(float x) {
  constexpr float kLinear = -1.59576912F * kLog2E;
  return x * fast_reciprocal(1 + fast_exp2(x * fmaf(x * x, kLinear * 0.044715F, kLinear)));
}

// One hardware tanh in place of two functions. Off by up to |x| / 4096, so only for 8-bit or bf16 results.
__device__ inline float coarse_gelu_tanh(float x) {
  float tanh = 0;
  asm("tanh.approx.f32 %0, %1;" : "=f"(tanh) : "f"(x * fmaf(x * x, 0.79788456F * 0.044715F, 0.79788456F)));
  const float half = 0.5F * x;
  return fmaf(half, tanh, half);
}

// The normal tail by Abramowitz and Stegun's formula 7.1.26, whose error is under 1e-7.
__device__ inline float fast_gelu_erf(float x) {
  const float t = fast_reciprocal(fmaf(fabsf(x), 0.3275911F * 0.70710678F, 1));
  float series = fmaf(t, 0.5F * 1.061405429F, 0.5F * -1.453152027F);
  series = fmaf(t, series, 0.5F * 1.421413741F);
  series = fmaf(t, series, 0.5F * -0.284496736F);
  series = fmaf(t, series, 0.5F * 0.254829592F);
  const float tail = t * series * fast_exp2(x * x * (-0.5F * kLog2E));
  return fmaf(-fabsf(x), tail, fmaxf(x, 0));
}

}  // namespace kb
