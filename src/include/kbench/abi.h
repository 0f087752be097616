/* The C ABI, version 2. C++ sources use it through <kbench/kbench.h>; other languages use it as it is.
 *
 * A struct that starts with `size` may gain fields at its end. Its writer sets `size` to its own sizeof, and
 * its reader takes the fields beyond that as zero. What a function hands back stays valid until the next call
 * on that thread. */
#ifndef KBENCH_ABI_H
#define KBENCH_ABI_H

#include <stddef.h>
#include <stdint.h>

#define KB_ABI_VERSION 2
#define KB_EXPORT __attribute__((visibility("default")))

/* Every dtype. New ones go at the end. Packed 4-bit types keep the earlier element in the low half of a byte.
 * The columns: the name, the C++ type, bits, encoding, mantissa bits, the smallest normal exponent, the
 * largest value, the safetensors name, and then the PyTorch name followed by any others. */
/* clang-format off */
#define KB_DTYPES(X) \
  X(f32,     float,           32, ieee,          23,  -126, 0x1.fffffep127,         "F32",     "float32 fp32 float") \
  X(bf16,    __nv_bfloat16,   16, ieee,           7,  -126, 0x1.fep127,             "BF16",    "bfloat16") \
  X(f16,     __half,          16, ieee,          10,   -14, 65504,                  "F16",     "float16 fp16 half") \
  X(e4m3,    __nv_fp8_e4m3,    8, no_infinity,    3,    -6, 448,                    "F8_E4M3", "float8_e4m3fn float8_e4m3 fp8_e4m3 fp8") \
  X(f64,     double,          64, ieee,          52, -1022, 0x1.fffffffffffffp1023, "F64",     "float64 fp64 double") \
  X(e5m2,    __nv_fp8_e5m2,    8, ieee,           2,   -14, 57344,                  "F8_E5M2", "float8_e5m2 fp8_e5m2") \
  X(e8m0,    __nv_fp8_e8m0,    8, exponent_only,  0,  -127, 0x1p127,                "F8_E8M0", "float8_e8m0fnu ue8m0") \
  X(e2m1,    kb::e2m1x2,       4, finite,         1,     0, 6,                      "F4",      "float4_e2m1fn_x2 float4_e2m1 fp4_e2m1 fp4") \
  X(i8,      int8_t,           8, signed_whole,   0,     0, 127,                    "I8",      "int8 s8") \
  X(u8,      uint8_t,          8, unsigned_whole, 0,     0, 255,                    "U8",      "uint8") \
  X(i16,     int16_t,         16, signed_whole,   0,     0, 32767,                  "I16",     "int16 short") \
  X(i32,     int32_t,         32, signed_whole,   0,     0, 2147483647,             "I32",     "int32 int") \
  X(i64,     int64_t,         64, signed_whole,   0,     0, 0x1.fffffffffffffp62,   "I64",     "int64 long") \
  X(boolean, bool,             8, unsigned_whole, 0,     0, 1,                      "BOOL",    "bool") \
  X(i4,      kb::i4x2,         4, signed_whole,   0,     0, 7,                      "",        "int4 s4") \
  X(u4,      kb::u4x2,         4, unsigned_whole, 0,     0, 15,                     "",        "uint4")
/* clang-format on */

#ifdef __cplusplus
extern "C" {
#endif

#define KB_DTYPE_CONSTANT(name, ...) KB_DTYPE_##name,
enum { KB_DTYPES(KB_DTYPE_CONSTANT) KB_DTYPE_COUNT };
enum { KB_ROLE_INPUT, KB_ROLE_WEIGHT, KB_ROLE_OUTPUT, KB_ROLE_STATE };
enum { KB_PART_GIVEN, KB_PART_RESULT, KB_PART_EXPECTED };
enum { KB_FIELD_FLAG, KB_FIELD_WHOLE, KB_FIELD_REAL, KB_FIELD_TEXT };
enum { KB_ERROR_FAULT, KB_ERROR_INVALID, KB_ERROR_UNSUPPORTED, KB_ERROR_WRONG };
enum { KB_UNIT_UNKNOWN, KB_UNIT_CUDA_CORES, KB_UNIT_TENSOR_CORES };
enum {
  KB_VALUES_USUAL,
  KB_VALUES_NORMAL,
  KB_VALUES_UNIFORM,
  KB_VALUES_INTEGERS,
  KB_VALUES_PERMUTATION,
  KB_VALUES_OFFSETS,
  KB_VALUES_MASK
};

/* Structs side by side, each `size` bytes after the one before it. */
typedef struct kb_list {
  const void* items;
  size_t count;
} kb_list;

typedef struct kb_error {
  size_t size;
  int32_t kind;
  const char* message;
} kb_error;

typedef struct kb_call kb_call;

/* `run` returns null or an error, and points `*result` at what its field says that it gives. Whoever is
 * handed a function owns it, and calls `release`, unless that is null, when done. */
typedef struct kb_function {
  void* self;
  const kb_error* (*run)(void* self, const kb_call* call, const void** result);
  void (*release)(void* self);
} kb_function;

/* A dimension or a detail. A flag is in `whole`. */
typedef struct kb_field {
  size_t size;
  const char* name;
  int32_t kind;
  int64_t whole;
  double real;
  const char* text;
} kb_field;

typedef struct kb_tensor {
  size_t size;
  const char* name;
  int32_t part;
  int32_t dtype;
  size_t axes;
  const int64_t* extents;
  const int64_t* strides; /* in elements */
  void* data;             /* 256-byte aligned; null until there is memory */
  float* slack;
  int32_t role;
} kb_tensor;

struct kb_call {
  size_t size;
  kb_list dims;    /* of kb_field */
  kb_list tensors; /* of kb_tensor */
  int32_t capability;
  int32_t multiprocessors;
  size_t l2_bytes;
  void* stream;
  void* workspace;
  void* prepared;
  const char* precision;
  uint64_t seed;
  int32_t require_fused;
  /* Services, which take `host` first. Each is null where it is not offered. */
  void* host;
  const kb_error* (*allocate)(void* host, size_t bytes, void** memory);
  const kb_error* (*fastest)(void* host, const kb_function* binds, size_t count, size_t* winner);
};

typedef struct kb_tensor_spec {
  size_t size;
  const char* name;
  int32_t dtype;
  int32_t role;
  size_t axes;
  const int64_t* extents;
  const int64_t* strides; /* null for row-major */
  int32_t values;
  double values_first, values_second;
  kb_function generate;
  double ulps, relative, rms_fraction, floor_cap, rel_l2;
  int32_t has_open_elements;
  int32_t own_comparison;
  double touched_bytes;
  double range_low, range_high, range_least_rms;
  kb_function generate_changed;
} kb_tensor_spec;

typedef struct kb_variant {
  size_t size;
  const char* name;
  kb_list dims;
} kb_variant;

typedef struct kb_problem {
  size_t size;
  kb_list tensors; /* of kb_tensor_spec */
  double flops;
  int32_t unit;
  int32_t unit_dtype;
  int64_t steps;
  kb_list parts;        /* of kb_variant */
  kb_list extra_checks; /* of kb_variant */
} kb_problem;

typedef struct kb_plan {
  size_t size;
  kb_function bind; /* gives a kb_function that enqueues one call, and is run with a null kb_call */
  kb_list details;  /* of kb_field */
} kb_plan;

/* It needs `launch` or `plan`. */
typedef struct kb_implementation {
  size_t size;
  const char* kernel;
  const char* name;
  const char* summary;
  kb_function launch;
  kb_function plan;            /* gives a kb_plan */
  kb_function supports;        /* returns KB_ERROR_UNSUPPORTED, or null */
  kb_function workspace_bytes; /* gives a size_t */
  kb_function prepared_bytes;  /* gives a size_t */
  const char* precision;
  const char* kind;
  const char* baseline;
  int32_t on_request;
} kb_implementation;

typedef struct kb_family {
  size_t size;
  const char* name;
  const char* summary;
  const char* dims;
  const char* shapes;
  kb_function describe; /* gives a kb_problem */
  kb_function oracle;
  kb_function oracle_fp32;
  kb_function compare;     /* returns KB_ERROR_WRONG, or null */
  kb_function inspect;     /* gives a kb_list of kb_field */
  kb_list implementations; /* of kb_implementation */
} kb_family;

/* A library exports the first of these, and one of the other two. */
KB_EXPORT uint32_t kbench_abi_version(void);
KB_EXPORT const kb_implementation* kb_get_implementation(void);
KB_EXPORT const kb_family* kb_get_family(void);

#ifdef __cplusplus
}
#endif

#endif /* KBENCH_ABI_H */
