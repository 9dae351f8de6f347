site_name: orthofit
site_description: Least squares and low-rank approximation for Python and C++
site_dir: build/site
use_directory_urls: false  # so that the pages also open from disk
exclude_docs: /hooks/
hooks: [docs/hooks/outputs.py]
extra_css: [site.css]
watch: [python]

theme:
  name: material
  font: false  # the site loads nothing from elsewhere
  features: [content.code.copy, navigation.sections, navigation.footer]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            extensions: [dataclasses, docs/hooks/api.py]
            filters: ["!^_", "^__call__$"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false

nav:
  - Start:
      - Home: index.md
      - Install: install.md
      - Which function: choosing.md
      - Conventions: conventions.md
  - Linear models:
      - Least squares: least-squares.md
      - Regression: regression.md
      - Robust standard errors: standard-errors.md
      - Outliers: outliers.md
      - One fit for each group: groups.md
      - Regularisation: regularisation.md
      - Splines: splines.md
      - Kernel regression and PCA: kernels.md
      - Recursive least squares: recursive.md
      - Windows, chunks and Dask: streams.md
      - Errors in all variables: total-least-squares.md
  - Low rank:
      - Low-rank approximation: low-rank.md
      - Nonnegative factors: nmf.md
      - Ellipses and spheres: geometry.md
      - Sparsity and rank minimisation: sparse.md
  - Signals and systems:
      - Damped exponentials: exponentials.md
      - Decays and modes from instruments: instruments.md
      - Your own basis: separable.md
      - System identification: identification.md
      - Structured low rank: structured.md
  - With other tools:
      - Plots: plots.md
      - scikit-learn: sklearn.md
      - C++: cpp.md
  - Coming from:
      - NumPy: from-numpy.md
      - SciPy: from-scipy.md
      - curve_fit and lmfit: from-curve-fit.md
      - statsmodels: from-statsmodels.md
      - scipy.odr: from-odr.md
      - The slra package: from-slra.md
  - What to expect:
      - Accuracy: accuracy.md
      - Performance: performance.md
      - Limits: limits.md
  - API reference:
      - Linear models: api/linear.md
      - Low rank: api/low-rank.md
      - Signals and systems: api/structured.md
      - Errors and threads: api/runtime.md
      - Extras: api/extras.md
  - Inside:
      - Architecture: architecture.md
      - Development: development.md
