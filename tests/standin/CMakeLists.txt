pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET libnghttp2)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(standin ${sources})
target_link_libraries(standin PRIVATE PkgConfig::NGHTTP2 PkgConfig::GLIB PkgConfig::JANSSON
                                      PkgConfig::UV OpenSSL::SSL)
# It is a measuring instrument: it must keep up with Belfry in every build.
target_compile_options(standin PRIVATE -O2 -fno-sanitize=all)
target_link_options(standin PRIVATE -fno-sanitize=all)
set_target_properties(standin PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
