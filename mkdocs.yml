site_name: fastcritic
use_directory_urls: false # so that the built site opens from disk
exclude_docs: |
  hooks.py
  __pycache__/
hooks: [docs/hooks.py]
watch: [fastcritic]

theme:
  name: readthedocs
  highlightjs: false # it would load from the network
extra_css: [tables.css]

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true }

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
              warn_missing_types: false
              warn_unknown_params: false # a pydantic model's fields are not in its signature
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - From your task to a reward:
      - Tutorial: tutorial.md
      - Tutorial with PPO: tutorial-ppo.md
      - domains.md
      - gymnasium.md
      - simulators.md
      - evaluate.md
      - rules.md
      - optimize.md
      - explain.md
      - export.md
      - sweeps.md
  - Going further:
      - learners.md
      - motivation.md
      - Plugins: plugins.md
      - gradient.md
      - inverse.md
      - experiments.md
      - speed.md
  - Replications:
      - paper.md
      - gradient-results.md
      - motivation-results.md
      - learner-results.md
      - skills.md
      - robots.md
      - inverse-results.md
  - Reference:
      - Overview: reference/index.md
      - reference/domains.md
      - reference/critics.md
      - reference/evaluate.md
      - reference/optimize.md
      - reference/gym.md
      - reference/sweeps.md
      - reference/plot.md
      - reference/plugins.md
      - reference/experiments.md
  - Background:
      - glossary.md
      - bibliography.md
      - Design: design.md
