# The target `neon`: the CPU kernels as clang builds them for arm64, and a libtinsmith that has qemu
# run them. It is never installed: tests put its folder first on the library path.
set(csrc "${PROJECT_SOURCE_DIR}/csrc")
set(sources server.cpp ${cpu_kernel_sources} "${csrc}/backends/cpu/thread_pool.cpp"
  "${csrc}/core/system.cpp" "${csrc}/core/fork.cpp" "${csrc}/core/hooks.cpp")
# Only this language's compiler is sure to be clang.
set_source_files_properties(${sources} PROPERTIES LANGUAGE OBJCXX)
add_executable(neon_server ${sources})
tinsmith_unite_folders(neon_server)
set(arm64 --target=aarch64-linux-gnu)
target_compile_definitions(neon_server PRIVATE TINSMITH_ISA=baseline)
target_compile_options(neon_server PRIVATE
  ${arm64} -march=armv8.2-a+dotprod -O0 -xc++ -std=c++20 ${cpu_kernel_flags} -Wno-pass-failed)
target_link_options(neon_server PRIVATE ${arm64} -static)
target_link_libraries(neon_server PRIVATE tinsmith_options)

add_library(neon SHARED client.cpp ../../sanitized/one_instruction_set.cpp
  $<TARGET_OBJECTS:tinsmith_objects> $<TARGET_OBJECTS:tinsmith_metal>)
target_compile_definitions(neon PRIVATE NEON_SERVER="$<TARGET_FILE:neon_server>")
target_link_libraries(neon PRIVATE tinsmith_options Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(neon neon_server)
set_target_properties(neon PROPERTIES OUTPUT_NAME tinsmith)
set_target_properties(neon neon_server PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
