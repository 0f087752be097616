// The part of cuDNN 9's C interface that kbench calls. cuDNN is no part of the CUDA Toolkit, and many
// machines have its library from PyTorch but not its headers. A unit test compares these numbers with the
// headers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kbench/portable.h"

#define KB_CUDNN_CONSTANTS(X)                                    \
  X(CUDNN_BACKEND_POINTWISE_DESCRIPTOR, 0)                       \
  X(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 3)                       \
  X(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, 4)                      \
  X(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, 5)                  \
  X(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, 13)            \
  X(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, 15)                 \
  X(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, 16)                   \
  X(CUDNN_BACKEND_TENSOR_DESCRIPTOR, 17)                         \
  X(CUDNN_BACKEND_MATMUL_DESCRIPTOR, 18)                         \
  X(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR, 19)               \
  X(CUDNN_BACKEND_REDUCTION_DESCRIPTOR, 21)                      \
  X(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR, 22)            \
  X(CUDNN_BACKEND_OPERATION_PAGED_CACHE_LOAD_DESCRIPTOR, 35)     \
  X(CUDNN_ATTR_POINTWISE_MODE, 0)                                \
  X(CUDNN_ATTR_POINTWISE_MATH_PREC, 1)                           \
  X(CUDNN_ATTR_POINTWISE_AXIS, 9)                                \
  X(CUDNN_ATTR_ENGINEHEUR_MODE, 200)                             \
  X(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, 201)                  \
  X(CUDNN_ATTR_ENGINEHEUR_RESULTS, 202)                          \
  X(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, 401)                \
  X(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 402)               \
  X(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, 400)                       \
  X(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, 750)           \
  X(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, 751)                   \
  X(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, 752)                   \
  X(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, 753)                   \
  X(CUDNN_ATTR_OPERATION_POINTWISE_TDESC, 758)                   \
  X(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, 800)                       \
  X(CUDNN_ATTR_OPERATIONGRAPH_OPS, 801)                          \
  X(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 900)                       \
  X(CUDNN_ATTR_TENSOR_DATA_TYPE, 901)                            \
  X(CUDNN_ATTR_TENSOR_DIMENSIONS, 902)                           \
  X(CUDNN_ATTR_TENSOR_STRIDES, 903)                              \
  X(CUDNN_ATTR_TENSOR_UNIQUE_ID, 906)                            \
  X(CUDNN_ATTR_TENSOR_IS_VIRTUAL, 907)                           \
  X(CUDNN_ATTR_TENSOR_IS_BY_VALUE, 908)                          \
  X(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, 1000)                    \
  X(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, 1001)                 \
  X(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 1003)                     \
  X(CUDNN_ATTR_MATMUL_COMP_TYPE, 1500)                           \
  X(CUDNN_ATTR_OPERATION_MATMUL_ADESC, 1520)                     \
  X(CUDNN_ATTR_OPERATION_MATMUL_BDESC, 1521)                     \
  X(CUDNN_ATTR_OPERATION_MATMUL_CDESC, 1522)                     \
  X(CUDNN_ATTR_OPERATION_MATMUL_DESC, 1523)                      \
  X(CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC, 1525)      \
  X(CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC, 1526)      \
  X(CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC, 1527)      \
  X(CUDNN_ATTR_REDUCTION_OPERATOR, 1600)                         \
  X(CUDNN_ATTR_REDUCTION_COMP_TYPE, 1601)                        \
  X(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, 1610)                  \
  X(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, 1611)                  \
  X(CUDNN_ATTR_OPERATION_REDUCTION_DESC, 1612)                   \
  X(CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_CONTAINER_DESC, 1950)  \
  X(CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_YDESC, 1951)           \
  X(CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_SEQUENCE_DESC, 1952)   \
  X(CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_PAGE_TABLE_DESC, 1953) \
  X(CUDNN_TYPE_HANDLE, 0)                                        \
  X(CUDNN_TYPE_DATA_TYPE, 1)                                     \
  X(CUDNN_TYPE_BOOLEAN, 2)                                       \
  X(CUDNN_TYPE_INT64, 3)                                         \
  X(CUDNN_TYPE_VOID_PTR, 6)                                      \
  X(CUDNN_TYPE_HEUR_MODE, 8)                                     \
  X(CUDNN_TYPE_POINTWISE_MODE, 14)                               \
  X(CUDNN_TYPE_BACKEND_DESCRIPTOR, 15)                           \
  X(CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, 18)                      \
  X(CUDNN_DATA_FLOAT, 0)                                         \
  X(CUDNN_DATA_HALF, 2)                                          \
  X(CUDNN_DATA_INT32, 4)                                         \
  X(CUDNN_DATA_BFLOAT16, 9)                                      \
  X(CUDNN_DATA_BOOLEAN, 11)                                      \
  X(CUDNN_POINTWISE_ADD, 0)                                      \
  X(CUDNN_POINTWISE_DIV, 6)                                      \
  X(CUDNN_POINTWISE_MUL, 1)                                      \
  X(CUDNN_POINTWISE_SUB, 9)                                      \
  X(CUDNN_POINTWISE_EXP, 13)                                     \
  X(CUDNN_POINTWISE_LOG, 15)                                     \
  X(CUDNN_POINTWISE_CMP_GT, 302)                                 \
  X(CUDNN_POINTWISE_CMP_GE, 303)                                 \
  X(CUDNN_POINTWISE_CMP_LT, 304)                                 \
  X(CUDNN_POINTWISE_LOGICAL_AND, 400)                            \
  X(CUDNN_POINTWISE_GEN_INDEX, 501)                              \
  X(CUDNN_POINTWISE_BINARY_SELECT, 601)                          \
  X(CUDNN_REDUCE_TENSOR_ADD, 0)                                  \
  X(CUDNN_REDUCE_TENSOR_MAX, 3)                                  \
  X(CUDNN_HEUR_MODE_A, 3)                                        \
  X(CUDNN_STATUS_SUCCESS, 0)

namespace kb::cudnn {

#define KB_ENUMERATOR(name, value) name = (value),
enum Constant : int { KB_CUDNN_CONSTANTS(KB_ENUMERATOR) };
#undef KB_ENUMERATOR

// Each is the function `cudnn<Name>`.
struct Functions {
  size_t (*GetVersion)();
  const char* (*GetErrorString)(int status);
  int (*Create)(void** handle);
  int (*SetStream)(void* handle, Stream stream);
  int (*BackendCreateDescriptor)(int type, void** descriptor);
  int (*BackendDestroyDescriptor)(void* descriptor);
  int (*BackendSetAttribute)(void* descriptor, int name, int type, int64_t count, const void* values);
  int (*BackendGetAttribute)(void* descriptor, int name, int type, int64_t most, int64_t* count,
                             void* values);
  int (*BackendFinalize)(void* descriptor);
  int (*BackendExecute)(void* handle, void* plan, void* variant_pack);
};

}  // namespace kb::cudnn
