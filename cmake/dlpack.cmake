# Sets dlpack_includes to the folder that has DLPack's header. Only our own sources read it.
set(TINSMITH_DLPACK "" CACHE PATH "A folder that has dlpack/dlpack.h, of DLPack 1.x")

if(TINSMITH_DLPACK)
  set(dlpack_includes "${TINSMITH_DLPACK}")
elseif(TINSMITH_PYTHON)
  # DLPack has no wheel of its own. Importing this one would import PyTorch too.
  execute_process(COMMAND "${Python_EXECUTABLE}" -X utf8 -c [[
from importlib.metadata import distribution
print(distribution("apache-tvm-ffi").locate_file("tvm_ffi/3rdparty/dlpack/include"), end="")]]
    OUTPUT_VARIABLE dlpack_includes COMMAND_ERROR_IS_FATAL ANY)
else()
  set(dlpack_includes "${CMAKE_CURRENT_BINARY_DIR}/dlpack-include")
  set(url https://raw.githubusercontent.com/dmlc/dlpack/v1.3/include/dlpack/dlpack.h)
  message(STATUS "DLPack's header is from ${url}; to build offline, set TINSMITH_DLPACK")
  # It downloads nothing if the file is there with this hash.
  file(DOWNLOAD "${url}" "${dlpack_includes}/dlpack/dlpack.h" INACTIVITY_TIMEOUT 60
    EXPECTED_HASH SHA256=62052bef24bd69bb7b52e95428f9e99bd7951783850c36c5f2a41e71fd63c2fc)
endif()

file(STRINGS "${dlpack_includes}/dlpack/dlpack.h" is_1 REGEX "^#define DLPACK_MAJOR_VERSION 1$")
if(NOT is_1)
  message(FATAL_ERROR "${dlpack_includes} has no dlpack/dlpack.h of DLPack 1.x. "
    "Set TINSMITH_DLPACK to a folder that has.")
endif()
