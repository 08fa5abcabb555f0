site_name: qdecide
site_description: Optimal decisions from few copies of unknown quantum states, on Qiskit
strict: true
# With plain file names and no web fonts, the built site opens from a folder, offline.
use_directory_urls: false
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
hooks: [docs/hooks.py]
exclude_docs: "*.py"
validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - admonition
  - tables
  - toc: {permalink: true}
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 2
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
            show_signature_annotations: true
            members_order: source
            inherited_members: true
            filters: ["!^_", "!^model_"]

nav:
  - index.md
  - Tutorials:
      - tutorials/certify.md
      - tutorials/delays-and-chain.md
      - tutorials/gate.md
      - tutorials/spreadsheet.md
      - tutorials/qiskit-experiments.md
      - tutorials/cluster.md
      - tutorials/schur.md
      - tutorials/own-experiment.md
      - tutorials/hardware-run.md
  - States:
      - tomography.md
      - intervals.md
      - data.md
      - user-circuits.md
      - tomography-study.md
      - process.md
  - The papers:
      - estimation.md
      - minimax.md
      - collective.md
      - clustering.md
      - circuits.md
      - papers.md
  - Runs:
      - hardware.md
      - experiments.md
      - formats.md
  - Look-up:
      - api.md
      - glossary.md
      - limits.md
      - benchmarks.md
      - architecture.md
      - contributing.md
