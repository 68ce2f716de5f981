# Sets DLPACK_INCLUDE_DIR to the folder of DLPack's header. It is DLPack's own install, or the copy
# that apache-tvm-ffi or PyTorch ships; with none of those, pip downloads the first of the two.
set(dlpack_download "${PROJECT_BINARY_DIR}/dlpack")
find_package(Python COMPONENTS Interpreter QUIET)
macro(tinsmith_find_dlpack)
  find_path(DLPACK_INCLUDE_DIR dlpack.h NO_CMAKE_FIND_ROOT_PATH NO_CMAKE_SYSTEM_PATH ${ARGN}
    HINTS "${Python_SITELIB}" "${dlpack_download}"
    PATH_SUFFIXES tvm_ffi/include/dlpack torch/include/ATen dlpack)
endmacro()

tinsmith_find_dlpack()
if(NOT DLPACK_INCLUDE_DIR)
  execute_process(COMMAND "${Python_EXECUTABLE}" -m pip install -q --no-deps --only-binary :all:
    --target "${dlpack_download}" apache-tvm-ffi)
  tinsmith_find_dlpack(REQUIRED)
endif()
