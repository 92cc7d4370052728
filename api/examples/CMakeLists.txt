# Linked statically, so that something exercises the archive.
add_executable(run_model run_model.c)
target_link_libraries(run_model PRIVATE weir::static)

add_executable(pipeline pipeline.c)
target_link_libraries(pipeline PRIVATE weir::weir)

add_executable(cholesky cholesky/main.c cholesky/tiles.c)
target_link_libraries(cholesky PRIVATE weir::weir m)

add_executable(train_mlp train_mlp.c)
target_link_libraries(train_mlp PRIVATE weir::weir m)

add_library(quantize_plugin MODULE quantize_plugin.c)
target_link_libraries(quantize_plugin PRIVATE weir::weir m)

add_custom_target(examples DEPENDS run_model pipeline cholesky train_mlp quantize_plugin)
if(NOT WEIR_WITH_CUDA)
  return()
endif()

if(WEIR_cublas_LIBRARY)
  target_compile_definitions(cholesky PRIVATE WITH_CUBLAS)
  target_include_directories(cholesky SYSTEM PRIVATE ${WEIR_CUDA_INCLUDE_DIRS})
  target_link_libraries(cholesky PRIVATE ${WEIR_cublas_LIBRARY})
endif()

# nvcc is called directly, since CMake's own CUDA support does not know the layout of NVIDIA's wheels.
cmake_path(GET WEIR_cuda_INCLUDE_DIR PARENT_PATH toolkit)
find_program(nvcc nvcc HINTS ${toolkit}/bin NO_CACHE)
find_library(cudart cudart_static HINTS ${toolkit} PATH_SUFFIXES lib lib64 NO_CACHE)
if(NOT nvcc OR NOT cudart)
  message(STATUS "Weir: there is no nvcc or no CUDA runtime, so one example is left out")
  return()
endif()
enable_language(CXX)
add_custom_command(OUTPUT cuda_runtime.o
  COMMAND ${nvcc} -std=c++17 -arch=sm_75 --compiler-bindir ${CMAKE_CXX_COMPILER}
    -Xcompiler=-fPIC,-Wall,-Wextra $<$<BOOL:${WEIR_WARNINGS_AS_ERRORS}>:-Werror=all-warnings>
    -I${PROJECT_SOURCE_DIR}/include -MD -MF cuda_runtime.d
    -c ${CMAKE_CURRENT_SOURCE_DIR}/cuda_runtime.cu -o cuda_runtime.o
  DEPENDS cuda_runtime.cu
  DEPFILE cuda_runtime.d
  COMMAND_EXPAND_LISTS VERBATIM)
add_executable(cuda_runtime cuda_runtime.o)
set_target_properties(cuda_runtime PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(cuda_runtime PRIVATE weir::weir ${cudart} Threads::Threads ${CMAKE_DL_LIBS} rt)
add_dependencies(examples cuda_runtime)
