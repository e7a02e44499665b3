site_name: projbench
theme:
  name: mkdocs
  highlightjs: false  # it would be fetched from another host
validation:
  links:
    not_found: info  # some pages link to results/ and deploy/, beside docs/
    anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false}
            heading_level: 3
            inherited_members: true
            filters: ["!^_"]
            show_root_heading: true
            show_root_full_path: false
            show_bases: false
            show_source: false
nav:
  - index.md
  - Running: [suites.md, methods.md, data.md, clusters.md, embed.md]
  - Measuring: [measurement.md, metrics.md, probes.md, papers.md]
  - Results: [results.md, comparing.md, performance.md]
  - API: api.md
  - glossary.md
  - Developing: [architecture.md, asv.md]
