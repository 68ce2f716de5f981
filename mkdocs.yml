site_name: tinsmith
site_dir: build/docs
use_directory_urls: false
strict: true
theme: readthedocs
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Guides: [models.md, kernels.md, ci.md, embedding.md, interop.md]
  - Tensors: [api.md, reference.md, ops.md, devices.md, graphs.md]
  - Kernels: [msl.md, debugging.md, python-kernels.md, tiles.md, metal.md, coreml.md]
  - Speed: [performance.md, bench.md]
  - Contributing: [architecture.md, testing.md]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            filters: public
            merge_init_into_class: true
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
hooks: [scripts/list_api.py]
