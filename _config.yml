title: Gaussian Graphical Models
author: The graphcov authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", _build]

# The site shows the outputs that nbval has checked.
execute:
  execute_notebooks: "off"

bibtex_bibfiles: [book/references.bib]

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

sphinx:
  extra_extensions:
    - sphinx.ext.autodoc
    - numpydoc
    - sphinx_proof
    - sphinx_exercise
    - sphinx-mathjax-offline
  recursive_update: true
  config:
    bibtex_reference_style: author_year
    html_static_path: [book/_static]
    html_theme_options:
      navbar_persistent: []
