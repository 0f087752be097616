// The bodies of the API's functions that call the CUDA runtime. No part of the API.
#pragma once

#include "kbench/cuda_check.h"
#include "kbench/tensor_map.h"

namespace kb {

KB_DEFINITION void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch check would report it again
  throw DeviceFault(cudaGetErrorString(status), " (", cudaGetErrorName(status), ", ", doing, ")");
}

namespace detail {

inline auto find_tensor_map_encoder() {
  constexpr unsigned kIntroducedIn = 12000;
  void* function = nullptr;
  check(
      cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, kIntroducedIn, cudaEnableDefault),
      "finding the tensor map encoder");
  if (function == nullptr) throw Unsupported("the driver has no tensor maps");
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
}

inline CUtensorMapDataType tensor_map_type(DType dtype) {
  if (dtype == DType::f32) return CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
  if (dtype == DType::f16) return CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
  if (dtype == DType::bf16) return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
  if (dtype == DType::f64) return CU_TENSOR_MAP_DATA_TYPE_FLOAT64;
  if (dtype == DType::i16) return CU_TENSOR_MAP_DATA_TYPE_UINT16;
  if (dtype == DType::i32) return CU_TENSOR_MAP_DATA_TYPE_INT32;
  return dtype == DType::i64 ? CU_TENSOR_MAP_DATA_TYPE_INT64 : CU_TENSOR_MAP_DATA_TYPE_UINT8;
}

inline CUtensorMapSwizzle tensor_map_swizzle(int bytes) {
  if (bytes == 0) return CU_TENSOR_MAP_SWIZZLE_NONE;
  if (bytes == 32) return CU_TENSOR_MAP_SWIZZLE_32B;
  if (bytes == 64) return CU_TENSOR_MAP_SWIZZLE_64B;
  if (bytes == 128) return CU_TENSOR_MAP_SWIZZLE_128B;
  throw DeviceFault("a tensor map's swizzle is 0, 32, 64 or 128 bytes, not ", bytes);
}

}  // namespace detail

KB_DEFINITION CUtensorMap make_tensor_map(const TensorMapSpec& spec) {
  const size_t axes = spec.extents.size();
  if (axes == 0 || spec.box.size() != axes || (!spec.strides.empty() && spec.strides.size() != axes))
    throw DeviceFault("a tensor map needs a box, and any strides, with as many axes as its extents");
  if (is_packed(spec.dtype) || (!spec.strides.empty() && spec.strides.back() != 1))
    throw DeviceFault("a tensor map's innermost axis must be whole bytes, side by side");
  const std::vector<cuuint64_t> extents(spec.extents.rbegin(), spec.extents.rend());
  const std::vector<cuuint32_t> box(spec.box.rbegin(), spec.box.rend());
  const std::vector<cuuint32_t> steps(axes, 1);
  std::vector<cuuint64_t> stride_bytes(axes, size_of(spec.dtype));
  for (size_t axis = 1; axis < axes; ++axis) {
    stride_bytes[axis] = spec.strides.empty() ? stride_bytes[axis - 1] * extents[axis - 1]
                                              : spec.strides[axes - 1 - axis] * size_of(spec.dtype);
    if (stride_bytes[axis] % 16 != 0)
      throw Unsupported("TMA needs strides of whole 16-byte words, not ", stride_bytes[axis], " bytes");
  }
  static const auto encode_tiled = detail::find_tensor_map_encoder();
  CUtensorMap map{};
  const CUresult status = encode_tiled(
      &map, spec.rounds_to_tf32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : detail::tensor_map_type(spec.dtype),
      static_cast<cuuint32_t>(axes), const_cast<void*>(spec.data), extents.data(), stride_bytes.data() + 1,
      box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, detail::tensor_map_swizzle(spec.swizzle_bytes),
      spec.promotes_to_256_bytes ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B : CU_TENSOR_MAP_L2_PROMOTION_NONE,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) {
    throw DeviceFault("the driver refused a tensor map (error ", status,
                      "): a box is at most 256 along each ",
                      "axis, and its rows are whole 16-byte words no wider than the swizzle");
  }
  return map;
}

}  // namespace kb
