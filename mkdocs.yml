site_name: Credence
site_dir: build/site
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false # it would be fetched from another site
hooks: [docs/site/hooks.py]
exclude_docs: site/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: { show_if_no_docstring: true, show_source: false, show_bases: false, separate_signature: true }
nav:
  - Credence: index.md
  - Tutorials: [tutorials/simulation.md, tutorials/calibration.md, tutorials/controller.md, tutorials/learning.md]
  - Understanding: [ideas.md, method.md, figures.md, identify-figures.md, speed.md]
  - Tasks: [data.md, checks.md, identify.md, calibrate.md, models.md, inference.md, controller.md, export.md, agents.md, planner.md, cluster.md, cuda.md]
  - Interfaces:
      - commands.md
      - python.md
      - library.md
      - Python reference: reference.md
      - C++ reference: cpp/annotated.html
      - model-file.md
      - CHANGELOG.md
  - Developing: [CONTRIBUTING.md, architecture.md]
