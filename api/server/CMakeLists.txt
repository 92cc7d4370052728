# `weir serve`, which is part of the weir program. libmicrohttpd is loaded when it starts, and zlib's
# archive comes first, so the other commands run on hosts that have neither.
find_path(WEIR_microhttpd_INCLUDE_DIR microhttpd.h)
find_path(WEIR_zlib_INCLUDE_DIR zlib.h)
find_library(WEIR_zlib_LIBRARY NAMES libz.a z)
if(NOT WEIR_microhttpd_INCLUDE_DIR OR NOT WEIR_zlib_INCLUDE_DIR OR NOT WEIR_zlib_LIBRARY)
  message(NOTICE "Building without `weir serve`, which needs libmicrohttpd and zlib "
    "(on Debian, libmicrohttpd-dev and zlib1g-dev).")
  return()
endif()

weir_list_sources(sources api/server)
target_sources(weir_commands PRIVATE ${sources})
target_compile_definitions(weir_commands PRIVATE WEIR_WITH_SERVER)
target_include_directories(weir_commands SYSTEM PRIVATE
  ${WEIR_microhttpd_INCLUDE_DIR} ${WEIR_zlib_INCLUDE_DIR})
target_link_libraries(weir_commands PUBLIC ${WEIR_zlib_LIBRARY} ${CMAKE_DL_LIBS})
set(WEIR_WITH_SERVER ON PARENT_SCOPE)
