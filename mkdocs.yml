site_name: Opwright
# Pages then link to each other when they are opened straight from the disk.
use_directory_urls: false
strict: true

theme:
  name: mkdocs
  highlightjs: false # It would be fetched from another host.
  navigation_depth: 2

extra_css:
  - manual.css

plugins:
  - search:
      # At dots too, so that "top_k" finds "nn.top_k".
      separator: '[\s\-.,:()]+'
      min_search_length: 2

# Adds the README and the op reference, and lays out the navigation.
hooks:
  - make/mkdocs_hook.py

validation:
  anchors: warn
