# Fault sweeps; see docs/faults.md.
weir_list_sources(sources tests/sweeps)
add_executable(weir_sweeps ${sources} ../support/engines.c ../support/models.c
  ../support/mxnet_files.c ../support/onnx_writer.c ../support/operators.c)
target_link_libraries(weir_sweeps PRIVATE weir_harness weir_objects)
# system_calls.c and vendor_calls.c define the wrappers.
foreach(function malloc calloc realloc aligned_alloc posix_memalign strdup strndup free mmap munmap
    tsearch fopen fdopen pthread_create open openat read pread write pwrite fstat fallocate
    ftruncate fdatasync fsync linkat renameat dlsym
    region_alloc region_string object_pool_reserve engine_reserve)
  target_link_options(weir_sweeps PRIVATE LINKER:--wrap=${function})
endforeach()
if(TARGET simgpu)
  add_dependencies(weir_sweeps simgpu)
endif()

set(launcher env WEIR_CACHE_DIR=${PROJECT_BINARY_DIR}/cache ${environment})
add_custom_target(sweeps
  COMMAND ${launcher} python3 ${CMAKE_CURRENT_SOURCE_DIR}/every_point.py $<TARGET_FILE:weir_sweeps>
  DEPENDS weir_sweeps USES_TERMINAL)
# One process, so that a call stack that several scenarios reach is swept once.
if(NOT WEIR_SANITIZE STREQUAL "thread")
  add_test(NAME sweeps COMMAND ${launcher} $<TARGET_FILE:weir_sweeps>)
  set_tests_properties(sweeps PROPERTIES TIMEOUT 600 COST 1000)
endif()
