# Stand-ins for the CUDA driver and its libraries, under their sonames. See docs/simulated-gpu.md.

function(simgpu_add_library name soname_version exported)
  list(TRANSFORM ARGN APPEND /*.c OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  set(target simgpu_${name})
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/${name}.map)
  # But for the driver and NCCL, NVIDIA's libraries name their symbols' version after their soname, and a
  # program that was linked with them asks for it.
  set(version "")
  if(NOT name MATCHES "^(cuda|nccl)$")
    set(version lib${name}.so.${soname_version})
  endif()
  file(CONFIGURE OUTPUT ${exports} CONTENT "${version} { global: ${exported}; local: *; };\n")
  add_library(${target} SHARED ${sources})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${target} SYSTEM PRIVATE ${WEIR_CUDA_INCLUDE_DIRS})
  # Optimised in every build, since whole models run on it. Kernels choose their rounding mode.
  target_compile_options(${target} PRIVATE -O2 -frounding-math -ffp-contract=off -fno-math-errno)
  # Never unloaded, so that findings are judged when the process ends.
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${exports} LINKER:-Bsymbolic LINKER:-z,nodelete)
  target_link_libraries(${target} PRIVATE Threads::Threads m)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    SOVERSION ${soname_version}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simgpu)
  add_dependencies(simgpu ${target})
endfunction()

add_custom_target(simgpu ALL)
simgpu_add_library(cuda 1 "cu*; simgpu_*; InitializeInjection*" driver ptx)
target_include_directories(simgpu_cuda SYSTEM PRIVATE ${WEIR_VENDOR_INCLUDE_DIRS})
simgpu_add_library(cublas 13 "cublas*" cublas)
simgpu_add_library(cublasLt 13 "cublasLt*" cublaslt common)
simgpu_add_library(cudnn 9 "cudnn*" cudnn common)
target_link_libraries(simgpu_cublas PRIVATE simgpu_cuda)
target_link_libraries(simgpu_cublasLt PRIVATE simgpu_cuda)
target_link_libraries(simgpu_cudnn PRIVATE simgpu_cuda)
if(WEIR_WITH_NCCL)
  simgpu_add_library(nccl 2 "nccl*" nccl)
  target_include_directories(simgpu_nccl SYSTEM PRIVATE ${WEIR_nccl_INCLUDE_DIR})
  target_link_libraries(simgpu_nccl PRIVATE simgpu_cuda)
endif()
