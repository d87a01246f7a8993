site_name: exact-ucrl
site_description: A checked reference for optimistic reinforcement learning in tabular MDPs
use_directory_urls: false  # so that the built pages also open from disk
exclude_docs: |
  mathml.py
  __pycache__/

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from the network

nav:
  - index.md
  - tutorial.md
  - findings.md
  - Guides:
      - guides/own-algorithm.md
      - guides/experiments.md
      - guides/audit.md
      - guides/audit-functions.md
      - guides/lemmas.md
      - guides/arguments.md
      - guides/claims.md
      - guides/logs.md
      - guides/verify.md
      - guides/certificates.md
      - guides/sets.md
      - guides/goals.md
      - guides/no-horizon.md
  - Mathematics:
      - mathematics/definitions.md
      - mathematics/errata.md
      - mathematics/regret.md
      - mathematics/agents.md
      - mathematics/log-intervals.md
      - mathematics/stationary.md
  - Reference:
      - reference/api.md
      - reference/commands.md
      - reference/formats.md
      - reference/chain.md
      - reference/certificates.md
      - reference/sets.md
      - reference/runs.md
      - reference/audit.md
      - reference/audit-agents.md
      - reference/logs.md
      - reference/formulas.md
      - reference/lemmas.md
      - reference/arguments.md
      - reference/numerics.md
      - benchmarks.md
      - code.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks: [docs/mathml.py]

markdown_extensions:
  - pymdownx.arithmatex:
      generic: true
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
