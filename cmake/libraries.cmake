# The shared and the static libtinsmith, both made of the same objects.
add_library(tinsmith SHARED $<TARGET_OBJECTS:tinsmith_metal>)
add_library(tinsmith::tinsmith ALIAS tinsmith)
tinsmith_link_library(tinsmith)
target_link_libraries(tinsmith PRIVATE ${frameworks})
if(APPLE)
  set(exports "${PROJECT_SOURCE_DIR}/cmake/exports.txt")
  target_link_options(tinsmith PRIVATE "LINKER:-exported_symbols_list,${exports}")
else()
  set(exports "${PROJECT_SOURCE_DIR}/cmake/exports.map")
  target_link_options(tinsmith PRIVATE "LINKER:--version-script=${exports}")
endif()
# Its threads and its fork handlers outlast any dlclose.
target_link_options(tinsmith PRIVATE $<$<NOT:$<BOOL:${APPLE}>>:LINKER:-z,nodelete>)
set_target_properties(tinsmith PROPERTIES LINK_DEPENDS "${exports}")
# A versioned name needs a symbolic link, which a wheel can't hold.
if(NOT TINSMITH_PYTHON)
  file(STRINGS csrc/include/tinsmith.h abi_version REGEX "^#define TS_ABI_VERSION ")
  string(REGEX MATCH "[0-9]+" abi_version "${abi_version}")
  set_target_properties(tinsmith PROPERTIES SOVERSION ${abi_version})
endif()

set(all_objects tinsmith_metal ${object_libraries})
list(TRANSFORM all_objects REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE object_files)
if(TARGET tinsmith_avx2)
  # A linker takes an archive's members in any order, and might so keep an inline function that only
  # the newest CPUs run. They are therefore linked into one first.
  set(joined "${PROJECT_BINARY_DIR}/tinsmith${CMAKE_CXX_OUTPUT_EXTENSION}")
  add_custom_command(OUTPUT "${joined}" DEPENDS ${all_objects} ${object_files}
    COMMAND "${CMAKE_LINKER}" -r -o "${joined}" ${object_files} COMMAND_EXPAND_LISTS VERBATIM)
  set(object_files "${joined}")
endif()
add_library(tinsmith_static STATIC ${object_files})
add_library(tinsmith::static ALIAS tinsmith_static)
set_target_properties(tinsmith_static PROPERTIES
  OUTPUT_NAME tinsmith EXPORT_NAME static LINKER_LANGUAGE CXX)
# The C++ runtime is named, since a C program's linker would not add it.
set(cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER cxx_runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
set(static_dependencies ${cxx_runtime} ${CMAKE_THREAD_LIBS_INIT} ${CMAKE_DL_LIBS} ${frameworks})
target_link_libraries(tinsmith_static INTERFACE ${static_dependencies})

foreach(library IN ITEMS tinsmith tinsmith_static)
  target_include_directories(${library} INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/csrc/include>")
endforeach()
