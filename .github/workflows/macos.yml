name: macOS

on: [push, pull_request, workflow_dispatch]

permissions:
  contents: read

jobs:
  metal:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: macos-15, msl: metal3.2}
          - {os: macos-26, msl: metal4.0}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Build
        run: pip install --config-settings cmake.define.TINSMITH_COREML=ON ".[test]"
      - name: Op suite on the CPU
        run: pytest -n 2 tests/ops --device cpu
      # From Xcode 26 on, the compiler is a separate download.
      - name: Fetch Apple's compiler
        run: xcrun metal --version || xcodebuild -downloadComponent MetalToolchain
      # The simulator makes the instances that the virtual GPU can't: bfloat and SIMD-group matrices.
      - name: Compile each instance with Apple's compiler
        run: pytest -n 2 tests/ops tests/msl/test_shaders.py --device sim --xcrun ${{ matrix.msl }}
      - name: Self-test
        env:
          MTL_DEBUG_LAYER: "1"
        run: tinsmith selftest --device metal
      - name: Ops in a program's own command buffer
        env:
          MTL_DEBUG_LAYER: "1"
        run: |
          cmake -S examples/metal -B build/example -Dtinsmith_DIR="$(tinsmith config --cmake-dir)"
          cmake --build build/example
          build/example/pipeline
      # These runners' virtual GPU reports family Apple5, so the tests that need bfloat16 skip.
      - name: Op suite on Metal
        env:
          MTL_DEBUG_LAYER: "1"
        run: pytest -n 2 tests/ops --device metal
