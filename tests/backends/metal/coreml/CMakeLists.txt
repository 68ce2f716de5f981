# Stands in for Core ML. It links the layer's archive as an app would, and never names the class.
tinsmith_coreml_objects(coreml_double_objects ${double_flags})
target_include_directories(coreml_double_objects PRIVATE ../double)
tinsmith_coreml_archive(coreml_double_layer coreml_double_objects tinsmith_double)

add_library(coreml_double MODULE constants.mm driver.mm multi_array.mm)
target_include_directories(coreml_double PRIVATE ../double)
target_compile_options(coreml_double PRIVATE ${double_flags})
target_link_libraries(coreml_double PRIVATE coreml_double_layer tinsmith_options)
target_link_options(coreml_double PRIVATE LINKER:--no-undefined)
set_target_properties(coreml_double PROPERTIES
  LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY "$<TARGET_FILE_DIR:tinsmith_double>")
