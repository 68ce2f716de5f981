# The library, with the double of Metal, built by clang once for each sanitizer. The target
# `sanitized` makes a program of each, and a Python extension of the one with ASan and UBSan.
file(GLOB scenario_sources CONFIGURE_DEPENDS *.cpp ../capi/*.cpp ../capi/*.mm)
list(FILTER scenario_sources EXCLUDE REGEX one_instruction_set)
set(simulator_sources ${library_sources})
list(FILTER simulator_sources INCLUDE REGEX /backends/sim/)
set(sources ${library_sources} ${metal_sources} ${double_sources} one_instruction_set.cpp)

# Only this language's compiler is sure to be clang.
set_source_files_properties(${sources} ${cpu_kernel_sources} ${scenario_sources} ${binding_sources}
  PROPERTIES LANGUAGE OBJCXX)
# It defines what Objective-C has built in.
set_source_files_properties(../backends/metal/double/runtime.cpp PROPERTIES
  COMPILE_OPTIONS "-xc++;-fno-objc-arc" SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(${double_sources} one_instruction_set.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)

# ASan can't follow the stacks of its fibres.
set_source_files_properties(${simulator_sources} PROPERTIES COMPILE_OPTIONS -mllvm=-asan-stack=0)

# The ordinary build supplies the embedded shaders, and whatever else is left out below.
add_library(unsanitized STATIC $<TARGET_OBJECTS:tinsmith_objects>)
set_target_properties(unsanitized PROPERTIES LINKER_LANGUAGE CXX)

function(instrument target sanitizers)
  target_include_directories(${target} PRIVATE . ../backends/metal/double)
  target_compile_options(${target} PRIVATE
    ${double_flags} -O0 -gline-tables-only -fsanitize=${sanitizers} -fno-sanitize-recover=all)
  target_link_options(${target} PRIVATE -fsanitize=${sanitizers})
  target_link_libraries(${target} PRIVATE tinsmith_options Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE OBJCXX EXPORT_COMPILE_COMMANDS OFF)
endfunction()

add_custom_target(sanitized)
function(tinsmith_sanitized name sanitizers)
  add_library(${name}_library OBJECT ${sources})
  add_library(${name}_kernels OBJECT ${cpu_kernel_sources})
  add_library(${name}_scenarios OBJECT ${scenario_sources})
  set(objects $<TARGET_OBJECTS:${name}_library> $<TARGET_OBJECTS:${name}_kernels>)
  add_executable(host_${name} $<TARGET_OBJECTS:${name}_scenarios> ${objects})
  foreach(target IN ITEMS ${name}_library ${name}_kernels ${name}_scenarios host_${name})
    instrument(${target} ${sanitizers})
  endforeach()
  tinsmith_unite_folders(${name}_library)
  target_precompile_headers(${name}_library PRIVATE
    <algorithm> <array> <atomic> <deque> <filesystem> <functional> <map> <memory> <mutex> <optional>
    <set> <span> <sstream> <string> <thread> <unordered_map> <vector>)
  target_precompile_headers(${name}_scenarios REUSE_FROM ${name}_library)
  target_compile_definitions(${name}_kernels PRIVATE TINSMITH_ISA=baseline TINSMITH_SANITIZED)
  target_compile_options(${name}_kernels PRIVATE ${cpu_kernel_flags} -Wno-pass-failed -march=native)
  target_link_libraries(host_${name} PRIVATE unsanitized)
  add_dependencies(sanitized host_${name})
endfunction()

tinsmith_sanitized(asan address,undefined)
# TSan can't follow fibres at all, and nothing here reaches CUDA.
list(FILTER sources EXCLUDE REGEX "/backends/(sim|cuda)/")
tinsmith_sanitized(tsan thread)

if(TINSMITH_PYTHON)
  add_library(asan_core MODULE ${binding_sources})
  instrument(asan_core address,undefined)
  tinsmith_unite_folders(asan_core)
  target_link_libraries(asan_core PRIVATE asan_library asan_kernels nanobind-static unsanitized)
  target_link_options(asan_core PRIVATE -shared-libsan)
  set_target_properties(asan_core PROPERTIES
    OUTPUT_NAME _core PREFIX "" LIBRARY_OUTPUT_DIRECTORY tinsmith)
  add_dependencies(sanitized asan_core)
endif()
