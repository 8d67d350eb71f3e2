site_name: Opwright
# Pages then link to each other when they are opened straight from the disk.
use_directory_urls: false
strict: true

theme:
  name: material
  font: false # It would be fetched from another host.
  features:
    - content.code.copy
    - navigation.footer
    - navigation.tabs
    - navigation.top
    - toc.follow
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: blue grey
      accent: deep orange
      toggle: { icon: material/weather-night, name: Use dark colors }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey
      accent: deep orange
      toggle: { icon: material/weather-sunny, name: Use light colors }

extra_css:
  - manual.css
extra_javascript:
  - manual.js

markdown_extensions:
  - toc:
      permalink: true
  - pymdownx.highlight:
      extend_pygments_lang:
        # Pygments lacks protobuf's text format. Ruby has its comments, keys and strings.
        - { name: pbtxt, lang: ruby }
        - { name: textproto, lang: ruby }
  - pymdownx.superfences

plugins:
  - search:
      # At dots too, so that "top_k" finds "nn.top_k".
      separator: '[\s\-.,:()]+'
      # Without the filter of stop words, which are ops here: all, any, where, if.
      pipeline: [trimmer]

# Adds the README, the changelog and the op reference, lays out the navigation, and
# indexes ops' names.
hooks:
  - make/mkdocs_hook.py

validation:
  anchors: warn
