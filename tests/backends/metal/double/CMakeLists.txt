# A second libtinsmith, whose Metal back end runs on the double. It is never installed: tests put
# its folder first on the library path. TINSMITH_METAL_DOUBLE names the clang++ that builds it.
file(GLOB double_sources CONFIGURE_DEPENDS *.mm *.cpp)
add_library(double_objects OBJECT ${double_sources} ${metal_sources})
tinsmith_unite_folders(double_objects)
target_include_directories(double_objects PRIVATE .)
set(double_flags -std=c++20 -fobjc-runtime=objfw -fobjc-arc -fblocks)
target_compile_options(double_objects PRIVATE -O0 "$<$<COMPILE_LANGUAGE:OBJCXX>:${double_flags}>")
target_link_libraries(double_objects PRIVATE tinsmith_options)
# The linker keeps the first copy of an inline function, and the host's are optimised.
add_library(tinsmith_double SHARED $<TARGET_OBJECTS:tinsmith_objects>)
list(TRANSFORM object_libraries REPLACE tinsmith_objects double_objects)
tinsmith_link_library(tinsmith_double)
target_link_options(tinsmith_double PRIVATE LINKER:--no-undefined)
set_target_properties(tinsmith_double PROPERTIES OUTPUT_NAME tinsmith LINKER_LANGUAGE CXX)
set(double_sources ${double_sources} PARENT_SCOPE)
set(double_flags ${double_flags} PARENT_SCOPE)
