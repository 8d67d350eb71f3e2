# Both hooks take their sources from [tool.opwright], so they are given no file names.
- id: opwright-generate-check
  name: opwright generate --check
  description: Fails if the generated files are not what the registry gives.
  entry: opwright generate --check
  language: python
  pass_filenames: false
  files: |
    (?xi)
      (^|/)(pyproject\.toml|_manifest\.json)$
    | \.(pbtxt|txtpb|textproto|prototxt|pb|binpb|bin|meta|shapes)$
    | \.(cc|cpp|cxx|cu|h|hh|hpp|hxx|cuh|inc)$
    | \.(so|dylib|dll)(\.\d+)*$
    | \.pyi?$

- id: opwright-validate
  name: opwright validate
  description: Reports every fault in OpDefs, ApiDefs and shape rules.
  entry: opwright validate
  language: python
  pass_filenames: false
  files: |
    (?xi)
      (^|/)pyproject\.toml$
    | \.(pbtxt|txtpb|textproto|prototxt|pb|binpb|bin|meta|shapes)$
    | \.(cc|cpp|cxx|cu|h|hh|hpp|hxx|cuh|inc)$
    | \.(so|dylib|dll)(\.\d+)*$
