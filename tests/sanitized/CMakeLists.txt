# The library, with the double of Metal, built by clang once for each sanitizer. The target
# `sanitized` makes a program of each, and a Python extension of the one with ASan and UBSan.
file(GLOB scenario_sources CONFIGURE_DEPENDS *.cpp ../capi/*.cpp ../capi/*.mm)
list(FILTER scenario_sources EXCLUDE REGEX one_instruction_set)
set(simulator_sources ${library_sources})
list(FILTER simulator_sources INCLUDE REGEX /backends/sim/)
set(translator_sources ${library_sources})
list(FILTER translator_sources INCLUDE REGEX /csrc/msl/)
# Nothing here reaches CUDA.
set(sources ${library_sources} ${metal_sources} ${double_sources})
list(FILTER sources EXCLUDE REGEX "/backends/(sim|cuda)/|/csrc/msl/")

# Only this language's compiler is sure to be clang.
set_source_files_properties(${sources} ${simulator_sources} ${translator_sources}
  ${cpu_kernel_sources} ${scenario_sources} ${binding_sources} one_instruction_set.cpp
  PROPERTIES LANGUAGE OBJCXX)
# It defines what Objective-C has built in.
set_source_files_properties(../backends/metal/double/runtime.cpp PROPERTIES
  COMPILE_OPTIONS "-xc++;-fno-objc-arc")

# The ordinary build supplies the embedded shaders, and whatever else is left out.
add_library(unsanitized STATIC $<TARGET_OBJECTS:tinsmith_objects>)
set_target_properties(unsanitized PROPERTIES LINKER_LANGUAGE CXX)
# Apart, or it would call the instrumented copies of the standard library, and take most of the time.
add_library(translator SHARED "$<FILTER:$<TARGET_OBJECTS:tinsmith_objects>,INCLUDE,unity_msl>")
set_target_properties(translator PROPERTIES LINKER_LANGUAGE CXX)
target_link_options(translator PRIVATE LINKER:-Bsymbolic-functions)

function(instrument target sanitizers)
  target_include_directories(${target} PRIVATE . ../backends/metal/double)
  target_compile_options(${target} PRIVATE
    ${double_flags} -O0 -UNDEBUG -gline-tables-only -fsanitize=${sanitizers} -fno-sanitize-recover=all
    "-fsanitize-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/ignored.txt")
  target_link_options(${target} PRIVATE -fsanitize=${sanitizers})
  target_link_libraries(${target} PRIVATE tinsmith_options Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE OBJCXX EXPORT_COMPILE_COMMANDS OFF)
endfunction()

function(sanitized_objects target sanitizers)
  add_library(${target} OBJECT ${ARGN})
  instrument(${target} ${sanitizers})
  tinsmith_unite_folders(${target})
endfunction()

add_custom_target(sanitized)
# The other arguments are the CPU kernels, and any more of the library.
function(sanitized_program name sanitizers)
  sanitized_objects(${name}_library ${sanitizers} ${sources} one_instruction_set.cpp)
  add_executable(host_${name} ${scenario_sources})
  instrument(host_${name} ${sanitizers})
  tinsmith_unite_folders(host_${name})
  target_link_libraries(host_${name} PRIVATE ${name}_library ${ARGN}
    translator unsanitized)
  add_dependencies(sanitized host_${name})
endfunction()

set(asan address,undefined)
# ASan can't follow the stacks of the simulator's fibres, and TSan can't follow them at all.
sanitized_objects(asan_simulator ${asan} ${simulator_sources})
target_compile_options(asan_simulator PRIVATE -mllvm=-asan-stack=0)
sanitized_objects(asan_kernels ${asan} ${cpu_kernel_sources})
target_compile_definitions(asan_kernels PRIVATE TINSMITH_ISA=baseline TINSMITH_SANITIZED)
target_compile_options(asan_kernels PRIVATE ${cpu_kernel_flags} -Wno-pass-failed -march=native)
sanitized_program(asan ${asan} asan_kernels asan_simulator)
# It sees the pool of threads, and of the kernels only their calls of memcpy.
sanitized_program(tsan thread tinsmith_baseline)

if(TINSMITH_PYTHON)
  add_library(asan_core MODULE ${binding_sources} ${translator_sources})
  instrument(asan_core ${asan})
  tinsmith_unite_folders(asan_core)
  target_link_libraries(asan_core PRIVATE
    asan_library asan_kernels asan_simulator nanobind-static unsanitized)
  target_link_options(asan_core PRIVATE -shared-libsan)
  set_target_properties(asan_core PROPERTIES
    OUTPUT_NAME _core PREFIX "" LIBRARY_OUTPUT_DIRECTORY tinsmith)
  add_dependencies(sanitized asan_core)
endif()
