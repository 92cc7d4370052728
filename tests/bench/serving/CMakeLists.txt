add_executable(bench_http_load load.c)
# So that the check of each answer is vectorised, and takes little from the server.
target_compile_options(bench_http_load PRIVATE -O3)
target_link_libraries(bench_http_load PRIVATE m)
