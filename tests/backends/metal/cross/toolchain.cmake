# Builds for arm64 macOS 13 on any system, with zig's clang, libc++ and macOS C headers.
# What it makes is a check and can't be run. STAND_INS is the folder that stand_ins.py fills.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 22.1.0)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES STAND_INS)

set(CMAKE_CXX_COMPILER "${STAND_INS}/c++")
set(CMAKE_OBJCXX_COMPILER "${STAND_INS}/c++")
set(CMAKE_AR "${STAND_INS}/ar")
set(CMAKE_RANLIB "${STAND_INS}/ranlib")
# CMake asks for it, and only an install would run it.
set(CMAKE_INSTALL_NAME_TOOL /bin/false CACHE FILEPATH "")

# Zig turns libc++'s availability checks off, and at -O0 turns UBSan on.
string(JOIN " " flags -target aarch64-macos.13.0 -O0 -g0 -fno-sanitize=all
  -Werror=unguarded-availability-new -Wno-nullability-completeness
  -U_LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS -D_LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS=1)
set(CMAKE_CXX_FLAGS_INIT "${flags}")
set(CMAKE_OBJCXX_FLAGS_INIT "${flags} -I\"${CMAKE_CURRENT_LIST_DIR}/../double\"")
set(CMAKE_SHARED_LINKER_FLAGS_INIT "-F\"${STAND_INS}\"")
