site_name: limitlab
use_directory_urls: false
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            merge_init_into_class: true
            filters: ["!^_"]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - tutorial.md
  - gallery.md
  - Guides:
      - own-data.md
      - own-algorithm.md
      - own-draws.md
      - samplers.md
      - solver.md
      - planning.md
      - cluster.md
      - paper.md
  - Method:
      - verdicts.md
      - theory.md
      - sampler-theory.md
      - forecast.md
      - benchmarks.md
  - Reference:
      - studies.md
      - python.md
      - api.md
      - architecture.md
