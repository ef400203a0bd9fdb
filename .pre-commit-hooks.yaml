- id: oxide-lsp
  name: oxide-lsp
  description: Check cuda-oxide kernels and their launches
  entry: oxide-lsp check --no-compile
  language: python
  types: [rust]
  require_serial: true
