# Finds nvcc before project() does, to say what to install when there is none.
if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(CMAKE_CUDA_COMPILER nvcc PATHS "$ENV{CUDA_HOME}/bin" /usr/local/cuda/bin)
  if(NOT CMAKE_CUDA_COMPILER)
    message(FATAL_ERROR "nvcc was not found. Install the CUDA Toolkit 13 "
                        "(https://developer.nvidia.com/cuda-downloads), or set CUDACXX.")
  endif()
endif()
