cmake_minimum_required(VERSION 3.21)
project(tinsmith VERSION 0.2.0 LANGUAGES CXX)

option(TINSMITH_WERROR "Treat compiler warnings as errors" OFF)
option(TINSMITH_METAL "Build the Metal back end" ${APPLE})
option(TINSMITH_COREML "Build the custom layer for Core ML" OFF)
set(TINSMITH_METAL_DOUBLE "" CACHE STRING "A clang++, to build the tests' double of Metal with")
set(TINSMITH_UNOPTIMIZED "" CACHE STRING "An instruction set whose kernels need only compile")
option(TINSMITH_PYTHON "Build the Python extension" OFF)
option(TINSMITH_INSTALL "Let `cmake --install` install tinsmith" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(Threads REQUIRED)
if(TINSMITH_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  set(CMAKE_INSTALL_LIBDIR lib)
endif()
include(GNUInstallDirs)
include(cmake/dlpack.cmake)

add_library(tinsmith_options INTERFACE)
target_compile_features(tinsmith_options INTERFACE cxx_std_20)
target_include_directories(tinsmith_options INTERFACE csrc csrc/include shaders)
target_include_directories(tinsmith_options SYSTEM INTERFACE "${dlpack_includes}")
target_compile_definitions(tinsmith_options INTERFACE TINSMITH_VERSION="${PROJECT_VERSION}")
target_compile_options(tinsmith_options INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${TINSMITH_WERROR}>:-Werror>)
# Small ops feel the slow start of `rep stos`, and each jump between the extension and the library.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-mstringop-strategy=libcall;-fno-plt>")
endif()

# Joins sources into a few units, since each would spend most of its time on the same standard
# headers. So the files of a unit must not reuse a private name. The folders named here are a unit
# each, and all else is one.
function(tinsmith_unite_folders target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    set(group host)
    if(source MATCHES "/csrc/(msl|backends/cuda|backends/sim)/")
      cmake_path(GET CMAKE_MATCH_1 FILENAME group)
    endif()
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

# Puts the files that match the patterns inside the library.
function(tinsmith_embed function root)
  list(TRANSFORM ARGN PREPEND "${root}/" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${root}" ${patterns})
  list(TRANSFORM files PREPEND "${root}/" OUTPUT_VARIABLE paths)
  list(JOIN files "," files)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp")
  set(script "${PROJECT_SOURCE_DIR}/cmake/embed.cmake")
  add_custom_command(OUTPUT "${output}" DEPENDS ${paths} "${script}" VERBATIM
    COMMAND "${CMAKE_COMMAND}" "-DROOT=${root}" "-DFILES=${files}" "-DFUNCTION=${function}"
            "-DOUTPUT=${output}" -P "${script}")
  target_sources(tinsmith_objects PRIVATE "${output}")
endfunction()

file(GLOB cpu_kernel_sources CONFIGURE_DEPENDS csrc/backends/cpu/kernels/*.cpp)
set(cpu_kernel_flags
  -ffp-contract=fast -fno-math-errno -fno-trapping-math -fno-strict-aliasing -Wno-psabi)

# Builds the CPU kernels for one instruction set. Call it from the oldest set to the newest: of an
# inline function that several objects hold, the linker keeps the first, which every CPU must run.
function(tinsmith_cpu_kernels isa)
  add_library(tinsmith_${isa} OBJECT ${cpu_kernel_sources})
  target_link_libraries(tinsmith_${isa} PRIVATE tinsmith_options)
  target_compile_definitions(tinsmith_${isa} PRIVATE TINSMITH_ISA=${isa})
  target_compile_options(tinsmith_${isa} PRIVATE ${ARGN} ${cpu_kernel_flags}
    $<$<STREQUAL:${isa},${TINSMITH_UNOPTIMIZED}>:-O0>
    $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)
  tinsmith_unite_folders(tinsmith_${isa})
  set_target_properties(tinsmith_${isa} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  set(object_libraries ${object_libraries} tinsmith_${isa} PARENT_SCOPE)
endfunction()

# Gives a shared library all of tinsmith but its Metal back end.
function(tinsmith_link_library target)
  target_link_libraries(${target} PRIVATE tinsmith_options Threads::Threads ${CMAKE_DL_LIBS})
  foreach(objects IN LISTS object_libraries)
    target_link_libraries(${target} PRIVATE $<TARGET_OBJECTS:${objects}>)
    add_dependencies(${target} ${objects})
  endforeach()
  if(NOT APPLE)
    target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
  endif()
endfunction()

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS csrc/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "/csrc/(bindings|backends/cpu/kernels|backends/metal)/")
add_library(tinsmith_objects OBJECT ${library_sources})
target_link_libraries(tinsmith_objects PRIVATE tinsmith_options)
target_compile_options(tinsmith_objects PRIVATE $<$<NOT:$<BOOL:${APPLE}>>:-fno-semantic-interposition>)
# The host has no loop that -O3 would speed up.
target_compile_options(tinsmith_objects PRIVATE $<$<CONFIG:Release>:-O2>)
tinsmith_unite_folders(tinsmith_objects)
set(object_libraries tinsmith_objects)
tinsmith_embed(shader_files "${PROJECT_SOURCE_DIR}/shaders" *.metal *.h)
tinsmith_embed(prelude_files "${PROJECT_SOURCE_DIR}/csrc/msl/prelude" *.h)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # Only CPUs without AVX2 run these, and -O3 takes a third longer to compile.
  tinsmith_cpu_kernels(baseline $<$<CONFIG:Release>:-O2>)
  tinsmith_cpu_kernels(avx2 -mavx2 -mfma -mf16c)
  tinsmith_cpu_kernels(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c)
else()
  tinsmith_cpu_kernels(baseline)
endif()

file(GLOB metal_sources CONFIGURE_DEPENDS csrc/backends/metal/*.mm csrc/capi/*.mm)
if(TINSMITH_METAL)
  enable_language(OBJCXX)
  add_library(tinsmith_metal OBJECT ${metal_sources})
  tinsmith_unite_folders(tinsmith_metal)
  target_compile_options(tinsmith_metal PRIVATE -std=c++20 -fobjc-arc)
  # Without CoreGraphics, a command-line program may get no default device.
  set(frameworks
    "-framework Metal" "-framework Foundation" "-framework CoreGraphics" "-framework Accelerate")
else()
  add_library(tinsmith_metal OBJECT csrc/backends/metal/absent.cpp)
endif()
target_link_libraries(tinsmith_metal PRIVATE tinsmith_options)
include(cmake/libraries.cmake)
include(cmake/coreml.cmake)

if(TINSMITH_PYTHON)
  execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_package(nanobind CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS csrc/bindings/*.cpp)
  nanobind_add_module(_core NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS ${binding_sources})
  tinsmith_unite_folders(_core)
  tinsmith_unite_folders(nanobind-static)
  target_link_libraries(_core PRIVATE tinsmith tinsmith_options)
  set_target_properties(_core PROPERTIES INSTALL_RPATH "$<IF:$<BOOL:${APPLE}>,@loader_path,$ORIGIN>/lib")
  if(APPLE)
    # The linker must be told each symbol that Python will supply, and nanobind's list lacks this.
    target_link_options(_core PRIVATE -Wl,-U,_PyMethod_New)
  elseif(Python_VERSION VERSION_LESS 3.14)
    # csrc/bindings/gil.cpp says why.
    target_link_options(_core PRIVATE LINKER:--wrap=__gxx_personality_v0)
    set_source_files_properties(csrc/bindings/gil.cpp PROPERTIES
      COMPILE_DEFINITIONS TINSMITH_WRAPS_PERSONALITY)
  endif()
  install(TARGETS _core LIBRARY DESTINATION . COMPONENT python)
endif()

if(TINSMITH_METAL_DOUBLE)
  set(CMAKE_OBJCXX_COMPILER "${TINSMITH_METAL_DOUBLE}")
  enable_language(OBJCXX)
  add_subdirectory(tests/backends/metal/double)
  add_subdirectory(tests/backends/metal/coreml)
  add_subdirectory(tests/backends/neon EXCLUDE_FROM_ALL)
  add_subdirectory(tests/sanitized EXCLUDE_FROM_ALL)
endif()

if(TINSMITH_INSTALL)
  include(cmake/install.cmake)
endif()
