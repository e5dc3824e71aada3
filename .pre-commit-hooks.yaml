# The audit looks at the whole repository, and a deleted file matters as much as a changed one.
- id: prosedeps-audit
  name: prosedeps audit
  description: Check the manifests and locks of agent instructions, and what is installed from them.
  entry: prosedeps audit --ci
  language: rust
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0

- id: prosedeps-audit-system
  name: prosedeps audit
  description: The same, with the prosedeps that is on the PATH.
  entry: prosedeps audit --ci
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
